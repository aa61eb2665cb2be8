"""The local linear network of Hoppe and Sommer: sharp domains, each with one affine model."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._base import Learner, Step, checked_step
from .._cores import own_threads
from .._coverage import TAME, output_limits, overshoot
from .._parameters import FADING, FLAG, NOT_NEGATIVE, SEED, Allowed, one_of, whole
from .._schema import Schema, Stored
from .._statistics import distinct, mean_and_spread
from . import _search as search
from ._domains import Domains, Standardised, products, rank
from ._loops import evaluate_one
from ._regression import RegressionScaling, Shrinkage
from ._reservoir import FORGOTTEN, Reservoir

MAX_MODELS = 4096
RENEWAL = 0.2  # the share of new rows in the memory at which `partial_fit` redraws the domains
EARLY_RENEWAL = 0.01  # the same, once they have used up the error budget: twice what so many rows should add

# The default cap on the models.
SAMPLES_PER_MODEL, LEAST_CAP, USUAL_CAP = 32, 64, 256  # the least is the paper's size
# With more inputs, more models only cost time.
FEW_GATES, SAMPLES_PER_FURTHER_MODEL, LARGEST_CAP = 4, 256, 340


class LocalLinearNetwork(Learner):
    """A network in which the nearest centre selects one affine model.

    Parameters
    ----------
    max_models
        A cap. None allows one model for 32 samples, but at least 64 and at most 256.
        With up to four gating inputs, "refined" goes on to 340 at one model for 256 samples.
    algorithm
        "refined" optimises the boundaries, merges spare domains and chooses the size from the data.
        "published" is the paper's: error-weighted k-means on the inputs as given, until a limit stops it.
    gate_columns, regression_columns
        The inputs that select the domain, and those its model sees. The default is all, for both.
    fit_intercept
        Without it, zero regressors give exactly zero output, as a closed loop needs.
    threshold
        A domain is split only while its summed squared error, in the outputs' units, is above this.
    min_samples
        A domain is split only if it has this many samples. None goes by the number of regressors.
    emphasis, children
        For "published": k-means weighs a sample by 1 + emphasis x its squared error over the mean, and
        makes this many domains of one.
    memory, forgetting
        For `partial_fit`: the rows kept, and the factor on a sample's weight with each later sample.
    random_state
        Seeds k-means, the memory, and the draw of samples from a large data set.

    Attributes
    ----------
    n_models_, centres_
        The number of domains, and their centres in the gating columns.
    coef_, intercept_
        The models: (domains, outputs, regressors) and (domains, outputs).
    gates_, gate_biases_
        The nearest centre is the one with the least `gates_ @ x[gate_columns_] + gate_biases_`.
    limits_
        The least and the greatest output: (2, outputs). Infinite, unless the refined models would go more than the
        training outputs' range beyond it at inputs that are not `outside`.

    References
    ----------
    Hoppe and Sommer, "Local Linear Models for System Control".
    """

    limits_: np.ndarray
    _moments: np.ndarray
    _shrinkage: Shrinkage
    _allowed: ClassVar[dict[str, Allowed]] = {
        "max_models": whole(1).or_none(),
        "algorithm": one_of("refined", "published"),
        "fit_intercept": FLAG,
        "threshold": NOT_NEGATIVE,
        "min_samples": whole(2).or_none(),
        "emphasis": NOT_NEGATIVE,
        "children": whole(2),
        "memory": whole(1),
        "forgetting": FADING,
        "random_state": SEED,
    }
    _parts: ClassVar[dict[str, type]] = {
        **Learner._parts,
        "_scaling": RegressionScaling,
        "_shrinkage": Shrinkage,
        "_memory": Reservoir,
    }
    _schema: ClassVar[Schema] = {
        **Learner._schema,
        "gate_columns": Stored("gate_columns_", "gating"),
        "regression_columns": Stored("regression_columns_", "regressors"),
        "centres": Stored("centres_", "domains gating"),
        "gates": Stored("gates_", "domains gating"),
        "gate_biases": Stored("gate_biases_", "domains"),
        "slopes": Stored("coef_", "domains outputs regressors"),
        "intercepts": Stored("intercept_", "domains outputs"),
        "limits": Stored("limits_", "ends outputs"),
        # The rest is for `partial_fit`.
        "scaling_mean": Stored("_scaling.mean", "scaled"),
        "scaling_spread": Stored("_scaling.spread", "scaled"),
        "has_intercept": Stored("_scaling.intercept"),
        "moments": Stored("_moments", "domains moment moment"),
        "neighbours": Stored("_shrinkage.neighbours", "domains domains", optional=True),
        "flat": Stored("_shrinkage.flat"),
        "caution": Stored("_shrinkage.caution"),
        "stiffness": Stored("_shrinkage.stiffness", "coefficients", optional=True),
        "weight_unit": Stored("_weight_unit"),
        "error_budget": Stored("_error_budget"),
        "drawn_at": Stored("_drawn_at"),
        "seed": Stored("_seed"),
        "reservoir_inputs": Stored("_memory.X", "rows inputs"),
        "reservoir_outputs": Stored("_memory.Y", "rows outputs"),
        "reservoir_weights": Stored("_memory.weights", "rows"),
        "reservoir_times": Stored("_memory.times", "rows"),
        "reservoir_tickets": Stored("_memory.tickets", "rows"),
        "reservoir_seen": Stored("_memory.seen"),
        "reservoir_cutoff": Stored("_memory.cutoff"),
    }

    def __init__(
        self,
        max_models: int | None = None,
        *,
        algorithm: str = "refined",
        gate_columns: ArrayLike | None = None,
        regression_columns: ArrayLike | None = None,
        fit_intercept: bool = True,
        threshold: float = 0.0,
        min_samples: int | None = None,
        emphasis: float = 1.0,
        children: int = 2,
        memory: int = 4096,
        forgetting: float = 1.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.max_models = max_models
        self.algorithm = algorithm
        self.gate_columns = gate_columns
        self.regression_columns = regression_columns
        self.fit_intercept = fit_intercept
        self.threshold = threshold
        self.min_samples = min_samples
        self.emphasis = emphasis
        self.children = children
        self.memory = memory
        self.forgetting = forgetting
        self.random_state = random_state

    @own_threads()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit `y`, of shape (rows,) or (rows, outputs), to `X`, of shape (rows, inputs).

        Keep the rows of a time series in time order: that is how correlated noise is recognised.
        """
        X, Y, w = self._samples(X, y, sample_weight)
        self.gate_columns_ = self._columns("gate_columns", self.gate_columns)
        self.regression_columns_ = self._columns("regression_columns", self.regression_columns)
        if not (self.fit_intercept or len(self.regression_columns_)):
            raise ValueError("a model needs an intercept or at least one of regression_columns")
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        self._memory = Reservoir.empty(X.shape[1], Y.shape[1])
        rng = np.random.default_rng(self._seed)
        self._memory.add(X, Y, w, self.memory, self.forgetting, rng)
        self._drawn_at = len(X)
        recent = slice(np.count_nonzero(self._faded(np.ones(len(X))) <= FORGOTTEN), None)
        self._draw_domains(X[recent], Y[recent], self._faded(w[recent]), rng)
        return self

    @own_threads()
    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from more samples, in bounded memory.

        Every sample updates its domain's model. The domains are split and merged afresh on the memory
        whenever a fifth of it is new, and sooner if the new samples are predicted badly.
        """
        if not hasattr(self, "coef_"):
            return self.fit(X, y, sample_weight)
        X, Y, w = self._samples(X, y, sample_weight, reset=False)
        self.limits_ = np.array(
            [np.minimum(self.limits_[0], Y.min(axis=0)), np.maximum(self.limits_[1], Y.max(axis=0))]
        )
        self._error_budget -= self._summed_error(X, Y, w, self._scaling)
        A = self._scaling.apply(X[:, self.regression_columns_], Y)
        news = products(A, A, self._domain(X), self._faded(w) / self._weight_unit, self.n_models_)
        self._moments = self._moments * self.forgetting ** len(X) + news
        models = self._shrinkage.solve(self._moments, self.n_outputs_, self._scaling.intercept)[0]
        self.coef_, self.intercept_ = self._scaling.unscale(models)

        memory = self._memory
        rng = np.random.default_rng([self._seed, memory.seen])
        memory.add(X, Y, w, self.memory, self.forgetting, rng)
        new = np.mean(memory.times >= self._drawn_at)
        if new >= RENEWAL or (self._error_budget < 0 and new >= EARLY_RENEWAL):
            self._drawn_at = memory.seen
            # The present models may rest on far more samples than the memory holds.
            self._draw_domains(
                *memory.sample(self.forgetting), rng, memory.cutoff > 0 and self.forgetting == 1
            )
        return self

    @property
    def n_models_(self) -> int:
        """The number of domains."""
        return len(self.coef_)

    def domain(self, X: ArrayLike) -> np.ndarray:
        """The number of the model that answers each row."""
        return self._domain(self._queries(X))

    def largest_jump(self, X: ArrayLike | None = None) -> float:
        """The largest step of the output (its Euclidean length) across a boundary, which a controller feels.

        Each row of `X` is moved to its nearest boundary, and counts if it is not `outside` there. The default
        rows are the training samples in memory.
        """
        check_is_fitted(self)
        X = self._memory.X if X is None else self._queries(X)
        span = np.ptp(self.input_range_, axis=0)[self.gate_columns_]
        domain, largest = self._domain(X), 0.0
        for k in np.unique(domain) if self.n_models_ > 1 else ():
            points = X[domain == k]
            others = np.delete(np.arange(self.n_models_), k)
            normals = self.gates_[others] - self.gates_[k]
            length = np.maximum(np.linalg.norm(normals * span, axis=1), 1e-100)
            margins = (
                points[:, self.gate_columns_] @ normals.T + self.gate_biases_[others] - self.gate_biases_[k]
            )
            nearest = (margins / length).argmin(axis=1)
            distance = margins[np.arange(len(points)), nearest] / length[nearest] ** 2
            points[:, self.gate_columns_] -= distance[:, None] * normals[nearest] * span**2
            jumps = self._apply(points, others[nearest]) - self._apply(points, np.full(len(points), k))
            inside = ~self.coverage_.outside(points)
            largest = max(largest, np.linalg.norm(jumps[inside], axis=1).max(initial=0.0))
        return float(largest)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return np.clip(self._apply(X, self._domain(X)), *self.limits_)

    def _compile(self) -> Step:
        columns = np.concatenate([self.gate_columns_, self.regression_columns_])
        gates = np.ascontiguousarray(np.column_stack([self.gates_, self.gate_biases_]))
        models = np.ascontiguousarray(np.dstack([self.coef_, self.intercept_]))
        return checked_step(self, evaluate_one, columns, gates, models, self.limits_.copy())

    def _domain(self, X: np.ndarray) -> np.ndarray:
        return rank(np.ascontiguousarray(X.T[self.gate_columns_]), self.gates_, self.gate_biases_)[0]

    def _apply(self, X: np.ndarray, domain: np.ndarray) -> np.ndarray:
        Y = self.intercept_.take(domain, axis=0)
        for j, column in enumerate(self.regression_columns_):
            Y += self.coef_[:, :, j].take(domain, axis=0) * X[:, column, None]
        return Y

    def _summed_error(
        self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, scaling: RegressionScaling
    ) -> float:
        return float(weights @ (((Y - self._predict(X)) / scaling.spread[-Y.shape[1] :]) ** 2).sum(axis=1))

    def _faded(self, weights: np.ndarray) -> np.ndarray:
        return weights if self.forgetting == 1 else weights * self.forgetting ** np.arange(len(weights))[::-1]

    def _draw_domains(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        w: np.ndarray,
        rng: np.random.Generator,
        only_if_better: bool = False,
    ) -> None:
        X, Y, w = distinct(X, Y, w)
        unit = float(w.mean())
        regressors = X[:, self.regression_columns_]
        scaling = RegressionScaling.of(regressors, Y, w, bool(self.fit_intercept))
        mean, spread = mean_and_spread(X[:, self.gate_columns_], w)
        varies = np.isfinite(spread)
        if self.algorithm == "published":
            spread = np.where(varies, spread.max(where=varies, initial=0.0), np.inf)
        ZT = np.ascontiguousarray(((X[:, self.gate_columns_] - mean) / spread).T[varies])
        samples = Standardised(ZT, scaling.apply(regressors, Y), w / unit, Y.shape[1], scaling.intercept)
        domains = self._search(samples, scaling.spread[-Y.shape[1] :] * np.sqrt(unit), rng)
        error = domains.error * float(w.sum())
        self._error_budget = 2 * RENEWAL * error
        # Mallows's allowance for having seen these rows.
        expected = error * (1 + 2 * domains.parameters / len(X))
        if only_if_better and expected >= self._summed_error(X, Y, w, scaling):
            return

        partition = domains.partition
        gates, biases = partition.gates()
        self.gates_, self.centres_ = np.zeros((len(domains), len(mean))), np.tile(mean, (len(domains), 1))
        self.gates_[:, varies] = gates / spread[varies]
        self.gate_biases_ = biases - self.gates_ @ mean
        self.centres_[:, varies] += partition.centres @ np.linalg.inv(partition.metric) * spread[varies]
        self._scaling, self._weight_unit = scaling, unit
        self._moments, self._shrinkage = domains.moments, domains.shrinkage
        self.coef_, self.intercept_ = scaling.unscale(domains.models)
        self.limits_ = output_limits(Y, np.inf)
        # A steep model of a dense region may also own the empty space beside it, as inputs with long tails have.
        free = self.algorithm == "refined" and scaling.intercept and len(domains) > 1
        if free and overshoot(self._predict(self.coverage_.probes()), Y) > TAME:
            self.limits_ = output_limits(Y)

    def _search(self, samples: Standardised, output_scale: np.ndarray, rng: np.random.Generator) -> Domains:
        published = self.algorithm == "published"
        most = int(np.clip(len(samples.A) // SAMPLES_PER_MODEL, LEAST_CAP, USUAL_CAP))
        if not published and len(samples.ZT) <= FEW_GATES:
            most = max(most, min(len(samples.A) // SAMPLES_PER_FURTHER_MODEL, LARGEST_CAP))
        limits = search.Limits(
            min(self.max_models or most, MAX_MODELS if len(samples.ZT) else 1),
            self.min_samples
            or (2 * self.children * (samples.regressors + 1) if published else 2 * samples.regressors),
            self.threshold,
            output_scale,
        )
        if published:
            return search.published(samples, limits, self.children, self.emphasis, rng)
        return search.refined(samples, limits, rng)
