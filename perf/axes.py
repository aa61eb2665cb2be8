"""The default feed-forward on industrial axes: `python -m perf.axes [packaged] [seeds] [drawn] [step]`.

All four take about ten minutes.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.control.feedforward import MotorSettings, production_moves
from bench.control.motion import jerk_of
from bench.errors import BenchError
from sim_plants.motor import draw_axis

from ._measure import best_time, table

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from axis_scores import score
from wireless import WirelessDrive

RIGS = ("sim-stage", "sim-lagging", "sim-emps", "sim-belt", "sim-screw", "sim-air", "sim-bldc")
SEEDS = 101, 102, 111, 112  # of these and the drawn axes, only sim-stage on 102 has shaped the method
DRAWN = range(4000, 4100)


def _pair(values: Any, scale: float = 1e6) -> str:
    return " / ".join(f"{float(f'{scale * value:.3g}'):g}" for value in values)


def _packaged() -> Iterator[list[object]]:
    for rig in RIGS:
        both, alone = (score(WirelessDrive(rig, force_offset=offset)) for offset in (True, False))
        errors = both.mass_only, both.classic, both.learned, both.floor, alone.learned
        chosen, slowest = both.training.choice.name, max(both.host_time, alone.host_time)
        yield [rig, *map(_pair, errors), _pair(both.classic / both.learned, 1), chosen, slowest]


def packaged() -> None:
    header = [
        "Rig",
        "Mass only",
        "classic",
        "learned",
        "Does not repeat",
        "Target alone",
        "Gain over classic",
    ]
    table("Seed 0 (simulated; um or urad, long / production)", [*header, "Chosen", "CPU s"], _packaged())


def _seeds() -> Iterator[list[object]]:
    for rig in RIGS:
        runs = [score(WirelessDrive(rig, seed), seed) for seed in SEEDS]
        gains = [[one.classic / one.learned for one in runs], [one.mass_only / one.learned for one in runs]]
        yield [rig, *(_pair(pick(gain, axis=0), 1) for gain in gains for pick in (np.median, np.min))]


def seeds() -> None:
    header = ["Rig", "Over classic: median", "Worst", "Over mass only: median", "Worst"]
    table(f"Gains on seeds {SEEDS} (simulated; long / production)", header, _seeds())


def drawn() -> None:
    runs = []

    def misses() -> Iterator[list[object]]:
        for seed in DRAWN:
            try:
                one = score(WirelessDrive(draw_axis(seed), seed), seed)
            except BenchError as error:
                yield [seed, f"{type(error).__name__}: {error}", "", ""]
                continue
            runs.append([one.mass_only / one.learned, one.classic / one.learned, [one.host_time] * 2])
            if ((one.mass_only < 5 * one.learned) & (one.learned > 2 * one.floor)).any() or min(
                runs[-1][1]
            ) < 1 / 1.1:
                yield [seed, _pair(runs[-1][0], 1), _pair(one.learned / one.floor, 1), _pair(runs[-1][1], 1)]

    header = ["Seed", "Gain over mass only", "Times the floor", "Gain over classic"]
    table(
        "Drawn axes that stop, miss both 5 times and twice their floor, or lose to classic", header, misses()
    )
    names = "Gain over mass only", "Gain over classic", "CPU s"
    rows = (
        [name, *(_pair(pick(values, axis=0), 1) for pick in (np.min, np.median, np.max))]
        for name, values in zip(names, np.swapaxes(runs, 0, 1), strict=True)
    )
    table(
        f"{len(runs)} of {len(DRAWN)} drawn axes (simulated; long / production)",
        ["", "Least", "Median", "Most"],
        rows,
    )


def _step_time(rig: str) -> list[object]:
    drive = WirelessDrive(rig)
    model, move = score(drive).model, production_moves(drive.axis, MotorSettings())
    states = np.column_stack([move.position, move.velocity, move.acceleration, jerk_of(move)]).tolist()
    step = model.compile_command()
    seconds = best_time(lambda: [step(*state) for state in states], repeats=20)
    return [rig, getattr(model.estimator, "n_indicators_", "none"), 1e6 * seconds / len(states)]


def step() -> None:
    table(
        "One call of compile_command()",
        ["Rig", "Indicators", "us"],
        map(_step_time, ("sim-motor", "sim-stage", "sim-emps")),
    )


if __name__ == "__main__":
    for part in (packaged, seeds, drawn, step):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
