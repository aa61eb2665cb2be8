"""The validated rig file."""

import functools
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import StrictBool

from bench.bounds import Bound, parse_bound
from bench.devices import ROLES, DeviceSettings, role_of
from bench.errors import RigFileError
from bench.settings import Settings, parse_table

from ._check_names import refuse_slips
from ._plugins import StartedWorld, find
from ._tables import Table, locate, merge, read_tables
from ._wiring import device_tables, parse_device, require_one_cycle, start_order

FORMAT_VERSION = 1

# Imported only when a rig has the table or an experiment asks for it: they bring in the learners.
_EXPERIMENT_SETTINGS = {
    "motor": "bench.control.feedforward:MotorSettings",
    "signoff": "bench.control.signoff:SignoffSettings",
    "servo": "bench.control.servoing:ServoSettings",
    "target": "bench.vision:TargetSettings",
}


class _TopLevel(Settings):
    format_version: int = FORMAT_VERSION
    name: str
    simulated: StrictBool | None = None
    rehearse: StrictBool = False
    supply: Table | None = None
    supplies: dict[str, Table] | None = None
    drive: Table | None = None
    drives: dict[str, Table] | None = None
    arm: Table | None = None
    arms: dict[str, Table] | None = None
    cameras: dict[str, Table] | None = None
    operator: Table | None = None
    motor: Table | None = None
    signoff: Table | None = None
    servo: Table | None = None
    target: Table | None = None
    bounds: Table | None = None
    plant: Table | None = None


@dataclass(frozen=True)
class Rig:
    """Devices, limits, experiment settings and bounds. A simulator's true parameters are not on offer."""

    name: str
    simulated: bool
    rehearse: bool
    devices: Mapping[str, Any]  # each one's settings by its name, in the order in which they start
    needs: Mapping[str, Sequence[str]]  # what must be running before each, in the rig file's order
    bounds: Mapping[str, Bound]
    _tables: Table = field(repr=False)
    served: frozenset[str] = frozenset()  # the devices that each session's own world stands in for

    @property
    def text(self) -> str:
        """The rig file with everything that it extends written out."""
        return tomli_w.dumps(self._tables)

    @property
    def has_plant(self) -> bool:
        """Whether each session gets a simulated world of its own."""
        return "plant" in self._tables

    @property
    def self_contained(self) -> bool:
        """Whether a session reaches nothing outside its own world."""
        return self.has_plant and self.served >= self.devices.keys()

    def named(self, role: str) -> list[str]:
        """The names of the devices of a role, such as "drive", in the rig file's order."""
        return [name for name in self.needs if role_of(name) == role]

    @property
    def cameras(self) -> list[str]:
        """The cameras' names, in the rig file's order."""
        return self.named("camera")

    @property
    def drives(self) -> list[str]:
        """The drives' names, in the rig file's order."""
        return self.named("drive")

    @property
    def powered(self) -> list[str]:
        """The devices that need commissioning and permission, in the order in which they start."""
        return [name for name in self.devices if ROLES[role_of(name)].powered]

    def needed_by(self, name: str) -> list[str]:
        """All that a device needs, directly or not, in the order in which they start."""
        needed = set(self.needs[name])
        for other in reversed(list(self.devices)):
            if other in needed:
                needed.update(self.needs[other])
        return [other for other in self.devices if other in needed]

    @functools.cached_property
    def motor(self) -> Any:
        """The table `[motor]`, as `MotorSettings`."""
        return self._experiment_settings("motor")

    @functools.cached_property
    def signoff(self) -> Any:
        """The table `[signoff]`, as `SignoffSettings`."""
        return self._experiment_settings("signoff")

    @functools.cached_property
    def servo(self) -> Any:
        """The table `[servo]`, as `ServoSettings`."""
        return self._experiment_settings("servo")

    @functools.cached_property
    def target(self) -> Any:
        """The table `[target]`, as `TargetSettings`."""
        return self._experiment_settings("target")

    def _experiment_settings(self, key: str) -> Any:
        return parse_table(pkgutil.resolve_name(_EXPERIMENT_SETTINGS[key]), self._tables.get(key, {}), key)

    def changed(self, overrides: Mapping[str, Any]) -> "Rig":
        """The rig with these tables laid over its own."""
        return rig_from_tables(merge(self._tables, overrides))

    def start_world(self, seed: int, realtime: bool = False) -> StartedWorld:
        """Start the simulator of `[plant]`, in lock step or on the wall clock. The caller closes it."""
        plant = self._tables["plant"]
        start = find("simulator", plant.get("simulator", "reference"), "plant.simulator")
        devices = device_tables(self._tables)
        # So that a simulator can show the cameras what they look for.
        devices |= {name: devices[name] | {"target": self._tables.get("target", {})} for name in self.cameras}
        world: StartedWorld = start(plant, seed, devices, realtime)
        return world

    def connected(self, name: str, connection: Mapping[str, Any]) -> DeviceSettings:
        """A device's settings, with the address that a simulator gave."""
        return parse_device(name, merge(device_tables(self._tables)[name], connection))


def load_rig(name: str | Path = "sim", overrides: Mapping[str, Any] | None = None) -> Rig:
    """Load a packaged rig or a file. Raises `RigFileError`, naming the key, without touching a device."""
    path = locate(name)
    tables = merge({"name": path.stem} | read_tables(path), overrides or {})
    try:
        return rig_from_tables(tables)
    except RigFileError as error:
        raise RigFileError(f"{path.name}: {error}") from None


def rig_from_tables(tables: Table) -> Rig:
    """Validate tables that extend nothing."""
    version = tables.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RigFileError(
            f"format_version is {version}; this servobench reads up to {FORMAT_VERSION}. Upgrade it"
        )
    top = parse_table(_TopLevel, tables, "")
    if top.plant is not None and top.simulated is False:
        raise RigFileError("simulated is false, but there is a [plant] table: remove one of them")
    declared = device_tables(tables)
    if not top.bounds and all(role_of(name) == "operator" for name in declared):
        raise RigFileError("it declares no device: add [drive], [arm] or [cameras.NAME]")
    needs = {name: table["needs"] for name, table in declared.items()}
    devices = {name: parse_device(name, declared[name]) for name in start_order(needs)}
    require_one_cycle(devices)
    bounds = {name: parse_bound(name, table) for name, table in (top.bounds or {}).items()}
    refuse_slips(bounds)
    simulated = top.plant is not None or bool(top.simulated)
    rig = Rig(top.name, simulated, top.rehearse, devices, needs, bounds, tables)
    for key in _EXPERIMENT_SETTINGS.keys() & tables.keys():
        getattr(rig, key)
    served = _served(rig)
    for name in devices.keys() - served:
        if missing := devices[name].missing_address():
            raise RigFileError(
                f"{name}.{missing[0]}: fill in where this device is; there is no default address"
            )
    return replace(rig, served=served)


def _served(rig: Rig) -> frozenset[str]:
    """The devices with a stand-in. Starting a world also has the simulator validate `[plant]`."""
    if not rig.has_plant:
        return frozenset()
    world = rig.start_world(seed=0)
    world.close()
    return frozenset(world.connections)
