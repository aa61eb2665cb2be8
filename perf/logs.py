"""`servobench fit` on long logs and on measured ones."""

import contextlib
import io
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from ._measure import external_data, in_fresh_process, table

MOTION = "position,position:velocity,position:acceleration"
EMPS = ("--inputs", "qm,qm:velocity,qm:acceleration", "--target", "gtau*vir")
MEASURED = {
    "EMPS, N": ("emps/DATA_EMPS.mat", *EMPS),
    "Cogging lap, A": (
        "cogging/stopped_data.txt",
        "--inputs",
        "position,position:direction",
        "--target",
        "iq",
    ),
    "LinMot, N": (
        "logs/linmot.csv",
        "--inputs",
        "actual position,actual velocity",
        "--target",
        "measured force",
    ),
    "ODrive, A": (
        "logs/odrive.csv",
        "--inputs",
        "odrive 2 position,odrive 2 velocity",
        "--target",
        "odrive 2 current",
    ),
}


def write_log(path: Path, rows: int) -> None:
    """A made-up axis at 1 kHz with mass, friction, cogging and 0.5 N of noise, saved with decimal commas."""
    t = np.arange(rows) * 1e-3
    omega, size = np.array([0.9, 2.3, 7.1]), np.array([0.12, 0.05, 0.01])
    phase = t[:, None] * omega
    x, v, a = np.sin(phase) @ size, np.cos(phase) @ (size * omega), -np.sin(phase) @ (size * omega**2)
    force = 20 * a + 25 * np.tanh(v / 0.02) + 30 * v + 8 * np.sin(x / 0.01)
    force += np.random.default_rng(0).normal(0, 0.5, rows)
    columns = {
        "Time [s]": t,
        "Position [mm]": x * 1e3,
        "Force [N]": force,
        "Current [A]": force / 60,
        "State": 39,
    }
    pd.DataFrame(columns).round(4).to_csv(path, sep=";", decimal=",", index=False)


def fit(folder: Path, *words: object) -> tuple[float, float, float]:
    """CPU seconds, imports included, and the held-out errors of the learner and the linear fit."""
    start = time.process_time()
    from bench.cli import app

    with contextlib.redirect_stdout(io.StringIO()):
        app(["fit", *map(str, words), "--out", str(folder / "model.h5")], standalone_mode=False)
    with h5py.File(folder / "model.h5") as file:
        errors = (float(file.attrs[name][0]) for name in ("held_out_error", "linear_error"))
        return time.process_time() - start, *errors


def long_logs(folder: Path) -> Iterator[tuple[object, ...]]:
    for rows in (100_000, 1_000_000):
        write_log(folder / "log.csv", rows)
        for options in ("", "--learner local-linear"):
            words = (folder / "log.csv", "--inputs", MOTION, "--target", "force", *options.split())
            (seconds, *errors), peak = in_fresh_process(fit, folder, *words)
            yield f"{rows:,}", options or "none", seconds, peak, *errors


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        header = ("Rows", "Options", "CPU seconds", "Peak GB", "Held-out error, N", "Linear fit, N")
        table("A made-up log, with velocity and acceleration derived", header, long_logs(folder))
        if data := external_data():
            rows = ((name, *fit(folder, data / file, *words)) for name, (file, *words) in MEASURED.items())
            table(
                "Measured logs, default learner", ("Log", "CPU seconds", "Held-out error", "Linear fit"), rows
            )


if __name__ == "__main__":
    main()
