"""How closely the samples determine a fitted model's weights, given its indicators.

With K the terms at the samples and P the ridge penalty, the weights have the covariance noise x (K^T W K + P)^-1.
Leverages, cross-validation without refitting, and standard errors all follow from that matrix's triangular factor.
"""

import numpy as np
from scipy.linalg import blas, lapack

from .._statistics import TINY
from ._algebra import absorb, cholesky, lost_in_gram
from ._derived import widened
from ._expansion import Expansion, blocks
from ._formula import FactorKind, only
from ._problem import Observations
from ._rounds import ROUGHNESS


class Posterior:
    """`residual` has the samples' errors, times the root of their weights, in units of each output's `spread`.

    `basis` is Q, with Q Q^T the hat matrix.
    """

    def __init__(
        self, model: Expansion, ridge: np.ndarray, data: Observations, smoothing: float | None = None
    ) -> None:
        self.model, self.terms, self.root_weights = model, model.terms(), np.sqrt(data.weights)[:, None]
        self.spread, columns = data.output_spread(), self._columns(data.X)
        fitted = columns @ np.vstack([model.bias, model.weights])
        self.residual = (data.Y - fitted) / self.spread * self.root_weights
        if smoothing is None:  # about the slight ridge that the search gives ramps which were not tuned
            smoothing = np.square(self.residual).mean() / ROUGHNESS
        ramps = np.array([only(FactorKind.RAMP, product) for product in model.products()], bool)
        ridge = np.where(ramps & (ridge == 0), smoothing, ridge)
        columns *= self.root_weights
        penalty = np.pad(self.terms.penalty(ridge), (1, 0))
        if lost_in_gram(ridge, data.weights):  # the same factor, as the R of [root of P; K]
            root = cholesky(penalty)
            absorb(root, np.array(columns, order="F"))
        else:
            root = cholesky(columns.T @ columns + penalty + TINY)
        self.inverse_root = lapack.dtrtri(root)[0]
        self.basis = self._whitened(columns)

    def _columns(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([np.ones((len(X), 1)), self.terms(widened(X, self.model.derived))])

    def _whitened(self, columns: np.ndarray) -> np.ndarray:
        """Overwrite each row with q, where q . q' is the covariance of two predictions over the noise's variance."""
        return blas.dtrmm(1.0, self.inverse_root, columns.T, trans_a=True, overwrite_b=True).T

    def variance(self, X: np.ndarray) -> np.ndarray:
        """Each prediction's variance over the noise's, in bounded memory."""
        parts = (self._whitened(self._columns(X[rows])) for rows in blocks(len(X), len(self.inverse_root)))
        return np.concatenate([np.vecdot(part, part) for part in parts])
