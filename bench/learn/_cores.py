"""How a learner uses the computer's cores.

A fit makes thousands of small calls to BLAS. Its threads spin between them, which slows a fit severalfold and
a busy computer far more. So BLAS is held to one thread, and large loops are shared out here instead, among as
many threads as BLAS was allowed. The shares never depend on that number, so neither does the fitted model.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from itertools import pairwise
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401 (only a library that is loaded can be limited)
from threadpoolctl import ThreadpoolController

LARGE = 16_000  # samples from which one pass over them takes far longer than waking a thread
MOST_SHARES = 16  # each share may need a matrix of its own to sum into

# Every round of a fit frees arrays of some megabytes. glibc hands such memory back to the system, and the next round
# pays for each page anew, until it has once seen a larger block freed (mallopt(3): the dynamic mmap threshold).
np.empty(30 << 20, np.uint8)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_helpers: ContextVar[ThreadPoolExecutor | None] = ContextVar("helpers", default=None)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """BLAS's setting belongs to the process: the first of some concurrent fits lowers it, the last restores it."""

    lock, holders, cores = Lock(), 0, 1
    original: Any = None


@contextmanager
def own_threads() -> Iterator[None]:
    """Hold BLAS to one thread, and let `in_parallel` use the cores that it would have had."""
    with _Limit.lock:
        if not _Limit.holders:
            # The most of any: the BLAS inside older OpenCV wheels has only one.
            _Limit.cores = max((library.num_threads for library in _blas().lib_controllers), default=1)
            _Limit.original = _blas().limit(limits=1)
        _Limit.holders += 1
    # It starts no thread until it is used.
    helpers = ThreadPoolExecutor(_Limit.cores - 1) if _Limit.cores > 1 else None
    token = _helpers.set(helpers)
    try:
        yield
    finally:
        _helpers.reset(token)
        if helpers:
            helpers.shutdown(cancel_futures=True)
        with _Limit.lock:
            _Limit.holders -= 1
            if not _Limit.holders:
                _Limit.original.restore_original_limits()


@contextmanager
def blas_threads(wanted: bool) -> Iterator[None]:
    """Within `own_threads`, give the cores back to BLAS for one factorisation that is large enough to gain."""
    with _blas().limit(limits=_Limit.cores if wanted and _Limit.holders == 1 else None):
        yield


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], samples: int = LARGE
) -> list[_Result]:
    """`work` on each item, in order: side by side if each passes over enough `samples`.

    The calling thread takes items too, so it never waits for another to wake. Work that is itself running side by
    side is not divided further.
    """
    helpers, waiting = _helpers.get(), deque(enumerate(items))
    if helpers is None or samples < LARGE or len(waiting) < 2:
        return [work(item) for _, item in waiting]
    count, results = len(waiting), {}

    def take_items() -> None:
        while True:
            try:
                place, item = waiting.popleft()
            except IndexError:
                return
            results[place] = work(item)

    tasks = [helpers.submit(take_items) for _ in range(min(_Limit.cores, count) - 1)]
    token = _helpers.set(None)
    try:
        take_items()
    finally:
        waiting.clear()
        _helpers.reset(token)
    for task in tasks:
        if not task.cancel():
            task.result()
    return [results[place] for place in range(count)]


def sum_over_rows(work: Callable[[slice], np.ndarray], samples: int) -> np.ndarray:
    """The sum of `over_rows`."""
    return reduce(np.add, over_rows(work, samples))


def over_rows(work: Callable[[slice], _Result], samples: int) -> list[_Result]:
    """`work` on consecutive shares of the rows. Their count is a power of two, which most computers' cores divide."""
    if samples < LARGE:
        return [work(slice(0, samples))]
    count = min(1 << (samples // LARGE).bit_length() - 1, MOST_SHARES // 2) * 2
    edges = [samples * k // count for k in range(count + 1)]
    return in_parallel(work, [slice(*ends) for ends in pairwise(edges)])
