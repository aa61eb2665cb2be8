"""Standard errors of a fitted SupportVectorLS, from the samples in its memory.

    variance = noise x q . q  +  (how far the output may have drifted since the nearest sample)^2

The first part is that of least squares: see `_posterior`. It cannot know of what the chosen indicators are unable
to express, such as a bump in a gap between the samples, or anything beyond them. The second part stands for that.
"""

import numpy as np
from scipy.spatial import KDTree

from .._statistics import correlation_time
from ._expansion import Expansion
from ._formula import FactorKind
from ._posterior import Posterior
from ._problem import Observations
from ._trial import CHOSEN_FREELY

REACH = 0.1  # of an input's range: the distance over which the output's typical change is measured
LEAST_DRIFT = 0.1  # of the output's spread over an input's range, even for an input that seems not to matter
USUAL_GAP = 0.95  # the quantile of the distances between neighbours, up to which a query is among the samples
SMOOTHED = 2.0  # a tuned ridge trades about as much bias as it leaves variance
PROBES = 500


def standard_error(model: Expansion, ridge: np.ndarray, data: Observations, X: np.ndarray) -> np.ndarray:
    """For each row of `X` and each output, the expected distance from the prediction to the true function."""
    posterior = Posterior(model, ridge, data)
    residual, parameters = posterior.residual, np.vdot(posterior.basis, posterior.basis)
    noise = np.square(residual).sum(axis=0) / max(len(residual) - parameters, 1.0)
    chosen = SMOOTHED if ridge.any() else 1 + CHOSEN_FREELY
    if not len(model.derived) and (model.factors[:, 1] == FactorKind.LINEAR).all():
        chosen = 1.0
    variance = np.outer(posterior.variance(X), noise * chosen * correlation_time(residual))
    return np.sqrt(variance + _drift(model, data, X, posterior.spread)[:, None] ** 2) * posterior.spread


def _drift(model: Expansion, data: Observations, X: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The unusual part of the distance to the nearest sample, with each input scaled by the output's slope."""
    points, span = data.X[:: len(data.X) // PROBES + 1], np.ptp(data.X, axis=0)
    span = np.where(span > 0, span, np.maximum(abs(points[0]), 1.0))  # a constant input has only its size
    here = model.predict(points)
    change = [
        np.sqrt(np.square((model.predict(points + step) - here) / spread).mean())
        for step in np.diag(REACH * span)
    ]
    scale = np.maximum(np.array(change) / REACH, LEAST_DRIFT) / span
    samples = KDTree(data.X * scale)
    usual = np.quantile(samples.query(points * scale, [min(2, len(data.X))])[0], USUAL_GAP)
    return np.maximum(samples.query(X * scale)[0] - usual, 0.0)
