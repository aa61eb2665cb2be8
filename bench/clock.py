"""The clock that all waiting goes through."""

import time
from typing import Protocol


class Clock(Protocol):
    """Seconds since an arbitrary start. Virtual in lock step, the wall clock otherwise."""

    def now(self) -> float:
        """The present time."""

    def sleep(self, seconds: float) -> None:
        """Let so many seconds pass."""

    def sleep_until(self, deadline: float) -> None:
        """Let time pass until `now` has reached the deadline."""


class WallClock:
    """Real time, counted from this clock's creation."""

    # The operating system wakes a sleeper late, so the last stretch is spent awake.
    _SPIN_S = 3e-4

    def __init__(self) -> None:
        self._start = time.perf_counter()

    def now(self) -> float:
        """The present time."""
        return time.perf_counter() - self._start

    def sleep(self, seconds: float) -> None:
        """Let so many seconds pass."""
        time.sleep(max(seconds, 0.0))

    def sleep_until(self, deadline: float) -> None:
        """Let time pass until `now` has reached the deadline."""
        if (rest := deadline - self.now() - self._SPIN_S) > 0:
            time.sleep(rest)
        while self.now() < deadline:
            pass
