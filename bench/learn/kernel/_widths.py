"""Kernel widths and the ridge, from the marginal likelihood of a Gaussian process on some of the samples."""

from operator import attrgetter

import numpy as np

from ._evidence import Evidence
from ._formula import FactorKind, Product, only
from ._likeliest import CLEAR, descend, first_guess, guess_near, noise_only
from ._noise import in_time_order

SAMPLES = 500  # each trial costs the cube of this
MANY_INPUTS = 10  # from so many on, half as many samples again
NEARLY_ALL = 1.2  # times that: so few more are all taken, since a draw would add luck and save little
COARSE, WORTH_COARSE = 200, 300  # samples for the first steps, and from how many on that saves time
CLUSTERS = 2, 4, 8, 16  # of close samples: each takes one in so many of those around its seed
WELL_EXPLAINED = (
    1.0  # of the value, for each sample: the error is then under a third of that without a kernel
)
SCATTER = 0.5  # how far the logarithms of a product's widths are expected to differ
NO_SIGNAL = 1e12  # a ridge that leaves nothing of the kernel
# The gain in the value that noise rarely gives an amplitude; each width adds Akaike's 2, up to ten.
SIGNAL = 6.0
COLOURED = 2.0  # noise with more than this times the power of white noise at low frequencies may be signal
BETTER, FAR_BETTER = 0.9, 0.4  # ratios of left-out errors that prove so, with and without other signal


def tune(
    products: list[Product],
    X: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    given: np.ndarray,
    spread: np.ndarray,
    rng: np.random.Generator,
    scatter: float = SCATTER,
    samples: int = SAMPLES,
    near: list[Product] | None = None,
    to_beat: float = np.inf,
) -> tuple[list[Product], np.ndarray, float]:
    """The products with every width filled in; the ridge of each, which is the noise over its amplitude; and the
    evidence's value. The search starts `near` the widths of a kernel that has as many, or else from a grid.
    It is cut short where the value will stay above `to_beat`.
    """
    tuned = [p for p, product in enumerate(products) if not only(FactorKind.LINEAR, product)]
    kernel, unit = [products[p] for p in tuned], weights.mean()

    def evidence(rows: np.ndarray, timed: bool) -> Evidence:
        data = X[rows], Y[rows], weights[rows] / unit, given[rows]
        return Evidence(kernel, *data, rows if timed else None, spread, scatter)

    timed = in_time_order(X)
    rows = _subset(X, spread, samples if X.shape[1] < MANY_INPUTS else samples + SAMPLES // 2, rng)
    model = evidence(rows, timed)
    few = len(rows) < WORTH_COARSE
    if near:
        start = guess_near(model, [near[p] for p in tuned])
    elif few:
        start = first_guess(model, len(X))
    else:
        coarse = evidence(np.sort(rng.choice(rows, COARSE * samples // SAMPLES, replace=False)), timed)
        start = model.at(descend(coarse, first_guess(coarse, len(X))).theta)
    nothing = noise_only(model, start.value)
    if not (near or few) and nothing - start.value < WELL_EXPLAINED * model.Y.size:
        # A few samples can miss fine detail.
        start = min(start, first_guess(model, len(X), amplitudes=(CLEAR,)), key=attrgetter("value"))
    theta, value = descend(model, start, to_beat=to_beat)[:2]
    signal = nothing - value > SIGNAL + 2 * min(model.widths, MANY_INPUTS)
    if timed and value < to_beat and model.inflation(theta) > COLOURED:
        # The "noise" may be a part of the function. If so, a model that fits it predicts unseen stretches better.
        white, other = evidence(rows, False), theta[:-2].copy()
        other[model.widths :] -= np.log1p(np.exp(theta[-2]))  # amplitudes now count against all the noise
        other = descend(white, white.at(other)).theta
        if white.block_error(other) < model.block_error(theta) * (BETTER if signal else FAR_BETTER):
            model, theta, signal = white, other, True
    ridge = np.zeros(len(products))
    ridge[tuned] = unit * (model.inflation(theta) / model.amplitudes(theta) if signal else NO_SIGNAL)
    shaped = dict(zip(tuned, model.shaped(theta), strict=True))
    return [shaped.get(p, product) for p, product in enumerate(products)], ridge, value


def _subset(X: np.ndarray, spread: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows from all over the data and, of many, a quarter in clusters, which show the finest detail."""
    if len(X) <= NEARLY_ALL * count:
        return np.arange(len(X))
    size = count // 4 // len(CLUSTERS) if len(X) > 4 * count else 0
    rows = [rng.choice(len(X), count - len(CLUSTERS) * size, replace=False)]
    for seed, reach in zip(rows[0], CLUSTERS if size else (), strict=False):
        near = np.argpartition(np.square((X - X[seed]) / spread).sum(axis=1), size * reach)[: size * reach]
        rows.append(rng.choice(near, size, replace=False))
    return np.unique(np.concatenate(rows))
