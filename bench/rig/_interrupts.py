"""Signals: each ends a run through the stop path, and none can break that path."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

_ENDING = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
_TIMEOUT = [getattr(signal, name) for name in ("SIGALRM",) if hasattr(signal, name)]
# A second signal could land between the first one's exception and the start of the stop.
_DEAF_S = 20.0


@contextmanager
def _handled(
    signals: Sequence[signal.Signals], handler: Callable[[int, FrameType | None], None]
) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        signals = ()  # Python delivers them to the main thread only
    # An ignored SIGHUP stays ignored: that is what nohup asks for.
    wanted = [s for s in signals if not (s.name == "SIGHUP" and signal.getsignal(s) is signal.SIG_IGN)]
    before = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


@contextmanager
def as_interrupts() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on any signal that asks the process to end, and ignore its repeats."""
    deaf_until = 0.0

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + _DEAF_S
            raise KeyboardInterrupt(f"stopped by {signal.Signals(number).name}")

    with _handled(_ENDING, interrupt):
        yield


@contextmanager
def held_back() -> Iterator[None]:
    """Deliver signals, a test timeout's too, only after the block."""
    pending: list[int] = []
    try:
        with _handled(_ENDING + _TIMEOUT, lambda number, frame: pending.append(number)):
            yield
    finally:
        for number in dict.fromkeys(pending):
            signal.raise_signal(number)
