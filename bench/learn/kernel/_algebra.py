"""Dense factorisations for the kernel learners."""

import numpy as np
from scipy.linalg import lapack

from .._lapack import call_lapack

JITTER = 2e-14  # added to a Gram matrix's diagonal, relatively, to outweigh its rounding
JITTERS = JITTER * 30.0 ** np.arange(9)  # tried in turn, up to a per cent
PANEL = 32  # columns that a QR decomposition reflects together
PRECISE_BELOW = 1e-5  # a ridge, over the root of the samples, that is lost in a Gram matrix's rounding


def lost_in_gram(ridge: np.ndarray, weights: np.ndarray) -> bool:
    """Whether a ridge is too slight for a Gram matrix, which squares the condition number. QR does not."""
    return bool(((ridge > 0) & (ridge < PRECISE_BELOW * weights.sum() / np.sqrt(len(weights)))).any())


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The upper factor of a matrix that is positive definite but for rounding, with the least jitter."""
    diagonal = np.maximum(matrix.diagonal(), 1e-100)  # a column of zeros gets a pivot too
    for jitter in JITTERS:
        shifted = matrix.copy().T
        np.fill_diagonal(shifted, diagonal * (1 + jitter))
        if factorise(shifted):
            return shifted
    raise ValueError("the kernel's values overflow: scale the inputs, or leave gamma to its default")


def factorise(matrix: np.ndarray) -> bool:
    """Overwrite a matrix in column order with its upper Cholesky factor; return whether it has one."""
    return not lapack.dpotrf(matrix, overwrite_a=True)[1]


def symmetric(upper: np.ndarray) -> np.ndarray:
    """The whole matrix, from an upper triangle with zeros below it."""
    matrix = np.add(upper, upper.T, order="C")
    np.fill_diagonal(matrix, upper.diagonal())
    return matrix


def upper_inverse(root: np.ndarray) -> np.ndarray:
    """Overwrite the upper factor `root`, in column order, with that triangle of the inverse of root^T root."""
    call_lapack("dpotri", b"U", len(root), root, len(root))
    return root


def inverse_from(root: np.ndarray) -> np.ndarray:
    """The whole of `upper_inverse`."""
    return symmetric(upper_inverse(root))


def absorb(root: np.ndarray, rows: np.ndarray) -> None:
    """Turn `root` into the R of the QR decomposition of [root; rows]. Both are in column order, and overwritten."""
    size, panel = len(root), min(PANEL, len(root))
    reflectors, work = np.empty((2, panel * size))
    call_lapack("dtpqrt", len(rows), size, 0, panel, root, size, rows, len(rows), reflectors, panel, work)


def projected_inverse(root: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The block of the inverse of [[M, given], [given^T, 0]] that stands in place of M = root^T root."""
    border = lapack.dtrtrs(root, np.linalg.qr(lapack.dtrtrs(root, given, trans=1)[0])[0])[0]
    inverse = inverse_from(root.copy(order="F"))
    inverse -= border @ border.T
    return inverse
