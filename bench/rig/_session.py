"""Power-up and the one stop path."""

import atexit
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Self

from bench.clock import Clock, WallClock
from bench.devices import Identity, Operator
from bench.devices.operator import ConsoleOperator
from bench.errors import DeviceError, RigFileError, RigUnavailable, SafetyStop, StopUnconfirmed

from ._claim import POWERED, Claim, require_commissioned, require_no_hold, tied_to
from ._interrupts import held_back
from ._plugins import find
from ._rig import Rig
from ._state import StateFile, signature


class Session:
    """One use of a rig, such as a test. Devices come up on demand; leaving stops and closes them all.

    A simulated rig gets a fresh world. Sessions of one run share a `claim`; one without makes its own.
    `attended` is for the commands that a person runs beside the machine: they ask for themselves,
    and need no commissioning.
    """

    def __init__(
        self, rig: Rig, seed: int = 0, claim: Claim | None = None, *, attended: bool = False
    ) -> None:
        self.rig = rig
        self.seed = seed
        self.world: Any = None
        self.clock: Clock = WallClock()
        self.identities: dict[str, Identity] = {}
        self.claim = claim or Claim(rig)
        self.expects_faults = False  # set by a test that injects faults and judges them itself
        self._own_claim = claim is None
        self._attended = attended
        self._devices: dict[str, Any] = {}
        self._started: dict[str, bool] = {}  # whether `start` also returned
        self._homed: set[str] = set()
        self._unconfirmed: set[str] = set()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._own_claim:
                stack.enter_context(self.claim)
            if self.rig.has_plant:
                self.world = self.rig.start_world(self.seed)
                stack.callback(self.world.close)
                self.clock = self.world.clock
            atexit.register(self.close)
            stack.callback(atexit.unregister, self.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)

    @property
    def simulated(self) -> bool:
        return self.rig.simulated or any(identity.stand_in for identity in self.identities.values())

    def device(self, name: str, home: bool = True) -> Any:
        """The device of this name in the rig file: opened, permitted, started and, if it moves, homed."""
        if name in POWERED and self.claim.stopped_by:
            raise RigUnavailable(name, f"is not moved after this run's safety stop ({self.claim.stopped_by})")
        if name in POWERED:
            self.lock()
            for file in self.state_files():
                require_no_hold(file)
        if name == "drive" and "supply" in self.rig.devices:
            self.device("supply")
        device = self.opened(name)
        if name not in self._started:
            if self.guarded(name):
                self._admit(name)
            self._started[name] = False  # from here on it is stopped, even if `start` fails halfway
            device.start()
            self._started[name] = True
        if home and name in ("drive", "arm") and name not in self._homed:
            device.home()
            self._homed.add(name)
        return device

    def opened(self, name: str) -> Any:
        """The device, connected and identified only."""
        if name not in self.rig.devices:
            raise RigFileError(f"the rig {self.rig.name!r} declares no [{name}]")
        if name in self.identities:
            return self._devices[name]
        if name != "operator":
            self.lock()
        settings = self.rig.devices[name]
        if self.served(name):
            settings = self.rig.connected(name, self.world.connections[name])
        if name in self._devices:
            self._devices[name].close()  # an earlier attempt failed
        device = self._devices[name] = find("driver", settings.driver, name)(name, settings, self.clock)
        if hasattr(settings, "new_duty"):
            device.duty = self.claim.duty(name, settings)
        if isinstance(device, ConsoleOperator):
            device.terminal = self.claim.terminal
        self.identities[name] = device.open()
        return device

    def operator(self) -> Operator:
        """The rig's operator, or else whoever is at the terminal."""
        if "operator" in self.rig.devices:
            operator: Operator = self.device("operator")
            return operator
        console = ConsoleOperator("operator", ConsoleOperator.Settings(driver="console"), self.clock)
        console.terminal = self.claim.terminal
        return console

    def state_files(self, names: Iterable[str] = POWERED) -> list[StateFile]:
        """The state files of those named devices that outlive a session, or rehearse doing so."""
        files = []
        for name in names:
            if name in self.rig.devices and not self.served(name):
                files.append(StateFile(name, self.rig.devices[name].lock_name() or f"{self.rig.name} {name}"))
            elif name in self.rig.devices and self.rig.rehearse:
                files.append(StateFile(name, f"the simulated {name} of {self.rig.name}"))
        return files

    def lock(self) -> None:
        self.claim.lock(self.state_files([*POWERED, *self.rig.cameras]))

    def guarded(self, name: str) -> bool:
        """Whether an opened device needs commissioning and permission. A rig file's word does not exempt it."""
        stand_in = self.served(name) or self.identities[name].stand_in
        return name in POWERED and (self.rig.rehearse or not stand_in)

    def tied_to(self, name: str) -> dict[str, Any]:
        return tied_to(self.rig.devices[name], self.identities[name])

    def traffic(self) -> dict[str, list[str]]:
        return {name: lines for name, device in self._devices.items() if (lines := device.traffic())}

    def stop(self, error: BaseException | None = None) -> None:
        """Stop all that was started: motion first, then power. `error` is why, if something went wrong.

        Every device is tried. Raises `StopUnconfirmed` if any did not confirm, and otherwise the
        `SafetyStop` of a device that had faulted unnoticed. Safe to repeat.
        """
        with held_back():
            cause = _safety_stop_in(error)
            guarded = self.state_files(name for name in self._started if self.guarded(name))
            failures, unnoticed = self._stop_devices(error, cause)
            if cause and unnoticed:
                cause.cause += f" ({unnoticed})"
            found = _unconfirmed(failures, cause) if failures else None if cause else unnoticed
            if stop := found or cause:
                self.claim.latch(str(stop), guarded)
            for file in guarded:
                with file.edit() as state:
                    state.in_use_by = ""
            if found:
                raise found from error

    def _stop_devices(
        self, error: BaseException | None, cause: SafetyStop | None
    ) -> tuple[dict[str, Exception], SafetyStop | None]:
        """The stops that failed, and a fault that no error has told of."""
        order = [name for name in POWERED if name in self._started]
        order += [name for name in self._started if name not in POWERED]
        failures: dict[str, Exception] = {}
        faults: dict[str, Exception] = {}
        for name in order:
            if name == "supply" and self._holds_load():
                continue
            # Asking takes time, which is not to be had after a failed stop.
            untold = not (self.expects_faults or failures or (cause and cause.device == name))
            if untold and self._started[name] and (name == "supply" or (name == "arm" and not error)):
                faults |= self._try_each([name], lambda device: device.check())
            failures |= self._try_each([name], lambda device: device.stop())
        self._started.clear()
        self._homed.clear()
        self._unconfirmed |= failures.keys()
        return failures, next((fault for fault in faults.values() if isinstance(fault, SafetyStop)), None)

    def _holds_load(self) -> bool:
        """Whether the drive is all that keeps a load from falling, its brake having failed."""
        return bool(getattr(self._devices.get("drive"), "holding", False))

    def close(self, error: BaseException | None = None) -> None:
        """Stop, restore the devices' settings, disconnect, and end the world."""
        with self._stack, held_back():
            try:
                self.stop(error)
            finally:
                names = [n for n in reversed(self._devices) if n != "supply" or not self._holds_load()]
                failures = self._try_each(names, lambda device: device.close())
            if failures and not error and not self._unconfirmed:
                name, failure = next(iter(failures.items()))
                raise DeviceError(name, f"did not close cleanly: {failure}") from failure

    def served(self, name: str) -> bool:
        """Whether this session's own world stands in for the device."""
        return self.world is not None and name in self.world.connections

    def _admit(self, name: str) -> None:
        (file,) = self.state_files([name])
        if not self._attended:
            require_commissioned(file, self.tied_to(name))
            self.claim.require_permission(file, self.operator)
        with file.edit() as state:
            state.in_use_by = signature()

    def _try_each(self, names: Iterable[str], step: Callable[[Any], None]) -> dict[str, Exception]:
        failures = {}
        for name in names:
            try:
                step(self._devices[name])
            except Exception as failure:
                failures[name] = failure
        return failures


def _safety_stop_in(error: BaseException | None) -> SafetyStop | None:
    """The safety stop that is, or led to, this error."""
    while error and not isinstance(error, SafetyStop):
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return error


def _unconfirmed(failures: dict[str, Exception], cause: SafetyStop | None) -> StopUnconfirmed:
    details = "; ".join(getattr(failure, "cause", None) or repr(failure) for failure in failures.values())
    after = f" It was being stopped after: {cause}" if cause else ""
    return StopUnconfirmed(
        ", ".join(failures), f"STOP NOT CONFIRMED, check the machine now: {details}.{after}"
    )
