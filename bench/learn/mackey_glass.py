"""The Mackey-Glass benchmark: the series, and its split into training and test samples.

The system is dx/dt = B x(t - DELAY) / (1 + x(t - DELAY)^10) - A x(t), with x = 0 before t = 0.
The task is to predict x(t + 6) from x(t), x(t - 6), x(t - 12) and x(t - 18).
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

A, B, DELAY = 0.1, 0.2, 17
STARTS = tuple(round(1.10 + 0.01 * i, 2) for i in range(21))
LENGTH = 2130  # t = 0 ... 2129 holds the last test target


class Split(NamedTuple):
    """Training and test samples of one series."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def rmse(self, predicted: np.ndarray) -> float:
        """The root mean square error of predictions for `X_test`."""
        return float(np.sqrt(np.mean((predicted - self.y_test) ** 2)))


def _feedback(delayed: np.ndarray) -> np.ndarray:
    return B * delayed / (1 + delayed**10)


def delay_equation(start: float = 1.2, length: int = LENGTH, steps_per_unit: int = 100) -> np.ndarray:
    """x(0), x(1), ... of the delay equation, to fourth order in the step.

    Over one delay the feedback is known from the delay before, so the equation is linear there. Each step
    integrates it by Simpson's rule, with the delayed midpoint from cubic Hermite interpolation.
    """
    h = 1 / steps_per_unit
    decay = np.exp(-A * h)
    x = start * decay ** np.arange(DELAY * steps_per_unit + 1)
    slope = -A * x
    pieces = [x[:-1:steps_per_unit]]
    while len(pieces) * DELAY < length:
        ends = _feedback(x)
        middles = _feedback((x[:-1] + x[1:]) / 2 + h / 8 * (slope[:-1] - slope[1:]))
        gains = h / 6 * (decay * ends[:-1] + 4 * np.sqrt(decay) * middles + ends[1:])
        x = lfilter([1.0], [1.0, -decay], np.concatenate([x[-1:], gains]))
        slope = ends - A * x
        pieces.append(x[:-1:steps_per_unit])
    return np.concatenate(pieces)[:length]


def discrete_map(start: float = 1.2, length: int = LENGTH) -> np.ndarray:
    """Hoppe and Sommer's equation 4, with x(t + 1) on its left side: Euler's method with a step of 1."""
    x = np.zeros(DELAY + length)
    x[DELAY] = start
    for t in range(DELAY, len(x) - 1):
        x[t + 1] = (1 - A) * x[t] + _feedback(x[t - DELAY])
    return x[DELAY:]


def split(series: np.ndarray, first: int = 124, samples: int = 1000) -> Split:
    """Train on `samples` times from `first` on, and test on as many after them.

    The defaults are Hoppe and Sommer's. Jang's customary series goes with `first=118, samples=500`.
    """
    t = np.arange(first, first + 2 * samples)
    if first < 18 or t[-1] + 6 >= len(series):
        raise ValueError(f"this split needs t = {first - 18} to {t[-1] + 6}, of a series of {len(series)}")
    X, y = series[t[:, None] - np.arange(0, 19, 6)], series[t + 6]
    return Split(X[:samples], y[:samples], X[samples:], y[samples:])
