"""A driver for an arm or a supply, wired to its stand-in without a rig around them."""

from contextlib import contextmanager, suppress
from importlib.metadata import entry_points

import sim_plants
from bench.errors import DeviceError
from bench.settings import parse_table

LIMITS = {
    "box_min_m": [0.1, -0.2, 0.4],
    "box_max_m": [0.5, 0.2, 0.6],
    "step_m": 0.1,
    "speed_m_s": 0.25,
    "acceleration_m_s2": 1.0,
}


def make_driver(name, table, clock):
    kind = entry_points(group="servobench.drivers")[table["driver"]].load()
    return kind(name, parse_table(kind.Settings, table, name), clock)


@contextmanager
def wired(name, table, plant=None, seed=0, realtime=False):
    """Yield a driver that is not yet open, and the world at the far end."""
    world = sim_plants.start({name: plant or {}}, seed, {name: table}, realtime)
    try:
        driver = make_driver(name, table | world.connections[name], world.clock)
        try:
            yield driver, world
        finally:
            with suppress(DeviceError):
                driver.close()
    finally:
        world.close()


def wired_arm(driver, plant=None, seed=0, realtime=False, limits=None, **keys):
    return wired("arm", {"driver": driver, "limits": LIMITS | (limits or {}), **keys}, plant, seed, realtime)


def wired_supply(dialect="rigol-dp800", plant=None, **keys):
    return wired(
        "supply", {"driver": "scpi", "dialect": dialect, "voltage_v": 24, "current_a": 3} | keys, plant
    )


def bring_up(driver):
    driver.open()
    driver.start()
    if hasattr(driver, "home"):
        driver.home()
    return driver


def seen(world):
    """What a person would see of the world's one device."""
    (observed,) = world.observe().values()
    return observed
