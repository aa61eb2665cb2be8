"""What all devices that can move have in common, and the latch that keeps them all still after a fault."""

from typing import Protocol, runtime_checkable

from ._duty import Budget


@runtime_checkable
class Mover(Protocol):
    """A device that can move, as the rig sees it. `BaseDrive` and `ArmDriver` are such."""

    name: str
    duty: Budget  # a rig replaces it with one that spans the run
    latch: "StopLatch"  # a rig replaces it with one that all its movers share
    tripped: str  # the safety stop after which it refuses to move

    @property
    def holding(self) -> bool:
        """Whether a stop left it energised to carry a load. What it needs must then stay on."""

    def home(self) -> None:
        """Make it ready to move."""

    def halt(self) -> None:
        """Begin to stop, without waiting for rest and without raising. `stop` follows, and confirms."""


class StopLatch:
    """Once one member has faulted, none moves, whether or not anybody lets the error through."""

    def __init__(self, *members: Mover) -> None:
        self._members: dict[str, Mover] = {}
        self._bystanders: set[str] = set()  # stopped by the fault of another
        self._faults: dict[str, str] = {}
        self._first = ""
        for member in members:
            self.join(member)

    def join(self, member: Mover) -> None:
        """Take in a device that has not moved yet."""
        self._members[member.name] = member
        member.latch, member.tripped = self, self._first
        if self._first:
            self._bystanders.add(member.name)

    def trip(self, device: str, cause: str) -> None:
        """Note the fault of any device of the rig. A member keeps the first cause that it was given."""
        self._faults.setdefault(device, cause)
        self._first = self._first or f"{device}: {cause}"
        for name, member in self._members.items():
            if member.tripped:
                continue
            member.tripped = cause if name == device else self._first
            if name != device:
                self._bystanders.add(name)

    @property
    def members(self) -> list[Mover]:
        """The devices that have joined, in that order."""
        return list(self._members.values())

    @property
    def faults(self) -> dict[str, str]:
        """The cause for each device that has faulted, with members that only noted it in their `tripped`."""
        own = (member for name, member in self._members.items() if name not in self._bystanders)
        return self._faults | {member.name: member.tripped for member in own if member.tripped}
