"""The two learnt forms: the paper's local matrices, and one smooth map from pixels to position."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from bench.learn import LSSVM, LocalLinearNetwork
from bench.signals import Array, Signal

from ._samples import Samples
from ._servo import Servo, UnsafeModel

LEAST_SPREAD = 0.02  # of moves across their main direction, over that along it


def default_learner() -> Any:
    """The estimator behind `learned`."""
    return LSSVM(kernel="rbf + linear")


class FittedServo(Servo):
    """A servo around a scikit-learn estimator, with the data exactly as it was fitted on them."""

    def __init__(self, samples: Samples, estimator: Any, X: Array, y: Array, **weights: Array) -> None:
        super().__init__(samples.axes)
        self.estimator = clone(estimator).fit(X, y, **weights)
        self.basis = samples.basis
        self.X = X
        self.y = y
        self._weights = weights

    def signals(self) -> dict[str, Signal]:
        plain = {name: Signal(values, "1") for name, values in {"basis": self.basis, **self._weights}.items()}
        return {"X": Signal(self.X, "px"), "y": Signal(self.y, "m"), **plain}


class SmoothServo(FittedServo):
    """Learns the position h(pixels), and moves by h(target) - h(current)."""

    def __init__(self, samples: Samples, learner: Any) -> None:
        if isinstance(learner, BaseEstimator) and not get_tags(learner).target_tags.multi_output:
            learner = MultiOutputRegressor(learner)
        super().__init__(samples, learner, samples.X @ samples.basis, samples.y)

    def moves(self, current: Array, target: Array) -> Array:
        return differences(self.estimator, current @ self.basis, target @ self.basis)


class LocalServo(FittedServo):
    """Equation 7 of Hoppe and Sommer: the current pixels choose a matrix, which multiplies the pixel error.

    `pairs` are rows of (from, to) among the samples. With one model this is the baseline `affine`.
    """

    potential = False

    def __init__(self, samples: Samples, max_models: int, pairs: np.ndarray | None = None) -> None:
        start, end = (samples.pairs if pairs is None else pairs).T
        inputs, width = samples.X @ samples.basis, samples.X.shape[1]
        network = LocalLinearNetwork(
            max_models=max_models,
            gate_columns=list(range(len(samples.axes))),
            regression_columns=list(range(width, 2 * width)),
            fit_intercept=False,
            random_state=0,
        )
        moves = samples.y[end] - samples.y[start]
        # Errors count relative to the move's length, or the image's corners would take all the models.
        squares = np.square(moves).sum(axis=1)
        weights = 1 / np.maximum(squares / np.median(squares), 0.25)
        super().__init__(samples, network, _gated(inputs[start], inputs[end]), moves, sample_weight=weights)
        self._step = self.estimator.compile()

    def moves(self, current: Array, target: Array) -> Array:
        return np.array([self._step(row) for row in _gated(current @ self.basis, target @ self.basis)])

    def domains(self, pixels: Array) -> np.ndarray:
        """The number of the model in charge at each row of pixels."""
        return np.asarray(self.estimator.domain(_gated(pixels @ self.basis, pixels @ self.basis)))

    def checked(self) -> Self:
        """Itself, unless the moves in one of its domains span too few directions."""
        domains = self.estimator.domain(self.X)
        for domain in np.unique(domains):
            pixel = self.X[domains == domain, : len(self.basis)].mean(axis=0) @ self.basis.T
            require_spread(self.y[domains == domain], f"the training moves near pixel {pixel.round()}")
        return self


def differences(estimator: Any, current: Array, target: Array) -> Array:
    """h(target) - h(current), row by row."""
    positions = estimator.predict(np.vstack([current, target]))
    return np.asarray(positions[len(current) :] - positions[: len(current)])


def _gated(current: Array, target: Array) -> Array:
    return np.hstack([current, target - current])


def require_spread(moves: Array, what: str) -> None:
    """Refuse moves that do not span every axis."""
    spread = np.linalg.eigvalsh(moves.T @ moves)
    if not spread[0] > LEAST_SPREAD**2 * spread[-1]:
        raise UnsafeModel(f"{what} span fewer than {moves.shape[1]} directions, so the model cannot steer")
