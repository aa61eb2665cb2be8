"""`classic` as plain gains and one table, each gain with its standard error."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bench.devices import Reference
from bench.signals import Array

from ..feedforward import Training
from ._cogging import CoggingTable
from ._gains import FORCE_SETTINGS, Gains
from ._regression import Regression, regress

_OFFSETS = ("velocity_feedforward", "acceleration_offset")
_TURNING_SPEEDS = np.geomspace(1e-4, 0.1, 13)  # of the top speed
_SLIDING = 0.05  # of the top speed
_INTEGRATING = 0.05  # a loop whose steady compliance is below this share of its peak has an integrator
# Cycles by which the look-ahead may differ from the model's. More is no matter of timing: it would stand in for
# friction's slow turn, and put the cogging table out of phase.
_FURTHEST = 2


def gains_of(training: Training, known: Mapping[str, tuple[float, float]] | None = None) -> Gains:
    """The settings that would leave the least error on the training's moves, with the default table.

    They use the target position if a fitted model does, and are fitted beside the table as a drive will read it.
    Those in `known`, each a value and its standard error, are kept.
    """
    axis, terms, response, known = training.axis, training.known, training.response, dict(known or {})
    if response.position is None:
        unseen = dict.fromkeys(
            (*FORCE_SETTINGS, "cogging"), "no force is commanded, so the loads have no scale"
        )
        bare = Gains(axis.rotary, axis.force_units, {}, unseen=unseen, force_offset=False)
        return _with_gains(bare, training, list(_OFFSETS))

    values, unseen = dict.fromkeys(_OFFSETS, 0.0) | {"look_ahead": terms["delay"]}, {}
    if math.isfinite(training.pitch):
        values["cogging_period"] = training.pitch
    curve, known = _curve(training), known or _from_force(training)
    unseen |= {
        name: "the drive's reported force does not show it"
        for name in ("mass", "viscous")
        if name not in known
    }
    free = ["acceleration_feedforward", "viscous_feedforward", "coulomb", "constant"]
    if integrating := abs(response.position[0]) < _INTEGRATING * np.abs(response.position).max():
        free.remove("constant")
        unseen |= {} if "constant" in known else {"constant": "the loop's integrator hides a steady load"}
    if terms.has_offset or training.classic_terms.has_offset:
        # An offset can stand in for viscous friction and, without an integrator, for the mass.
        free += _OFFSETS
        known.setdefault("viscous_feedforward", known.get("viscous", (terms["viscous"], math.nan)))
        if not integrating:
            known.setdefault("acceleration_feedforward", known.get("mass", (terms["mass"], math.nan)))
    values |= {name: value for name, (value, _) in known.items()}
    errors = {name: error for name, (_, error) in known.items() if math.isfinite(error)}
    gains = Gains(axis.rotary, axis.force_units, values, errors, unseen, curve=curve, datum=axis.datum)
    gains, free = gains.tabulated(), [name for name in free if name not in known]
    fitted, mass = _with_gains(gains, training, free), values.get("mass", math.inf)
    if abs(fitted.values["acceleration_feedforward"] - mass / 2) > mass:
        # So far from the mass, the force is standing in for a lag, and would exceed the drive's limit.
        free.remove("acceleration_feedforward")
        return _with_gains(replace(gains, values=values | {"acceleration_feedforward": mass}), training, free)
    return fitted


def _from_force(training: Training) -> dict[str, tuple[float, float]]:
    """The training's mass, and the friction in the reported force while the axis slides."""
    known = {"mass": (training.mass, math.nan)} if math.isfinite(training.mass) else {}
    _, speed, acceleration, _ = np.hstack([one.desired[:4] for one in training.passes])
    force = np.concatenate([one.trial.feedforward + one.trial.feedback for one in training.passes])
    rows = np.concatenate([one.usable for one in training.passes]) & (
        np.abs(speed) > _SLIDING * np.abs(speed).max()
    )
    if np.isfinite(force[rows]).all():
        columns = {
            "viscous": speed,
            "mass": acceleration,
            "coulomb": np.sign(speed),
            "constant": speed * 0 + 1,
        }
        fit = regress(columns, force, rows)
        known |= {name: (max(fit.weights[name], 0.0), fit.errors[name]) for name in ("viscous", "coulomb")}
    return known


def _curve(training: Training) -> CoggingTable:
    """The known terms' force at rest, less its mean."""
    terms, region = training.known, training.region.position
    still = training.model(
        terms.without(name for name in terms.record.dtype.names or () if name.startswith("lag_"))
        | {"delay": 0.0}
    )
    lower, upper = (0.0, terms["wrap"]) if terms["wrap"] else (region[0], region[-1])
    finest = 2 * math.pi / max(terms["wavenumbers"].max(), 1e-300)
    curve = CoggingTable.sampled(lambda position: still.force(position, 0.0, 0.0), lower, upper, finest)
    return replace(curve, values=curve.values - curve.values.mean())


def _with_gains(gains: Gains, training: Training, free: list[str]) -> Gains:
    """min |G (needed force - force) + T (needed offset - offset)| over the gains `free` and the turning speed.

    What is needed is the command of the known terms. The passes' own errors would not do: in them friction
    turned when the axis did, late, and under a feed-forward it turns on time.
    """
    response, full, tables = training.response, training.model(training.known), []
    turning = training.known["top_speed"] * _TURNING_SPEEDS if gains.force_offset else ()
    others = [name for name in free if name != "coulomb"]
    frictionless = replace(gains, values={**gains.values, "coulomb": 0.0})
    for one in training.passes:
        reference, idle = Reference.through(one.trial.reference.position, response.cycle), 0 * one.error
        terms, needed, sent = (
            gains.terms(reference),
            full.command(reference, one.turns),
            frictionless.command(reference),
        )
        signals = [(idle, terms[name]) if name in _OFFSETS else (terms[name], idle) for name in others]
        signals.append((np.gradient(needed.force, response.cycle), idle))  # what looking further ahead adds
        signals += [(np.tanh(terms["viscous_feedforward"] / speed), idle) for speed in turning]
        signals.append((needed.force - sent.force, needed.offset - sent.offset))
        tables.append(np.array([response.moved_by(*command)[one.usable] for command in signals]))
    *columns, left = np.hstack(tables)
    named, everywhere = dict(zip([*others, "look_ahead"], columns, strict=False)), np.ones(len(left), bool)

    def fitted(turn: Array) -> Regression:
        if "coulomb" in free:
            return regress(named | {"coulomb": turn}, left, everywhere)
        return regress(named, left - gains.values.get("coulomb", 0.0) * turn, everywhere)

    def best_turn() -> tuple[int, Regression]:
        fits = map(fitted, columns[len(others) + 1 :] or [0 * left])
        return min(enumerate(fits), key=lambda numbered: numbered[1].misfit)

    best, fit = best_turn()
    if abs(fit.weights["look_ahead"]) > _FURTHEST * response.cycle:
        named["look_ahead"] = 0 * left
        best, fit = best_turn()
    weights, errors = dict(fit.weights), dict(fit.errors)
    further, _ = weights.pop("look_ahead"), errors.pop("look_ahead")
    if len(turning):
        weights["turning_speed"] = float(turning[best])
        weights["look_ahead"] = gains.values["look_ahead"] + further
    return replace(gains, values={**gains.values, **weights}, errors={**gains.errors, **errors})
