"""Least squares with standard errors that allow for neighbouring rows being alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bench.signals import Array

from ..loop import Mask

_BLOCKS = 20
_DEPENDENT = 1e-13  # of the largest eigenvalue of the scaled normal equations


@dataclass(frozen=True)
class Regression:
    """The weight of each column with its standard error, and what is left of the target in every row."""

    weights: dict[str, float]
    errors: dict[str, float]
    residual: Array
    misfit: float  # RMS, over the rows that were fitted


def regress(columns: Mapping[str, Array], target: Array, rows: Mask) -> Regression:
    """min |target - sum weight * column| over `rows`.

    The errors are the jackknife's over contiguous blocks: with w_i the solution without block i of n,
    var = (n - 1) / n * sum (w_i - mean w)^2. So they hold drift and misfit, not only white noise.
    """
    grams = []
    for block in np.array_split(np.flatnonzero(rows), _BLOCKS):
        table = np.stack([*(column[block] for column in columns.values()), target[block]])
        grams.append(table @ table.T)
    whole = np.sum(grams, axis=0)
    scale = np.sqrt(np.diag(whole)[:-1])
    scale[scale == 0] = 1.0

    def solve(gram: Array) -> Array:
        scaled = gram[:-1, :-1] / np.outer(scale, scale)
        return np.linalg.lstsq(scaled, gram[:-1, -1] / scale, rcond=_DEPENDENT)[0] / scale

    weights = solve(whole)
    errors = np.sqrt(_BLOCKS - 1) * np.std([solve(whole - gram) for gram in grams], axis=0)
    residual = target - sum(weight * column for weight, column in zip(weights, columns.values(), strict=True))
    named, spreads = (dict(zip(columns, values.tolist(), strict=True)) for values in (weights, errors))
    return Regression(named, spreads, residual, rms(residual[rows]))


def rms(values: Array) -> float:
    """The root mean square."""
    return float(np.sqrt(np.mean(values**2)))
