"""One use of a rig: bringing its devices up, and down again."""

import atexit
import functools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

from bench.clock import Clock, WallClock
from bench.devices import ROLES, BaseDrive, DriveGroup, Finding, Identity, Operator, role_of
from bench.devices.operator import ConsoleOperator
from bench.errors import DeviceError, RigFileError, RigUnavailable

from ._claim import Claim, require_commissioned, tied_to
from ._interrupts import held_back
from ._plugins import find
from ._rig import Rig
from ._stop import StopPath, try_each
from ._wiring import neighbours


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
        self._path = StopPath(rig)
        self._homed: set[str] = set()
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
        """Whether the rig file, or any device opened so far, says that it is a stand-in."""
        return self.rig.simulated or any(identity.stand_in for identity in self.identities.values())

    def device(self, name: str, home: bool = True) -> Any:
        """The device of this name in the rig file: opened, permitted, started and, if it moves, homed.

        Whatever it needs comes up before it.
        """
        self._bring_up([name], home)
        return self._devices[name]

    def drives(self, home: bool = True) -> DriveGroup:
        """All the rig's drives, to move together. None is homed before all have started."""
        self._bring_up(self.rig.drives or ["drive"], home)
        for name in self.rig.drives:
            if not isinstance(self._devices[name], BaseDrive):
                raise RigFileError(f"{name}: only a driver built on BaseDrive can be one of `drives`")
        return DriveGroup([self._devices[name] for name in self.rig.drives])

    def _bring_up(self, names: Sequence[str], home: bool) -> None:
        for name in names:
            self._require_declared(name)
        needed = set(names).union(*map(self.rig.needed_by, names))
        wanted = [name for name in self.rig.devices if name in needed]
        if powered := [one for one in wanted if one in self.rig.powered]:
            self.claim.require_free(powered[-1])
        for one in wanted:
            self._start(one)
        for one in wanted:
            if home and ROLES[role_of(one)].moves and one not in self._homed:
                self._devices[one].home()
                self._homed.add(one)

    def _start(self, name: str) -> None:
        if name in self._path.running:
            return
        device = self.opened(name)
        for finding in self.beside(name):
            if finding.level == "problem":
                raise RigUnavailable(name, f"{finding.text}. {finding.advice}")
        if self.guarded(name):
            self._admit(name)
        self._path.join(name, device)
        device.start()
        self._path.running.add(name)
        if isinstance(device, BaseDrive):
            self.identities[name] = replace(self.identities[name], host_guards=device.host_guards)

    def opened(self, name: str) -> Any:
        """The device, connected and identified only."""
        self._require_declared(name)
        if name in self.identities:
            return self._devices[name]
        if ROLES[role_of(name)].locked:
            self.claim.lock()
        self.beside(name)  # refuses two tables for one device
        settings = self._settings[name]
        if name in self._devices:
            self._devices[name].close()  # an earlier attempt failed
        device = self._devices[name] = find("driver", settings.driver, name)(name, settings, self.clock)
        if hasattr(settings, "new_duty"):
            device.duty = self.claim.duty(name, settings)
        if isinstance(device, ConsoleOperator):
            device.terminal = self.claim.terminal
        self.identities[name] = device.open()
        if name not in self.rig.served and hasattr(self.world, "attach"):
            self.world.attach(name, device)  # a simulated camera may ride on the user's own arm
        return device

    def _require_declared(self, name: str) -> None:
        if name not in self.rig.devices:
            raise RigFileError(f"the rig {self.rig.name!r} declares no [{name}]")

    @functools.cached_property
    def _settings(self) -> dict[str, Any]:
        """Each device's settings, leading to its stand-in if it has one."""
        rig = self.rig
        return {
            name: rig.connected(name, self.world.connections[name]) if name in rig.served else settings
            for name, settings in rig.devices.items()
        }

    @functools.cached_property
    def _neighbours(self) -> dict[str, dict[str, Any]]:
        return neighbours({name: self._settings[name] for name in self.rig.powered})

    def beside(self, name: str) -> list[Finding]:
        """What a powered device's driver makes of the others at its address, such as the load on their bus."""
        if name not in self.rig.powered:
            return []
        return list(self._settings[name].check_beside(self._neighbours[name]))

    def operator(self) -> Operator:
        """Who may allow the rig to move: its operator, or else whoever is at the terminal.

        A scripted operator speaks for stand-ins only.
        """
        if "operator" in self.rig.devices:
            operator: Operator = self.device("operator")
            if not self.identities["operator"].stand_in or self._only_stand_ins():
                return operator
        console = ConsoleOperator("operator", ConsoleOperator.Settings(driver="console"), self.clock)
        console.terminal = self.claim.terminal
        return console

    def _only_stand_ins(self) -> bool:
        """As far as is known: for a device that is not open yet, the rig file's word has to do."""
        declared = self.rig.self_contained if self.rig.has_plant else self.rig.simulated
        return declared and all(self.identities[n].stand_in for n in self.rig.powered if n in self.identities)

    def guarded(self, name: str) -> bool:
        """Whether an opened device needs commissioning and permission. A rig file's word does not exempt it."""
        stand_in = name in self.rig.served or self.identities[name].stand_in
        return name in self.rig.powered and (self.rig.rehearse or not stand_in)

    def tied_to(self, name: str) -> dict[str, Any]:
        """The settings and identity of an opened device for which a commissioning holds."""
        return tied_to(self.rig.devices[name], self.identities[name])

    def _admit(self, name: str) -> None:
        if not self._attended:
            require_commissioned(self.claim.files[name], self.tied_to(name))
            self.claim.require_permission(name, self.operator)
        self.claim.mark_in_use(name)

    def traffic(self) -> dict[str, list[str]]:
        """The latest messages of each opened device that has any."""
        return {name: lines for name, device in self._devices.items() if (lines := device.traffic())}

    def stop(self, error: BaseException | None = None) -> None:
        """Stop all that was started. `error` is why, if something went wrong. Safe to repeat.

        Raises `StopUnconfirmed` if a device did not confirm, and otherwise the `SafetyStop` of one
        whose fault went unnoticed or was caught.
        """
        with held_back():
            news = self._path.run(error, self.rig.served if self.expects_faults else ())
            self._homed.clear()
            if self._path.cause:
                self.claim.stopped_by = str(self._path.cause)
            if news:
                raise news from error

    def close(self, error: BaseException | None = None) -> None:
        """Stop, restore the devices' settings, disconnect, and end the world."""
        with self._stack, held_back():
            try:
                self.stop(error)
            finally:
                unwritten = self.claim.release()
                names = [n for n in reversed(self._devices) if not self._path.carries_load(n)]
                failures = try_each({name: self._devices[name] for name in names}, lambda d: d.close())
            if error or self._path.cause:
                return
            if failures:
                name, failure = next(iter(failures.items()))
                raise DeviceError(name, f"did not close cleanly: {failure}") from failure
            if unwritten:
                raise unwritten
