"""Keeping linear algebra to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (only a library that is loaded can be limited)
from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For runs and replays. Idle BLAS threads spin on the core that the cyclic loop needs, slow a busy
    computer severalfold, and make the rounding, and so the fitted model, depend on the number of cores.
    """
    with threadpool_limits(1, user_api="blas"):
        yield
