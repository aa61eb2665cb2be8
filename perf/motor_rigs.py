"""The default feed-forward on harder rigs, and on each of the hard plant's effects alone."""

from typing import Any

import numpy as np

from ._measure import table
from ._motor_runs import DEFAULT, checks, motor_run


def _with(**motor: float) -> dict[str, Any]:
    return {"extends": "sim-motor", "plant": {"motor": motor}}


RIGS = {
    "sim-rotary (urad)": {"extends": "sim-rotary"},
    "integrator at 3 Hz": _with(integrator_hz=3.0),
    "sim-jitter, 4 ms": {"extends": "sim-jitter"},
    "sim-jitter, 10 ms": {"extends": "sim-jitter", "drive": {"cycle_s": 0.01}},
    "sim-hard": {"extends": "sim-hard"},
    "pre-sliding alone": _with(presliding_m=1e-5),
    "ripple and cable alone": _with(force_ripple=0.02, cable_n_per_m=30.0),
    "1 um encoder alone": _with(encoder_m=1e-6) | {"drive": {"counts_per_m": 1e6}},
}


def _row(name: str) -> list[object]:
    with motor_run(RIGS[name], DEFAULT) as run:
        found, trial = checks(run), run.records[0].trials["unseen_move"]["learned"]
    squared, speed = (
        (1e6 * (trial["reference"] - trial["position"])) ** 2,
        np.abs(np.gradient(trial["reference"])),
    )
    moving = np.sqrt(squared[trial["valid"] & (speed > 0.1 * speed.max())].mean())
    names = "rms_tracking_error", "peak_tracking_error", "gain_over_mass_only"
    return [
        name,
        *(found[check] for check in names),
        moving,
        100 * trial["valid"].mean(),
        np.sqrt(squared.mean()),
    ]


def main() -> None:
    header = [
        "Rig",
        "RMS, um",
        "Peak, um",
        "Gain over mass_only",
        "RMS away from stops, um",
        "Valid, %",
        "RMS with gaps, um",
    ]
    table("Seed 0 (simulated)", header, map(_row, RIGS))


if __name__ == "__main__":
    main()
