"""Reports, trends, comparison and replay, as whole commands.

`python -m perf.records [DEFAULT_RUN FULL_RUN]` makes the two simulated runs unless it is given them.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.records import Recorder, load_run
from bench.records.trends import find_trends

from ._measure import table


def servobench(*words: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "bench.cli", *map(str, words)], check=True, stdout=subprocess.DEVNULL
    )


def seconds(*words: object) -> float:
    """CPU time of the whole command, which runs on one core; other load on the machine hardly changes it."""
    before = sum(os.times()[2:4])
    servobench(*words)
    return sum(os.times()[2:4]) - before


def simulated_run(folder: Path, *words: str) -> Path:
    servobench("run", "--records", folder, *words)
    return next(folder.iterdir())


def nights(run: Path, folder: Path, count: int) -> Path:
    """So many runs, whose records and ledgers are hard links to those of one."""
    first = shutil.copytree(run, folder / "0")
    for night in range(1, count):
        (folder / str(night)).mkdir()
        for record in (*first.glob("*.h5"), first / "run.json"):
            (folder / str(night) / record.name).hardlink_to(record)
    return folder


def long_move(folder: Path, samples: int) -> Path:
    record, time = Recorder(folder, "test_long_move"), np.arange(samples) * 1e-3
    for method, noise in (("learned", 1e-6), ("mass_only", 1e-4)):
        position = np.sin(time) + np.random.default_rng(0).normal(0, noise, samples)
        record.trial(
            "move",
            method,
            {"time": (time, "s"), "reference": (np.sin(time), "m"), "position": (position, "m")},
        )
    record.finish("passed")
    return folder


def wearing(model: Path, folder: Path) -> Iterator[tuple[object, ...]]:
    """Nightly `verify` of one frozen model while friction rises, and what the trend says each morning."""
    folder.mkdir()
    for night in range(7):
        plant = f"[plant]\nrepeat = {night}\nmotor.friction_factor = {1 + 0.002 * night}"
        (folder / "rig.toml").write_text(f'extends = ["sim-motor"]\n{plant}\n')
        servobench("verify", "--rig", folder / "rig.toml", "--model", model, "--records", folder)
        trend = next(trend for trend in find_trends(folder).trends if trend.name == "verified_rms_error")
        foretold = f"bound in about {trend.runs_to_bound} more" if trend.runs_to_bound else "-"
        yield night + 1, f"+{0.002 * night:.1%}", trend.latest.value_text, trend.latest.bound_text, foretold


def size(run: Path) -> str:
    records = load_run(run).records
    return f"{len(records)} records, {sum(len(record.checks) for record in records)} checks"


def main(*runs: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        default, full = (
            map(Path, runs) if runs else (simulated_run(folder / "a"), simulated_run(folder / "b", "--full"))
        )
        page = folder / "report.html"
        reported = {f"default run: {size(default)}": default, f"full run: {size(full)}": full}
        reported |= {
            f"two moves of {n:,} samples": long_move(folder / f"move{n}", n) for n in (200_000, 2_000_000)
        }
        rows = [
            (name, seconds("report", run, "--out", page), page.stat().st_size / 1e6)
            for name, run in reported.items()
        ]
        table("servobench report", ("Records", "CPU seconds", "Page, MB"), rows)
        rows = [
            *(
                (
                    f"trends over {n:,} default runs",
                    seconds("compare", nights(default, folder / f"nights{n}", n)),
                )
                for n in (100, 1000)
            ),
            ("compare two full runs", seconds("compare", full, full)),
            ("replay a default run", seconds("replay", default)),
        ]
        table("servobench compare and replay", ("Work", "CPU seconds"), rows)
        header = ("Night", "Friction", "Error", "Bound", "Trend")
        table(
            "Rising friction, simulated", header, wearing(default / "models/feedforward.h5", folder / "wear")
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
