"""Dense factorisations for the kernel learners."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import lapack

JITTER = 2e-14  # added to a Gram matrix's diagonal, relatively, to outweigh its rounding
JITTERS = JITTER * 30.0 ** np.arange(9)  # tried in turn, up to a per cent
PANEL = 32  # columns that a QR decomposition reflects together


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
    _call("dpotri", b"U", len(root), root, len(root))
    return root


def inverse_from(root: np.ndarray) -> np.ndarray:
    """The whole of `upper_inverse`."""
    return symmetric(upper_inverse(root))


def absorb(root: np.ndarray, rows: np.ndarray) -> None:
    """Turn `root` into the R of the QR decomposition of [root; rows]. Both are in column order, and overwritten."""
    size, panel = len(root), min(PANEL, len(root))
    reflectors, work = np.empty((2, panel * size))
    _call("dtpqrt", len(rows), size, 0, panel, root, size, rows, len(rows), reflectors, panel, work)


@cache
def _routine(name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address("scipy.linalg.cython_lapack", name))


def _call(name: str, *arguments: bytes | int | np.ndarray) -> None:
    """Call LAPACK through scipy's Cython interface: its Python wrappers of these routines block other threads."""
    pointers: list[Any] = []
    for value in (*arguments, 0):  # the last receives the status
        if isinstance(value, np.ndarray):
            if value.dtype != np.float64 or not value.flags.f_contiguous:
                raise TypeError(f"{name} needs float64 arrays in column order")
            pointers.append(ctypes.c_void_p(value.ctypes.data))
        else:
            pointers.append(value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value)))
    _routine(name)(*pointers)


def projected_inverse(root: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The block of the inverse of [[M, given], [given^T, 0]] that stands in place of M = root^T root."""
    border = lapack.dtrtrs(root, np.linalg.qr(lapack.dtrtrs(root, given, trans=1)[0])[0])[0]
    inverse = inverse_from(root.copy(order="F"))
    inverse -= border @ border.T
    return inverse
