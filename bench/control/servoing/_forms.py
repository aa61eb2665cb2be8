"""The learnt forms: one smooth map from features to pose, and the paper's local matrices."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from bench.learn import LSSVM, LocalLinearNetwork
from bench.signals import Array, Signal

from ._samples import PoseSamples
from ._servo import LocatingServo, Servo, UnsafeModel

LEAST_SPREAD = 0.02  # of moves across their main direction, over that along it
GATES = 4  # inputs that choose a local model: the pattern's shape says too little about where it is
PUBLISHED_MODELS = (1, 2, 4, 8, 16, 32, 64)  # tried on held-out pairs, as the paper tunes its parameters


def default_learner() -> Any:
    """The unfitted estimator behind `learned`: an `LSSVM` with a Gaussian kernel and a linear term."""
    return LSSVM(kernel="rbf + linear")


class FittedServo(Servo):
    """A servo around a scikit-learn estimator, with the data exactly as it was fitted on them."""

    def __init__(self, samples: PoseSamples, estimator: Any, X: Array, y: Array, **weights: Array) -> None:
        self.space = samples.space
        self.features = samples.features
        self.estimator = clone(estimator).fit(X, y, **weights)
        self.X = X
        self.y = y
        self._weights = weights

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        plain = {"basis": self.features.basis, **self._weights}
        units = "m, rad" if self.space.turns else "m"
        data = {"X": Signal(self.X, "px"), "y": Signal(self.y, units)}
        return data | {name: Signal(values, "1") for name, values in plain.items()}


class SmoothServo(FittedServo, LocatingServo):
    """Learns the pose's coordinates h(features), and moves from the pose h(current) to h(target)."""

    def __init__(self, samples: PoseSamples, learner: Any) -> None:
        if isinstance(learner, BaseEstimator) and not get_tags(learner).target_tags.multi_output:
            learner = MultiOutputRegressor(learner)
        super().__init__(samples, learner, samples.features(samples.X), samples.y)
        self._step = self.estimator.compile() if isinstance(self.estimator, LSSVM) else None

    def locate(self, pixels: Array) -> Array:
        inputs = self.features(pixels)
        if self._step and len(inputs) <= 2:  # one move: `predict` would spend most of its time on checks
            return np.array([self._step(row) for row in inputs])
        return np.asarray(self.estimator.predict(inputs))


class LocalServo(FittedServo):
    """Equation 7 of Hoppe and Sommer: the current features choose a matrix, which multiplies their error.

    `pairs` are rows of (from, to) among the samples. With one model this is the baseline `affine`.
    """

    def __init__(self, samples: PoseSamples, max_models: int, pairs: np.ndarray | None = None) -> None:
        start, end = (samples.pairs if pairs is None else pairs).T
        inputs = samples.features(samples.X)
        width = inputs.shape[1]
        network = LocalLinearNetwork(
            max_models=max_models,
            gate_columns=list(range(min(len(samples.space.axes), GATES))),
            regression_columns=list(range(width, 2 * width)),
            fit_intercept=False,
            random_state=0,
        )
        moves, self._metric = samples.moves(start, end), samples.metric
        # Errors count relative to the move's length, or the image's corners would take all the models.
        squares = np.square(moves * self._metric).sum(axis=1)
        weights = 1 / np.maximum(squares / np.median(squares), 0.25)
        # A pair shows the slope halfway along it, so that is the domain which it teaches.
        X = np.hstack([(inputs[start] + inputs[end]) / 2, inputs[end] - inputs[start]])
        super().__init__(samples, network, X, moves, sample_weight=weights)
        self._step = self.estimator.compile()

    def moves(self, current: Array, target: Array) -> Array:
        rows = _gated(self.features(current), self.features(target))
        return np.array([self._step(rows[0])] if len(rows) == 1 else self.estimator.predict(rows))

    def domains(self, pixels: Array) -> np.ndarray:
        """The number of the model in charge at each row of pixels."""
        return np.asarray(self.estimator.domain(_gated(self.features(pixels), self.features(pixels))))

    def checked(self) -> Self:
        """Itself, unless the moves in one of its domains span too few directions."""
        domains = self.estimator.domain(self.X)
        for domain in np.unique(domains):
            inputs = self.X[domains == domain, : self.features.basis.shape[1]].mean(axis=0)
            pixel = (self.features.basis @ inputs)[:2].round()
            require_spread(self.y[domains == domain] * self._metric, f"the training moves near pixel {pixel}")
        return self


class PublishedServo(FittedServo):
    """The baseline `published`: Hoppe and Sommer's servo with none of the bench's changes.

    Each pose is paired with the next, the inputs are raw pixels, each model has an intercept, all pairs count
    alike, and the network grows by error-weighted k-means.
    """

    def __init__(self, samples: PoseSamples) -> None:
        start, width = np.arange(len(samples) - 1), samples.X.shape[1]
        X, y = _gated(samples.X[:-1], samples.X[1:]), samples.moves(start, start + 1)
        tested = start % 5 == 0

        def network(models: int) -> LocalLinearNetwork:
            gates, errors = list(range(width)), list(range(width, 2 * width))
            return LocalLinearNetwork(
                models, algorithm="published", gate_columns=gates, regression_columns=errors, random_state=0
            )

        def error(models: int) -> float:
            miss = network(models).fit(X[~tested], y[~tested]).predict(X[tested]) - y[tested]
            # The median, because a path has a few jumps far longer than any step.
            return float(np.median(np.square(miss * samples.metric).sum(axis=1)))

        super().__init__(samples, network(min(PUBLISHED_MODELS, key=error)), X, y)

    def moves(self, current: Array, target: Array) -> Array:
        return np.asarray(self.estimator.predict(_gated(current, target)))


def _gated(current: Array, target: Array) -> Array:
    return np.hstack([current, target - current])


def require_spread(moves: Array, what: str) -> None:
    """Refuse moves that do not span every axis."""
    spread = np.linalg.eigvalsh(moves.T @ moves)
    if not spread[0] > LEAST_SPREAD**2 * spread[-1]:
        raise UnsafeModel(f"{what} span fewer than {moves.shape[1]} directions, so the model cannot steer")
