"""From the logs of an axis to its settings, a feed-forward, a twin, and the error to expect."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from bench.control.feedforward import FeedforwardModel, Training
from bench.control.gains import ENTRIES, FORCE_SETTINGS, Gains, gains_of, rms
from bench.control.loop import Mask
from bench.control.motion import MotorSettings
from bench.devices import Axis, Command, Reference
from bench.errors import InputError
from bench.signals import Array
from bench.threads import one_blas_thread

from ._cogging import cogging_curve
from ._controller import FittedController, LoopUnseen, implied_force
from ._limits import limits_of
from ._log import LONGEST_CYCLE_S, AxisLog
from ._loop import Loop, left_by
from ._mechanics import FittedMechanics, TooLittleMotion, fit_mechanics, fit_stops
from ._twin import Twin, fit_twin, settled_rows

_LIKE_THE_LOG = 0.5  # of the error: a twin that misses more is no guide to what a feed-forward will do
# How far the response to a force is off: with identified gains, and with gains that rest on an assumption.
_IDENTIFIED, _ASSUMED = 0.001, 0.04
_RECOVERY_S = 0.4  # after the force was at its limit, no feed-forward has any say for so long
_NO_FORCE = 1e-9  # below any rig's clamp; a model file takes no zero
_JUDGED_S = 120.0  # the held-out errors come from a fit on at most so much of the other half


@dataclass(frozen=True)
class Tuning:
    """What `tune` found. Whatever the log cannot show is None, or missing, and `notes` say why.

    `errors` holds the following error in every row: "logged", that of the "twin", and that expected with the
    "gains" and with the "model". `forces` holds the force: "logged", and that of the "twin" or the "gains".
    All but the logged come from fits that never saw the rows in `judged`.
    """

    log: AxisLog
    gains: Gains
    judged: Mask
    notes: list[str]
    errors: dict[str, Array] = field(default_factory=dict)
    forces: dict[str, Array] = field(default_factory=dict)
    model: FeedforwardModel | None = None
    controller: FittedController | None = None
    twin: Twin | None = None

    def held_out_error(self, name: str) -> float:
        """The RMS of one of `errors`, over the rows that were held out."""
        return rms(self.errors[name][self.judged])

    def mismatch(self, signal: str, name: str) -> float:
        """How far one of the "errors" or "forces" lies from the logged one there, as a share of that one's RMS."""
        signals = getattr(self, signal)
        return rms((signals[name] - signals["logged"])[self.judged]) / rms(signals["logged"][self.judged])


@one_blas_thread()
def tune(
    log: AxisLog,
    axis: Axis | None = None,
    settings: MotorSettings | None = None,
    *,
    force_offset: bool = True,
    entries: int = ENTRIES,
    over: str | float | None = None,
) -> Tuning:
    """Tune from a log that was taken with no feed-forward from outside the drive.

    `axis` and `settings` give the limits and the datum; without them they are those of the logged moves.
    `force_offset` says whether the drive takes a force. The cogging table has `entries`, `over` "travel",
    "pitch", "turn" or a length.
    """
    everything = np.ones(len(log.held_out), bool)
    try:
        _require_loop(log)
        forced = log if log.force_units else log.with_force(implied_force(log, everything))
        half, whole = (_loop(forced, use) for use in (~log.held_out, everything))
    except (LoopUnseen, TooLittleMotion) as unseen:
        if not log.force_units:
            raise InputError(
                f"without a force only the loop can be tuned, and that does not show: {unseen}"
            ) from None
        return _from_force(log, str(unseen), entries, over)
    own, own_settings = limits_of(forced)
    fitted, settings = (axis, settings or MotorSettings()) if axis else (own, own_settings)
    fitted = replace(
        fitted,
        force=fitted.force if log.force_in_si else own.force,  # a rig's newtons are no measure of amperes
        force_offset=fitted.force_offset and force_offset and bool(log.force_units),
    )
    found = _from_loop(forced, fitted, settings, half, whole, entries, over)
    if found.model and not found.model.terms["sends_force"]:  # its clamp only has to pass `check_axis`
        terms = found.model.terms | {"clamp": settings.clamp_fraction * axis.force if axis else _NO_FORCE}
        return replace(found, model=replace(found.model, terms=terms))
    return found


def _require_loop(log: AxisLog) -> None:
    if not log.has_reference:
        raise LoopUnseen("the log has no reference")
    if log.cycle is None:
        raise LoopUnseen("the rows are too uneven in time")
    if 0.5 / log.band > 1.001 * LONGEST_CYCLE_S:
        raise LoopUnseen(f"it needs a row at least every {LONGEST_CYCLE_S:g} s, not {0.5 / log.band:.3g} s")


def _loop(log: AxisLog, use: Mask) -> Loop:
    mechanics = fit_mechanics(log, use)
    if "mass" in mechanics.unseen:
        raise LoopUnseen(f"it needs the mass, and {mechanics.unseen['mass']}")
    return Loop.fitted(log, mechanics, use)


def _stops_beside_cogging(log: AxisLog, use: Mask) -> FittedMechanics:
    """The stops crowd where the cogging holds the axis back, so friction is fitted again without the cogging."""
    position, force = log.joined("position"), log.joined("force")
    cogging = cogging_curve(position[use], log.direction[use], fit_stops(log, use).rest[use])(position)
    found = fit_stops(log.with_force(force - cogging), use)
    return replace(found, rest=found.rest + cogging)


def _from_force(log: AxisLog, why: str, entries: int, over: str | float | None) -> Tuning:
    """The settings that the force alone shows."""
    fit = _stops_beside_cogging if log.cycle is None else fit_mechanics
    position, force = log.joined("position"), log.joined("force")

    def gains_from(mechanics: FittedMechanics) -> Gains:
        rows, values, errors = mechanics.rows, dict(mechanics.values), dict(mechanics.errors)
        for name, setting in (("mass", "acceleration_feedforward"), ("viscous", "viscous_feedforward")):
            if name in values:
                values[setting], errors[setting] = values[name], errors[name]
        if mechanics.pitch:
            values["cogging_period"] = mechanics.pitch
        curve = cogging_curve(position[rows], log.direction[rows], mechanics.rest[rows])
        unseen = mechanics.unseen | {"velocity_feedforward": why}
        return Gains(log.rotary, log.force_units, values, errors, unseen, curve=curve)

    whole = fit(log, np.ones(len(force), bool))
    gains = gains_from(whole).tabulated(entries, over)
    notes = [f"There is no feed-forward model, expected error or twin, as the loop does not show: {why}."]
    try:
        half = fit(log, ~log.held_out)
        table = gains_from(half).tabulated(entries, gains.period(over, entries) or "travel").cogging
    except InputError as error:
        return Tuning(
            log, gains, log.held_out, [*notes, f"Half of the log is too little to judge a fit: {error}."]
        )
    forces = {"logged": force, "gains": force - half.rest + (table(position) if table else 0.0)}
    return Tuning(log, gains, log.held_out & whole.rows, notes, forces=forces)


def _from_loop(
    log: AxisLog,
    axis: Axis,
    settings: MotorSettings,
    half: Loop,
    whole: Loop,
    entries: int,
    over: str | float | None,
) -> Tuning:
    """Everything is fitted on half of the rows and judged on the others, and then fitted on all."""
    # The bench cannot command a force in an unknown unit. And where the loop's gains rest on an assumption,
    # a position offset, which needs none, may do better.
    by_force = axis.force_offset and log.force_in_si
    channels = [axis]
    if axis.force_offset and (not by_force or whole.controller.assumed):
        channels.append(replace(axis, force_offset=False))
    judged, logged = log.held_out & settled_rows(log) & ~log.near_saturation(_RECOVERY_S), log.joined("error")
    early = ~log.held_out & (np.cumsum(~log.held_out) * axis.cycle <= _JUDGED_S)
    trainings = [half.training(log, one, settings, early) for one in channels]
    doubt = _ASSUMED if whole.controller.assumed else _IDENTIFIED
    lefts = [left_by(training, log, doubt) for training in trainings]
    best = min(
        range(len(channels))[not by_force and axis.force_offset :], key=lambda n: rms(lefts[n][judged])
    )

    twin = fit_twin(log, axis, half.mechanics, half.controller)
    references = [Reference.through(run.position + run.error, axis.cycle) for run in log.runs]

    def in_twin(law: FeedforwardModel | Gains | None) -> tuple[Array, Array]:
        commands = [_within_rows(law.command(reference)) for reference in references] if law else None
        return twin.follow([reference.position for reference in references], commands)

    errors, forces = {"logged": logged, "model": lefts[best]}, {"logged": log.joined("force")}
    errors["twin"], forces["twin"] = in_twin(None)
    # Plain settings leave friction's turn, where the loop is far from linear. The twin shows what that costs.
    plain, full = (
        _gains(trainings[0], half, log).tabulated(entries, over),
        trainings[0].model(trainings[0].known),
    )
    errors["gains"] = lefts[0] + in_twin(plain)[0] - in_twin(full)[0]

    final = {n: whole.completed(trainings[n], rms(lefts[n][early]), log, settings) for n in {0, best}}
    gains, model = _gains(final[0], whole, log).tabulated(entries, over), final[best].model(final[best].known)
    twin = Twin(replace(axis, force_offset=by_force), twin.motor)
    forces = forces if log.force_units else {}
    return _doubted(Tuning(log, gains, judged, [], errors, forces, model, whole.controller, twin))


def _within_rows(command: Command) -> Command:
    """A run that starts or ends in motion has no jolt there, as its edge samples would have it."""
    return Command(*(np.pad(part[3:-3], 3, mode="edge") for part in command))


def _gains(training: Training, loop: Loop, log: AxisLog) -> Gains:
    """The force shows mass and friction better than the error does, so they are taken from it."""
    mechanics = loop.mechanics
    if not log.force_units:
        unseen = dict.fromkeys(
            (*FORCE_SETTINGS, "cogging"), "the log has no force, so the loads have no scale"
        )
        return replace(gains_of(training), unseen=unseen)
    known = {name: (value, mechanics.errors[name]) for name, value in mechanics.values.items()}
    gains = gains_of(training, known)
    values = {
        name: value for name, value in gains.values.items() if name not in mechanics.unseen
    } | mechanics.values
    if mechanics.pitch and mechanics.pitch > 1.5 * values.get("cogging_period", math.inf):
        values["cogging_period"] = mechanics.pitch  # the error made most of a high harmonic
    errors = {name: error for name, error in {**gains.errors, **mechanics.errors}.items() if name in values}
    if loop.controller.assumed and "acceleration_feedforward" in errors:
        errors["acceleration_feedforward"] = math.hypot(errors["acceleration_feedforward"], errors["mass"])
    unseen = {name: why for name, why in {**gains.unseen, **mechanics.unseen}.items() if name not in values}
    return replace(gains, force_units=log.force_units, values=values, errors=errors, unseen=unseen)


def _doubted(found: Tuning) -> Tuning:
    """Without what the held-out rows do not bear out."""
    notes, log = [], found.log
    if found.controller and found.controller.assumed:
        notes.append(
            "Nothing disturbs this axis, so its gains hold only if the drive feeds no acceleration forward itself."
        )
    if share := log.near_saturation(0.0).mean():
        notes.append(
            f"The force is at its limit in {share:.2%} of the rows. Those moves are too brisk for the axis, and "
            "are left out of the model and of the errors."
        )
    if not log.force_in_si:
        scale = f"a force of 1 {log.force_units}" if log.force_units else "the moving mass"
        notes.append(f"The model commands the position alone. The twin takes {scale} as 1 in SI units.")
        notes += ["For forces in SI, give --force-constant or --rated-force."] * bool(log.force_units)
    if (missed := found.mismatch("errors", "twin")) > _LIKE_THE_LOG:
        notes.append(
            f"There is no twin, and so no expected error: the best misses {missed:.0%} of the following error. "
            "Was a feed-forward on, or does something push the axis? Try the settings with care."
        )
        return replace(found, notes=notes, errors={"logged": found.errors["logged"]}, forces={}, twin=None)
    if found.held_out_error("model") > found.held_out_error("logged"):
        notes.append(
            "There is no feed-forward model: on the held-out rows none is expected to lower the error."
        )
        found = replace(
            found, model=None, errors={name: one for name, one in found.errors.items() if name != "model"}
        )
    if found.held_out_error("gains") > found.held_out_error("logged"):
        notes.append("The settings are expected to raise the error. Do not load them as they are.")
    return replace(found, notes=notes)
