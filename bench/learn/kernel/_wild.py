"""Wild samples: spikes, dropouts and sentinels in the outputs, which no function of the inputs explains.

A large residual alone does not make a sample wild, since a model may be poor or the noise strong in one place.
There the neighbours have large residuals too, or the model is steep. A wild sample is alone on level ground.

The same accidents in an input put a sample far from all others, where any model is steep. Those are *strays*.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from .._statistics import SKEWED, long_tailed
from ._expansion import Expansion
from ._problem import Observations

FAR = 5.0  # standard deviations; normal noise goes so far once in two million samples
SIDE = 5  # neighbours on either side, whose median a burst of up to so many wild samples does not move
HARMLESS = 0.02  # of the outputs' spread: a per cent of such errors changes no fit that matters
MAP_ROWS = 6000  # samples among which the nearest in all inputs are sought
RARE = 0.02  # of the samples, at either end of an input: the rest are its bulk
MAD = float(ndtri(0.75))  # the median size of normal noise, in standard deviations


def wild(model: Expansion, data: Observations, residual: np.ndarray) -> np.ndarray:
    """For each sample, whether any of its outputs is wild. `residual` must not stem from a fit to that sample."""
    X, root = data.X, np.sqrt(data.weights)[:, None]
    size = abs(residual) * root
    spread = np.median(abs(data.Y - np.median(data.Y, axis=0)), axis=0) / MAD
    noise = np.median(size, axis=0) / MAD
    large = (size > FAR * noise) & (abs(residual) > HARMLESS * spread)
    suspects, found = np.flatnonzero(large.any(axis=1)), np.zeros(len(X), bool)
    if not len(suspects) or len(X) <= 4 * SIDE:
        return found

    local, steepness = np.median(size[_nearest(X, suspects)], axis=1), np.zeros((len(suspects), len(noise)))
    offsets = np.delete(np.arange(-SIDE, SIDE + 1), SIDE)
    for column, x in enumerate(X.T):
        order = np.argsort(x)
        places = np.argsort(order)[suspects]
        beside = order[np.clip(places, SIDE, len(X) - 1 - SIDE)[:, None] + offsets]
        local = np.maximum(local, np.median(size[beside], axis=1))
        # What the model would answer a few samples to either side: a step or a far tail is placed no better.
        reach = abs(x[beside] - x[suspects, None]).max(axis=1, keepdims=True) * (
            np.arange(X.shape[1]) == column
        )
        rise = model.predict(X[suspects] + reach) - model.predict(X[suspects] - reach)
        steepness = np.maximum(steepness, abs(rise))
    limit = FAR * local / MAD + steepness * root[suspects]
    found[suspects] = (large[suspects] & (size[suspects] > limit)).any(axis=1)
    return found


def strays(data: Observations) -> np.ndarray:
    """The samples with an input that lies beyond its bulk by more than the bulk's range, yet with usual outputs.

    A rare move far out shows in the outputs too, and an input with a long tail has no strays.
    """
    far = np.zeros(len(data.X), bool)
    for x in data.X.T:
        low, high = np.quantile(x, [RARE, 1 - RARE])
        beyond = np.maximum(low - x, x - high)
        if low < high and beyond.max() > high - low and not long_tailed(x[beyond <= 0], SKEWED):
            far |= beyond > high - low
    if not far.any() or far.mean() > 2 * RARE:
        return np.zeros_like(far)
    low, high = data.Y[~far].min(axis=0), data.Y[~far].max(axis=0)
    return far & ((low <= data.Y) & (high >= data.Y)).all(axis=1)


def unexplained(residuals: list[np.ndarray], group: np.ndarray) -> bool:
    """Whether each of several fits misses the samples of a group, on average, by far more than the noise."""
    sizes = np.linalg.norm(residuals, axis=2)
    noise = np.median(sizes, axis=1).min() / MAD
    return bool(group.any() and sizes[:, group].mean(axis=1).min() > FAR * noise)


def _nearest(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the rows of its nearest neighbours, with each input counted by its ranks."""
    stride = len(X) // MAP_ROWS + 1
    known = np.sort(X[::stride], axis=0).T

    def ranks(points: np.ndarray) -> np.ndarray:
        return np.column_stack([np.searchsorted(*pair) for pair in zip(known, points.T, strict=True)])

    return stride * KDTree(ranks(X[::stride])).query(ranks(X[rows]), 2 * SIDE + 1)[1]
