"""Mass, friction, cogging and a load behind a spring, from the force that the measured motion took.

    force = mass a + viscous v + coulomb sign(v) + constant + cogging(x) + load (a_load - a)

Both sides pass the same low-pass, so the filter does not bias the weights (Gautier's inverse dynamic
identification). Only rows in which the axis slides count: at rest, friction takes any value.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import bilinear, lfilter

from bench.control.gains import Regression, regress, rms
from bench.errors import InputError
from bench.learn import find_period
from bench.records.logs import noise_edge
from bench.signals import Array

from ._filters import filtered, inner_rows, rate
from ._log import AxisLog, Mask

LOAD_DAMPING = 0.05
_HIGHEST_CUTOFF = 0.1  # of the sample rate: up to here, differences give derivatives to 0.5 %
_SLIDING = 0.02  # of the top speed
_LEAST_ROWS = 100
_HARMONICS = 12
_LEAST_WAVES = 4  # along the logged travel; fewer are a slow change of load, not cogging
_CLEAR = 4.0  # standard errors
_VAGUE = 0.2  # a term whose error is this share of the whole force has no number
_ONE_SPEED = 0.1  # speeds that spread by less than this share of their mean are one speed
_EACH_WAY = 0.02  # of the rows: fewer in one direction are overshoots, not moves
_DEMANDED = 0.3  # of the measured acceleration: if less was asked for, disturbances made it
_WORTH_A_TERM = 0.9  # of the misfit without it
_NEGLIGIBLE = 0.01  # of the force: so small a misfit is the sampling's, and calls for no further term
# Periods a row: a faster ripple moves the axis too little to be seen, and would pass for a slow one.
_ALIASED = 0.3


class TooLittleMotion(InputError):
    """The axis rests in nearly all of the rows that are to be fitted."""


@dataclass(frozen=True)
class FittedMechanics:
    """`values` and `errors` hold mass, viscous, coulomb and constant; `unseen` says why one is missing."""

    values: dict[str, float]
    errors: dict[str, float]
    unseen: dict[str, str]
    rest: Array  # for each row, the force less all terms but the cogging
    rows: Mask  # those that were fitted
    misfit: float  # RMS force
    pitch: float | None = None
    waves: np.ndarray = field(
        default_factory=lambda: np.zeros(0, complex)
    )  # sum Re(w_n exp(i n 2 pi x / pitch))
    variation: tuple[float, complex] = (0.0, 0j)  # Coulomb friction varies by Re(w exp(i k x)): k and w
    load: float = 0.0  # the mass behind a spring
    load_hz: float = 0.0
    columns: dict[str, Array] = field(default_factory=dict, repr=False)

    def apparent_mass(self, s: np.ndarray) -> np.ndarray:
        """Force over acceleration at these complex frequencies."""
        if not self.load:
            return self.values["mass"] + 0 * s
        top, bottom = _load_filter(self.load_hz)
        return self.values["mass"] + self.load * np.polyval(top, s) / np.polyval(bottom, s)


def mechanics_cutoff(log: AxisLog) -> float:
    """As a share of the cycle's rate."""
    longest = max((run.position for run in log.runs), key=len)
    return min(noise_edge(longest), _HIGHEST_CUTOFF * 2 * log.band * (log.cycle or 0))


def fit_stops(log: AxisLog, use: Mask) -> FittedMechanics:
    """For a log without derivatives: only the friction that turns with the direction, and a constant."""
    why = "the rows are too uneven in time to give a speed or an acceleration"
    unseen, columns = {"mass": why, "viscous": why}, {"constant": np.ones(len(use))}
    if _both_ways(log.direction[use]):
        columns["coulomb"] = log.direction
    else:
        unseen |= dict.fromkeys(("coulomb", "constant"), "the axis moves one way only")
    fit = regress(columns, log.joined("force"), use)
    return _judged(fit, columns, unseen, log.joined("force"), fit.residual, use)


def fit_mechanics(log: AxisLog, use: Mask) -> FittedMechanics:
    """From the rows in `use`."""
    cutoff, position = mechanics_cutoff(log), log.joined("position")
    speed = rate(log, filtered(log, position, cutoff))
    acceleration, force = rate(log, speed), filtered(log, log.joined("force"), cutoff)
    rows = use & inner_rows(log, round(2 / cutoff)) & sliding(speed)
    if rows.sum() < _LEAST_ROWS:
        raise TooLittleMotion(f"the axis moves in only {rows.sum()} rows; tuning needs {_LEAST_ROWS}")
    columns = {
        "mass": acceleration,
        "timing": rate(log, acceleration),  # the force is seldom read at the same instant as the position
        "viscous": speed,
        "coulomb": filtered(log, log.direction, cutoff),
        "constant": np.ones(len(rows)),
    }
    unseen = _unexcited(log, speed, acceleration, rows, cutoff)
    dropped = {"mass", "timing"} if "mass" in unseen else set()
    dropped |= {"viscous"} & set(unseen) | ({"coulomb"} if "constant" in unseen else set())
    columns = {name: column for name, column in columns.items() if name not in dropped}

    fit = regress(columns, force, rows)
    # Where one direction prevails, friction that varies along the travel would pass for cogging.
    left = _friction_variation(log, fit, rows)[1] if "coulomb" in columns else fit.residual
    pitch, waves = _cogging_columns(log, left, speed, rows, cutoff)
    fit = regress(columns | waves, force, rows)
    variation, steady = _friction_variation(log, fit, rows)
    load, load_hz = 0.0, 0.0
    if "mass" in columns and fit.misfit > _NEGLIGIBLE * rms(force[rows]):
        load, load_hz = _load(log, columns, fit.weights["mass"], steady, rows, cutoff)
    columns |= waves | ({"load": _load_column(log, acceleration, load_hz)} if load else {})
    fit = regress(columns, force, rows) if load else fit

    rest = fit.residual + sum(fit.weights[name] * wave for name, wave in waves.items())
    weights, errors = (
        np.array([by[name] for name in waves]).reshape(-1, 2) @ [1, -1j] for by in (fit.weights, fit.errors)
    )
    weights = np.trim_zeros(np.where(abs(weights) > _CLEAR * abs(errors), weights, 0), "b")
    return replace(
        _judged(fit, columns, unseen, force, rest, rows),
        pitch=pitch if weights.size else None,
        waves=weights,
        variation=variation,
        load=load,
        load_hz=load_hz,
    )


def sliding(speed: Array) -> Mask:
    return np.abs(speed) > _SLIDING * np.percentile(np.abs(speed), 99.9)


def _both_ways(speed: Array) -> bool:
    return bool(min(np.mean(speed > 0), np.mean(speed < 0)) > _EACH_WAY)


def _unexcited(log: AxisLog, speed: Array, acceleration: Array, rows: Mask, cutoff: float) -> dict[str, str]:
    """The terms that the motion cannot show.

    It is the demanded motion that counts. What a disturbance moves, the loop answers with a force, and
    regressing the one on the other would give the controller's gains for the mechanics.
    """
    unseen = {}
    if log.has_reference:
        speed = rate(log, filtered(log, log.joined("reference"), cutoff))
        demanded = rate(log, speed)
    else:
        demanded = filtered(log, acceleration, cutoff / 10)
    size = np.abs(speed[rows])
    one_speed = np.std(size) < _ONE_SPEED * np.mean(size)
    if np.std(demanded[rows]) < _DEMANDED * np.std(acceleration[rows]) or np.ptp(size) < _ONE_SPEED * np.mean(
        size
    ):
        unseen["mass"] = "the log holds no acceleration"
    if one_speed:
        unseen |= dict.fromkeys(
            ("viscous", "coulomb"), "at one speed, viscous and Coulomb friction look alike"
        )
    if not _both_ways(speed[rows]):
        why = "the axis moves one way only, so Coulomb friction and a constant load look alike"
        unseen |= dict.fromkeys(("coulomb", "constant"), why)
    return unseen


def _judged(
    fit: Regression, columns: dict[str, Array], unseen: dict[str, str], force: Array, rest: Array, rows: Mask
) -> FittedMechanics:
    """Keeps the numbers that the log pins down."""
    weights, errors = fit.weights, fit.errors
    leading = next((name for name in ("mass", "coulomb") if name in weights), None)
    if leading and weights[leading] < -_CLEAR * errors[leading]:
        raise InputError(
            f"the {'mass' if leading == 'mass' else 'friction'} comes out negative, so the force counts against "
            'the position. Turn it round, as in --force "-force"'
        )
    for name in ("mass", "viscous", "coulomb", "constant"):
        if name not in unseen and (
            errors[name] * rms(columns[name][rows]) > _VAGUE * rms(force[rows])
            or (name == "mass" and weights[name] < _CLEAR * errors[name])
        ):
            unseen[name] = "its part of the force is lost among the others; log more varied and brisker moves"
    kept = [name for name in ("mass", "viscous", "coulomb", "constant") if name not in unseen]
    values = {name: weights[name] if name == "constant" else max(weights[name], 0.0) for name in kept}
    return FittedMechanics(
        values, {name: errors[name] for name in kept}, unseen, rest, rows, fit.misfit, columns=columns
    )


def _cogging_columns(
    log: AxisLog, left: Array, speed: Array, rows: Mask, cutoff: float
) -> tuple[float | None, dict[str, Array]]:
    """The period of what is `left` along the travel, with a cosine and a sine for each of its harmonics."""
    position = log.joined("position")
    pitch = find_period(position[rows], left[rows])
    if np.ptp(position[rows]) < _LEAST_WAVES * pitch:
        return None, {}
    turns_a_row = np.abs(speed) * (log.cycle or 0) / pitch

    def harmonic(order: int) -> np.ndarray:
        wave = np.exp(2j * np.pi * order * position / pitch) * (order * turns_a_row < _ALIASED)
        return filtered(log, wave.real, cutoff) + 1j * filtered(log, wave.imag, cutoff)

    # A harmonic must span some steps of the encoder, and pass the filter in more of the rows the higher it is.
    slow = np.percentile(turns_a_row[rows], 2 * np.arange(_HARMONICS + 1))
    orders = [n for n in range(1, _HARMONICS + 1) if n * slow[n] < cutoff and pitch / n > 4 * log.resolution]
    if not orders:
        return None, {}
    # Over hundreds of periods the pitch must be exact: w exp(i (k + d) x) is about w (1 + i d x) exp(i k x).
    _, order, wave = max((abs(np.vdot(w := harmonic(n)[rows], left[rows])), n, w) for n in orders)
    table = np.array([wave, wave * (position[rows] - position[rows].mean())])
    weights = np.linalg.lstsq(np.vstack([table.real, -table.imag]).T, left[rows])[0]
    if abs(weights[0]) + abs(weights[2]):
        pitch = 1 / (
            1 / pitch + (complex(*weights[1::2]) / complex(*weights[::2])).imag / (2 * np.pi * order)
        )
    waves = {order: harmonic(order) for order in orders}
    return pitch, {
        f"{part} {n}": getattr(wave, part) for n, wave in waves.items() for part in ("real", "imag")
    }


def _friction_variation(log: AxisLog, fit: Regression, rows: Mask) -> tuple[tuple[float, complex], Array]:
    """The one slow wave along the travel that best explains the friction left by the fit, and what remains."""
    position = log.joined("position")
    period = find_period(position[rows], (fit.residual * log.direction)[rows])
    wave = log.direction * np.exp(2j * np.pi * position / period)
    found = regress({"cos": wave.real, "sin": wave.imag}, fit.residual, rows)
    if found.misfit > _WORTH_A_TERM * fit.misfit:
        return (0.0, 0j), fit.residual
    return (2 * math.pi / period, complex(found.weights["cos"], -found.weights["sin"])), found.residual


def _load_filter(hertz: float) -> tuple[list[float], list[float]]:
    """From the motor's acceleration to the load's less the motor's: -s^2 / (s^2 + 2 zeta w s + w^2)."""
    omega = 2 * math.pi * hertz
    return [-1.0, 0.0, 0.0], [1.0, 2 * LOAD_DAMPING * omega, omega**2]


def _load_column(log: AxisLog, acceleration: Array, hertz: float) -> Array:
    warped = math.pi * hertz / math.tan(math.pi * hertz * (log.cycle or 0))
    taps = bilinear(*_load_filter(hertz), fs=warped)
    return np.concatenate([lfilter(*taps, part) for part in log.split(acceleration)])


def _load(
    log: AxisLog, columns: dict[str, Array], mass: float, left: Array, rows: Mask, cutoff: float
) -> tuple[float, float]:
    """The mass and the frequency of a load behind a spring, if one explains what is `left`. Else zeros."""
    known = {name: columns[name] for name in ("mass", "timing")}
    if log.has_reference:  # the sawtooth in a reported force follows the demand, and would hide the ringing
        known["sawtooth"] = rate(log, rate(log, filtered(log, log.joined("reference"), cutoff)))
        known["its timing"] = rate(log, known["sawtooth"])
    rigid = regress(known, left, rows).misfit

    def tried(hertz: float) -> tuple[float, float]:
        trial = regress(known | {"load": _load_column(log, columns["mass"], hertz)}, left, rows)
        return (trial.misfit if 0 < trial.weights["load"] < 0.95 * mass else rigid), trial.weights["load"]

    grid = np.geomspace(cutoff / 30, 2 * cutoff, 30) / (log.cycle or 1)
    best = int(np.argmin([tried(hertz)[0] for hertz in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = minimize_scalar(
        lambda hertz: tried(hertz)[0], bounds=bounds, options={"xatol": 2e-3 * grid[best]}
    )
    return (tried(found.x)[1], float(found.x)) if found.fun < _WORTH_A_TERM * rigid else (0.0, 0.0)
