"""The parametric feed-forwards that engineers fit by hand, with every constant found from the data."""

from collections.abc import Callable

import numpy as np
from scipy import fft
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator

from bench.devices import Axis
from bench.signals import Array, Signal

_BINS = 2048
_PADDING = 8


class FrictionModel(BaseEstimator):
    """An offset, Coulomb friction that turns over a fitted speed, viscous friction, and cogging harmonics."""

    def __init__(self, harmonics: int = 0) -> None:
        self.harmonics = harmonics

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> "FrictionModel":
        """Fit the force `y` on rows that start with position and velocity, searching turning speed and pitch."""
        root = np.ones(len(y)) if sample_weight is None else np.sqrt(sample_weight)
        top, travel = np.abs(X[:, 1]).max(), np.ptp(X[:, 0])

        def solve(turn: float, pitch: float) -> tuple[Array, Array]:
            terms = self._terms(X, turn, pitch)
            weights = np.linalg.lstsq(terms * root[:, None], y * root)[0].astype(float)
            return weights, root * (y - terms @ weights)

        def cost(turn: float, pitch: float) -> float:
            return float(np.sum(solve(turn, pitch)[1] ** 2))

        turn, pitch = 0.01 * top, np.inf
        if self.harmonics:
            # The strongest ripple may be any of the harmonics.
            strongest = _strongest_wave(X[:, 0], root * solve(turn, pitch)[1], root**2)
            tries = [
                _least(
                    lambda waves: cost(turn, travel / waves), (strongest - 0.25) / k, (strongest + 0.25) / k
                )
                for k in range(1, self.harmonics + 1)
            ]
            pitch = travel / min(tries, key=lambda waves: cost(turn, travel / waves))
        turn = top * 10 ** _least(lambda decades: cost(top * 10**decades, pitch), -5, -0.5)
        self.turn_, self.pitch_, self.coef_ = turn, pitch, solve(turn, pitch)[0]
        return self

    def predict(self, X: Array) -> Array:
        """The force for each row of position and velocity."""
        return self._terms(X, self.turn_, self.pitch_) @ self.coef_

    def _terms(self, X: Array, turn: float, pitch: float) -> Array:
        angles = 2 * np.pi / pitch * X[:, :1] * np.arange(1, self.harmonics + 1)
        return np.column_stack(
            [np.ones(len(X)), np.tanh(X[:, 1] / turn), X[:, 1], np.sin(angles), np.cos(angles)]
        )

    def signals(self, axis: Axis) -> dict[str, Signal]:
        """The fitted parameters with their units, for a record."""
        length, force = axis.position_units, axis.force_units
        friction = {
            "offset": Signal(self.coef_[0], force),
            "coulomb": Signal(self.coef_[1], force),
            "viscous": Signal(self.coef_[2], f"{force} s/{length}"),
            "turning_speed": Signal(self.turn_, f"{length}/s"),
        }
        cogging = {
            "pitch": Signal(self.pitch_, length),
            "sine_cosine": Signal(self.coef_[3:].reshape(2, -1), force),
        }
        return friction | cogging if self.harmonics else friction


def _least(cost: Callable[[float], float], low: float, high: float) -> float:
    return float(minimize_scalar(cost, bounds=(low, high), options={"xatol": 1e-3}).x)


def _strongest_wave(position: Array, weighted: Array, weight: Array) -> float:
    """The periods over the travel, at least two, of the strongest ripple in the weighted values."""
    total, count = (np.histogram(position, _BINS, weights=values)[0] for values in (weighted, weight))
    spectrum = np.abs(fft.rfft(total / (count + 0.1 * count.mean()), _PADDING * _BINS))
    return 2 + float(np.argmax(spectrum[2 * _PADDING :])) / _PADDING
