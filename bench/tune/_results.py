"""A tuning in words, and as the files of its folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import tomli_w

from bench.control.gains import Gains, with_error
from bench.export import GAINS, GAINS_FILES, load_gains, write_gains
from bench.files import Output
from bench.records import quantity
from bench.records.report import TuningPage, write_tuning_page

from ._tuning import Tuning

_MODEL = Output("tune (model)")
_TWIN = Output("tune (twin)")
_REPORT = Output("tune (report)")
_FILES = {"feedforward.h5": _MODEL, "twin.toml": _TWIN, "report.html": _REPORT}
_OTHER_MOVES = 3.0  # the bench's moves may be brisker than the logged ones, and leave so many times the error


def check_folder(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise `InputError` unless all of a tuning's files may be written there."""
    inputs = list(inputs)
    for name, kind in (_FILES | dict.fromkeys(GAINS_FILES, GAINS)).items():
        kind.check(folder / name, inputs=inputs)


def save_tuning(tuning: Tuning, folder: Path, sources: Sequence[str] = ()) -> list[Path]:
    """Write what the log showed. An earlier tuning's file that has no successor is removed."""
    check_folder(folder)
    written = write_gains(tuning.gains, folder, facts=_facts(tuning))
    model, twin, report = (folder / name for name in _FILES)
    if tuning.model:
        with _MODEL.replacing(model) as spare:
            tuning.model.save(spare)
        written.append(model)
    if tuning.twin:
        heading = f"# {_TWIN.mark}. A simulated axis, fitted to a log; its limits are no machine's.\n\n"
        written.append(_TWIN.write(twin, heading + tomli_w.dumps(tuning.twin.tables() | _bounds(tuning))))
    for stale in {model, twin} - set(written):
        stale.unlink(missing_ok=True)
    return [*written, write_tuning_page(_REPORT, report, _page(tuning, load_gains(folder), sources))]


def _bounds(tuning: Tuning) -> dict[str, object]:
    """For the twin: what is learnt on it must do as well as the plain settings are expected to.

    The saved model was fitted to the machine, so on the twin it also leaves whatever the twin gets wrong.
    """
    model = tuning.held_out_error("model") if tuning.model else 0.0
    most = max(tuning.held_out_error("gains"), _OTHER_MOVES * model)
    bounds = {"rms_tracking_error": most, "random_moves_worst_rms_error": 2 * most}
    if tuning.model:
        unlike = tuning.mismatch("errors", "twin") * tuning.held_out_error("logged")
        bounds["verified_rms_error"] = max(most, _OTHER_MOVES * (model + unlike))
    key = f"upper_u{tuning.log.position_units}"
    return {"bounds": {name: {key: float(f"{1e6 * bound:.2g}")} for name, bound in bounds.items()}}


def _facts(tuning: Tuning) -> dict[str, object]:
    """For gains.json, beside the settings."""
    facts: dict[str, object] = {"notes": tuning.notes}
    if tuning.errors:
        names = [name for name in tuning.errors if name != "twin"]
        facts["held_out_rms_error"] = {name: float(f"{tuning.held_out_error(name):.4g}") for name in names}
    if tuning.twin:
        signals = [("error", "errors"), *[("force", "forces")] * bool(tuning.forces)]
        facts["twin_mismatch"] = {name: round(tuning.mismatch(kind, "twin"), 4) for name, kind in signals}
    if (loop := tuning.controller) and tuning.log.force_units:
        facts["loop"] = {name: float(f"{getattr(loop, name):.5g}") for name in ("kp", "kd", "ki", "lag")}
    return facts


def findings(tuning: Tuning) -> list[str]:
    """What to expect, in sentences."""
    log, lines = tuning.log, []

    def error(name: str) -> str:
        peak = np.abs(tuning.errors[name][tuning.judged]).max()
        sizes = (float(f"{size:.3g}") for size in (tuning.held_out_error(name), peak))
        return "{} RMS, {} at its peak".format(*(quantity(size, log.position_units) for size in sizes))

    if tuning.errors:
        lines.append(f"On the held-out moves, the logged following error is {error('logged')}.")
    for name, what in (("gains", "the settings in gains.json"), ("model", "feedforward.h5")):
        if name in tuning.errors:
            lines.append(f"With {what}, expect {error(name)}.")
    if tuning.twin:
        force = f", and the force within {tuning.mismatch('forces', 'twin'):.1%}" if tuning.forces else ""
        lines.append(
            f"The twin reproduces the logged error within {tuning.mismatch('errors', 'twin'):.1%}{force}."
        )
    if "gains" in tuning.forces:
        lines.append(
            f"The settings leave {tuning.mismatch('forces', 'gains'):.1%} of the held-out force unexplained."
        )
    return lines


def summary(tuning: Tuning) -> str:
    """The expected errors, the settings and the doubts, as lines for the terminal."""
    rows = [f"  {name:26}{value or f'not shown: {why}'}" for name, value, why in tuning.gains.described()]
    return "\n".join([*findings(tuning), "", *rows, *([""] if tuning.notes else []), *tuning.notes])


def _page(tuning: Tuning, gains: Gains, sources: Sequence[str]) -> TuningPage:
    log, loop, rows = tuning.log, tuning.controller, []
    if loop and log.force_units:
        length, force = log.position_units, log.force_units
        units = {"kp": f"{force}/{length}", "kd": f"{force} s/{length}", "ki": f"{force}/({length} s)"}
        rows = [(n, f"{with_error(getattr(loop, n), loop.errors[n])} {units[n]}") for n in units]
        rows.append(("lag", quantity(float(f"{loop.lag:.2g}"), "s")))
    table = gains.cogging
    positions = getattr(table, "positions", None)
    return TuningPage(
        sources=list(sources),
        findings=findings(tuning),
        settings=gains.described(),
        loop=rows,
        doubts=tuning.notes,
        reading=log.notes,
        units=(log.position_units, log.force_units),
        cycle=log.cycle,
        position=log.joined("position"),
        judged=tuning.judged,
        errors=tuning.errors,
        forces=tuning.forces,
        cogging=None if table is None or positions is None else (positions, table(positions)),
    )
