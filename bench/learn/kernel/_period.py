"""The period of a ripple along one input, found from unevenly placed samples."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from .._statistics import TINY, mean_and_spread
from ._formula import FactorKind, Product

# Spectrum lines for each cycle over the input's range, and grid cells for each of the finest.
OVERSAMPLING = 8
FEWEST_CYCLES, MOST_CYCLES = 1.5, 20_000  # fewer are part of the trend; more would need a large spectrum
LEAST_VALUES = 10  # distinct ones, to show a wave beside the trend
HARMONICS = 12  # the strongest wave may be any harmonic up to this one
OWN_HARMONICS = 4  # of the strongest wave, which are always fitted
SAMPLES = 5000  # for the least-squares fits that refine the period
SAMPLES_PER_WAVE = 6
# In cycles over the range: how far each refinement searches. More harmonics make the valley narrower.
FIRST_REACH, SECOND_REACH, LAST_REACH = 0.4, 0.15, 0.1
PRECISION = 1e-5  # of that reach, which leaves no error of phase that a measurement could show

# A longer period must gain all of these over the shorter ones.
OF_THE_RIPPLE, OF_THE_ERROR = 0.02, 0.1  # shares of what the strongest wave explains, and of what it leaves
NOISE_PER_WAVE, NOISE_MARGIN = 6, 10  # in samples' worth of error: a useless wave gains 2


def find_period(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The fundamental period of `y` along `x`, in the units of `x`.

    `x` and `weights` have the shape (samples,), and `y` that or (samples, outputs). Samples may lie anywhere, in
    any order. A slow trend does not disturb the search, two cycles are enough, and the strongest wave may be any
    of the first 12 harmonics. It always answers, whether or not `y` repeats.
    """
    x = np.asarray(x, float)
    y = np.asarray(y, float).reshape(len(x), -1)
    weights = np.ones(len(x)) if weights is None else weights
    span, highest = float(np.ptp(x)), _highest(x)
    if not highest:
        return 2 * span or 1.0
    strongest, _ = strongest_wave(x, y, weights)
    rows = np.random.default_rng(0).permutation(len(x))[:SAMPLES]
    x, y, root = (x[rows] - x.min()) / span, y[rows], np.sqrt(weights[rows])[:, None]
    trend, budget = _trend(x), max(2, len(x) // SAMPLES_PER_WAVE)

    def misfit(cycles: float, orders: np.ndarray) -> float:
        """The squared error of the trend plus these harmonics of so many cycles over the range."""
        angles = 2 * np.pi * cycles * np.outer(x, orders[orders * cycles <= highest + 1])
        columns = np.hstack([trend, np.sin(angles), np.cos(angles)]) * root
        solution = np.linalg.lstsq(columns.T @ columns, columns.T @ (y * root))[0]
        return float(np.square(y * root - columns @ solution).sum())

    def refined(cycles: float, orders: np.ndarray, reach: float) -> float:
        """The minimum nearby. Its valley is one cycle wide, divided by the order of the strong harmonics."""
        bounds, options = (cycles - reach, cycles + reach), {"xatol": PRECISION * reach}
        return float(minimize_scalar(misfit, bounds=bounds, args=(orders,), options=options).x)

    own = np.arange(1, min(OWN_HARMONICS, budget) + 1)
    strongest = refined(refined(strongest, own[:1], reach=FIRST_REACH), own, reach=SECOND_REACH)
    best, orders, error = 1, own, misfit(strongest, own)
    least = OF_THE_RIPPLE * (misfit(strongest, own[:0]) - error)
    for k in range(2, min(HARMONICS, int(strongest / (FEWEST_CYCLES + 1)), budget // 2) + 1):
        more = np.union1d(np.arange(1, 2 * k), k * own)
        trial = misfit(strongest / k, more)
        by_chance = (NOISE_PER_WAVE * len(more) + NOISE_MARGIN) * error / len(x)
        if error - trial > max(least, OF_THE_ERROR * error, by_chance):
            best, orders, error = k, more, trial
    return span / refined(strongest / best, orders, reach=LAST_REACH / best)


def strongest_wave(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Its cycles over the range of `x`, and about what share of `y`'s variance beyond a parabola it explains.

    The spectrum is that of the samples dropped on a fine grid.
    """
    if not (highest := _highest(x)):
        return 0.0, 0.0
    x, root = (x - x.min()) / np.ptp(x), np.sqrt(weights)[:, None]
    trend = _trend(x) * root
    rest = y * root - trend @ np.linalg.lstsq(trend, y * root)[0]
    cells = 1 << int(np.ceil(np.log2(OVERSAMPLING * highest)))
    place, first = np.rint(x * cells).astype(int), int(FEWEST_CYCLES * OVERSAMPLING)
    spectra = [np.fft.rfft(np.bincount(place, column), OVERSAMPLING * cells) for column in (rest * root).T]
    power = np.square(np.abs([lines[first : int(highest * OVERSAMPLING)] for lines in spectra])).sum(axis=0)
    share = 2 * power.max() / (weights.sum() * np.vdot(rest, rest) + TINY)
    return float(first + power.argmax()) / OVERSAMPLING, float(share)


def _highest(x: np.ndarray) -> float:
    """The most cycles that the samples can show, or 0 if they are too few."""
    distinct = len(np.unique(x))
    return min(distinct / 2, MOST_CYCLES) if distinct >= LEAST_VALUES else 0.0


def _trend(x: np.ndarray) -> np.ndarray:
    return np.polynomial.chebyshev.chebvander(2 * x - 1, 2)


def with_periods(products: list[Product], X: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> list[Product]:
    """The products with every open period filled in."""
    columns = {
        f.column
        for product in products
        for f in product
        if f.kind == FactorKind.PERIODIC and np.isnan(f.shape)
    }
    periods = {c: find_period(X[:, c], _without_others(X, Y, weights, c), weights) for c in columns}
    return [
        tuple(
            replace(f, shape=periods[f.column]) if f.kind == FactorKind.PERIODIC and np.isnan(f.shape) else f
            for f in product
        )
        for product in products
    ]


def _without_others(X: np.ndarray, Y: np.ndarray, weights: np.ndarray, column: int) -> np.ndarray:
    """The standardised outputs, less a slope and a step at zero in each other input, as friction has."""
    others, root = np.delete(X, column, axis=1), np.sqrt(weights)[:, None]
    terms = np.hstack([others, np.sign(others), Y])
    mean, spread = mean_and_spread(terms, weights)
    terms, Y = np.hsplit((terms - mean) / spread, [2 * others.shape[1]])
    return Y - terms @ np.linalg.lstsq(terms * root, Y * root)[0] if others.size else Y
