"""Switching the power stage on and off, in order, and confirming each step."""

from collections.abc import Callable
from contextlib import suppress

from bench.errors import DeviceError, RigUnavailable, StopUnconfirmed

from . import _objects as o
from . import _setup
from ._cycle import Cycle
from ._link import Link
from ._objects import Entry, State
from ._settings import Brake, Cia402Settings

_STATE_TIMEOUT_S = 1.0
_ENABLE_TIMEOUT_S = 10.0  # some drives search for their commutation angle first
_REST_SPEED = 0.01  # of the speed limit
_REST_WINDOW_S = 0.02
_COAST_S = 1.5
_REST_TIMEOUT_S = 3.0


def _brake_closed(link: Link, brake: Brake) -> bool:
    return (
        bool(link.read(Entry.parse(brake.input, "brake input")) & brake.input_mask) != brake.closed_when_low
    )


def require_brake(link: Link, settings: Cia402Settings) -> None:
    """Refuse an axis that hangs on a brake which the bench cannot see closed."""
    if settings.gravity and settings.brake and not _brake_closed(link, settings.brake):
        cause = "gravity loads the axis, and its brake does not report closed; check it and [drive.brake]"
        raise RigUnavailable(link.name, cause)


class Power:
    """The CiA 402 state machine, seen from the host. It never resets a fault."""

    def __init__(self, link: Link, cycle: Cycle, settings: Cia402Settings) -> None:
        self._link, self._cycle, self._settings, self._clock = link, cycle, settings, link.clock
        self._ramp_s = settings.axis.speed / settings.quick_stop
        self.live = False  # from before the first enabling command until a stop is confirmed
        self.holding = False  # left energised, because its brake did not close

    def on(self, mode: int) -> None:
        link, cycle = self._link, self._cycle
        require_brake(link, self._settings)
        self.live = True
        link.write(o.MODE, mode)
        link.nmt(o.NMT_START)
        cycle.target = link.read(o.POSITION)
        cycle.begin(_setup.arm(link, self._settings))
        self.command(o.SHUTDOWN, State.READY_TO_SWITCH_ON)
        if not self._wait(o.SHUTDOWN, lambda: link.read(o.ACTIVE_MODE) == mode, _STATE_TIMEOUT_S):
            raise link.failure(f"the drive does not enter mode {mode}")
        self.command(o.SWITCH_ON, State.SWITCHED_ON)
        self.command(o.ENABLE, State.OPERATION_ENABLED, _ENABLE_TIMEOUT_S)
        following = mode == o.CSP_MODE and self._settings.reports_following
        if following and not self._wait(o.ENABLE, lambda: cycle.status & o.FOLLOWING, _STATE_TIMEOUT_S):
            raise link.failure("the drive ignores its target (statusword bit 12); see reports_following")
        if self._settings.brake and not self._set_brake(False, o.ENABLE):
            raise link.failure("the brake does not open")

    def command(self, control: int, state: State, timeout: float = _STATE_TIMEOUT_S) -> None:
        """Repeat a controlword until the drive is in `state`. The target shadows the axis until then."""
        cycle, deadline = self._cycle, self._clock.now() + timeout
        while cycle.tick(control) < 0 or (present := State.of(cycle.status)) != state:
            cycle.target = cycle.position if cycle.status >= 0 else cycle.target
            failed = cycle.status >= 0 and present.faulted
            if failed or self._clock.now() > deadline:
                raise self.complaint(f'the drive does not reach "{state}"')
        if state != State.OPERATION_ENABLED:
            cycle.target = cycle.position

    def complaint(self, what: str) -> DeviceError:
        """An error that adds the drive's own account of the matter."""
        link, status = self._link, self._cycle.status
        with suppress(DeviceError):
            link.drain()
            if State.of(status).faulted and not link.alarm and (code := link.find(o.ERROR_CODE)):
                link.alarm = o.error_text(code)
        return link.failure(what if status < 0 else f'{what} (state "{State.of(status)}", 0x{status:04X})')

    def _wait(self, control: int, done: Callable[[], object], timeout: float, strict: bool = True) -> bool:
        """Keep the cycle going until `done`."""
        deadline = self._clock.now() + timeout
        while not done():
            if self._clock.now() > deadline:
                return False
            self._tick(control, strict)
        return True

    def _tick(self, control: int, strict: bool = False) -> None:
        try:
            self._cycle.tick(control, strict)
        except DeviceError:
            if strict:
                raise

    def _set_brake(self, closed: bool, control: int) -> bool:
        brake, link = self._settings.brake, self._link
        if brake is None:
            return True
        output = Entry.parse(brake.output, "brake output")
        output = output._replace(code={1: "B", 2: "H"}.get(len(link.read_bytes(output) or b""), "I"))
        others = link.read(output) & ~brake.output_mask
        link.write(output, others | brake.output_mask * closed, setting=False)
        return self._wait(
            control, lambda: _brake_closed(link, brake) == closed, brake.timeout_s, strict=not closed
        )

    def off(self, after_fault: bool) -> None:
        """Quick stop, brake, power off, standstill, watchdog off. A failed step does not skip the next."""
        if not self.live:
            return
        problems = []

        def attempt(step: Callable[[], object], problem: str) -> bool:
            try:
                if step():
                    return True
                problems.append(problem)
            except DeviceError as error:
                problems.append(f"{problem} ({error.cause.removeprefix(f'{self._link.alarm}; ')})")
            return False

        if not self._settings.gravity:
            self._cycle.offset = 0
        # On a frozen encoder a quick stop would only push the axis on.
        if self._settings.gravity or not self._cycle.stalled:
            attempt(self._quick_stop, "the quick stop did not end")
        braked = attempt(lambda: self._set_brake(True, o.QUICK_STOP), "the brake did not report closed")
        self.holding = self._settings.gravity and not braked
        if self.holding:
            problems.append("the drive was left energised to hold the load")
        elif attempt(self._disable, "the drive did not confirm that it is off"):
            problems = problems[-1:] if not braked else []  # without power, a failed quick stop is history
            attempt(self._disarm, "the watchdog stays armed")
            if after_fault:
                self._clock.sleep(_COAST_S)  # the encoder may be what failed
            attempt(self._await_rest, "the axis is still moving")
            self.live = bool(problems)
        else:  # fall silent for long enough that the watchdog stops the axis
            self._clock.sleep(self._settings.watchdog_s + self._ramp_s + _COAST_S)
        if problems:
            raise StopUnconfirmed(self._link.name, f"stop not confirmed: {'; '.join(problems)}")

    def _order(self, control: int) -> None:
        """Send a controlword by PDO and by SDO: either may be what has failed."""
        self._tick(control)
        with suppress(DeviceError):
            self._link.write(o.CONTROL, control, setting=False)

    def _status(self) -> int:
        return self._cycle.status if self._cycle.status >= 0 else self._link.read(o.STATUS)

    def _quick_stop(self) -> bool:
        def ended() -> bool:
            state = State.of(status := self._status())
            return state.unpowered or (state == State.QUICK_STOP_ACTIVE and status & o.TARGET_REACHED != 0)

        self._order(o.QUICK_STOP)
        self._tick(o.QUICK_STOP)
        return self._wait(o.QUICK_STOP, ended, self._ramp_s + _STATE_TIMEOUT_S, strict=False)

    def _disable(self) -> bool:
        def unpowered() -> bool:
            return State.of(self._link.read(o.STATUS)).unpowered

        self._cycle.offset = 0
        self._order(o.DISABLE_VOLTAGE)
        return self._wait(o.DISABLE_VOLTAGE, unpowered, _STATE_TIMEOUT_S, strict=False)

    def _disarm(self) -> bool:
        _setup.disarm(self._link, self._settings)  # raises unless it reads back
        return True

    def _await_rest(self) -> bool:
        settings, deadline = self._settings, self._clock.now() + _REST_TIMEOUT_S
        creep = max(2, _REST_SPEED * settings.axis.speed * abs(settings.counts) * _REST_WINDOW_S)
        position = self._link.read(o.POSITION)
        while self._clock.now() < deadline:
            self._clock.sleep(_REST_WINDOW_S)
            before, position = position, self._link.read(o.POSITION)
            if abs(position - before) <= creep:
                return True
        return False
