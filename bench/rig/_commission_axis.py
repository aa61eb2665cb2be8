"""The first moves of an axis, with a person beside it."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from bench.devices import Drive, Feedforward, Operator, Reference, Trial
from bench.errors import RigUnavailable
from bench.records import Recorder

from ._commission_evidence import actual_force, weigh
from ._commission_force import ForceCheck, force_keys, keys_to_check, require_unit

_FORCES = (0.25, 0.5, 1.0)  # of the limit: the jogs take the least that moves the axis
# Each jog's share of the travel, and the factor by which the operator may disagree. Ten times the first is safe.
_JOGS = ((0.005, 2.0), (0.03, 1.2))
_SPEEDS = (0.1, 0.25, 0.5, 1.0)
_LIGHTEST = 2.0  # a stiff loop on a long cycle is weighed up to this many times too light
_WEIGHINGS = 3  # at most: late cycles leave fewer samples to weigh by, and then the median counts
_AT_LIMIT = 0.9  # of a jog's force limit
_LABOURING = 0.5  # of a jog's samples: an axis at the limit for longer has no force left for the checks
_CATCH_UP_S = 0.2  # a loop that lags is still on its way when a jog's target has arrived


def commission_axis(drive: Drive, operator: Operator, record: Recorder) -> dict[str, float]:
    """Both halves of `AxisSteps`, for an axis that is alone."""
    steps = AxisSteps(drive, operator, record)
    steps.first_moves()
    return steps.whole_travel(drive.enabled)


def _refuse_doubled_speed(drive: Drive, trial: Trial) -> None:
    """Friction and a soft loop make an axis lag. Only too much feed-forward of speed makes it lead."""
    speed = trial.reference.velocity
    lead = -trial.error @ speed / (speed @ speed)  # least squares for: error = -lead x speed
    if getattr(drive, "sends_velocity_offset", False) and lead > drive.axis.cycle:
        raise RigUnavailable(
            drive.name,
            f"the axis runs {lead * 1e3:.2g} ms ahead of its target; if the drive feeds the speed forward itself, "
            "set velocity_offset = false, and else check velocity_unit_counts_s",
        )


class AxisSteps:
    """Of several axes, all make their `first_moves` before any crosses its `whole_travel`."""

    def __init__(self, drive: Drive, operator: Operator, record: Recorder) -> None:
        self._drive, self._operator, self._record = drive, operator, record
        self._axis = drive.axis
        self._mass_unit = "kg m^2" if drive.axis.rotary else "kg"
        self._facts: dict[str, float] = {}
        self._reads_force = False
        self._farthest = 0.0  # that the last jog went
        self._force_check: ForceCheck

    def first_moves(self) -> None:
        """Check direction, distance and force with small, weak moves; then home."""
        drive, axis, operator = self._drive, self._axis, self._operator
        question = "The axis will jog a little. Is it near the middle of its travel, and free to move?"
        if not operator.confirm("axis_clear", question):
            raise RigUnavailable(
                drive.name, "the operator does not find the axis free; move it to the middle"
            )
        what = "inertia" if axis.rotary else "mass"
        mass = operator.measure("moving_mass", f"About how large is the moving {what}, in {self._mass_unit}?")
        if not mass > 0:
            raise RigUnavailable(drive.name, f"the moving {what} must be above zero, not {mass:g}")
        # A weak drive would drop a load that hangs on it.
        gravity = getattr(getattr(drive, "settings", None), "gravity", False)
        for force in [axis.force] if gravity else [share * axis.force for share in _FORCES]:
            if (scale := self._check_distance(force)) and self._jog("jog_back", -_JOGS[0][0], force):
                break
            stuck = f"the axis did not move freely under {force:.3g} {axis.force_units}"
            question = f"{stuck[0].upper()}{stuck[1:]}. Is it free, and may it be tried with twice that?"
            if force == axis.force or not operator.confirm("axis_more_force", question):
                causes = f"it is blocked, or the force unit is wrong: check {force_keys(drive)}"
                raise RigUnavailable(drive.name, f"{stuck}; {causes}")
        self._facts = {"position_scale": scale, "mass": mass}
        self._force_check = ForceCheck(drive, self._keep, force, mass)
        self._facts |= self._force_check.near_here(self._reads_force)
        if axis.force_offset and self._reads_force and "force_offset_scale" not in self._facts:
            self._record.note(
                f"{drive.name}: the force offset's sign is right, but its scale could not be measured"
            )
        if not operator.confirm(
            "axis_homing", "The axis will home, then cross its whole travel. Is it clear?"
        ):
            raise RigUnavailable(drive.name, "the operator does not find the travel clear")
        drive.home()

    def whole_travel(self, enabled: Callable[[], AbstractContextManager[object]]) -> dict[str, float]:
        """There and back at each speed, the slowest over all of the travel. `enabled` also holds any other axes.

        Returns all that was measured. The mass stays the operator's estimate where it cannot be measured.
        """
        drive, axis, trials = self._drive, self._axis, []

        def follow(name: str, reference: Reference, feedforward: Feedforward | None = None) -> Trial:
            """From and to mid-travel: near an end, an axis that is off can roll into its limit switch."""
            start, middle = reference.position[0], (axis.lower + axis.upper) / 2
            with enabled():
                here = np.clip(drive.position(), axis.lower, axis.upper)
                drive.follow(axis.glide(here, start, gently, gently / 2))
                trial = drive.follow(reference, feedforward)
                drive.follow(axis.glide(start, middle, gently, gently / 2))
            return self._keep(name, trial)

        for share in _SPEEDS:
            margin = (0.01 if share == _SPEEDS[0] else 0.1) * (axis.upper - axis.lower)
            ends = axis.lower + margin, axis.upper - margin
            gently = min(share, _SPEEDS[-2])
            there = axis.glide(*ends, speed=share, acceleration=share / 2).position
            path = Reference.through(np.concatenate([there, there[::-1]]), axis.cycle)
            trials.append(follow(f"speed_{round(100 * share)}", path))
            _refuse_doubled_speed(drive, trials[-1])
            question = f"That was {share:.0%} of full speed. Did it run quietly and stay clear of its ends?"
            if not self._operator.confirm("axis_speed", question):
                raise RigUnavailable(
                    drive.name,
                    f"the operator stopped at {share:.0%} of full speed; check the limits of travel and speed, "
                    f"home_offset_{axis.position_units} and the drive's tuning",
                )
        if self._reads_force:
            self._force_check.over_travel(follow, *ends)
        self._weigh(trials[-1], trials[1], follow)
        units = {"mass": self._mass_unit, "friction": axis.force_units}
        for name, value in self._facts.items():
            self._record.measure(f"axis_{name}", value, units.get(name, "1"))
        return self._facts

    def _keep(self, name: str, trial: Trial) -> Trial:
        self._record.trial("commissioning", name, trial)
        return trial

    def _jog(self, name: str, share: float, force: float) -> bool:
        """Slowly over this share of the travel. False if the axis stuck, or needed all of `force`."""
        axis = self._axis
        way = share * (axis.upper - axis.lower)
        path = axis.glide(0.0, way, speed=0.05, acceleration=0.02).position
        path = np.pad(path, (0, round(_CATCH_UP_S / axis.cycle)), "edge")
        trial = self._keep(name, self._drive.jog(Reference.through(path, axis.cycle), force))
        self._reads_force = bool(np.isfinite(trial.feedback).all())
        self._farthest = float(np.ptp(trial.position))
        at_limit = np.abs(actual_force(trial)) > _AT_LIMIT * force
        return not (at_limit.mean() > _LABOURING or (at_limit.any() and self._farthest < abs(way) / 4))

    def _check_distance(self, force: float) -> float:
        """The distance that the operator saw over the distance that the drive counted; 0 if it stuck."""
        drive, axis, unit, scale = self._drive, self._axis, self._axis.position_units, np.nan
        for number, (share, factor) in enumerate(_JOGS, 1):
            jog = share * (axis.upper - axis.lower)
            self._operator.request(
                "mark", f"The axis will move {jog:.3g} {unit} towards max_{unit}. Mark where it is."
            )
            before = drive.position()
            if not self._jog(f"jog_{number}", share, force):
                return 0.0
            question = f"How far did it move, in {unit}, and negative if towards min_{unit}?"
            seen = self._operator.measure("axis_travel", question)
            counted = drive.position() - before  # once off, the axis may have rolled on or back
            if abs(counted) < jog / 4 and abs(seen) < jog / 4:
                continue
            scale = seen / counted if counted else np.inf
            account = f"the drive counted {counted:+.3g} {unit} and the operator saw {seen:+.3g} {unit}"
            faults = ["the axis is reversed: change `reverse`"] * (scale < 0)
            if not 1 / factor <= abs(scale) <= factor:
                key = keys_to_check(drive, "counts_per_m", "lead_m", otherwise="the driver's unit")
                faults.append(f"the position scale is off by a factor of {abs(scale):.3g}: check {key}")
            if faults:
                raise RigUnavailable(drive.name, f"{account}; {'; '.join(faults)}")
        if abs(counted) < jog / 4 <= self._farthest:
            raise RigUnavailable(
                drive.name,
                "the axis made its jogs, but rolled back each time it was switched off, so their length cannot be "
                "measured; a spring or strong cogging pulls it. Give it a little friction for these first moves",
            )
        return float(scale) if abs(counted) >= jog / 4 else 0.0

    def _weigh(self, fast: Trial, slow: Trial, follow: Callable[..., Trial]) -> None:
        """Mass and friction, for the force unit and `run --plan`. The fast move is repeated with an offset."""
        motion, estimate, aided, masses = fast.reference, self._facts["mass"], None, []
        known = min(estimate, 0.5 * self._axis.force / np.abs(motion.acceleration).max())
        for number in range(_WEIGHINGS):
            if number:
                fast = follow("speed_100", motion)
            if self._axis.force_offset:
                aided = follow("weighing", motion, lambda _: known * motion.acceleration)
            masses.append(weigh(fast, slow, aided))
            if not number and not (fast.stalls or (aided and aided.stalls)):
                break
        mass = float(np.median([mass for mass in masses if mass > 0] or [np.nan]))
        if not self._reads_force:  # what is weighed then leaves out any mass that the drive feeds forward
            self._facts["mass"] = float(np.fmax(mass, estimate))
            return
        ringing = self._force_check.ringing
        if not mass > ringing.least:  # the cycle has hidden much of it
            mass = ringing.mass
        if mass > 0:
            require_unit(self._drive, max(_LIGHTEST * mass, ringing.rough) / estimate, mass / estimate)
            self._facts |= {"mass": mass, "force_scale": mass / estimate}
        self._facts["friction"] = abs(float(np.mean(np.sign(slow.reference.velocity) * actual_force(slow))))
