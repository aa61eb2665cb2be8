"""Plain statistics of samples, which every family of learners needs."""

import numpy as np

TINY = 1e-300  # keeps a divisor, or the argument of a logarithm, from zero
EXACT = 1e-22  # a mean squared error, of standardised outputs, that is rounding
FEW = 30  # samples too few for their order to mean anything
NOISE_DECAY = 1.25  # fitting a random walk lowers the error as 1 / parameters; a steeper fall is signal
OFTEN = 10  # copies of a row, on average, that are readings of their own rather than a log pasted twice
CONSTANT = 1e-15  # a spread of this share of the mean is rounding
# The range over the interquartile range (a million normal samples: 7.5), or one side over the other.
LONG_TAIL = 12.0
SKEWED = 4.0  # a milder limit for one side of the median over the other; exponential samples have about 9
LEAST_PAIRS = 8  # to tell a correlation
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads a hash well


def distinct(X: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn repeated rows into weights, so that a copy cannot vouch for its original's noise.

    Rows that repeat very often are exact or quantised readings, and their repeats are evidence.
    """
    rows = np.hstack([X, Y])
    key = np.zeros(len(rows), dtype=np.uint64)
    for column in rows.view(np.uint64).T:
        key = (key ^ column ^ (column >> np.uint64(32))) * MIXER
    ordered = np.sort(key)
    count = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if FEW < count == len(rows) or OFTEN * count < len(rows):
        return X, Y, weights
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    order = np.argsort(first) if count > FEW else np.lexsort(rows[first].T[::-1])
    return X[first[order]], Y[first[order]], np.bincount(group, weights)[order]


def mean_and_spread(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and standard deviation. A constant column has an infinite spread."""
    share = weights / weights.sum()
    mean = values[0] + share @ (values - values[0])
    spread = np.sqrt(share @ (values - mean) ** 2)
    return mean, np.where(spread > CONSTANT * np.abs(mean), spread, np.inf)


def long_tailed(x: np.ndarray, lopsided: float = LONG_TAIL) -> bool:
    """Whether most values crowd into a small part of their range, and not onto a single value."""
    least, low, median, high, most = np.quantile(x, [0, 0.25, 0.5, 0.75, 1])
    shorter, longer = sorted([most - median, median - least])
    return bool(
        low < median < high and (most - least > LONG_TAIL * (high - low) or longer > lopsided * shorter)
    )


def correlation_time(residual: np.ndarray) -> float:
    """How many successive samples carry one sample's worth of evidence, by summing neighbours in pairs."""
    time = 1.0
    if len(residual) <= FEW:
        return time
    while len(residual) >= LEAST_PAIRS:
        power, shared = np.vdot(residual, residual), np.vdot(residual[1:], residual[:-1])
        if shared <= power / np.sqrt(len(residual)):
            break
        time *= 1 + shared / power
        residual = residual[:-1:2] + residual[1::2]
    return float(time)
