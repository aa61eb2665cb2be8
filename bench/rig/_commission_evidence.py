"""What commissioning's moves say about friction, mass and the force offset. Nothing here moves or refuses.

A drive reports its force once a cycle, at the end. A stiff loop answers each new command within the cycle and is
braking by then, so while commands change the reading can miss most of the inertia, or have the opposite sign.
Signs are therefore taken only from motion at a steady speed, and from the time after a command has stopped changing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import fftconvolve

from bench.devices import Trial
from bench.signals import Array

# Standard errors that make a mean clear. Of seven values, chance gives a clear positive mean once in 800 tries.
_CLEAR = 5.0
_FIRM = 3.0  # times the noise of one reading; an encoder's steps can mimic friction as large as that noise
_STRETCHES = 10  # of a sweep, each of which measures friction once
_STEADY = 0.2, 0.8  # the part of a sweep's way that is clear of its ramps and of friction's turning
_LEAST_REPEATS = 4  # fewer undisturbed ones than this say nothing about their own scatter
_LIGHT_LOAD = 0.2  # of the largest force that a jolt shows
_INERTIAL = 0.9  # the correlation of force with acceleration above which little else is in the force
_SMOOTH_S = 0.04  # averages out the encoder's steps, and passes the shake's tones
JOLT_S = 0.2  # how long a late cycle or a kick shows
_LEAST_CALM = 0.2  # of a move's samples


def actual_force(trial: Trial) -> Array:
    """NaN if the drive reports none."""
    return trial.feedforward + trial.feedback


def _clear_mean(values: Array) -> float:
    """The mean of repeated measurements, or 0 if their scatter leaves its sign open."""
    if len(values) < _LEAST_REPEATS:
        return 0.0
    mean = float(values.mean())
    return mean if abs(mean) > _CLEAR * values.std(ddof=1) / len(values) ** 0.5 else 0.0


def friction_of(sweep: Trial) -> float:
    """Friction as the drive reads it on a way up and back at a steady speed; 0 if none shows clearly.

    It is the work done over a stretch, there and back, per length. Cogging, gravity and springs give back what
    they took, and friction only takes. So a negative result means that the reading is reversed.
    """
    position, force, turn = sweep.position, actual_force(sweep), len(sweep.position) // 2
    work = np.append(0.0, np.cumsum((force[1:] + force[:-1]) / 2 * np.diff(position)))
    start = max(position[0], position[-1])
    if position[turn] - start < np.ptp(sweep.reference.position) / 2:  # it stuck
        return 0.0
    edges = start + (position[turn] - start) * np.linspace(*_STEADY, _STRETCHES + 1)
    there = np.interp(edges, np.maximum.accumulate(position[:turn]), work[:turn])
    back = np.interp(edges, np.maximum.accumulate(position[:turn:-1]), work[:turn:-1])
    return _clear_mean(np.diff(there - back) / np.diff(edges) / 2)


def is_firm(friction: float, sweep: Trial) -> bool:
    """Whether friction stands well above the reading's noise. A smaller one may have the wrong sign.

    The target is a whole count at the end of each cycle. So the encoder's steps, and the spikes of force that
    they cause, keep time with the readings, and do not average out.
    """
    return bool(abs(friction) > _FIRM * np.diff(actual_force(sweep)).std() / 2**0.5)


class Repeats(NamedTuple):
    """The answer to a short command that is repeated one way and the other: a row for each such pair.

    A row is half the difference of the two, counted from their first samples, so drift and a steady load cancel.
    """

    position: Array
    force: Array
    offset: Array

    @classmethod
    def of(cls, trial: Trial, pairs: int, cycles: int) -> "Repeats":
        """The first `cycles` samples of each. Pairs with a late cycle are left out, and so is the first pair,
        which still meets the friction of an earlier move."""
        usable = trial.valid.reshape(pairs, 2, -1)[..., :cycles].all(axis=(1, 2))
        usable &= np.arange(pairs) > 0
        rows = np.reshape([trial.position, actual_force(trial), trial.feedforward], (3, pairs, 2, -1))
        changes = rows[:, usable, :, :cycles] - rows[:, usable, :, :1]
        return cls(*(changes[:, :, 0] - changes[:, :, 1]) / 2)

    @property
    def way(self) -> float:
        """How far the axis went on average, the command's way; 0 if that is not clear."""
        return _clear_mean(self.position[:, 1:].mean(axis=1))


class Ringing(NamedTuple):
    """Masses in the units of the drive's reading; 0 where they cannot be told."""

    mass: float = 0.0  # only if the force is mostly that of a mass; negative if the reading is reversed
    rough: float = 0.0  # the size of the force over that of the acceleration, however they go together

    @property
    def least(self) -> float:
        """Friction that turns in the ringing can pass for nearly as much mass again."""
        return self.mass / 2


def ringing_of(jolts: Repeats, last_change: int, cycle: float, load: float) -> Ringing:
    """m in F = m x'' as the axis settles, after the cycle in which its command last changed.

    Both are smooth by then, so Numerov's rule links their samples, even in a loop nearly as fast as the cycle:

        m (x[j-1] - 2 x[j] + x[j+1]) / cycle^2 = (F[j-1] + 10 F[j] + F[j+1]) / 12

    `load` is the size of friction and cogging. It must be small, since over so short a way they are springs,
    which can pass for a mass of either sign.
    """
    if len(jolts.force) < _LEAST_REPEATS or load > _LIGHT_LOAD * np.abs(jolts.force.mean(axis=0)).max():
        return Ringing()
    position, force = (rows.mean(axis=0)[last_change + 1 :] for rows in (jolts.position, jolts.force))
    acceleration, force = np.diff(position, 2) / cycle**2, np.convolve(force, [1, 10, 1], "valid") / 12
    if not acceleration.any():
        return Ringing()
    mass = float(force @ acceleration / (acceleration @ acceleration))
    rough = float(np.linalg.norm(force) / np.linalg.norm(acceleration))
    return Ringing(mass if abs(mass) > _INERTIAL * rough else 0.0, rough)


def offset_in_kicks(kicks: Repeats, mass: float, cycle: float) -> float:
    """The force that a step in the offset gives, over that step, on an axis of this mass with little friction.

    A slow loop leaves the step to be read. A fast one takes it back within the cycle, and then the way gone in
    that cycle shows its mean. A free mass goes four times as far in two cycles as in one: what is missing of
    that tells how much the loop took back. The exponent fits loops with the usual ratios of gains.
    """
    position, force, offset = (rows.mean(axis=0) for rows in kicks)
    mean_force = 2 * mass * position[1] / cycle**2
    left = np.clip(position[2] / (4 * position[1]), 0.1, 1.0) ** 0.75 if position[1] > 0 else 1.0
    return float(max(force.max(), mean_force / left) / offset[1])


def _smoothed(rows: Array, cycle: float) -> Array:
    window = np.hanning(round(_SMOOTH_S / cycle) + 3)
    smooth: Array = fftconvolve(rows, window[None] / window.sum(), mode="same", axes=1)
    return smooth


def _solved(causes: Array, effect: Array) -> Array:
    """Least squares, on rows scaled alike."""
    sizes = np.maximum(np.linalg.norm(causes, axis=1), np.finfo(float).tiny ** 0.5)
    return np.linalg.lstsq(causes.T / sizes, effect)[0] / sizes


def offset_in_drive_law(trial: Trial) -> tuple[float, float]:
    """k, and its standard error, in F = k u + a e + b (sum of e) + c e' + d u': any PID or cascade.

    F is the actual force, u the offset and e the error, while the target stands still. The last term takes up
    delay, and what the samples miss of e' after a change in u. This is the drive's own law, so the load does not
    come into it. Without friction, though, F is also m e'', and the fit cannot tell the two laws apart.
    Differencing removes the constant.
    """
    error, offset, cycle = trial.error, trial.feedforward, trial.reference.cycle
    terms = [offset, error, np.cumsum(error), np.gradient(error), np.diff(offset, prepend=offset[0])]
    rows = np.diff([actual_force(trial), *terms])
    rows = _smoothed(rows, cycle)[:, _calm(trial.valid, cycle, _SMOOTH_S)[1:]]
    # What the other terms cannot explain of the force and of the offset. One over the other is k.
    force, own = (row - _solved(rows[2:], row) @ rows[2:] for row in rows[:2])
    if not own.any():
        return 1.0, np.inf
    scale = float(force @ own / (own @ own))
    independent = len(own) * cycle / _SMOOTH_S  # smoothing has tied neighbouring samples together
    return scale, float(np.linalg.norm(force - scale * own) / np.linalg.norm(own) / independent**0.5)


def _calm(valid: NDArray[np.bool_], cycle: float, seconds: float) -> NDArray[np.bool_]:
    """Whether no late cycle lies within `seconds` of each sample."""
    return fftconvolve(~valid, np.ones(2 * round(seconds / cycle) + 1), mode="same") < 0.5


def weigh(fast: Trial, slow: Trial, aided: Trial | None) -> float:
    """The moving mass, from one way taken fast, slowly, and fast with a force offset. NaN if it cannot be told.

    The drive's reading of force gives too little at the end of a long cycle. The error that the offset takes
    away tells the loop's gains, which turn all error into force; that gives too little if the drive feeds
    acceleration forward itself, and nothing of use if its error is mostly lag. So the larger is taken.
    """
    cycle, speed = fast.reference.cycle, fast.reference.velocity
    masses = [_mass(fast, slow, actual_force)]
    if aided and abs(fast.error @ speed / (speed @ speed)) < cycle:

        def terms(error: Array) -> Array:
            return np.array([error, np.cumsum(error), np.gradient(error), np.ones(len(error))])

        calm = _calm(fast.valid & aided.valid, cycle, JOLT_S)
        if calm.mean() >= _LEAST_CALM:
            *causes, known = _smoothed(
                np.vstack([terms(fast.error - aided.error), aided.feedforward]), cycle
            )[:, calm]
            gains = _solved(np.array(causes), known)
            masses.append(_mass(fast, slow, lambda trial: gains @ terms(trial.error)))
    return max((mass for mass in masses if mass > 0), default=np.nan)


def _mass(fast: Trial, slow: Trial, force_of: Callable[[Trial], Array]) -> float:
    """m in F = m a + Coulomb + viscous + constant, on the measured motion.

    Cogging would pass for inertia, so the force of the slow move at the same place is taken off.
    """
    cycle, speed = fast.reference.cycle, fast.reference.velocity
    way, slow_way = (np.cumsum(np.abs(np.gradient(trial.reference.position))) for trial in (fast, slow))

    def less_slow(of: Callable[[Trial], Array]) -> Array:
        return of(fast) - np.interp(way, slow_way, of(slow))

    force = less_slow(force_of)
    acceleration = less_slow(lambda trial: np.gradient(np.gradient(trial.position, cycle), cycle))
    calm = _calm(fast.valid, cycle, JOLT_S) & (
        np.interp(way, slow_way, _calm(slow.valid, cycle, JOLT_S)) == 1
    )
    if calm.mean() < _LEAST_CALM or np.isnan(force).any():
        return np.nan
    rows = np.array([force, acceleration, np.sign(speed), speed, np.ones(len(speed))])
    force, *causes = _smoothed(rows, cycle)[:, calm]
    return float(_solved(np.array(causes), force)[0])
