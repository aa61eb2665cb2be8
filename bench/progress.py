"""Progress on long steps, as records of the `servobench.progress` logger."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("servobench.progress")
_QUIET_S = 3.0


def steps(items: Collection[T], label: str) -> Iterator[T]:
    """Yield the items, and say how far they have come every few seconds. Quick loops stay silent."""
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _QUIET_S:
            log.info("%s: %d of %d", label, done, len(items))
            last = time.monotonic()
        yield item


@contextmanager
def shown(say: Callable[[str], object]) -> Iterator[None]:
    """Hand each message to `say` during the block."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    handler, level = Handler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
