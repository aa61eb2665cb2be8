"""Exact forward selection and backward elimination within a bounded pool of candidates."""

import numpy as np
from numba import njit
from scipy.linalg import blas, lapack

from ._algebra import JITTER, PANEL, cholesky, lost_in_gram, symmetric
from ._candidates import Candidates

RESOLVED = 1e-22  # the least share of a column's squared norm that a QR decomposition tells from rounding
SUBTRACTED = 1e-12  # the share of a diagonal entry that rounding leaves, once pivoting has subtracted it away
SUBTRACTED_INVERSE = 1e-14  # the same in backward elimination, which has fewer steps between factorisations
ABOVE_ROUNDING = 10  # times the rounding: what a candidate must have outside the model's span
LEAST_NORM = 1e-90  # squared: a column that is zero at every sample has no gain, not 0 / 0


class Pool:
    """A least-squares problem on the given columns and some candidates, reduced to a size free of N.

    `active` lists the columns in the model, the given ones first. `root` is their triangular factor, and
    `rotated` the targets in its basis. Only the first `outputs` targets count; the rest ride along.
    """

    def __init__(
        self,
        candidates: Candidates,
        ids: np.ndarray,
        weights: np.ndarray,
        targets: np.ndarray,
        outputs: int,
    ) -> None:
        self.ids, self.outputs = ids, outputs
        self.precise = lost_in_gram(candidates.ridge, weights)
        self.given = candidates.given.shape[1]
        if self.precise:
            self.matrix, self.targets = np.hsplit(
                candidates.triangle(ids, weights, targets), [-targets.shape[1]]
            )
            self.norms = np.einsum("ij,ij->j", self.matrix, self.matrix)
        else:
            self.matrix, self.targets = candidates.normal_equations(ids, weights, targets)
            self.norms = self.matrix.diagonal()

    def use(self, ids: np.ndarray) -> None:
        """Make the model consist of the candidates `ids`."""
        self._factor(np.concatenate([np.arange(self.given), self.given + np.searchsorted(self.ids, ids)]))

    def _factor(self, active: np.ndarray) -> None:
        self.active, size = active, len(active)
        if not size:
            self.root, self.rotated = np.zeros((0, 0)), self.targets[:0]
        elif self.precise:
            self.reflectors = lapack.dgeqrt(min(PANEL, size), self.matrix[:, active])[:2]
            self.root = np.asfortranarray(np.triu(self.reflectors[0][:size]))
            floor = np.sqrt(RESOLVED * self.norms[active]) + np.sqrt(LEAST_NORM)
            np.fill_diagonal(
                self.root, np.where(abs(self.root.diagonal()) < floor, floor, self.root.diagonal())
            )
            self.rotated = self._reflect(self.targets)[:size]
        else:
            self.root = cholesky(self.matrix[active].take(active, axis=1))
            self.rotated = blas.dtrsm(1.0, self.root, self.targets[active], trans_a=True)

    def _reflect(self, columns: np.ndarray) -> np.ndarray:
        return lapack.dgemqrt(*self.reflectors, columns, trans="T")[0] if len(self.active) else columns

    @property
    def chosen(self) -> np.ndarray:
        return self.ids[self.active[self.given :] - self.given]

    @property
    def explained(self) -> float:
        """By how much the model lowers the targets' sum of squares, ridge penalty included."""
        return float(np.square(self.rotated[:, : self.outputs]).sum())

    def solution(self) -> tuple[np.ndarray, np.ndarray]:
        """The chosen candidates, ascending, and the weights of the given columns and of them."""
        weights = blas.dtrsm(1.0, self.root, self.rotated) if len(self.active) else self.rotated
        return np.sort(self.chosen), weights[np.argsort(self.active)]

    def add(self, count: int, least: float) -> None:
        """Add up to `count` candidates, each the one that gains most, while it gains over `least`.

        A candidate k gains (k . r)^2 / |k|^2, with the model's span removed from it. One whose remaining norm is
        not well above the rounding of its whole norm counts as dependent.
        """
        free = np.ones(len(self.norms), bool)
        free[self.active] = False
        others, size = np.flatnonzero(free), len(self.active)
        if not len(others):
            return
        if self.precise:
            rest = self._reflect(np.hstack([self.matrix[:, others], self.targets[:, : self.outputs]]))[size:]
            gram, products = np.vsplit(rest.T @ rest[:, : len(others)], [len(others)])
            floor = np.maximum(
                ABOVE_ROUNDING**2 * RESOLVED * self.norms[others], SUBTRACTED * gram.diagonal()
            )
        else:
            rows = self.matrix[others]
            inside = rows.take(self.active, axis=1).T
            inside = blas.dtrsm(1.0, self.root, inside, trans_a=True) if size else inside
            gram = rows.take(others, axis=1)
            gram -= inside.T @ inside
            products = (self.targets[others] - inside.T @ self.rotated).T[: self.outputs]
            floor = ABOVE_ROUNDING * JITTER * self.norms[others]
        picks, _ = _greedy(gram, products, floor + LEAST_NORM, np.full(count, least), 1.0)
        if len(picks):
            self._factor(np.concatenate([self.active, others[picks]]))

    def weakest(self, count: int, cheap: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The places in `active` that backward elimination would drop in turn, and what each would cost:
        `count` of them, and more while each costs less than `cheap`.

        Dropping weight a_j costs a_j^2 / C_jj, where C is the inverse of the Gram matrix.
        """
        f = self.given
        if len(self.active) == f or (count <= 0 and not cheap):
            return np.zeros(0, int), np.zeros(0)
        inverse = lapack.dtrtri(self.root[f:, f:])[0]
        weights = (inverse @ self.rotated[f:, : self.outputs]).T
        covariance = symmetric(lapack.dlauum(inverse, overwrite_c=True)[0])
        least = np.where(np.arange(len(covariance) if cheap else count) < count, -np.inf, -cheap)
        places, losses = _greedy(covariance, weights, SUBTRACTED_INVERSE * covariance.diagonal(), least, -1.0)
        return f + places, losses

    def drop(self, places: np.ndarray) -> None:
        if len(places):
            self._factor(np.delete(self.active, places))


def _greedy(
    matrix: np.ndarray, products: np.ndarray, floor: np.ndarray, least: np.ndarray, sign: float
) -> tuple[np.ndarray, np.ndarray]:
    """The pivots of `_pivot` and their scores: while each exceeds its entry of `least`, and its diagonal `floor`."""
    count = min(len(least), len(matrix))
    picks, scores = np.empty(count, np.int64), np.empty(count)
    matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix)
    work = matrix.diagonal().copy(), np.array(products, order="C"), np.empty((count, len(matrix)))
    found = _pivot(matrix, *work, floor, least, sign, picks, scores)
    return picks[:found], scores[:found]


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def _pivot(
    matrix: np.ndarray,
    diagonal: np.ndarray,
    products: np.ndarray,
    rows: np.ndarray,
    floor: np.ndarray,
    least: np.ndarray,
    sign: float,
    picks: np.ndarray,
    scores: np.ndarray,
) -> int:
    """A Cholesky decomposition that pivots on the greatest sign * products^2 / diagonal.

    On a Gram matrix that is forward selection. On its inverse, with the sign turned, backward elimination.
    """
    size = len(matrix)
    for k in range(len(picks)):
        best, top = -1, least[k]
        for j in range(size):
            if diagonal[j] > floor[j]:
                score = 0.0
                for output in range(len(products)):
                    score += products[output, j] * products[output, j]
                score *= sign / diagonal[j]
                if score > top:
                    best, top = j, score
        if best < 0:
            return k
        picks[k], scores[k] = best, top * sign
        row, scale = rows[k], 1 / np.sqrt(diagonal[best])
        for j in range(size):
            row[j] = matrix[best, j] * scale
        for earlier in range(k):
            share = rows[earlier, best] * scale
            for j in range(size):
                row[j] -= share * rows[earlier, j]
        for output in range(len(products)):
            share = products[output, best] * scale
            for j in range(size):
                products[output, j] -= share * row[j]
        for j in range(size):
            diagonal[j] -= row[j] * row[j]
        diagonal[best] = -1.0
    return len(picks)
