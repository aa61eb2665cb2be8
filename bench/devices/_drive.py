"""What all drivers of an axis share: homing, jogs, and moving within the limits as a group of one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from bench.clock import Clock
from bench.errors import LimitError, RigUnavailable, SafetyStop
from bench.signals import Array

from ._approach import Motion, Stance
from ._axis import Axis, Feedforward, Readings, Reference, Trial
from ._device import DeviceSettings, Finding, Identity
from ._drive_settings import DriveSettings
from ._group import DriveGroup
from ._mover import StopLatch

_PARK = 0.05  # of the travel: how far inside it homing leaves the axis
_STRAY = 0.25  # of the travel: an axis homed farther outside it than this has a wrong offset


class BaseDrive(ABC):
    """The base of a drive's driver: it adds limits, budgets, the approach and stopping on any error.

    A subclass writes `open`, `close`, `position`, `_find_datum`, `_energise`, `_stream` and `_de_energise`, and
    names its keys in `Settings`. All values are in SI units. To move a homed drive:

        with drive.enabled():
            trial = drive.follow(drive.axis.glide(0.1, 0.3))
    """

    Settings: ClassVar[type[DeviceSettings]] = DriveSettings
    # The protections that rest on the host, since the drive cannot give them. Known after `start`.
    host_guards: tuple[str, ...] = ()

    def __init__(self, name: str, settings: Any, clock: Clock) -> None:
        self.name = name
        self.settings = settings
        self.clock = clock
        self.duty = settings.new_duty()
        self._axis: Axis = settings.axis
        self._homed = False
        self.tripped = ""  # the safety stop after which it stays still
        self.latch = StopLatch(self)
        self._allowed: Axis | None = None  # the limits in force while energised
        self._stance = Stance(0.0)
        self._resting_since = clock.now()
        self._alone = DriveGroup([self])

    @abstractmethod
    def open(self) -> Identity:
        """Connect and identify."""

    @abstractmethod
    def close(self) -> None:
        """Restore changed settings and disconnect."""

    @abstractmethod
    def position(self) -> float:
        """The measured position. It has an arbitrary zero until the axis is homed."""

    @abstractmethod
    def _find_datum(self) -> None:
        """Home the axis. `_de_energise` is called afterwards."""

    @abstractmethod
    def _energise(self, limits: Axis) -> float:
        """Hold the present position, within this travel and force, watchdog armed. Returns the target held."""

    @abstractmethod
    def _stream(self, position: Array, force: Array) -> Readings:
        """Send one command a cycle. Raise `SafetyStop` on any fault.

        `position` includes any offset. Without `force_offset`, `force` is zero and the actual force may be NaN.
        """

    @abstractmethod
    def _de_energise(self) -> None:
        """Do what `Device.stop` promises."""

    @staticmethod
    def _stream_together(
        drives: Sequence[Any], positions: Sequence[Array], forces: Sequence[Array]
    ) -> list[Readings]:
        """`_stream` for several drives whose classes share this function: sample k of all in one cycle."""
        raise NotImplementedError

    @property
    def shares_cycle(self) -> bool:
        """Whether the driver can follow together with others."""
        return self._stream_together is not BaseDrive._stream_together

    @property
    def holding(self) -> bool:
        """Whether a stop left the drive energised to carry its load. Its supply must then stay on."""
        return False

    def halt(self) -> None:  # noqa: B027
        """Begin to stop, without waiting for rest and without raising. `stop` follows, and confirms."""

    def start(self) -> None:  # noqa: B027
        """Apply the settings."""

    def diagnose(self) -> Iterable[Finding]:
        """What `servobench doctor` says of the open device. Nothing moves."""
        return ()

    def traffic(self) -> list[str]:
        """The last messages on the wire, one a line, for the record of a failed test."""
        return []

    def _expect_pause(self, seconds: float) -> None:  # noqa: B027
        """The next `_stream` may be this long in coming. A driver with a watchdog bridges that."""

    @property
    def axis(self) -> Axis:
        """The limits and the cycle, as the rig file gives them."""
        return self._axis

    def stop(self) -> None:
        """Bring the axis to rest, de-energise it and confirm that, or raise `StopUnconfirmed`."""
        if self._allowed:
            self._allowed, self._resting_since = None, self.clock.now()
        self._de_energise()

    def home(self) -> None:
        """Find the datum, bring the axis inside its travel, and leave the drive disabled."""
        self._refuse_if_energised("home")
        axis, began = self.axis, self.clock.now()
        self.duty.afford(0.0, 0.0)
        self._homed = False
        with self._alone.stopping_on_error():
            self._stance = Stance(0.0)  # earlier reversals were counted from another zero
            self._find_datum()
            self.stop()
        seconds, span = self.clock.now() - began, axis.upper - axis.lower
        self.duty.spend(0.0, seconds)
        here = self.position()
        if not axis.lower - _STRAY * span <= here <= axis.upper + _STRAY * span:
            raise RigUnavailable(
                self.name,
                f"after homing the axis is at {here:.4g} {axis.position_units}, far outside its travel of "
                f"{axis.lower:g} to {axis.upper:g}; check home_offset_{axis.position_units}",
            )
        if not axis.lower <= here <= axis.upper:
            inside = min(max(here, axis.lower + _PARK * span), axis.upper - _PARK * span)
            with self._alone.powered([axis]):
                path = axis.glide(self._stance.target, inside).position
                self._alone.run(lambda: [Motion(path, path, np.zeros(len(path)))])
        self._homed = True

    def enabled(self) -> AbstractContextManager[object]:
        """A `with` block in which the drive is energised and its watchdog armed. Fit and record outside it."""
        return self._alone.enabled()

    def follow(
        self, reference: Reference, feedforward: Feedforward | None = None, settle: float | None = None
    ) -> Trial:
        """Glide to the reference's start, wait there, follow it, and return what was measured.

        `feedforward` gives a force, or a `Command`, for each sample of a reference. `settle` is the wait in seconds,
        by default `settle_s`. Raises `LimitError`, with nothing sent, outside `enabled` or if a limit would be
        broken, and `SafetyStop` on a fault.
        """
        return self._alone.follow([reference], None if feedforward is None else [feedforward], settle)[0]

    def hold(self, seconds: float) -> None:
        """Stand still for this long, inside `enabled`."""
        self._alone.hold(seconds)

    def jog(self, relative: Reference, force_limit: float, feedforward: Feedforward | None = None) -> Trial:
        """For commissioning: energise within `force_limit`, follow from where the axis is, and de-energise.

        Call it outside `enabled`. An axis that is not homed may go 5 % of its travel either way.
        """
        self._refuse_if_energised("jog")
        axis, here = self.axis, self.position()
        if not 0 < force_limit <= axis.force:
            raise LimitError(f"a jog's force limit must be above 0 and at most {axis.force:g}")
        if not self._homed:
            reach = _PARK * (axis.upper - axis.lower)
            axis = replace(axis, lower=here - reach, upper=here + reach)
        with self._alone.powered([replace(axis, force=force_limit)]):
            return self.follow(
                replace(relative, position=relative.position + self._stance.target), feedforward
            )

    def _limits_in_force(self) -> Axis:
        self._refuse_if_tripped()
        if self._allowed is None:
            raise LimitError("the drive is not energised; move it inside `with drive.enabled():`")
        return self._allowed

    def _refuse_if_energised(self, method: str) -> None:
        if self._allowed:
            raise LimitError(f"{method}() must be called outside `with drive.enabled():`")

    def _refuse_if_tripped(self) -> None:
        if self.tripped:
            raise SafetyStop(self.name, f"stays stopped after an earlier fault: {self.tripped}")

    def _switch_on(self, limits: Axis) -> None:
        self.duty.rest(self.clock.now() - self._resting_since)
        self._stance = Stance(self._energise(limits), turns=self._stance.turns)
        self._allowed = limits
        self._expect_pause(0.0)

    def _energised_fellows(self) -> list["BaseDrive"]:
        return [one for one in self.latch.members if isinstance(one, BaseDrive) and one._allowed]
