"""Drive settings in the experiments: saving them with a run, and running them as they were rounded."""

from pathlib import Path
from typing import Any

from bench.control.feedforward import MotorSettings, Training, production_moves, verification_moves
from bench.control.gains import Gains, gains_of
from bench.devices import Drive, Feedforward
from bench.errors import InputError
from bench.export import load_feedforward, write_gains
from bench.records import Recorder

from ._motor import compare, pooled

_IN_THE_NOTE = ("acceleration_feedforward", "velocity_feedforward", "viscous_feedforward", "coulomb")


def ship_gains(training: Training, record: Recorder) -> None:
    """Save `classic` as gains.json and its tables among the run's models, and quote the main gains."""
    gains, run = gains_of(training), record.path.parent
    folder = run / "models" / (record.path.stem if (run / "models" / "gains.json").exists() else "")
    record.shipped += (written := write_gains(gains, folder))
    main = ", ".join(
        f"{name} {value}" for name, value, _ in gains.described() if value and name in _IN_THE_NOTE
    )
    record.note(f"Drive settings, in {written[0].relative_to(run).as_posix()}: {main}.")


def verify_gains(gains: Gains, path: Path, settings: MotorSettings, drive: Drive, record: Recorder) -> None:
    """The settings must beat no feed-forward. A feedforward.h5 beside them shows what they keep of its gain."""
    axis = drive.axis
    methods: dict[str, Any] = {"frozen": gains, "unaided": None}
    if full := _model_beside(path, drive, settings, record):
        methods["model"] = full
    moves = [verification_moves(axis, settings)[0], production_moves(axis, settings)]
    runs = [
        compare(f"settings_move_{n}", methods, move, drive, settings, record)
        for n, move in enumerate(moves, 1)
    ]
    error = {method: pooled([run[method].rms_error for run in runs]) for method in methods}
    with record.together():
        record.measure("settings_rms_error", error["frozen"], axis.position_units, better="lower")
        record.check("settings_gain", error["unaided"] / error["frozen"], "1", lower=1.0)
        if full:
            record.measure("full_model_gain", error["unaided"] / error["model"], "1")


def _model_beside(path: Path, drive: Drive, settings: MotorSettings, record: Recorder) -> Feedforward | None:
    if not (beside := path.with_name("feedforward.h5")).is_file():
        return None
    try:
        return load_feedforward(beside, drive.axis, settings.clamp_fraction * drive.axis.force)
    except InputError as error:
        record.note(f"The settings are not compared with {beside.name}: {error}")
        return None
