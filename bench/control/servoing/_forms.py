"""The two learnt forms: the paper's local matrices, and one smooth map from pixels to position."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from bench.learn import LocalLinearNetwork
from bench.signals import Array, Signal

from ._samples import Samples
from ._servo import Servo, UnsafeModel

LEAST_SPREAD = 0.02  # of moves across their main direction, over that along it


def default_learner() -> Any:
    """The estimator behind `learned`."""
    from bench.learn import LSSVM

    return LSSVM()


class FittedServo(Servo):
    """A servo around a scikit-learn estimator, with the data exactly as it was fitted on them."""

    def __init__(self, estimator: Any, X: Array, y: Array, axes: tuple[int, ...]) -> None:
        super().__init__(axes)
        self.estimator = clone(estimator).fit(X, y)
        self.X = X
        self.y = y

    def signals(self) -> dict[str, Signal]:
        return {"X": Signal(self.X, "px"), "y": Signal(self.y, "m")}


class SmoothServo(FittedServo):
    """Learns the position h(pixels), and moves by h(target) - h(current)."""

    def __init__(self, samples: Samples, learner: Any) -> None:
        # Two cameras see nearly the same thing, and depth hides in the small difference. Along the principal
        # axes that difference is an input of its own.
        self.basis = np.eye(2)
        if len(samples.axes) == 3:
            self.basis = np.linalg.svd(samples.X - samples.X.mean(axis=0), full_matrices=False)[2].T
        super().__init__(learner, samples.X @ self.basis, samples.y, samples.axes)

    def moves(self, current: Array, target: Array) -> Array:
        return differences(self.estimator, current @ self.basis, target @ self.basis)

    def checked(self) -> Self:
        """Itself, unless its poses span too few directions."""
        _require_spread(self.y - self.y.mean(axis=0), "the training poses")
        return self

    def signals(self) -> dict[str, Signal]:
        return super().signals() | {"basis": Signal(self.basis, "1")}


class LocalServo(FittedServo):
    """Equation 7 of Hoppe and Sommer: the current pixels choose a matrix, which multiplies the pixel error.

    `pairs` are rows of (from, to) among the samples. With one model this is the baseline `affine`.
    """

    potential = False

    def __init__(self, samples: Samples, max_models: int, pairs: np.ndarray | None = None) -> None:
        start, end = (samples.pairs if pairs is None else pairs).T
        width = samples.X.shape[1]
        network = LocalLinearNetwork(
            max_models=max_models,
            gate_columns=list(range(width)),
            regression_columns=list(range(width, 2 * width)),
            fit_intercept=False,
            random_state=0,
        )
        X, y = _gated(samples.X[start], samples.X[end]), samples.y[end] - samples.y[start]
        super().__init__(network, X, y, samples.axes)
        self._step = self.estimator.compile()

    def moves(self, current: Array, target: Array) -> Array:
        return np.array([self._step(row) for row in _gated(current, target)])

    def domains(self, pixels: Array) -> np.ndarray:
        """The number of the model in charge at each row of pixels."""
        return np.asarray(self.estimator.domain(_gated(pixels, pixels)))

    def checked(self) -> Self:
        """Itself, unless the moves in one of its domains span too few directions."""
        domains = self.estimator.domain(self.X)
        for domain in np.unique(domains):
            pixel = self.X[domains == domain, :2].mean(axis=0)
            _require_spread(self.y[domains == domain], f"the training moves near pixel {pixel.round()}")
        return self


def differences(estimator: Any, current: Array, target: Array) -> Array:
    """h(target) - h(current), row by row."""
    positions = estimator.predict(np.vstack([current, target]))
    return np.asarray(positions[len(current) :] - positions[: len(current)])


def _gated(current: Array, target: Array) -> Array:
    return np.hstack([current, target - current])


def _require_spread(moves: Array, what: str) -> None:
    spread = np.linalg.eigvalsh(moves.T @ moves)
    if not spread[0] > LEAST_SPREAD**2 * spread[-1]:
        raise UnsafeModel(f"{what} span fewer than {moves.shape[1]} directions, so the model cannot steer")
