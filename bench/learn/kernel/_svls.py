"""Support-vector least squares (de Kruif and de Vries): a few kernel functions, fitted to all samples."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._cores import own_threads
from .._coverage import Coverage
from .._parameters import FADING, FLAG, NOT_NEGATIVE, POSITIVE, PROBABILITY, Allowed, one_of, whole
from .._schema import Schema, Stored
from .._statistics import distinct
from . import _derived
from ._choice import choose
from ._fitting import FitOptions, KernelFit, fit_formula
from ._memory import Memory
from ._model import KernelModel
from ._problem import Observations
from ._standard_error import standard_error
from ._wild import wild

RETUNING = 4  # memories' worth of samples after which a stream's kernel is tuned again, at the latest


class SupportVectorLS(KernelModel):
    """Support-vector least squares: a few kernel functions, the *indicators*, fitted to all samples.

    Each training sample offers kernel functions centred on itself, and the fit picks those that matter. With no
    arguments it also chooses the kernel, the scaling of the inputs and its own size, and leaves out wild samples.

    Parameters
    ----------
    kernel
        "auto" chooses by trial fits. Or a formula of "rbf", "matern", "additive", "spline", "polynomial",
        "periodic" and "linear", such as "periodic(0) + additive(1)", which is far quicker and fits every sample.
        With `gamma` or another `algorithm`, "auto" means "rbf".
    max_indicators
        A cap on the size, at most 5,000.
    gamma
        The factor in exp(-gamma |x - c|^2), on the inputs as given. None finds a width for each input, and a ridge.
    degree
        Of "polynomial".
    known
        Columns that enter linearly, such as an acceleration whose slope is the mass. They extrapolate.
    significance
        The level of the test that keeps noise out of the model. None turns it off.
    noise_variance
        In the output's units squared, for a sample of weight 1. None estimates it.
    tolerance
        Stop once the RMS training error, in the output's units, is this small.
    algorithm
        "exchange" adds and drops indicators in rounds. "forward" adds the exact best one at a time.
        "published" does that by the paper's plain angle.
    fit_intercept
        Whether there is a bias.
    forgetting
        For `partial_fit`: each new sample multiplies the weights of all earlier ones by this.
    memory
        The most samples kept for `partial_fit` and for standard errors. They are saved with the model.
    random_state
        Seeds the pools of candidates and the draws of samples.

    Attributes
    ----------
    kernel_
        The formula that was given or chosen. Columns beyond the inputs are those of `expansion_.derived`.
    n_indicators_, n_wild_
        The number of indicators, and of samples left out as wild.
    known_coef_
        Each input's slope through the linear terms: (inputs,) or (outputs, inputs).
    periods_, ridge_
        The period of each periodic factor, and the ridge of each product.
    expansion_
        The fitted model as plain arrays.

    References
    ----------
    De Kruif and de Vries, "Support-Vector-based Least Squares for learning non-linear dynamics".

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    >>> model = SupportVectorLS().fit(X, np.sin(3 * X[:, 0]) + np.sign(X[:, 1]))
    >>> force, standard_error = model.predict([[0.2, 0.5]], return_std=True)
    """

    memory_: Memory
    kernel_: str
    n_indicators_: int
    n_wild_: int
    ridge_: np.ndarray
    tuned_on_: int
    since_tuning_: int

    _allowed: ClassVar[dict[str, Allowed]] = {
        **KernelModel._allowed,
        "max_indicators": whole(0, 5000),
        "significance": PROBABILITY.or_none(),
        "noise_variance": POSITIVE.or_none(),
        "tolerance": NOT_NEGATIVE,
        "algorithm": one_of("exchange", "forward", "published"),
        "fit_intercept": FLAG,
        "forgetting": FADING,
        "memory": whole(10),
    }
    _parts: ClassVar[dict[str, type]] = {**KernelModel._parts, "memory_": Memory}
    _schema: ClassVar[Schema] = {
        **KernelModel._schema,
        "kernel": Stored("kernel_"),
        "indicators": Stored("n_indicators_"),
        "wild": Stored("n_wild_"),
        "memory_inputs": Stored("memory_.X", "rows inputs"),
        "memory_outputs": Stored("memory_.Y", "rows outputs"),
        "memory_weights": Stored("memory_.weights", "rows"),
        "tuned_on": Stored("tuned_on_"),
        "since_tuning": Stored("since_tuning_"),
    }

    def __init__(
        self,
        kernel: str = "auto",
        *,
        max_indicators: int = 500,
        gamma: float | None = None,
        degree: int = 3,
        known: Any = None,
        significance: float | None = 0.05,
        noise_variance: float | None = None,
        tolerance: float = 0.0,
        algorithm: str = "exchange",
        fit_intercept: bool = True,
        forgetting: float = 1.0,
        memory: int = 5000,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.max_indicators = max_indicators
        self.gamma = gamma
        self.degree = degree
        self.known = known
        self.significance = significance
        self.noise_variance = noise_variance
        self.tolerance = tolerance
        self.algorithm = algorithm
        self.fit_intercept = fit_intercept
        self.forgetting = forgetting
        self.memory = memory
        self.random_state = random_state

    @own_threads()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit `y`, of shape (rows,) or (rows, outputs), to `X`, of shape (rows, inputs).

        Keep the rows of a time series in time order: that is how correlated noise is recognised.
        `forgetting` plays no part here.
        """
        return self._learn(Observations(*self._samples(X, y, sample_weight)))

    @own_threads()
    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the next samples of a stream: update the weights, and add, drop or exchange indicators.

        The kernel is chosen and tuned anew each time the stream doubles, and at the latest every 4 x `memory` samples.
        """
        first = not hasattr(self, "memory_")
        new = Observations(*self._samples(X, y, sample_weight, reset=first))
        if first:
            return self._learn(Memory(*new.rows(np.arange(0))).followed_by(new, self.forgetting))
        self.since_tuning_ += len(new.X)
        if self._chooses():  # against its own batch, so that a change of the whole process is not wild
            spikes = wild(self.expansion_, new, new.Y - self._predict(new.X))
            new, self.n_wild_ = new.rows(~spikes), self.n_wild_ + int(spikes.sum())
        old = KernelFit(self.kernel_, self.expansion_, self.ridge_, self.n_indicators_)
        return self._learn(self.memory_.followed_by(new, self.forgetting), old)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The outputs for `X`, of shape (rows, inputs): (rows,) or (rows, outputs), like the training `y`.

        With `return_std`, also their standard errors, in the same shape: the expected distance to the true
        function, without the noise of a new measurement. They grow away from the training data. Each call
        works through the memory, so ask for many rows at once.
        """
        outputs = super().predict(X)
        if not return_std:
            return outputs
        with own_threads():
            errors = standard_error(
                self.expansion_, self.ridge_, self.memory_.observations(), self._queries(X)
            )
        return outputs, errors.reshape(outputs.shape)

    def _chooses(self) -> bool:
        return self.kernel == "auto" and self.gamma is None and self.algorithm == "exchange"

    def _learn(self, samples: Observations, old: KernelFit | None = None) -> Self:
        """Fit the samples, going on from `old`, and remember them."""
        data = Observations(*distinct(*samples)) if self.algorithm == "exchange" else samples
        options, rng = self._options(), self._rng()
        retune = old is None or self.since_tuning_ >= self.tuned_on_
        start, like = old.expansion if old else None, None if retune else old
        if old is None:
            self.tuned_on_, self.since_tuning_, self.n_wild_ = len(data.X), 0, 0
        elif retune:
            self.tuned_on_ = min(self.tuned_on_ + self.since_tuning_, RETUNING * self.memory)
            self.since_tuning_ = 0
        if not self._chooses():
            formula = "rbf" if self.kernel == "auto" else self.kernel
            start = None if start and len(start.derived) else start  # the kernel was set after it was chosen
            fit = fit_formula(formula, _derived.table(self.n_features_in_), data, options, rng, start, like)
        elif like:
            fit = fit_formula(like.formula, like.expansion.derived, data, options, rng, start, like)
        else:
            fit, spikes = choose(data, options, rng)
            samples, self.n_wild_ = data.rows(~spikes), self.n_wild_ + int(spikes.sum())
            if old is None and spikes.any():  # a wild input backs no answer
                self.coverage_ = Coverage.of(samples.X)
        self.kernel_, self.expansion_ = fit.formula, fit.expansion
        self.ridge_, self.n_indicators_ = fit.ridge, fit.indicators
        self.memory_ = Memory.of(samples, fit.expansion, self.memory)
        return self

    def _options(self) -> FitOptions:
        return FitOptions(
            self.max_indicators,
            self.gamma,
            self.degree,
            self._known(),
            self.significance,
            self.noise_variance,
            self.tolerance,
            self.algorithm,
            self.fit_intercept,
        )
