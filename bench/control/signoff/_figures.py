"""The figures by name, each with the conditions that it is stated under, ready for a record."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from bench.devices import Trial
from bench.records import Recorder, quantity
from bench.signals import Signal

from ..loop import LoopGain
from ._positioning import positioning
from ._settings import SignoffSettings, Spec
from ._signals import moving_statistics, stops, velocity_ripple

_VAGUE = 0.5  # a margin that is uncertain by more than this share of itself is not known
_MUCH_WORSE = 2.0  # times the unaided figure: more than two passes of one move differ


class Reading(NamedTuple):
    """One figure, in SI units. Its `value` is NaN if the measurement cannot tell it, and `condition` says why."""

    value: float
    units: str
    better: Literal["lower", "higher"] | None
    resolution: float  # a smaller change means nothing
    condition: str
    least: bool = False  # the true figure is `value` or more


Found = tuple[dict[str, Reading], dict[str, Signal]]  # figures, and the signals that they were read from


def _errors(trial: Trial, spec: Spec) -> Found:
    units, count = trial.axis.position_units, encoder_step(trial)
    return {
        "rms_error": Reading(trial.rms_error, units, "lower", count / 2, "over the whole move"),
        "peak_error": Reading(trial.peak_error, units, "lower", count, "over the whole move"),
    }, {}


def _settling(trial: Trial, spec: Spec) -> Found:
    """The worst of the trial's stops."""
    cycle, units, count = trial.reference.cycle, trial.axis.position_units, encoder_step(trial)
    if not (found := stops(trial, spec.window)):
        return {}, {}
    late = any(math.isinf(stop.settling_time) for stop in found)
    times = np.array([min(stop.settling_time, (stop.left - stop.arrived - 1) * cycle) for stop in found])
    moving = np.array([(stop.arrived - stop.began) * cycle for stop in found])
    slowest = found[np.argmax(moving + times)]
    window = f"into +-{quantity(spec.window, units)}"
    size = quantity(np.ptp(trial.reference.position[slowest.began : slowest.left]), units)
    signals = {
        "stops": Signal([(stop.began, stop.arrived, stop.left) for stop in found], "1"),
        "window": Signal(spec.window, units),
    }
    return {
        "settling_time": Reading(
            times.max(), "s", "lower", 2 * cycle, f"{window}, from the move's end", late
        ),
        "step_and_settle_time": Reading(
            (moving + times).max(),
            "s",
            "lower",
            2 * cycle,
            f"{window}, from the start of a {size} move",
            late,
        ),
        "overshoot": Reading(
            max(stop.overshoot for stop in found),
            units,
            "lower",
            2 * count,
            f"beyond the target, read in steps of {quantity(count, units)}",
        ),
        "position_stability": Reading(
            max(stop.stability for stop in found),
            units,
            "lower",
            count / 2,
            "RMS, over the dwell's second half",
        ),
    }, signals


def _smoothness(trial: Trial, spec: Spec) -> Found:
    """The peaks of the moving statistics over the whole trial, and of the ripple if its speed is ever constant."""
    cycle, units, count = trial.reference.cycle, trial.axis.position_units, encoder_step(trial)
    samples = min(max(round(spec.average / cycle), 2), len(trial.position))
    average, deviation = moving_statistics(trial.error, samples)
    over = f"peak, over {quantity(samples * cycle, 's')}"
    figures = {
        "moving_average_error": Reading(np.abs(average).max(), units, "lower", count / 2, over),
        "moving_standard_deviation": Reading(deviation.max(), units, "lower", count / 2, over),
    }
    signals = {"moving_average": Signal(average, units), "moving_deviation": Signal(deviation, units)}
    span = max(round(spec.velocity_span / cycle), 1) * cycle
    ripple = velocity_ripple(trial, span)
    if np.isfinite(ripple).any():
        worst = np.nanargmax(np.abs(ripple))
        speed = abs(trial.reference.velocity[worst])
        condition = f"peak share of {speed:.3g} {units}/s, over {quantity(span, 's')}"
        figures["velocity_ripple"] = Reading(
            abs(ripple[worst]), "1", "lower", count / span / speed, condition
        )
        signals["velocity_ripple"] = Signal(ripple, "1")
    return figures, signals


def _positioning(trial: Trial, spec: Spec) -> Found:
    if not (result := positioning(stops(trial, spec.window))):
        return {}, {}
    symbols = {
        "repeatability": "R",
        "unidirectional_repeatability": "one-way R",
        "reversal_error": "B",
        "positioning_error": "A",
    }
    units, count = trial.axis.position_units, encoder_step(trial)
    return {
        name: Reading(
            getattr(result, name),
            units,
            "lower",
            2 * count,
            f"{symbol} of ISO 230-2, by the axis's own encoder",
        )
        for name, symbol in symbols.items()
    }, {f"positioning_{name}": Signal(values, units) for name, values in vars(result).items()}


_KINDS = {"errors": _errors, "settling": _settling, "smoothness": _smoothness, "positioning": _positioning}


def figures_of(trial: Trial, settings: SignoffSettings | None = None) -> dict[str, Reading]:
    """Every figure that the trial's move allows.

    Settling needs a stop, ripple a constant speed, and repeatability two stops at one target from each side.
    """
    return _found(trial, settings or SignoffSettings(), _KINDS)[0]


def take(
    record: Recorder,
    experiment: str,
    method: str,
    trial: Trial,
    settings: SignoffSettings,
    prefix: str = "",
    kinds: Iterable[str] = tuple(_KINDS),
) -> None:
    """Archive the trial with what the report draws of it, and `judge` its figures.

    `kinds` picks among "errors", "settling", "smoothness" and "positioning".
    """
    __tracebackhide__ = True
    figures, signals = _found(trial, settings, kinds)
    record.trial(experiment, method, trial, derived=signals)
    judge(record, figures, prefix)


def _found(trial: Trial, settings: SignoffSettings, kinds: Iterable[str]) -> Found:
    spec = settings.on(trial.axis, encoder_step(trial))
    parts = [_KINDS[kind](trial, spec) for kind in kinds]
    return (
        {name: figure for figures, _ in parts for name, figure in figures.items()},
        {name: signal for _, signals in parts for name, signal in signals.items()},
    )


def loop_figures(loop: LoopGain) -> dict[str, Reading]:
    """The margins that the loop has, and its lowest resonance if it has one."""
    margins, doubt = loop.margins, loop.uncertainty

    def reading(name: str, units: str, better: Literal["lower", "higher"], where: str = "") -> Reading:
        value, uncertainty = getattr(margins, name), getattr(doubt, name)
        shown = f"{math.degrees(uncertainty):.1f} degrees" if units == "rad" else f"{uncertainty / value:.1%}"
        if math.isfinite(value) and uncertainty > _VAGUE * abs(value):
            found = f"{math.degrees(value):.1f}" if units == "rad" else quantity(value, units)
            return Reading(math.nan, units, better, uncertainty, f"the fit gives {found} +-{shown}")
        return Reading(value, units, better, uncertainty, f"+-{shown}{where}")

    figures = {
        "crossover_frequency": reading("crossover_frequency", "Hz", "higher"),
        "phase_margin": reading("phase_margin", "rad", "higher"),
        "gain_margin": reading("gain_margin", "1", "higher", f", at {margins.gain_margin_frequency:.0f} Hz"),
        "lower_gain_margin": reading("lower_gain_margin", "1", "higher"),
        "sensitivity_peak": reading(
            "sensitivity_peak", "1", "lower", f", at {margins.sensitivity_frequency:.0f} Hz"
        ),
    }
    if not loop.gain_margin_seen:
        beyond = (
            f"the phase reaches -180 degrees near or above the {loop.frequency[-1]:.0f} Hz that can be seen"
        )
        # Every stable loop has a gain margin of "1 or more".
        least = margins.gain_margin if margins.gain_margin > 1 else math.nan
        figures["gain_margin"] = Reading(least, "1", "higher", doubt.gain_margin, beyond, True)
    figures = {name: figure for name, figure in figures.items() if math.isfinite(getattr(margins, name))}
    if len(loop.resonances):
        listed = ", ".join(f"{hertz:.0f} Hz with {damping:.1%} damping" for hertz, damping in loop.resonances)
        figures["resonance_frequency"] = Reading(loop.resonances[0, 0], "Hz", "higher", 0.0, listed)
    return figures


def judge(record: Recorder, figures: Mapping[str, Reading], prefix: str = "") -> None:
    """Measure each figure as `prefix` + its name, which asserts it if the rig file has a bound of that name.

    A figure that is not known gets a note in its place, and misses any bound.
    """
    __tracebackhide__ = True
    with record.together():
        for name, figure in figures.items():
            value, units, better, resolution, condition, least = figure
            bound = record.bound(prefix + name)
            if math.isnan(value):
                record.note(f"{prefix}{name} is not known: {condition}.")
                if not bound:
                    continue
            elif least and bound and bound.upper is not None:
                value = math.inf  # "at least" meets no upper limit
                record.note(
                    f"{prefix}{name} is more than the {quantity(figure.value, units)} that was waited"
                )
            better = None if least and better == "lower" else better
            condition = f"or more; {condition}" if least and not math.isnan(value) else condition
            record.measure(
                prefix + name, value, units, better=better, resolution=resolution, condition=condition
            )
            if prefix.startswith("unaided_") and better == "lower":
                _note_if_worse_aided(record, (prefix + name).removeprefix("unaided_"), figure)


def _note_if_worse_aided(record: Recorder, name: str, unaided: Reading) -> None:
    """A feed-forward that lowers the RMS error can still spoil a figure at rest, which no check would tell."""
    aided = next((check for check in reversed(record.checks) if check.name.partition("#")[0] == name), None)
    if aided and aided.value > _MUCH_WORSE * unaided.value + unaided.resolution:
        record.note(
            f"{name} is worse with the feed-forward: {aided.value_text}, against "
            f"{quantity(unaided.value, unaided.units)} without."
        )


def encoder_step(trial: Trial) -> float:
    """The least difference between two of the trial's readings."""
    gaps = np.diff(np.unique(trial.position))
    return float(gaps.min()) if len(gaps) else 0.0
