"""Time that passes only when somebody waits."""

import numpy as np

from bench.settings import NonNegative, Settings


class VirtualClock:
    """Stand-ins are not called back: each catches up with `time` when it is next spoken to."""

    def __init__(self) -> None:
        self.time = 0.0

    def now(self) -> float:
        return self.time

    def sleep(self, seconds: float) -> None:
        self.time += max(seconds, 0.0)

    def sleep_until(self, deadline: float) -> None:
        if deadline > self.time:
            self.time = deadline


class Jitter(Settings):
    """The table `[plant.jitter]`: how late the host wakes. The defaults resemble a busy laptop."""

    mean_s: NonNegative = 100e-6
    stalls_per_s: NonNegative = 0.5
    shortest_stall_s: NonNegative = 2e-3
    longest_stall_s: NonNegative = 15e-3


class JitteryClock(VirtualClock):
    """Wakes a little late every time, and stalls now and then."""

    def __init__(self, jitter: Jitter, rng: np.random.Generator) -> None:
        super().__init__()
        self._jitter = jitter
        self._rng = rng

    def sleep_until(self, deadline: float) -> None:
        if (wait := deadline - self.time) <= 0:
            return
        jitter, rng = self._jitter, self._rng
        self.time = deadline + rng.exponential(jitter.mean_s)
        if rng.random() < wait * jitter.stalls_per_s:
            self.time += rng.uniform(jitter.shortest_stall_s, jitter.longest_stall_s)
