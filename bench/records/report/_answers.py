"""What an engineer asks first, in words, and the data sheet. Both follow from the records' names."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._check import Check
from .._load import Entry, Record
from .._plot import amount, scale_for
from .._recorder import OWN_METHODS

_MOST_MOVES = 4
_FEEDFORWARD = {"learned": "the learnt feed-forward", "frozen": "the saved feed-forward"}
_BEFORE = {"mass_only": "with feed-forward of the mass alone", "unaided": "with no feed-forward"}
_MOVES = {
    "unseen_move": "a move that it had never made",
    "production_moves": "brisk moves as in production",
    "verified_move": "the fixed moves",
    "settings_move": "a long move and on production moves",
}
_SHEET = {
    "rms_error": "RMS error",
    "peak_error": "Peak error",
    "crossover_frequency": "Crossover frequency",
    "phase_margin": "Phase margin",
    "gain_margin": "Gain margin",
    "lower_gain_margin": "Gain margin, downwards",
    "sensitivity_peak": "Sensitivity peak",
    "resonance_frequency": "Lowest resonance",
    "settling_time": "Settling time",
    "step_and_settle_time": "Step and settle time",
    "overshoot": "Overshoot",
    "position_stability": "Stability in position",
    "velocity_ripple": "Velocity ripple",
    "moving_average_error": "Moving average of the error",
    "moving_standard_deviation": "Moving standard deviation",
    "repeatability": "Repeatability",
    "unidirectional_repeatability": "Repeatability, from one side",
    "reversal_error": "Reversal error",
    "positioning_error": "Positioning error",
}
_MARGINS = {
    "crossover_frequency": "The loop crosses over at {}",
    "phase_margin": ", with a phase margin of {}",
    "gain_margin": " and a gain margin of {}",
    "sensitivity_peak": ". Its sensitivity peaks at {}",
    "resonance_frequency": ". The lowest resonance is at {}",
}
_STEPS = {
    "step": "One step of the arm towards a new goal",
    "frozen_step": "One step of the arm under the saved model",
    "stereo_step": "One step in space, by two cameras,",
    "pose_step": "One step with a turn of the tool",
}


class Answer(NamedTuple):
    """A heading, and sentences."""

    topic: str
    text: str


class SheetRow(NamedTuple):
    """One figure with and without the feed-forward."""

    title: str
    aided: Check
    unaided: Check | None


def answers(records: Sequence[Record]) -> list[Answer]:
    """For whatever these records measured: tracking, stalls, settling, margins, smoothness and the arm."""
    checks = {name: check for record in reversed(records) for name, check in record.checks.items()}
    notes = dict.fromkeys(Answer("Note", note) for record in records for note in record.notes)
    moves: list[Answer] = []
    for record in records:
        with suppress(TypeError, ValueError):  # a test may archive anything under these names
            moves += _tracking(record)
    return [
        *moves[:_MOST_MOVES],
        *_several_axes(checks),
        *_stalls(records),
        *_signoff(checks),
        *_arm(checks),
        *notes,
    ]


def data_sheet(records: Sequence[Record]) -> list[SheetRow]:
    """The sign-off figures in a fixed order: those of the bench's moves, then those of the user's."""
    rows = []
    for record in records:
        for name, check in record.checks.items():
            plain, _, number = name.partition("#")
            figure = plain.removeprefix("own_")
            if figure in _SHEET and check.condition:
                whose = "" if figure == plain else f", your move {number or 1}"
                place = (whose, list(_SHEET).index(figure))
                rows.append(
                    (place, SheetRow(_SHEET[figure] + whose, check, record.checks.get(f"unaided_{name}")))
                )
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]


def shown(check: Check) -> str:
    """A figure as a data sheet has it: a phase in degrees, ripple in per cent, and a gain in decibels too."""
    name, value = check.name.partition("#")[0], check.value
    if not math.isfinite(value):
        return "not known" if math.isnan(value) else "not reached"
    if name.endswith("phase_margin"):
        text = f"{math.degrees(value):.1f}°"
    elif name.endswith("velocity_ripple"):
        text = f"{amount(100 * value, '1')} %"
    elif name.endswith(("gain_margin", "sensitivity_peak")) and value > 0:
        text = f"{amount(value, '1')} ({20 * math.log10(value):.1f} dB)"
    elif not value and check.resolution:
        text = f"0 {scale_for(check.resolution, check.units)[1]}"
    else:
        text = amount(value, check.units)
    return f"at least {text}" if _is_least(check) else text


def _is_least(check: Check) -> bool:
    return (check.condition or "").startswith("or more")


def _tracking(record: Record) -> Iterator[Answer]:
    """Numbered experiments count as one. Those that have figures of their own are left to them."""
    series: dict[str, dict[str, list[Entry]]] = {}
    for experiment, trials in record.trials.items():
        for method, trial in trials.items():
            if {"time", "reference", "position"} <= trial.keys() and trial["position"].ndim == 1:
                name = experiment.rstrip("0123456789").removesuffix("_") or experiment
                series.setdefault(name, {}).setdefault(method.partition("#")[0], []).append(trial)
    for name, methods in sorted(series.items(), key=lambda item: item[0] != "unseen_move"):
        own = next((method for method in OWN_METHODS if method in methods), None)
        if own and (name in _MOVES or name.startswith("own ") or "packaged" not in record.attrs):
            yield _before_and_after(_MOVES.get(name, f"“{name.removeprefix('own ')}”"), own, methods)


def _before_and_after(move: str, own: str, methods: Mapping[str, list[Entry]]) -> Answer:
    units = methods[own][0].units["position"]
    errors = {
        m: np.concatenate([t["reference"] - t["position"] for t in trials]) for m, trials in methods.items()
    }
    rms = {method: float(np.sqrt(np.mean(error**2))) for method, error in errors.items()}
    peak = {method: float(np.abs(error).max(initial=0)) for method, error in errors.items()}
    text = f"On {move}, the axis is off by {amount(rms[own], units)} RMS with {_FEEDFORWARD[own]}."
    worst = f"The peak error is {amount(peak[own], units)}"
    if before := next((method for method in _BEFORE if method in methods), None):
        text += (
            f" Before, {_BEFORE[before]}, it was {amount(rms[before], units)}{_times(rms[before], rms[own])}."
        )
        worst += f", against {amount(peak[before], units)} before"
    if "classic" in methods:
        text += f" The best that a drive's own settings can do is {amount(rms['classic'], units)}."
    return Answer("Error", f"{text} {worst}.")


def _times(before: float, after: float) -> str:
    return f": {amount(before / after, '1')} times as much" if after else ""


def _several_axes(checks: Mapping[str, Check]) -> Iterator[Answer]:
    for figure, gain, sentence in (
        (
            "peak_contour_error",
            "contour",
            "On an unseen circle and a cornered path, the machine strays {} at most.",
        ),
        ("joint_rms_error", "joint", "On unseen moves of all joints together, the worst is off by {} RMS."),
    ):
        if error := checks.get(figure):
            text = sentence.format(shown(error))
            if classic := checks.get(f"{gain}_gain_over_classic"):
                text += (
                    f" The best that the drives' own settings can do leaves {shown(classic)} times as much."
                )
            yield Answer("Error", text)


def _stalls(records: Sequence[Record]) -> Iterator[Answer]:
    measured = [record.checks for record in records if {"stalls", "raw_peak_error"} <= record.checks.keys()]
    if measured:
        count = int(np.nansum([checks["stalls"].value for checks in measured]))
        worst = max((checks["raw_peak_error"] for checks in measured), key=lambda check: check.value)
        stalled = (
            f"Stalls of the host disturbed the moves {count} times."
            if count != 1
            else "One stall disturbed a move."
        )
        stalled = stalled if count else "No stall disturbed a move."
        yield Answer(
            "Stalls", f"{stalled} The worst raw error, in any pass with feed-forward, was {shown(worst)}."
        )


def _signoff(checks: Mapping[str, Check]) -> Iterator[Answer]:
    if (settling := checks.get("settling_time")) and settling.condition:
        window = settling.condition.partition("into ")[2].partition(",")[0]
        text = f"After a step, the axis {_settles(settling, window)}."
        if overshoot := checks.get("overshoot"):
            text += (
                f" It overshoots by {shown(overshoot)}."
                if overshoot.value
                else " Its encoder shows no overshoot."
            )
        if unaided := checks.get("unaided_settling_time"):
            text += f" With no feed-forward it {_settles(unaided, window)}."
        yield Answer("Settling", text)
    known = {name: shown(check) for name, check in checks.items() if math.isfinite(check.value)}
    if {"crossover_frequency", "phase_margin"} <= known.keys():
        yield Answer(
            "Margins", "".join(words.format(known[n]) for n, words in _MARGINS.items() if n in known) + "."
        )


def _settles(check: Check, window: str) -> str:
    if _is_least(check):
        return f"does not settle into {window} within the dwell"
    return (
        f"settles into {window} {shown(check)} after the move ends"
        if check.value
        else f"is within {window} as the move ends"
    )


def _arm(checks: Mapping[str, Check]) -> Iterator[Answer]:
    for name, step in _STEPS.items():
        if pixels := checks.get(f"{name}_error"):
            position, before = checks.get(f"{name}_position_error"), checks.get(f"affine_{name}_error")
            text = f"{step} misses by {shown(pixels)} RMS"
            text += f", which is {shown(position)}" if position else ""
            angle = checks.get(f"{name}_angle_error")
            text += f" and {math.degrees(angle.value):.2g}°." if position and angle else "."
            yield Answer(
                "Arm", text + (f" With one fixed matrix it misses by {shown(before)}." if before else "")
            )
    if (steps := checks.get("steps_to_converge")) and math.isfinite(steps.value):
        yield Answer(
            "Loop", f"From any view to any other, the closed loop takes {shown(steps)} steps on average."
        )
