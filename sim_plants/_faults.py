"""Faults scheduled for one stand-in, which asks for them as it works."""

from bench.clock import Clock
from bench.settings import NonNegative, Positive, Settings


class Fault(Settings):
    """An entry of `[[plant.faults]]`. It lasts for ever unless `duration_s` is given."""

    device: str
    kind: str
    at_s: NonNegative = 0.0
    duration_s: Positive | None = None


class Faults:
    """The schedule of one device. Hot loops test `scheduled` first."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.scheduled: list[Fault] = []

    def active(self, kind: str) -> Fault | None:
        """The fault of this kind that is in force now."""
        now = self._clock.now()
        for fault in self.scheduled:
            started = fault.kind == kind and fault.at_s <= now
            if started and (fault.duration_s is None or now < fault.at_s + fault.duration_s):
                return fault
        return None

    def take(self, kind: str) -> Fault | None:
        """Like `active`, for a fault that strikes once."""
        if fault := self.active(kind):
            self.scheduled.remove(fault)
        return fault
