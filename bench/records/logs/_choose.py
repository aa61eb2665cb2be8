"""Picking a learner for a log when the user names none."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from bench.errors import InputError
from bench.learn import LocalLinearNetwork, SupportVectorLS

from ..learners import configured, fitted, held_out_rows

_ROWS = 5000
_INDICATORS = 150
_BLOCKS = 25
_MOST_INPUTS_FOR_PAIRS = 6
_WORTH_CHANGING = 0.95


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the rows, drawn at random but kept in order."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def choose_learner(X: np.ndarray, y: np.ndarray) -> Any:
    """The candidate whose small trial fit does best on held-out blocks. A costlier one must be clearly better."""
    kernels = [
        "spline" if X.shape[1] <= _MOST_INPUTS_FOR_PAIRS else "additive",
        "periodic(0) + additive",
        "rbf + linear",
    ]
    candidates: list[Any] = [SupportVectorLS(kernel) for kernel in kernels]
    candidates.insert(1, LocalLinearNetwork(random_state=0))
    held = held_out_rows(len(X), _BLOCKS)
    training, test = thinned(np.flatnonzero(~held), _ROWS), thinned(np.flatnonzero(held), 4 * _ROWS)
    spread = np.where(y.std(axis=0) > 0, y.std(axis=0), 1.0)
    best, least = candidates[0], math.inf
    for candidate in candidates:
        small = {"max_indicators": _INDICATORS} if isinstance(candidate, SupportVectorLS) else {}
        with suppress(InputError):  # such as a first input with no period to find
            predicted = fitted(configured(candidate, small), X[training], y[training]).predict(X[test])
            error = math.sqrt(np.mean(((predicted - y[test]) / spread) ** 2))
            if error < _WORTH_CHANGING * least - 1e-6:
                best, least = candidate, error
    return best
