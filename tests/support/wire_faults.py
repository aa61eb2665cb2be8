"""The fault matrix of the arms and the supply: each fault, injected into a run of a real session."""

from typing import NamedTuple

from suite import write_rig
from wired import LIMITS

from bench.errors import DeviceError
from bench.rig import Session, load_rig

# For each fault, the words that the error must contain.
ARM_FAULTS = {
    "protective_stop": "protective stop",
    "emergency_stop": "emergency stop",
    "unreachable": "unreachable",
    "split_reply": "broke off in mid-message",
    "dropped_link": "was dropped",
    "second_client": "another client",
}
SUPPLY_FAULTS = {"trip": "tripped", "sag": "sagged", "late_reply": "no reply", "dropped_link": "was dropped"}
TIMEOUT_S = 0.5


class Outcome(NamedTuple):
    error: DeviceError | None  # the one that ended the run
    seconds: float  # of rig time, from the fault until everything was closed
    seen: dict
    traffic: list


def _run(folder, name, table, kind, after_s, work):
    """`after_s` counts from when the device is up. None has the fault there before it is opened."""
    rig = load_rig(write_rig(folder, {name: table | {"timeout_s": TIMEOUT_S}, "plant": {name: {}}}))
    session, error = Session(rig), None
    try:
        with session:
            if after_s is not None:
                session.device(name)
            session.world.inject(name, kind, after_s or 0.0)
            struck = session.clock.now() + (after_s or 0.0)
            work(session.device(name))
    except DeviceError as raised:
        error = raised
    seen = session.world.observe()[name]
    return Outcome(error, session.clock.now() - struck, seen, session.traffic().get(name, []))


def arm_run(folder, driver, kind, after_s):
    """Six moves of 0.76 s, each with a pause of 0.2 s after it."""

    def work(arm):
        for move in range(6):
            arm.move_to([0.3 if move % 2 else 0.4, 0.0, 0.5])
            arm.clock.sleep(0.2)

    return _run(folder, "arm", {"driver": driver, "limits": LIMITS}, kind, after_s, work)


def supply_run(folder, dialect, kind, after_s):
    """Five seconds, with a check every half second."""

    def work(supply):
        for _ in range(10):
            supply.clock.sleep(0.5)
            supply.check()

    table = {"driver": "scpi", "dialect": dialect, "voltage_v": 24.0, "current_a": 3.0}
    return _run(folder, "supply", table, kind, after_s, work)
