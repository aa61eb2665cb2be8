"""Regularised least squares whose penalties are chosen by the evidence, one for each group of weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dtrtri

from bench.signals import Array

_ROUNDS = 8  # the spreads need only be right within a factor of two
_LEAST_RIDGE = 1e-12  # of a column's own square: keeps the matrix definite in double precision
_NARROWEST = 1e-7  # of a group's widest spread: it is as good as pruned there
_NEEDLESS = 0.05  # a group of which the data determine fewer weights than this is set to its centre


@dataclass(frozen=True)
class Group:
    """Weights with one Gaussian prior. Its spread is at most `widest`, and exactly that unless `adaptive`."""

    where: NDArray[np.intp]  # in `Terms.flat`
    widest: float
    centre: float | Array = 0.0
    adaptive: bool = True


@dataclass(frozen=True)
class Normal:
    """The normal equations of  min |r - J step|^2,  over `count` samples."""

    matrix: Array  # J' J
    vector: Array  # J' r
    squares: float  # r' r
    count: float

    def __add__(self, other: "Normal") -> "Normal":
        return Normal(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def left(self, step: Array) -> float:
        """|r - J step|^2, kept above what rounding can resolve."""
        return max(float(self.squares + step @ (self.matrix @ step - 2 * self.vector)), 1e-13 * self.squares)


@dataclass(frozen=True)
class Solution:
    weights: Array
    deviation: Array  # the standard error of each
    squares: float  # of the residual


def solve(normal: Normal, groups: Sequence[Group], present: Array, correlated: float) -> Solution:
    """Minimise  |r - J (w - present)|^2 / noise + sum |w - centre|^2 / spread^2.

    A group's spread^2 is renewed as |w - centre|^2 over the number of its weights that the data determine
    (MacKay, Bayesian interpolation, 1992), so terms that an axis does not need fade away. `correlated`
    neighbouring samples count as one. A group whose `widest` is 0 is held at its centre.
    """
    sizes = [len(group.where) for group in groups]
    member = np.repeat(np.arange(len(groups)), sizes)
    centre = np.concatenate([np.broadcast_to(group.centre, len(group.where)) for group in groups])
    widest, adaptive = np.array([group.widest for group in groups]), np.array([g.adaptive for g in groups])
    pull = normal.vector + normal.matrix @ (present - centre)
    spread, free = widest.copy(), np.ones(len(groups), bool)
    squares = normal.squares * 1e-4  # a first guess: too little noise only makes the first round bolder
    for done in range(1, _ROUNDS + 1):
        free &= widest > 0
        noise, live = correlated * squares / normal.count + 1e-300, free[member]
        scale = spread[member][live]
        matrix = normal.matrix[live].compress(live, axis=1)
        matrix *= scale / noise
        matrix *= scale[:, None]
        unknown, change = np.ones(len(member)), np.zeros(len(member))
        change[live], unknown[live] = _under_unit_prior(matrix, scale * pull[live] / noise)
        change[live] *= scale
        squares = normal.left(centre + change - present)
        if done < _ROUNDS:
            determined = np.bincount(member, 1 - unknown)
            renewed = np.sqrt(np.bincount(member, change**2) / np.maximum(determined, 1e-12))
            spread = np.where(adaptive, np.clip(renewed, _NARROWEST * widest, widest), widest)
            free &= ~adaptive | (determined > _NEEDLESS) | (done < 2)
    return Solution(centre + change, spread[member] * np.sqrt(unknown), squares)


def _under_unit_prior(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """The x of  (matrix + I) x = vector,  and the share of each one's prior variance that the data leave.

    With  matrix + I = L L',  that share is the squared length of a column of L^-1. `matrix` is overwritten.
    """
    if not len(vector):
        return vector, vector
    ridge = np.maximum(1.0, _LEAST_RIDGE * np.diag(matrix))
    matrix[np.diag_indices_from(matrix)] += ridge
    # The transpose is the same matrix, in the order in which LAPACK needs no copy.
    factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    solution = cho_solve((factor, True), vector)
    inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
    return solution, ridge * np.einsum("ij,ij->j", inverse, inverse)
