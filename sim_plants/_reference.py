"""The reference simulator: a stand-in for each device that the rig file declares."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from bench.errors import RigFileError
from bench.settings import Settings, did_you_mean, parse_table

from ._faults import Fault
from ._world import World

# By driver name, and imported only when a rig needs them.
_STAND_INS = {
    "scpi": "sim_plants._supply:SimulatedSupply",
    "cia402": "sim_plants.drive:SimulatedDrive",
    "mecademic": "sim_plants.arms:SimulatedMecademic",
    "ur": "sim_plants.arms:SimulatedUniversalRobot",
    "opencv": "sim_plants.camera:SimulatedCamera",
    "console": "sim_plants._operator:SimulatedOperator",
    "scripted": "sim_plants._operator:SimulatedOperator",
}
# The physics behind a driver's stand-in, and its name under `[plant]`.
_PHYSICS = {
    "cia402": ("motor", "sim_plants.motor:Motor"),
    "opencv": ("scene", "sim_plants.camera:Scene"),
}


class _OwnKeys(Settings):
    """The keys of `[plant]` that belong to no part."""

    simulator: str = "reference"
    repeat: int = 0
    faults: tuple[Fault, ...] = ()
    cameras: dict[str, Any] | None = None


def start(
    plant: Mapping[str, Any], seed: int, devices: Mapping[str, Mapping[str, Any]], realtime: bool = False
) -> World:
    """Start a world for `devices`, the rig file's device tables by name. Other drivers keep their address."""
    own = parse_table(_OwnKeys, {key: plant[key] for key in _OwnKeys.model_fields if key in plant}, "plant")
    world = World(plant, seed, realtime)
    served = {name: table for name, table in devices.items() if table["driver"] in _STAND_INS}
    try:
        for name, table in served.items():
            physics, kind = _PHYSICS.get(table["driver"], (None, ""))
            if physics and physics not in world.parts:
                world.add(physics, pkgutil.resolve_name(kind))
            world.add(name, pkgutil.resolve_name(_STAND_INS[table["driver"]]))
        _refuse_unused(plant, world)
        for fault in own.faults:
            world.inject(fault.device, fault.kind, fault.at_s, fault.duration_s)
        for name, table in served.items():
            world.connections[name] = world.parts[name].connect(table)
    except BaseException:
        world.close()
        raise
    if realtime:
        world.keep_running()
    return world


def _refuse_unused(plant: Mapping[str, Any], world: World) -> None:
    known = {"jitter", *_OwnKeys.model_fields, *world.parts}
    keys = [key for key in plant if key != "cameras"] + [f"cameras.{key}" for key in plant.get("cameras", ())]
    for key in keys:
        if key not in known:
            raise RigFileError(f"plant: unknown key {key!r}{did_you_mean(key, known)}")
