"""Signals: each ends a run through the stop path, and none can break that path."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from types import FrameType
from weakref import WeakSet

from bench.errors import SafetyStop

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


class StopSignal(KeyboardInterrupt):
    """A signal asked the process to end."""


class Interrupts:
    """Turns each signal that asks the process to end into a `KeyboardInterrupt`.

    Repeats are ignored while that is on its way to the stop path, and heard again if something swallowed it.
    """

    def __init__(self) -> None:
        self.received: list[str] = []
        self.muted = False  # only note them: the run is ending anyway
        self._under_way: WeakSet[StopSignal] = WeakSet()
        self._deaf_until = 0.0

    def raised(self) -> AbstractContextManager[None]:
        return _handled(_ENDING, self._handle)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.received.append(f"stopped by {signal.Signals(number).name}")
        if not (self.muted or (self._under_way and time.monotonic() < self._deaf_until)):
            raise self._new_signal()  # a local name would keep it alive through its own traceback

    def _new_signal(self) -> StopSignal:
        self._under_way.add(stop := StopSignal(self.received[-1]))
        self._deaf_until = time.monotonic() + _DEAF_S
        return stop


@contextmanager
def held_back() -> Iterator[None]:
    """Deliver signals, a test timeout's too, only after the block. They do not replace its safety stop."""
    pending: list[int] = []
    dropped: tuple[type[BaseException], ...] = ()
    try:
        with _handled(_ENDING + _TIMEOUT, lambda number, frame: pending.append(number)):
            yield
    except SafetyStop:
        dropped = (KeyboardInterrupt,)
        raise
    finally:
        for number in dict.fromkeys(pending):
            with suppress(*dropped):
                signal.raise_signal(number)
