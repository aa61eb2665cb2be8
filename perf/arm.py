"""The cost of talking to the arms and the supply, beside other clients, and how each fault ends."""

import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyvisa
from mecademicpy.robot import Robot

from ._measure import best_time, table

# The rigs and the fault runs are the tests' own.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import wire_faults
from wired import bring_up, wired_arm, wired_supply

ARMS = ("mecademic", "ur")
Row = tuple[object, ...]


def _each_ms(work: Callable[[], object], count: int) -> float:
    return 1e3 * best_time(lambda: [work() for _ in range(count)]) / count


def _there_and_back(arm: Any, length: float) -> None:
    arm.move_to([0.1 + length, 0.0, 0.5])
    arm.move_to([0.1, 0.0, 0.5])


def _moves() -> Iterator[Row]:
    for driver in ARMS:
        for length in (0.002, 0.05, 0.4):
            with wired_arm(driver, {"start_m": [0.1, 0.0, 0.5]}) as (arm, world):
                bring_up(arm)
                began = world.clock.now()
                wall = _each_ms(partial(_there_and_back, arm, length), 100) / 2
                rig = (world.clock.now() - began) / 600
                yield driver, 1e3 * length, arm.limits.steps(length), wall, 1e3 * rig / wall


def _beside_mecademicpy() -> Iterator[Row]:
    """The move has no length, so that neither client waits for the arm."""
    with wired_arm("mecademic") as (arm, _):
        bring_up(arm)
        ours = [_each_ms(arm.pose, 500), _each_ms(lambda: arm.move_to([0.3, 0.0, 0.5]), 200)]
        arm._link.close()
        robot = Robot()
        robot.Connect(address=f"127.0.0.1:{arm.settings.port}")
        pose = partial(robot.GetRtTargetCartPos, synchronous_update=True)

        def move() -> None:
            robot.MoveLin(300, 0, 500, 180, 0, 0)
            robot.WaitIdle(timeout=10)
            pose()

        theirs = [_each_ms(pose, 20), _each_ms(move, 20)]
        robot.Disconnect()
    for work, mine, peer in zip(("read the pose", "move, confirm, read the pose"), ours, theirs, strict=True):
        yield work, mine, "mecademicpy", peer, peer / mine


def _beside_pyvisa() -> Iterator[Row]:
    with wired_supply("keysight-e363xa") as (supply, _):
        supply.open()
        ours = _each_ms(lambda: supply._set("voltage", 24.0), 500)
        manager = pyvisa.ResourceManager("@py")
        plain: Any = manager.open_resource(
            supply.settings.resource, read_termination="\n", write_termination="\n"
        )

        def setting() -> None:
            plain.write("VOLT 24")
            plain.query("SYST:ERR?")
            plain.query("VOLT?")

        for peer, count in (("pyvisa", 10), ("pyvisa, its socket tuned by hand", 500)):
            theirs = _each_ms(setting, count)
            yield "set a voltage, read errors and value back", ours, peer, theirs, theirs / ours
            plain.visalib.sessions[plain.session].interface.setsockopt(
                socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
            )
        plain.close()


def _faults(folder: Path) -> Iterator[Row]:
    runs = [(arm, wire_faults.arm_run, wire_faults.ARM_FAULTS) for arm in ARMS]
    for driver, run, kinds in [*runs, ("rigol-dp800", wire_faults.supply_run, wire_faults.SUPPLY_FAULTS)]:
        for kind in kinds:
            ends = [run(folder, driver, kind, after_s) for after_s in np.arange(0.0, 4.5, 0.65)]
            errors = " or ".join(sorted({type(end.error).__name__ for end in ends}))
            safe = sum(end.seen.get("at_rest", end.seen.get("voltage") == 0) for end in ends)
            yield driver, kind, errors, max(end.seconds for end in ends), f"{safe} of {len(ends)}"


def main() -> None:
    header = ("Arm", "Length, mm", "Steps", "Wall time, ms", "Times real time")
    table("One move in lock step (simulated)", header, _moves())
    header = ("Work", "servobench, ms", "Peer", "Peer, ms", "Times faster")
    table("Beside other clients of the same stand-in", header, [*_beside_mecademicpy(), *_beside_pyvisa()])
    header = ("Device", "Fault", "Error", "Longest rig time until closed, s", "At rest, or off")
    with tempfile.TemporaryDirectory() as folder:
        table("Faults (simulated)", header, _faults(Path(folder)))


if __name__ == "__main__":
    main()
