"""A simulated rig that behaves as the logged axis does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import BPoly
from scipy.optimize import least_squares

from bench.control.gains import rms
from bench.devices import Axis, Command
from bench.errors import RigFileError
from bench.rig import rig_from_tables
from bench.signals import Array

from ._controller import FittedController
from ._filters import inner_rows
from ._log import AxisLog, Mask
from ._mechanics import LOAD_DAMPING, FittedMechanics

_SETTLING_S = 0.4  # after a run's start, the twin's integrator and friction are not yet the machine's
_WINDOWS, _WINDOW_S = 5, 4.0  # the stretches on which its keys are refined
_MOST_COUNTS = 2**30  # from zero to the farther end: a CiA 402 position has 32 bits
_STIFFEST = 4000.0  # 1/s: friction that acts faster than this on the mass only slows the simulation
_FRICTION_WIDTHS = (1e-5, 1e-4, 1e-3)  # of the travel
_TURNING_SPEEDS = (0.003, 0.03)  # of the top speed
_STEPS = 7  # of refinement
_HOPELESS = 10.0  # times a signal's size, for keys that cannot be simulated or that run away


@dataclass(frozen=True)
class Twin:
    """A simulated axis that was fitted to a log. `axis` has its limits, and `motor` is its `[plant.motor]`."""

    axis: Axis
    motor: dict[str, Any]

    def tables(self) -> dict[str, Any]:
        """The rig file."""
        axis, motor, margin = self.axis, self.motor, 0.05 * (self.axis.upper - self.axis.lower)
        unit = axis.position_units
        step = 2 * math.pi / motor["counts_per_turn"] if axis.rotary else motor["encoder_m"]

        def beyond(way: float) -> list[float]:
            return [round(axis.lower - way, 9), round(axis.upper + way, 9)]

        drive = {
            "driver": "cia402",
            f"min_{unit}": axis.lower,
            f"max_{unit}": axis.upper,
            f"speed_{unit}_s": axis.speed,
            f"acceleration_{unit}_s2": axis.acceleration,
            "torque_nm" if axis.rotary else "force_n": axis.force,
            f"counts_per_{unit}": 1 / step,
            "cycle_s": axis.cycle,
            "gravity": False,
            "homing": "absolute",
        } | ({} if axis.force_offset else {"force_offset": False})
        loads = {
            "change_load": {
                "motor": {"payload_kg": float(f"{motor['mass_kg'] / 8:.2g}"), "friction_factor": 1.3}
            },
            "restore_load": {"motor": {"payload_kg": 0.0, "friction_factor": 1.0}},
        }
        plant = {
            "drive": {"absolute": True, "switches_m": beyond(margin)},
            "motor": motor | {"end_stops_m": beyond(2 * margin)},
            "operator": {"actions": loads},
        }
        return {"drive": drive, "operator": {"driver": "console"}, "plant": plant}

    def follow(
        self, references: Sequence[Array], commands: Sequence[Command] | None = None
    ) -> tuple[Array, Array]:
        """The error and the force along these references, end to end. Each may start and end in motion."""
        axis, tables = self.axis, self.tables()
        idle = [Command(np.zeros(len(one)), np.zeros(len(one))) for one in references]
        parts, last = [], np.full(2, references[0][0])
        for reference, command in zip(references, commands or idle, strict=True):
            way = _bridge(last, reference[:2] + command.offset[:2], axis)
            parts += [[way, 0 * way, np.nan * way], [reference + command.offset, command.force, reference]]
            last = reference[-2:] + command.offset[-2:]
        target, force, wanted = np.hstack(parts)
        reach = axis.upper - axis.lower
        tables["plant"]["motor"] |= {
            "start_m": target[0],
            "end_stops_m": [target.min() - reach, target.max() + reach],
        }
        world: Any = rig_from_tables(tables | {"name": "twin"}).start_world(0)
        try:
            world.parts["motor"].hold_here()
            position, actual = world.parts["motor"].run(axis.cycle, target, force, axis.force)
        finally:
            world.close()
        logged = np.isfinite(wanted)
        return (wanted - position)[logged], actual[logged]


def _bridge(before: Array, after: Array, axis: Axis) -> Array:
    """A gentle motion from the end of one reference to the start of the next, each given by two samples."""
    speeds = np.diff([before, after]).ravel() / axis.cycle
    way = abs(after[0] - before[1])
    duration = max(_SETTLING_S, 3 * way / axis.speed, 4 * math.sqrt(way / axis.acceleration))
    count = round((duration + 10 * np.abs(speeds).sum() / axis.acceleration) / axis.cycle)
    curve = BPoly.from_derivatives(
        [0, count * axis.cycle], [[before[1], speeds[0], 0], [after[0], speeds[1], 0]]
    )
    return np.asarray(curve(np.arange(1, count) * axis.cycle))


def settled_rows(log: AxisLog) -> Mask:
    """Those in which a prediction can be compared with the log: all but the ends of each run."""
    shortest = min(len(run.position) for run in log.runs)
    return inner_rows(log, min(round(_SETTLING_S / (log.cycle or 1)), shortest // 4))


def fit_twin(log: AxisLog, axis: Axis, mechanics: FittedMechanics, controller: FittedController) -> Twin:
    """The identified numbers as keys. The loop and the way friction turns are then refined by simulation.

    That uses rows which are not held out, and leaves the mass and the friction's size as they were identified.
    """
    windows = _windows(log)
    references = [log.joined("reference")[window] for window in windows]
    rows = np.concatenate(windows)
    counted = np.concatenate(
        [np.arange(len(one)) >= min(_SETTLING_S / axis.cycle, len(one) / 4) for one in windows]
    )
    logged = np.array([log.joined("error")[rows], log.joined("force")[rows]])[:, counted]
    sizes = np.array([[rms(logged[0])], [rms(logged[1]) if log.force_units else np.inf]])

    def misfit(motor: dict[str, Any]) -> Array:
        try:
            simulated = np.array(Twin(axis, motor).follow(references))[:, counted]
        except RigFileError:
            return np.full(logged.size, _HOPELESS)
        return np.clip(
            np.nan_to_num((simulated - logged) / sizes, nan=_HOPELESS), -_HOPELESS, _HOPELESS
        ).ravel()

    motor = _mechanical_keys(log, axis, mechanics)
    frictions = _frictions(axis, motor)
    loops = [motor | frictions[0] | loop for loop in _loops(controller, motor["mass_kg"])]
    loop = min(loops, key=lambda keys: rms(misfit(keys)))
    motor = min((loop | friction for friction in frictions), key=lambda keys: rms(misfit(keys)))

    # From here on, error and force each count by how well they can be matched.
    sizes *= np.maximum(np.sqrt(np.mean(misfit(motor).reshape(2, -1) ** 2, axis=1, keepdims=True)), 1e-3)
    ranges = _ranges(motor)
    start, (low, high) = np.array([motor[key] for key in ranges]), np.array(list(ranges.values())).T

    def keys_at(share: Array) -> dict[str, Any]:
        return motor | dict(zip(ranges, (low + (share - 1) * (high - low)).tolist(), strict=True))

    # Each key runs from 1 to 2 over its range, so that a relative step is never lost in the encoder's counts.
    first = 1 + np.clip((start - low) / (high - low), 0.003, 0.997)
    best = least_squares(
        lambda x: misfit(keys_at(x)), first, bounds=(1, 2), diff_step=1e-3, max_nfev=_STEPS, ftol=1e-2
    )
    return Twin(axis, _rounded(keys_at(best.x)))


def _windows(log: AxisLog) -> list[np.ndarray]:
    """The rows of a few stretches, spread over what is not held out. None spans two runs."""
    rows = np.arange(len(log.held_out))
    usable = [part[~held] for part, held in zip(log.split(rows), log.split(log.held_out), strict=True)]
    blocks = [block for part in usable for block in np.split(part, np.flatnonzero(np.diff(part) > 1) + 1)]
    length, speed = round(_WINDOW_S / (log.cycle or 1)), np.abs(np.diff(log.joined("reference"), append=0))
    chosen = []
    for block in sorted(blocks, key=len)[-_WINDOWS:]:
        pieces = np.array_split(block, max(len(block) // length, 1))
        chosen.append(max(pieces, key=lambda piece: np.abs(np.diff(speed[piece[:-1]])).sum()))  # the briskest
    return [window for window in chosen if len(window) > 2]


def _mechanical_keys(log: AxisLog, axis: Axis, mechanics: FittedMechanics) -> dict[str, Any]:
    values = mechanics.values
    step = max(log.resolution, max(abs(axis.lower), abs(axis.upper)) * 2 / _MOST_COUNTS)
    keys: dict[str, Any] = {"encoder_m": float(f"{step:.3g}")}
    if axis.rotary:  # at a radius of one metre, kg reads as kg m^2, N as N m, and m as rad
        keys = {"rotary": True, "radius_m": 1.0, "counts_per_turn": round(2 * math.pi / step)}
    keys |= {
        "rated_force_n": axis.force / 2,
        "peak_force_n": axis.force,
        "force_noise_n": 5e-4 * axis.force,  # one step of the reported force
        "mass_kg": values["mass"],
        "modes_hz": [],
        "gravity_n": values.get("constant", 0.0),
        "viscous_n_s_per_m": values.get("viscous", 0.0),
        "coulomb_n": values.get("coulomb", 0.0),
        "stribeck_n": 0.0,
        "stribeck_m_s": 0.02 * axis.speed,
        "cogging_n": np.abs(mechanics.waves).tolist(),
    }
    if mechanics.pitch:  # the simulator's waves are sines
        keys["cogging_phases_rad"] = (np.angle(1j * mechanics.waves) * (mechanics.waves != 0)).tolist()
        turn = {"ripples_per_turn": max(round(2 * math.pi / mechanics.pitch), 1)}
        keys |= turn if axis.rotary else {"pitch_m": mechanics.pitch}
    wavenumber, wave = mechanics.variation
    if 0 < abs(wave) < keys["coulomb_n"]:
        keys |= {"friction_variation_n": abs(wave), "friction_period_m": 2 * math.pi / wavenumber}
        keys["friction_phase_rad"] = float(np.angle(1j * wave))
    if mechanics.load > 0:
        share = min(mechanics.load / values["mass"], 0.9)
        keys |= {"load_share": share, "load_hz": mechanics.load_hz, "load_damping": LOAD_DAMPING}
    return keys


def _frictions(axis: Axis, motor: dict[str, Any]) -> list[dict[str, Any]]:
    """The ways in which friction may turn: over a distance, or over a speed."""
    braking = motor["coulomb_n"] / motor["mass_kg"]
    widths = [
        max(share * (axis.upper - axis.lower), 10 * braking / _STIFFEST**2) for share in _FRICTION_WIDTHS
    ]
    speeds = [max(share * axis.speed, braking / _STIFFEST) for share in _TURNING_SPEEDS]
    memories = [
        {"friction_memory": kind, "presliding_m": width, "turning_m_s": speeds[0]}
        for kind in ("maxwell", "lugre")
        for width in np.roll(widths, -1).tolist()
    ]
    return [*memories, *({"presliding_m": 0.0, "turning_m_s": speed} for speed in speeds)]


def _loops(controller: FittedController, mass: float) -> list[dict[str, Any]]:
    """The controller as a PID and, if it can be one, as a cascade."""
    kp, kd, ki, (_, b1, b2, _) = controller.kp, controller.kd, controller.ki, controller.reference
    lag = max(controller.lag / 2, 5e-5)
    speed_gain = max(kd - kp * lag, kd / 2)  # the speed's filter adds kp lag to what is seen of kd

    def keys(loop: str, gain: float, corner: float, own: float, inertia: float) -> dict[str, Any]:
        return {
            "loop": loop,
            "bandwidth_hz": speed_gain / (2 * math.pi * mass),
            "position_gain_per_s": gain * kd / speed_gain,
            "integrator_hz": corner / (2 * math.pi),
            "velocity_feedforward": float(np.clip(1 + (own - 1) * kd / speed_gain, 0, 2)),
            "acceleration_feedforward": float(np.clip(inertia / mass, 0, 2)),
            "current_lag_s": lag,
            "speed_filter_hz": 1 / (2 * math.pi * lag),
        }

    loops = [keys("pid", kp / kd, ki / kp, 1 + b1 / kd, b2)]
    if cascade := controller.cascade():
        loops.append(keys("cascade", *cascade, b2 - kd * lag))
    return loops


def _ranges(motor: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """The keys that are refined, and how far."""
    factors = {"bandwidth_hz": 1.5, "position_gain_per_s": 1.5, "integrator_hz": 1.5, "current_lag_s": 4.0}
    factors |= {"speed_filter_hz": 4.0, "load_share": 1.1, "load_hz": 1.2}
    if motor["coulomb_n"]:
        factors["presliding_m" if motor["presliding_m"] else "turning_m_s"] = 3.0
    ranges = {key: (motor[key] / by, motor[key] * by) for key, by in factors.items() if motor.get(key)}
    for key in ("velocity_feedforward", "acceleration_feedforward"):
        ranges[key] = (max(motor[key] - 0.2, 0.0), min(motor[key] + 0.2, 2.0))
    return ranges | ({"stribeck_n": (0.0, motor["coulomb_n"])} if motor["coulomb_n"] else {})


def _rounded(motor: dict[str, Any]) -> dict[str, Any]:
    def short(value: Any) -> Any:
        if isinstance(value, list):
            return [short(one) for one in value]
        return float(f"{value:.5g}") if isinstance(value, float) else value

    return {key: value if key == "pitch_m" else short(value) for key, value in motor.items()}
