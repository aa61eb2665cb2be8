"""The default noise test of SupportVectorLS: which of some ever larger models the data support."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtri

from .._statistics import FEW, NOISE_DECAY, TINY, mean_and_spread

CORRELATED = 0.2  # successive residuals that correlate more than this are not taken for white
STRETCHES = 24  # what stays alike for longer than one such part of the samples is not taken for noise
HELD = (1, 8, 11, 17, 21)  # uneven, so that a lap that repeats or reverses keeps a pass through each place
ORDER_ROWS = 20_000  # enough to see whether they are in time order
SUCCESSIVE = 0.2  # of the squared distance between random samples: nearer than this, samples follow a path
PATH_POINTS = 1000  # enough to see whether a path comes back

# The price of an indicator.
LOG_TRIED = np.array([0.0, 2, 4, 7, 14])  # quantiles are interpolated between these numbers of tests
# Each indicator splits a stretch or a cell, and so makes about this many more candidates distinct.
OPENED = 12
MATTERS = 0.1  # of one sample's error: the least gain of an indicator under a tuned ridge

# Overruling the autoregression where the error falls steeply.
SPENT = 1.5  # samples that an indicator uses up: its weight, and part of one for its place
STEEPNESS = 2.5  # the error falls as this power of the samples left, when a model closes in on interpolation
CLEAR_FALL = 0.5  # in the logarithm of the error: more than a random walk's fits scatter by

# Held-out errors, as ratios.
NO_GAIN = 0.85  # to the error without indicators: above this, none has shown its worth
CLEAR_GAIN = 0.75  # to the favoured size's: below this, a larger model wins
AS_GOOD = 1.1  # to the least: the smallest model within this is taken
CLOSE_FIT, CLOSE_FIT_SLACK = 0.01, 2.0  # the small errors of a close fit scatter by this factor


@dataclass(frozen=True)
class Subset:
    """Some indicators, their weights, and the evidence on them. Errors are weighted sums of squares."""

    ids: np.ndarray
    weights: np.ndarray
    error: float
    objective: float  # the error plus the ridge penalty
    smoothing: float  # the ridge of the ramps, if they were not tuned
    correlation: float  # between successive residuals
    samples: float  # how many the weights leave, in effect
    outputs: float  # how many independent ones there are, in effect
    tested: bool  # whether the insignificant indicators have been dropped
    held_out: float  # the error on the samples of weight zero
    residual: np.ndarray  # weighted, with the probes

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def correlation_time(self) -> float:
        """The samples that are worth one independent sample, in a first-order autoregression."""
        return (1 + self.correlation) / max(1 - self.correlation, 1 / self.samples)

    def without_residual(self) -> "Subset":
        """The same without its one large array, for keeping."""
        return replace(self, residual=np.empty(0))


@dataclass(frozen=True)
class NoiseTest:
    """Prices indicators at what the best of many useless ones would gain, with probability `significance`.

    The level eases as indicators are found, as in Benjamini and Hochberg's control of false discoveries.
    """

    significance: float
    variance: float | None  # of the noise, if the caller knows it
    tuned: bool  # a tuned ridge keeps the noise out, so an indicator only has to matter
    given: int
    products: int
    candidates: int
    distinct: float  # how many of the candidates are not much alike
    rounding: float

    @property
    def under_ridge(self) -> bool:
        """Whether every indicator has the same slight price, `MATTERS`."""
        return self.tuned and not self.variance

    def prices(self, size: int, subset: Subset) -> np.ndarray:
        """For each of the first `size` indicators, the fall in `misfit` that marks it as more than noise.

        The m-th is the best of about tried / m tests, and a useless one gains variance x chi-squared.
        """
        if self.under_ridge:
            return np.full(size, MATTERS / subset.samples)
        m = np.arange(1, size + 1)
        tried = np.minimum(self.distinct + m * (OPENED + self.products), self.candidates)
        quantiles = chdtri(subset.outputs, self.significance / np.exp(LOG_TRIED))
        quantile = np.interp(np.log(tried / m), LOG_TRIED, quantiles)
        if self.variance:
            return quantile * self.variance
        # Bartlett's form of the likelihood ratio test, with its half sample. It needs some freedom left.
        return quantile / (subset.outputs * np.maximum(subset.samples - self.given - m - 0.5, 0.25))

    def misfit(self, objective: np.ndarray) -> np.ndarray:
        """Minus the log likelihood, up to a factor: the objective, or its logarithm if the variance is unknown."""
        objective = np.maximum(objective, self.rounding)
        return objective if self.variance else np.log(objective)

    def best(self, subsets: list[Subset], white: bool = False) -> Subset:
        """The model with the least misfit plus the price of its indicators.

        Unless `white`, noise is a first-order autoregression: the misfit is that of r[i] - rho r[i - 1], so a
        model has to improve on the guess that the previous sample's residual gives.
        """
        subsets = sorted(subsets, key=len)
        sizes, errors = np.array([len(s) for s in subsets]), np.array([s.objective for s in subsets])
        prices = np.append(0, np.cumsum(self.prices(sizes[-1], subsets[-1])))[sizes]
        if white or self.tuned or self.variance:
            return subsets[int(np.argmin(self.misfit(errors) + prices))]
        samples, correlations = subsets[-1].samples, np.array([s.correlation for s in subsets])
        rho = np.minimum(max(0, 1 - STRETCHES / samples), correlations)
        best = int(np.argmin(self.misfit(errors * (1 - 2 * rho * correlations + rho**2)) + prices))
        # Go on where the error falls far faster than it does in fitting a random walk.
        freedom = np.maximum(1 - SPENT * sizes / samples, TINY)
        surplus = (self.misfit(errors) + NOISE_DECAY * np.log(sizes + 1) - STEEPNESS * np.log(freedom))[best:]
        if surplus[0] - surplus.min() > CLEAR_FALL:
            best += int(np.argmin(surplus))
        return subsets[best]


def in_time_order(X: np.ndarray) -> bool:
    """Whether successive samples are much nearer to each other than two picked at random."""
    some = X[:ORDER_ROWS]
    some = some / mean_and_spread(some, np.ones(len(some)))[1]
    if len(some) <= FEW:
        return False
    shuffled = np.random.default_rng(0).permutation(some)
    successive, at_random = (np.square(np.diff(rows, axis=0)).sum(axis=1) for rows in (some, shuffled))
    return bool(np.median(successive) < SUCCESSIVE * np.median(at_random))


def held_out(X: np.ndarray) -> np.ndarray | None:
    """Stretches of time to validate on, if most of their samples have their nearest neighbour in another pass."""
    held = np.isin(np.arange(len(X)) * STRETCHES // len(X), HELD)
    stride = len(X) // PATH_POINTS + 1
    points = (X[::stride] - X[0]) / (np.ptp(X, axis=0) + TINY)
    kept, queries = np.flatnonzero(~held[::stride]), np.flatnonzero(held[::stride])
    nearest = kept[KDTree(points[kept]).query(points[queries])[1]]
    return held if np.median(abs(nearest - queries)) > len(points) / STRETCHES else None


def validated_size(trials: list[Subset], favoured: int, largest: int) -> int:
    """`favoured`, unless the held-out errors of ever larger `trials` speak clearly for another size."""
    sizes = np.array([*map(len, trials[:-1]), largest])
    errors = np.array([trial.held_out for trial in trials])
    empty, least, at_favoured = errors[0], errors.min(), np.interp(favoured, sizes, errors)
    if least > NO_GAIN * empty:
        return favoured if at_favoured < empty else 0
    if sizes[errors.argmin()] > favoured:
        return int(sizes[errors < AS_GOOD * least][0]) if least < CLEAR_GAIN * at_favoured else favoured
    if at_favoured <= (CLOSE_FIT_SLACK if at_favoured < CLOSE_FIT * empty else AS_GOOD) * least:
        return favoured
    return int(sizes[(errors <= AS_GOOD * least) & (sizes < favoured)][-1])
