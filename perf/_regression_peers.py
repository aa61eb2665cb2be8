"""Three well-known regressors, each tuned on the training data alone. Each returns its `predict`."""

from collections.abc import Callable
from itertools import product

import lightgbm
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

Predict = Callable[[np.ndarray], np.ndarray]
LIKELIHOOD_ROWS, MEAN_ROWS = 600, 6000  # the most on which the process's hyperparameters and mean are fitted


def _validation(n: int) -> np.ndarray:
    """A fifth of the rows, in blocks, since some tasks are in time order."""
    return np.arange(n) * 25 // n % 5 == 2


def boosted_trees(X: np.ndarray, y: np.ndarray) -> Predict:
    """LightGBM: eight settings, each stopped early on validation rows; the best is refitted on all."""
    held, trials = _validation(len(X)), []
    for leaves, least, extra in product((6, 31), (3, 20), (False, True)):
        settings = {"num_leaves": leaves, "min_data_in_leaf": least, "extra_trees": extra}
        settings |= {"learning_rate": 0.08, "max_bin": 511, "metric": "l2", "verbose": -1}
        model = lightgbm.train(
            settings,
            lightgbm.Dataset(X[~held], y[~held]),
            1500,
            valid_sets=[lightgbm.Dataset(X[held], y[held])],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
        )
        trials.append((model.best_score["valid_0"]["l2"], model.best_iteration, settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(settings, lightgbm.Dataset(X, y), rounds).predict


def gaussian_process(X: np.ndarray, y: np.ndarray) -> Predict:
    """A length for each input, in the Gaussian or the Matern kernel, whichever is likelier."""
    scaler = StandardScaler().fit(X)
    Z, some = scaler.transform(X), np.random.default_rng(0).permutation(len(X))[:MEAN_ROWS]
    lengths = np.full(X.shape[1], np.sqrt(X.shape[1])), (1e-2, 1e3)
    trials = [
        GaussianProcessRegressor(
            ConstantKernel() * shape + WhiteKernel(0.01, (1e-9, 10)), normalize_y=True
        ).fit(Z[some[:LIKELIHOOD_ROWS]], y[some[:LIKELIHOOD_ROWS]])
        for shape in (RBF(*lengths), Matern(*lengths, nu=1.5))
    ]
    kernel = max(trials, key=lambda trial: trial.log_marginal_likelihood_value_).kernel_
    model = GaussianProcessRegressor(kernel, normalize_y=True, optimizer=None).fit(Z[some], y[some])
    return lambda queries: model.predict(scaler.transform(queries))


@threadpool_limits.wrap(1)
def neural_network(X: np.ndarray, y: np.ndarray) -> Predict:
    """Two hidden layers of 32, by L-BFGS: the best of three settings on validation rows, trained on with all.

    It is held to one thread, since it takes ten times as long with the default ones.
    """
    scaler, held = StandardScaler().fit(X), _validation(len(X))
    Z, target = scaler.transform(X), (y - y.mean()) / y.std()
    trials = [
        MLPRegressor(
            hidden_layer_sizes=(32, 32),
            activation=activation,
            solver="lbfgs",
            alpha=decay,
            max_iter=400,
            tol=1e-7,
            random_state=0,
        ).fit(Z[~held], target[~held])
        for activation, decay in (("tanh", 0.003), ("relu", 0.01), ("tanh", 0.3))
    ]
    model = max(trials, key=lambda trial: trial.score(Z[held], target[held]))
    model.set_params(warm_start=True).fit(Z, target)
    return lambda queries: y.mean() + y.std() * model.predict(scaler.transform(queries))


PEERS = {"LightGBM": boosted_trees, "Gaussian process": gaussian_process, "Network": neural_network}
