"""One CAN fault, injected into a run of homing and moving on the packaged motor rig."""

from typing import NamedTuple

from drive_rig import there_and_back

from bench.errors import SafetyStop
from bench.rig import Session, load_rig

# Each fault, and what its message must say.
CAUSES = {
    "lost_frames": "lost|does not answer",
    "late_frames": "late|duplicated",
    "duplicated_frames": "duplicated",
    "silent_bus": "silent|does not answer",
    "full_queue": "queue is full",
    "sdo_abort": "SDO abort",
    "emcy": "0x4310",
    "reboot": "rebooted",
    "frozen_encoder": "frozen",
    "reversed_encoder": "reversed",
    "limit_switch": "limit switch",
    "blocked_axis": "blocked",
    "following_error": "following error",
    "counter_wrap": "counter wraps",
}
# Seconds after the start. Homing takes 3.6 s, and the move is fastest at 6.1 s.
MID_MOVE = 6.1
POINTS = (0.0, 1.0, 3.0, 3.9, 4.5, 5.2, MID_MOVE, 7.6, 9.0)


class Outcome(NamedTuple):
    error: SafetyStop | None
    seconds: float  # from the fault to the error
    travel: float  # of the carriage, meanwhile
    drive: dict
    traffic: list[str]


def run_with_fault(kind, at, seed=0, duration=None):
    with Session(load_rig("sim-motor"), seed=seed) as session:
        drive, world = session.device("drive", home=False), session.world
        session.expects_faults = True
        start, error, motor = world.clock.now(), None, world.parts["motor"]
        world.inject("drive", kind, at, duration)
        positions, step = [motor.position], motor.step

        def watched(*command):
            if world.clock.now() - start <= at:
                positions[0] = motor.position
            return step(*command)

        motor.step = watched
        try:
            drive.home()
            with drive.enabled():
                drive.follow(there_and_back())
        except SafetyStop as stop:
            error = stop
        seconds, seen = world.clock.now() - start - at, world.observe()["drive"]
        outcome = Outcome(error, seconds, abs(motor.position - positions[0]), seen, drive.traffic())
        world.faults["drive"].scheduled.clear()  # so that the session's own stop is confirmed
        world.clock.sleep(0.1)
    return outcome
