"""The first moves of an axis, with a person beside it."""

import numpy as np
from numpy.typing import NDArray

from bench.devices import Axis, Drive, Operator, Reference, Trial
from bench.errors import RigUnavailable
from bench.records import Recorder
from bench.signals import Array

_LOW_FORCE = 0.25  # of the limit
# Each jog's share of the travel, and the factor by which the operator may disagree. Ten times the first is safe.
_JOGS = ((0.005, 2.0), (0.03, 1.2))
_MASS_FACTOR = 3.0  # a person's estimate of a mass is rough
_ROUGH_FACTOR = 20.0
_JOLT_S = 0.2  # how long a late cycle shows in the error
_SMOOTH_S = 0.04
_SHAKE_HZ = 12.0
_SHAKE_S = 2.0
_SPEEDS = (0.1, 0.25, 0.5, 1.0)


def commission_axis(drive: Drive, operator: Operator, record: Recorder) -> dict[str, float]:
    """Check direction, distance and force with small, weak moves; then home and raise the speed in steps."""
    axis = drive.axis
    question = "The axis will jog a little. Is it near the middle of its travel, and free to move?"
    if not operator.confirm("axis_clear", question):
        raise RigUnavailable(drive.name, "the operator does not find the axis free; move it to the middle")
    what, mass_unit = ("inertia", "kg m^2") if axis.rotary else ("mass", "kg")
    mass = operator.measure("moving_mass", f"About how large is the moving {what}, in {mass_unit}?")
    if not mass > 0:
        raise RigUnavailable(drive.name, f"the moving {what} must be above zero, not {mass:g}")
    # A weak drive would drop a load that hangs on it.
    gravity = getattr(getattr(drive, "settings", None), "gravity", False)
    force = axis.force if gravity else _LOW_FORCE * axis.force

    facts = {"position_scale": _check_distance(drive, operator, record, force)}
    facts |= _check_force(drive, record, force, mass)
    if not operator.confirm("axis_homing", "The axis will home, then cross its whole travel. Is it clear?"):
        raise RigUnavailable(drive.name, "the operator does not find the travel clear")
    drive.home()
    facts |= _raise_speed(drive, operator, record, mass)
    units = {"mass": mass_unit, "friction": axis.force_units}
    for name, value in facts.items():
        record.measure(f"axis_{name}", value, units.get(name, "1"))
    return facts


def _check_distance(drive: Drive, operator: Operator, record: Recorder, force: float) -> float:
    """Returns the distance that the operator saw over the distance that the drive counted."""
    axis, unit, scale = drive.axis, drive.axis.position_units, np.nan
    for number, (share, factor) in enumerate(_JOGS, 1):
        jog = share * (axis.upper - axis.lower)
        operator.request("mark", f"The axis will move {jog:.3g} {unit} towards max_{unit}. Mark where it is.")
        before = drive.position()
        trial = drive.jog(axis.glide(0.0, jog, speed=0.05, acceleration=0.02), force)
        record.trial("commissioning", f"jog_{number}", trial)
        if np.ptp(trial.position) < jog / 4 and np.abs(_actual_force(trial)).max() > 0.9 * force:
            raise RigUnavailable(drive.name, _did_not_move(axis, force))
        seen = operator.measure(
            "axis_travel", f"How far did it move, in {unit}, and negative if towards min_{unit}?"
        )
        counted = drive.position() - before  # once off, the axis may have rolled on or back
        if abs(counted) < jog / 4 and abs(seen) < jog / 4:
            continue
        scale = seen / counted if counted else np.inf
        account = f"the drive counted {counted:+.3g} {unit} and the operator saw {seen:+.3g} {unit}"
        faults = ["the axis is reversed: change `reverse`"] * (scale < 0)
        if not 1 / factor <= abs(scale) <= factor:
            faults.append(
                f"the position scale is off by a factor of {abs(scale):.3g}: check counts_per_{unit}"
            )
        if faults:
            raise RigUnavailable(drive.name, f"{account}; {'; '.join(faults)}")
    if abs(counted) < jog / 4:
        raise RigUnavailable(drive.name, _did_not_move(axis, force))
    return float(scale)


def _force_keys(axis: Axis) -> str:
    return (
        "rated_torque_unit_nm and rated_torque_nm" if axis.rotary else "rated_force_unit_n and rated_force_n"
    )


def _did_not_move(axis: Axis, force: float) -> str:
    return (
        f"the axis did not move under {force:.3g} {axis.force_units}; it is blocked, "
        f"or the force unit is wrong: check {_force_keys(axis)}"
    )


def _check_force(drive: Drive, record: Recorder, force: float, mass: float) -> dict[str, float]:
    """Shake the axis fast enough for inertia to rule, and weigh it with the force offset."""
    axis = drive.axis
    omega = 2 * np.pi * min(_SHAKE_HZ, 0.05 / axis.cycle)
    time = np.arange(round(_SHAKE_S / axis.cycle)) * axis.cycle
    window = np.hanning(len(time))
    wave = window * np.sin(omega * time)
    acceleration = min(0.3 * axis.acceleration, 0.3 * force / mass, 0.2 * axis.speed * omega)
    swing = min(acceleration / omega**2, 0.01 * (axis.upper - axis.lower))

    def tone(signal: Array) -> np.complex128:
        """The signal's part at this frequency, in multiples of `wave`."""
        probe = window * np.exp(-1j * omega * time)
        return np.complex128((signal - signal.mean()) @ probe / (wave @ probe))

    def shake(name: str, amplitude: float, push: float) -> tuple[np.complex128, np.complex128]:
        trial = drive.jog(Reference.through(amplitude * wave, axis.cycle), force, lambda _: push * wave)
        record.trial("commissioning", name, trial)
        return tone(trial.error), tone(_actual_force(trial))

    def require(ratio: float, factor: float, complaint: str) -> float:
        if not 1 / factor <= ratio <= factor:
            raise RigUnavailable(drive.name, complaint.format(ratio=f"{ratio:.2g}"))
        return float(ratio)

    weighed = "the axis takes {ratio} times the force that its mass explains; the force unit is wrong: check "
    weighed += _force_keys(axis)
    with np.errstate(all="ignore"):
        # Roughly first, because an offset in a wildly wrong unit must not be sent.
        error, actual = shake("shake", swing, 0.0)
        require(abs(actual) / (mass * swing * omega**2), _ROUGH_FACTOR, weighed)
        loop = actual / error
        if loop.real < 0:
            raise RigUnavailable(drive.name, "the drive's force has the wrong sign: change `reverse_force`")
        # What the position loop does not explain of the actual force is the offset, as the drive applied it.
        push = min(abs(loop) * swing, 0.6 * force)
        error, actual = shake("push", 0.0, push)
        applied = "the drive applies about {ratio} times the feed-forward force: check force_offset_factor"
        tolerance = 1.4 + 160 * axis.cycle  # the loop is seen less truly through a long cycle
        offset = require((actual - loop * error).real / push, tolerance, applied)
        # The force is read half a cycle after the offset's mean time. The position is minus the error.
        actual += offset * push * (np.exp(0.5j * omega * axis.cycle) - 1)
        scale = require((actual / error).real / omega**2 / mass, _MASS_FACTOR, weighed)
    return {"force_scale": scale, "force_offset_scale": offset}


def _actual_force(trial: Trial) -> Array:
    return trial.feedforward + trial.feedback


def _raise_speed(drive: Drive, operator: Operator, record: Recorder, mass: float) -> dict[str, float]:
    """There and back at each speed, the slowest over all of the travel. Returns the mass and friction seen."""
    axis, trials = drive.axis, []
    for share in _SPEEDS:
        margin = (0.01 if share == _SPEEDS[0] else 0.1) * (axis.upper - axis.lower)
        ends = axis.lower + margin, axis.upper - margin
        there = axis.glide(*ends, speed=share, acceleration=share / 2).position
        with drive.enabled():
            drive.follow(
                axis.glide(np.clip(drive.position(), axis.lower, axis.upper), ends[0], share, share / 2)
            )
            trials.append(drive.follow(Reference.through(np.concatenate([there, there[::-1]]), axis.cycle)))
        record.trial("commissioning", f"speed_{round(100 * share)}", trials[-1])
        question = f"That was {share:.0%} of full speed. Did it run quietly and stay clear of its ends?"
        if not operator.confirm("axis_speed", question):
            raise RigUnavailable(
                drive.name,
                f"the operator stopped at {share:.0%} of full speed; check the limits of travel and speed, "
                f"home_offset_{axis.position_units} and the drive's tuning",
            )
    friction = np.mean(np.sign(trials[1].reference.velocity) * _actual_force(trials[1]))
    return {"mass": _weigh(drive, trials[-1], trials[1], mass), "friction": float(friction)}


def _weigh(drive: Drive, plain: Trial, slow: Trial, guess: float) -> float:
    """Repeat a move with a known force. The error that this takes away turns all its error into force.

    The drive's own reading of force will not do: taken at the end of a long cycle, it misses much of the inertia.
    Cogging would pass for inertia, so the force of a `slow` move over the same way is taken off.
    """
    motion, cycle = plain.reference, plain.reference.cycle
    known = min(guess, 0.5 * drive.axis.force / np.abs(motion.acceleration).max()) * motion.acceleration
    with drive.enabled():
        aided = drive.follow(motion, lambda _: known)
    way, slow_way = (np.cumsum(np.abs(np.gradient(trial.reference.position))) for trial in (plain, slow))

    def at_the_same_place(of_slow: Array) -> Array:
        return np.interp(way, slow_way, of_slow)

    def jolted(valid: NDArray[np.bool_]) -> Array:
        return np.convolve(~valid, np.ones(round(_JOLT_S / cycle)))[: len(valid)]

    def terms(error: Array) -> Array:
        return np.array([error, np.cumsum(error), np.gradient(error), np.ones(len(error))])

    calm = (jolted(plain.valid & aided.valid) == 0) & (at_the_same_place(jolted(slow.valid)) == 0)
    if calm.mean() < 0.2:
        return guess

    def solve(causes: Array, effect: Array) -> Array:
        window = np.hanning(round(_SMOOTH_S / cycle) + 3)
        *columns, last = (np.convolve(row, window)[: len(calm)][calm] for row in (*causes, effect))
        return np.linalg.lstsq(np.column_stack(columns), last)[0]

    gains = solve(terms(plain.error - aided.error), known)
    force = gains @ terms(plain.error) - at_the_same_place(gains @ terms(slow.error))
    acceleration = motion.acceleration - at_the_same_place(slow.reference.acceleration)
    loads = np.array([acceleration, np.sign(motion.velocity), motion.velocity, np.ones(len(known))])
    return float(solve(loads, force)[0])
