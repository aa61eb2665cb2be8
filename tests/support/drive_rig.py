"""A driver on a simulated drive, without a rig file."""

from contextlib import contextmanager

import numpy as np

import sim_plants
from bench.devices import Reference
from bench.devices.cia402 import Cia402Drive, Cia402Settings
from bench.settings import parse_table

LINEAR = {
    "driver": "cia402",
    "min_m": -0.05,
    "max_m": 0.45,
    "speed_m_s": 0.5,
    "acceleration_m_s2": 5.0,
    "force_n": 1000.0,
    "counts_per_m": 1e7,
    "gravity": False,
    "homing": 17,
    "home_offset_m": -0.06,
}
ABSOLUTE = {"homing": "absolute", "home_offset_m": 0.0}


def settings(base=LINEAR, **keys):
    return parse_table(Cia402Settings, base | keys, "drive")


@contextmanager
def opened(keys=None, plant=None, seed=0, realtime=False, base=LINEAR):
    """An open driver and its world."""
    table = base | (keys or {})
    world = sim_plants.start(plant or {}, seed, {"drive": table}, realtime)
    drive = Cia402Drive("drive", settings(table, **world.connections["drive"]), world.clock)
    try:
        drive.identity = drive.open()
        yield drive, world
    finally:
        drive.close()
        world.close()


@contextmanager
def homed(keys=None, plant=None, **options):
    """A started driver on an absolute encoder, which needs no search for its datum."""
    plant = dict(plant or {})
    plant["drive"] = {"absolute": True} | plant.get("drive", {})
    with opened(ABSOLUTE | (keys or {}), plant, **options) as (drive, world):
        drive.start()
        drive.home()
        yield drive, world


def there_and_back(start=0.0, end=0.4, duration=3.0, cycle=0.001):
    s = np.linspace(0, 1, round(duration / cycle) + 1)
    there = start + (end - start) * s**3 * (10 - 15 * s + 6 * s**2)
    return Reference.through(np.concatenate([there, there[-2::-1]]), cycle)
