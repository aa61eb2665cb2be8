"""SupportVectorLS beside scikit-learn's OMP and fastcan, and its compiled step beside `predict`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from fastcan import FastCan
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, OrthogonalMatchingPursuit
from sklearn.metrics.pairwise import rbf_kernel

from bench.learn import SupportVectorLS
from bench.learn.mackey_glass import Split

from ._local_tasks import chaos, friedman
from ._measure import best_time, table
from ._svls_tasks import motor

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]


def spline_kernel(Z: np.ndarray, X: np.ndarray) -> np.ndarray:
    """The same candidates that SupportVectorLS has: each input's ramps, and their products."""
    first, second = (np.minimum.outer(z - x.min(), x - x.min()) for z, x in zip(Z.T, X.T, strict=True))
    return np.hstack([first, second, first * second])


def omp(K: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
    K -= K.mean(axis=0)
    K /= np.sqrt(np.einsum("ij,ij->j", K, K)) + 1e-300  # OMP expects columns of unit length
    return np.flatnonzero(OrthogonalMatchingPursuit(n_nonzero_coefs=size).fit(K, y).coef_)


def fastcan(K: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
    return FastCan(size, verbose=0).fit(K, y).indices_


def race(name: str, task: Split, model: SupportVectorLS, kernel: Kernel, repeats: int) -> Iterator[tuple]:
    X, y, Z, _ = task
    ours = best_time(partial(model.fit, X, y), 50)
    yield name, "SupportVectorLS", 1e3 * ours, 1.0, np.std(y - model.predict(X)), task.rmse(model.predict(Z))
    for peer, select in (("OMP", omp), ("fastcan", fastcan)):
        picks = []

        def work(select: Callable = select, picks: list = picks) -> None:
            picks.append(select(kernel(X, X), y, model.max_indicators))

        time = best_time(work, repeats)
        K = kernel(X, X)[:, picks[0]]
        fit = LinearRegression(tol=1e-14).fit(K, y)
        errors = np.std(y - fit.predict(K)), task.rmse(fit.predict(kernel(Z, X)[:, picks[0]]))
        yield name, peer, 1e3 * time, time / ours, *errors


def fits() -> Iterator[tuple]:
    for name, task, gamma in (("Mackey-Glass", chaos(1000), 5.0), ("Friedman 1", friedman(1000), 0.3)):
        model = SupportVectorLS(gamma=gamma, max_indicators=64, significance=None)
        yield from race(f"Gaussian, {name}, 1,000 x 64", task, model, partial(rbf_kernel, gamma=gamma), 50)
    model = SupportVectorLS("spline", max_indicators=200, significance=None)
    yield from race("Spline, motor, 5,000 x 200", motor(5000), model, spline_kernel, 1)


def steps() -> Iterator[tuple]:
    def each(call: Callable, z: np.ndarray) -> float:
        return 1e6 * best_time(lambda: [call(z) for _ in range(100)], 20) / 100

    for kernel, task in (("spline", motor(5000)), ("rbf", friedman(2000))):
        X, y = task.X_train, task.y_train
        model = SupportVectorLS(kernel, gamma=1.0, max_indicators=400, significance=None).fit(X, y)
        ours, peer = (
            each(model.compile(), X[0]),
            each(KernelRidge(kernel="rbf").fit(X[:400], y[:400]).predict, X[:1]),
        )
        yield kernel, X.shape[1], model.n_indicators_, ours, peer, peer / ours


def main() -> None:
    header = ["Work", "Method", "Time (ms)", "Times ours", "Training RMSE", "Test RMSE"]
    table("Fitting, kernel construction included", header, fits())
    header = ["Kernel", "Inputs", "Indicators", "compile() (us)", "KernelRidge.predict (us)", "Ratio"]
    table("One sample", header, steps())


if __name__ == "__main__":
    main()
