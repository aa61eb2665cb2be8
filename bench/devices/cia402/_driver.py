"""The driver: SI units outside, the drive's counts inside."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bench.clock import Clock, WallClock
from bench.errors import DeviceError, RigUnavailable, SafetyStop
from bench.signals import Array

from .._axis import Axis
from .._device import DeviceSettings, Finding, Identity
from .._drive import BaseDrive, Readings
from . import _cycle as c
from . import _objects as o
from . import _setup
from ._cycle import Cycle, Keeper
from ._diagnose import findings
from ._link import Link
from ._objects import State
from ._power import Power
from ._settings import Cia402Settings
from ._symptom import STANDS_STILL, symptom

log = logging.getLogger("servobench.drive")

# These methods take the datum from wherever the axis happens to be, so repeating them would move it.
_RELATIVE_HOMING = (33, 34, 35, 37)
_IF_ENERGISED = "if no other program is using it, run `servobench clear`"
_HOMED = o.FOLLOWING | o.TARGET_REACHED


class Cia402Drive(BaseDrive):
    """The drive closes the position loop; the host sends a target and a force offset every cycle."""

    Settings: ClassVar[type[DeviceSettings]] = Cia402Settings
    settings: Cia402Settings
    _link: Link
    _cycle: Cycle
    _power: Power

    def __init__(self, name: str, settings: Cia402Settings, clock: Clock) -> None:
        super().__init__(name, settings, clock)
        self._connected = False
        self._force_step = 0.0
        self._keeper = Keeper(self._hold_once, clock.now)

    def open(self) -> Identity:
        self._link = Link(self.name, self.settings, self.clock)
        self._cycle = Cycle(self._link, self.settings)
        self._power = Power(self._link, self._cycle, self.settings)
        self._connected = True
        return _setup.identify(self._link, self.settings)

    def start(self) -> None:
        link = self._link
        checks = _setup.live_shortcomings, _setup.watchdog_shortcomings
        if lacks := [lack for check in checks for lack in check(link, self.settings)]:
            raise RigUnavailable(self.name, f"this drive will not do: it has {'; '.join(lacks)}")
        state = State.of(link.read(o.STATUS))
        if state.faulted:
            error = o.error_text(link.find(o.ERROR_CODE) or 0)
            raise SafetyStop(
                self.name,
                f"the drive shows {error} from before; look at the rig, then run `servobench clear`",
            )
        if not state.unpowered:
            raise RigUnavailable(self.name, f'the drive is already energised ("{state}"); {_IF_ENERGISED}')
        self._force_step = _setup.force_step(link, self.settings)
        _setup.configure(link, self.settings)
        link.drain()
        link.alarm, link.in_use = "", True

    def reset_fault(self) -> None:
        """For a person who has looked at the rig: clear the fault of an open drive. It stays unpowered."""
        link = self._link
        state = State.of(link.read(o.STATUS))
        if state == State.QUICK_STOP_ACTIVE:  # left holding by its watchdog
            self._power.live = True
            self.stop()
        if state != State.FAULT:
            return
        link.nmt(o.NMT_RESET_COMMUNICATION)  # some drives insist on this after a lost heartbeat
        link.receive(o.HEARTBEAT + link.node, self.clock.now() + self.settings.boot_timeout_s)
        for control in (o.DISABLE_VOLTAGE, o.FAULT_RESET, o.DISABLE_VOLTAGE):
            link.write(o.CONTROL, control, setting=False)
            self.clock.sleep(0.1)
        if State.of(link.read(o.STATUS)) == State.FAULT:
            raise RigUnavailable(self.name, f"{o.error_text(link.find(o.ERROR_CODE) or 0)} persists")

    @property
    def holding(self) -> bool:
        """True if a stop left the drive energised to carry its load. Its supply must then stay on."""
        return self._connected and self._power.holding

    def close(self) -> None:
        if not self._connected:
            return
        try:
            with suppress(DeviceError):
                self.stop()
            # A drive that may still be energised keeps its watchdog and its limits.
            if self._link.sdo.undo and not self._power.live:
                for entry in self._link.restore():
                    log.warning("%s: could not restore %s", self.name, entry)
        finally:
            self._connected = False
            self._link.bus.shutdown()

    def diagnose(self) -> Iterable[Finding]:
        return findings(self._link, self.settings)

    def traffic(self) -> list[str]:
        return self._link.traffic() if hasattr(self, "_link") else []

    def position(self) -> float:
        return float(self._si(self._cycle.position if self._power.live else self._link.read(o.POSITION)))

    def _si(self, counts: ArrayLike) -> Array:
        return np.asarray(counts) / self.settings.counts + self.settings.home_offset

    def _counts(self, position: ArrayLike) -> Array:
        return np.rint((np.asarray(position) - self.settings.home_offset) * self.settings.counts)

    def _switch_on_in(self, mode: int, lower: float, upper: float, force: float) -> None:
        link = self._link
        if not link.in_use:
            raise RigUnavailable(self.name, "the drive was not started")
        link.drain()
        if link.alarm:
            raise link.failure()
        # Widen first, so that the lower limit never passes the upper one.
        link.write(o.SOFT_MIN, min(int(lower), link.read(o.SOFT_MIN)))
        link.write(o.SOFT_MAX, int(upper))
        link.write(o.SOFT_MIN, int(lower))
        link.write_if_present(o.FORCE_LIMIT, max(1, int(force / abs(self._force_step) + 1e-9)))
        self._power.on(mode)

    def _energise(self, limits: Axis) -> float:
        # The limits take in the present position: a drive would jump to a limit that it is beyond.
        here, margin = self._link.read(o.POSITION), self.settings.following_error * abs(self.settings.counts)
        lower, upper = sorted(self._counts([limits.lower, limits.upper]))
        lower, upper = min(lower, here - margin / 10), max(upper, here + margin / 10)
        if max(-lower, upper) + margin > o.INT32:
            raise self._link.failure("the position counter is about to wrap; home the axis")
        self._switch_on_in(o.CSP_MODE, lower, upper, limits.force)
        return float(self._si(self._cycle.target))

    def _de_energise(self) -> None:
        fault = self._keeper.release()
        if self._connected:
            self._power.off(after_fault=bool(fault or self.tripped))

    def _find_datum(self) -> None:
        settings, cycle, axis = self.settings, self._cycle, self.axis
        if settings.homing == "absolute":
            return
        _setup.configure_homing(self._link, settings, settings.homing)
        self._switch_on_in(o.HOMING_MODE, -o.INT32, o.INT32, axis.force)
        if settings.homing in _RELATIVE_HOMING and cycle.status & o.FOLLOWING:
            return
        with self._explaining():
            self._search_datum()

    def _search_datum(self) -> None:
        settings, cycle, axis = self.settings, self._cycle, self.axis
        timeout = settings.homing_timeout_s or 10 + 2 * (axis.upper - axis.lower) / settings.homing_speed
        mask, enabled = State.OPERATION_ENABLED.value
        began, control = self.clock.now(), o.ENABLE | o.START_HOMING
        # Short stretches, of which the first outlasts a "homed" left over from an earlier run.
        stretch = [cycle.target] * max(round(0.05 / axis.cycle), settings.delay_cycles + 2)
        while True:
            before = cycle.position
            rows = cycle.run(control, stretch, [0] * len(stretch), (mask | o.FOLLOWING_ERROR, enabled))
            steps = np.abs(np.diff(rows[:, c.POSITION], prepend=before)) / abs(settings.counts)
            self.duty.spend(steps[steps <= axis.speed * axis.cycle].sum(), 0.0)  # not the jump to the datum
            if cycle.status >= 0 and cycle.status & (mask | o.FOLLOWING_ERROR) != enabled:
                raise self._power.complaint("homing failed")
            if cycle.status >= 0 and cycle.status & _HOMED == _HOMED:
                break
            if self.clock.now() - began > timeout:
                raise self._power.complaint(f"homing found no datum within homing_timeout_s = {timeout:g}")
        if abs(off := cycle.position / settings.counts) > 0.1 * (axis.upper - axis.lower):
            where = f"{off:.4g} {axis.position_units}"
            raise self._power.complaint(f"homing ended {where} from its datum, as when the counter wraps")

    def _expect_pause(self, seconds: float) -> None:
        if isinstance(self.clock, WallClock) and self._allowed:  # virtual time stands still meanwhile
            self._keeper.keep(max(seconds, self.settings.pause_s))

    def _hold_once(self) -> None:
        self._guarded([self._cycle.target], [self._cycle.offset])
        self._cycle.late = 0  # the caller's computing delays this thread, which at rest does no harm

    def _stream(self, position: Array, force: Array) -> Readings:
        settings, count, delay = self.settings, len(position), self.settings.delay_cycles
        step = self._force_step * settings.force_offset_factor
        most = min(int(self._limits_in_force().force / abs(step) + 1e-9), 0x7FFF)
        offsets = np.clip(np.rint(force / step), -most, most)
        commands = [
            np.pad(v, (0, delay), "edge").astype(int).tolist() for v in (self._counts(position), offsets)
        ]
        if fault := self._keeper.release():
            raise fault
        rows = self._guarded(*commands)
        self._expect_pause(0.0)

        lateness = rows[:, c.SENT] - rows[:, c.DUE]
        sound = (lateness <= c.LATE_SYNC * settings.cycle_s) & (rows[:, c.STATUS] >= 0)
        sound &= rows[:, c.ANSWERED] - rows[:, c.DUE] <= c.LATE_REPLY * settings.cycle_s
        return Readings(
            position=self._si(rows[delay:, c.POSITION]),
            feedforward=offsets * step,
            force=rows[delay:, c.FORCE] * self._force_step,
            valid=sound[:count] & sound[delay:],
            lateness=np.maximum(lateness[:count], 0.0),
        )

    def _guarded(self, targets: list[int], offsets: list[int]) -> Array:
        """Run these cycles, or raise as soon as the drive is not following."""
        settings, cycle = self.settings, self._cycle
        (mask, enabled), following = State.OPERATION_ENABLED.value, o.FOLLOWING * settings.reports_following
        mask, wanted = mask | following | o.FOLLOWING_ERROR, enabled | following
        # The host's own window is a second line behind the drive's, and sees what only the wire shows.
        lag = self.axis.speed * settings.cycle_s * (settings.delay_cycles + 1.5)
        window, stall = (
            (share * settings.following_error + lag) * abs(settings.counts) for share in (1.5, 0.1)
        )
        with self._explaining():
            rows = cycle.run(o.ENABLE, targets, offsets, (mask, wanted), window, stall)
            if cycle.status < 0:
                return rows
            if cycle.stalled:
                raise self._link.failure(STANDS_STILL)
            if abs(cycle.position - cycle.target) > window or cycle.status & o.FOLLOWING_ERROR:
                error = (cycle.target - cycle.position) / settings.counts
                raise self._power.complaint(f"following error of {error:.3g} {self.axis.position_units}")
            if cycle.status & mask != wanted:
                raise self._power.complaint("the drive stopped following")
        return rows

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except SafetyStop as stop:
            last = [self._link.log[-n] for n in range(min(40, len(self._link.log)), 0, -1)]
            if (hint := symptom(last, self.settings, self._force_step)) not in stop.cause:
                raise SafetyStop(self.name, f"{stop.cause}; {hint}") from None
            raise
