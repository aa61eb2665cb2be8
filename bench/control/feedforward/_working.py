"""A quick B-spline model of cogging and friction, which fills the gaps in a learner's samples."""

from dataclasses import replace

import numpy as np

from bench.learn import BSplineNetwork
from bench.signals import Array

from ._law import SLOW
from ._samples import Samples, stretched


class WorkingModel:
    """Cogging as a fine curve over position, plus friction as a surface that is coarse along it."""

    n_features_in_ = 2

    def fit(self, X: Array, y: Array, sample_weight: Array) -> "WorkingModel":
        """Fit the force `y` on rows that start with position and velocity."""
        self._top_speed = float(np.abs(X[:, 1]).max())
        network = BSplineNetwork([500, 10, 36], 2, [1e-3, 1e-3, 1e-3], groups=[[0], [1, 2]])
        self._network = network.fit(self._inputs(X), y, sample_weight)
        return self

    def predict(self, X: Array) -> Array:
        """The force for each row of position and velocity."""
        return self._network.predict(self._inputs(X))

    def _inputs(self, X: Array) -> Array:
        return np.column_stack([X[:, 0], X[:, 0], stretched(X[:, 1], self._top_speed)])


class GapFiller:
    """Adds faint samples from a working model, spread evenly over position and stretched velocity.

    Slow samples exist only around the stops. Between them a learner that assumes nothing is free to do
    anything, while a real axis just goes on as the working model does.
    """

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._model = WorkingModel().fit(samples.X, samples.y, samples.weight)
        # From the median, because pre-sliding leaves a few large residuals that say nothing about the rest.
        left = np.abs(samples.y - self._model.predict(samples.X))
        self._noise = 1.48 * float(np.quantile(left, 0.5, weights=samples.weight, method="inverted_cdf"))

    def __call__(self, count: int = 5000, share: float = 0.1) -> Samples:
        """The measured samples, and `count` more that together weigh `share` of them."""
        measured = self._samples
        if not share:
            return measured
        low, high = measured.X.min(axis=0), measured.X.max(axis=0)
        top = max(-low[1], high[1])
        low[1], high[1] = stretched(np.array([low[1], high[1]]), top)
        lattice = (np.arange(count)[:, None] + 0.5) * [1 / count, 5**0.5 / 2 - 0.5, 2**0.5] % 1
        X = low + (high - low) * lattice[:, : len(low)]
        X[:, 1] = SLOW * top * np.sinh(X[:, 1])
        y = np.append(measured.y, self._model.predict(X))
        weight = np.append(measured.weight, np.full(count, share * measured.weight.sum() / count))
        return replace(measured, X=np.vstack([measured.X, X]), y=y, weight=weight, noise=self._noise)
