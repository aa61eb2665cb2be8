"""The files that `perf.commands` works on: `python -m perf._command_inputs FOLDER SEED`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from bench.control.motion import MotorSettings
from bench.tune import training_reference

from .records import long_move

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from made_device_files import FORCES, device_file, one
from wireless import WirelessDrive


def write_inputs(folder: Path, seed: int) -> None:
    """Each kind of input, small and large. The logs are of an axis that the seed draws."""
    for size, log_s, move_s, objects in (("small", 30, 5, 0), ("large", 1000, 590, 10_000)):
        log = _log(WirelessDrive("sim-stage", seed), log_s)
        log.to_csv(folder / f"{size}-log.csv", index=False, float_format="%.11g")
        _move(move_s).to_csv(folder / f"{size}-move.csv", index=False, float_format="%.12g")
        own = {f"{0x2000 + number:X}": one("I") for number in range(objects)}
        (folder / f"{size}.eds").write_text(device_file(FORCES | own), encoding="utf-8")
    long_move(folder / "long-trials", 2_000_000)
    camera = {"width_px": 4096, "height_px": 3072}
    large = {
        "extends": ["sim-motor", "sim-arm"],
        "motor": {"rig_time_s": 600, "unseen_file": "large-move.csv"},
        "cameras": {"left": camera, "right": camera},
        "target": {"min_diameter_px": 32, "max_diameter_px": 480},
    }
    (folder / "large.toml").write_text(tomli_w.dumps(large))
    (folder / "rehearsal.toml").write_text(tomli_w.dumps({"extends": "sim-stage", "rehearse": True}))


def _log(drive: WirelessDrive, seconds: float) -> pd.DataFrame:
    moves = training_reference(drive.axis, MotorSettings(), seconds)
    with drive.enabled():
        trial = drive.follow(moves)
    return pd.DataFrame(
        {"time": moves.time, "reference": moves.position, "position": trial.position, "force": trial.feedback}
    )


def _move(seconds: int) -> pd.DataFrame:
    """For `sim-motor`: out and back every five seconds, from rest to rest."""
    time = np.arange(1000 * seconds + 1) / 1000
    return pd.DataFrame({"time": time, "position": 0.08 + 0.2 * np.sin(np.pi * time / 5) ** 4})


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), int(sys.argv[2]))
