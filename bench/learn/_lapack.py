"""LAPACK through scipy's Cython interface, for work on several threads: its Python wrappers block the others."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address


@cache
def _routine(name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address("scipy.linalg.cython_lapack", name))


def call_lapack(name: str, *arguments: bytes | int | np.ndarray) -> int:
    """Call a routine with all of its arguments but the last, and return that: the status, 0 for success."""
    pointers: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            if value.dtype != np.float64 or not value.flags.f_contiguous:
                raise TypeError(f"{name} needs float64 arrays in column order")
            pointers.append(ctypes.c_void_p(value.ctypes.data))
        else:
            pointers.append(value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value)))
    status = ctypes.c_int()
    _routine(name)(*pointers, ctypes.byref(status))
    return status.value
