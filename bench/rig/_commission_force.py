"""Commissioning's checks on force: the sign and unit of the drive's reading, and of its force offset."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from bench.devices import Drive, Reference, Trial
from bench.errors import RigUnavailable
from bench.signals import Array

from ._commission_evidence import (
    JOLT_S,
    Repeats,
    Ringing,
    actual_force,
    friction_of,
    is_firm,
    offset_in_drive_law,
    offset_in_kicks,
    ringing_of,
)

Keep = Callable[[str, Trial], Trial]  # records a trial under a name, and returns it

_MASS_FACTOR = 3.0  # a person's estimate of a mass is rough
_OFFSET_FACTOR = 2.0  # by which the offset may seem off; sound drives stay well inside
# The doubt that a fitted scale is given. So many, since the steps of an encoder also bias the fit.
_STANDARD_ERRORS = 5.0
_KICKS_ERR_LOW = 1.5  # friction takes from what kicks show of the offset, by about this factor
_SHARE = 0.3  # of the limits of acceleration and force, for a shake or a tap
_REACH = 0.01  # of the travel, for a shake or a tap
_SPEED_SHARE = 0.2  # of the speed limit

_SWEEP_REACH = 0.03  # of the travel: as far as the jog that the operator has seen
_SWEEP_S = 1.0  # each way, at least
_LONG_SWEEPS = (0.4, 0.5, 0.6)  # of the speed limit, each in turn until friction shows firmly
_MAJORITY = 2  # the lead that weak witnesses need: each long sweep has one vote, and ringing two
_SHAKE_HZ = 12.0  # below the resonances of most axes
_TONES = (0.4, 0.7, 1.0)  # of that
_TONE_S = 1.0
_PUSH_SHARE = 0.6  # of the force limit, which leaves the loop some
_PAIRS = 8  # of taps or kicks, one each way
_SIGNS = np.tile([1.0, -1.0], _PAIRS)
_TAP_S = 0.016  # to speed up, and again to stop: short enough to set any loop ringing
_KICK_CYCLES = 8
_FIRST_KICK = 0.001  # of the push, so that an offset in a wildly wrong unit starts small
_LEAST_GROWTH, _MOST_GROWTH = 2.0, 10.0  # from one size of kick to the next
_KICK_REACH = 0.003  # of the travel: a third of the least default following-error window

_TINY = float(np.finfo(float).tiny) ** 0.5  # safe to divide by, and to square
_SHORTEST_CYCLE_S = 0.001
_SHORTEN = ". If all is right, shorten cycle_s: a stiff loop is seen poorly through a long cycle"


def keys_to_check(drive: Drive, *keys: str, otherwise: str) -> str:
    """Those of these keys that the drive's table has, as they are called on its kind of axis."""
    settings = getattr(drive, "settings", None)
    known = [key for key in keys if hasattr(settings, key)]
    names = [settings.twins.get(key, key) if drive.axis.rotary else key for key in known if settings]
    return " and ".join(names) or otherwise


def force_keys(drive: Drive) -> str:
    """What decides the unit of force."""
    return keys_to_check(
        drive, "rated_force_unit_n", "rated_force_n", otherwise="the drive's torque constant"
    )


def require_unit(drive: Drive, most: float, least: float) -> None:
    """Refuse a mass that is known to lie between these multiples of the operator's estimate, if it is far off."""
    if most < 1 / _MASS_FACTOR or least > _MASS_FACTOR:
        hint = _SHORTEN if most < 1 and drive.axis.cycle > _SHORTEST_CYCLE_S else ""
        raise RigUnavailable(
            drive.name,
            f"the axis takes {most if most < 1 else least:.2g} times the force that its mass explains; "
            f"the force unit is wrong: check {force_keys(drive)}, and your estimate of the mass{hint}",
        )


class ForceCheck:
    """Small, weak moves about where the axis stands. `force` is their limit, `mass` the operator's estimate.

    The reading and the offset each get their sign from evidence of their own, and neither passes without it.
    """

    def __init__(self, drive: Drive, keep: Keep, force: float, mass: float) -> None:
        self._drive, self._keep, self._force, self._mass = drive, keep, force, mass
        axis = self._axis = drive.axis
        self._travel = axis.upper - axis.lower
        self._acceleration = _SHARE * min(axis.acceleration, force / mass)
        self._omegas = 2 * np.pi * min(_SHAKE_HZ, 0.05 / axis.cycle) * np.array(_TONES)
        swings = np.minimum(self._acceleration / self._omegas, _SPEED_SHARE * axis.speed) / self._omegas
        self._swings = np.minimum(swings, _REACH * self._travel)
        time = np.arange(round(_TONE_S / axis.cycle)) * axis.cycle
        self._probes = np.hanning(len(time)) * np.exp(-1j * np.outer(self._omegas, time))
        self._largest_kick = 0.0
        self._read_right = False  # firm friction has shown the reading's sign to be right
        self.ringing = Ringing()

    def near_here(self, reads_force: bool) -> dict[str, float]:
        """Raises `RigUnavailable` for a wrong sign or unit; returns the offset's scale if it can be measured.

        The offset's sign is settled here. The reading's may stay open until `over_travel`.
        """
        axis = self._axis
        if not reads_force:
            if axis.force_offset:
                self._require_offset_forwards(self._kick(strongest=_MASS_FACTOR))
            return {}
        way = _SWEEP_REACH * self._travel
        speed = min(way / _SWEEP_S, _SPEED_SHARE * axis.speed)
        sweep = self._jog("sweep", self._there_and_back(way, speed, self._acceleration), None)
        self._hear_friction(sweep)
        jolts, still_from = (self._kick(), 1) if axis.force_offset else self._tap()
        self.ringing = ringing_of(jolts, still_from, axis.cycle, load=actual_force(sweep).std())
        if self.ringing.mass < 0 and self._read_right:
            self.ringing = Ringing()  # friction is the better witness
        if axis.force_offset:
            self._require_offset_forwards(jolts)
        if (
            self.ringing.mass < 0
        ):  # the reading is most likely reversed, and would mislead the checks of scale
            return {}
        shake = self._shake()
        if not axis.force_offset:
            return {}
        if 0 < self.ringing.mass < self._mass / _MASS_FACTOR:
            # The shake found more mass, so a resonance faster than the cycle is in the readings, and spoils both fits.
            return {}
        applied, doubt = offset_in_drive_law(self._push(shake))
        # Its sign would only repeat the reading's, which may still be open.
        applied, doubt = abs(applied), _STANDARD_ERRORS * doubt
        if self.ringing.mass:  # with so little friction that fit can be far off
            least = offset_in_kicks(jolts, self.ringing.mass, axis.cycle)
            applied, doubt = min(max(applied, least), _KICKS_ERR_LOW * least), 0.0
        # A coarse encoder can bury the offset in the loop's noise. Then only a gross error is refused.
        measured = doubt < applied / _OFFSET_FACTOR
        margin = 0.0 if measured else doubt
        if applied + margin < 1 / _OFFSET_FACTOR or applied - margin > _OFFSET_FACTOR:
            self._refuse_offset(f"about {applied:.2g} times the feed-forward force", self._if_long_cycle())
        return {"force_offset_scale": applied} if measured else {}

    def over_travel(self, follow: Callable[[str, Reference], Trial], start: float, end: float) -> None:
        """Settle the reading's sign if friction has not done so yet: there is more of it at speed.

        The operator has seen the axis go from `start` to `end` and back.
        """
        votes = 2 * np.sign(self.ringing.mass)
        for number, share in enumerate(_LONG_SWEEPS, 1):
            if not self._read_right:
                limits = share * self._axis.speed, share * self._axis.acceleration / 2
                path = Reference.through(start + self._there_and_back(end - start, *limits), self._axis.cycle)
                votes += np.sign(self._hear_friction(follow(f"long_sweep_{number}", path)))
        if self._read_right or votes >= _MAJORITY:
            return
        if votes <= -_MAJORITY:
            self._refuse_reading()
        self._refuse(
            "the sign of the drive's force cannot be told: its reading follows neither friction nor "
            f"acceleration clearly. Check that the drive reports a force with a sign{self._if_long_cycle()}"
        )

    def _hear_friction(self, sweep: Trial) -> float:
        """The sweep's friction. If it is firm, it settles the reading's sign, either way."""
        friction = friction_of(sweep)
        if is_firm(friction, sweep):
            if friction < 0:
                self._refuse_reading()
            self._read_right = True
        return friction

    def _there_and_back(self, way: float, speed: float, acceleration: float) -> Array:
        """At a steady speed of at most this, but for ramps that take a tenth of the way and a sixth of the time."""
        speed = min(speed, (0.2 * way * acceleration) ** 0.5)
        cycles = int(1.2 * way / speed / self._axis.cycle) + 1
        steps = np.interp(np.arange(cycles + 1) / cycles, [0, 1 / 6, 5 / 6, 1], [0, 1, 1, 0])
        there = way * np.cumsum(steps) / steps.sum()
        return np.append(there, there[::-1])

    def _kick(self, strongest: float = np.inf) -> Repeats:
        """Steps in the offset, which grow from very small until the axis goes far enough.

        One that moves it over `strongest` times as far as it would a free mass is refused.
        """
        cycle, push = self._axis.cycle, _PUSH_SHARE * self._force
        shape = np.zeros(round(JOLT_S / cycle))
        shape[1 : _KICK_CYCLES + 1] = 1.0
        way_per_force = np.mean((cycle * np.arange(1, _KICK_CYCLES + 1)) ** 2) / 2 / self._mass
        size, number = _FIRST_KICK * push, 1
        while True:
            force = np.ravel(np.outer(size * _SIGNS, shape))
            trial = self._jog(f"kick_{number}", np.zeros(len(force)), force)
            kicks = Repeats.of(trial, _PAIRS, _KICK_CYCLES + 1)
            # A kick below one step of the drive's force is not sent, and can show nothing.
            free_way = way_per_force * np.abs(trial.feedforward).max()
            moved = kicks.way if free_way else 0.0
            if free_way and moved > strongest * free_way:
                self._refuse_offset(f"at least {moved / free_way:.2g} times the feed-forward force")
            # An axis that sticks gets all the force under which it jogged.
            most = push if moved else self._force
            room = _KICK_REACH * self._travel / max(float(np.ptp(trial.position)) / 2, _TINY)
            if size >= most or (moved and room < _LEAST_GROWTH):
                self._largest_kick = size
                return kicks
            size, number = min(size * min(max(room, _LEAST_GROWTH), _MOST_GROWTH), most), number + 1

    def _require_offset_forwards(self, kicks: Repeats) -> None:
        """A kick moves the axis its own way, whatever the loop and the reading do."""
        if kicks.way < 0:
            # Unless the reading is known to be right, it is most likely reversed too.
            read_right = self._read_right or self.ringing.mass > 0
            has_key = not read_right and keys_to_check(self._drive, "reverse_force", otherwise="")
            self._refuse_offset(
                "the feed-forward force the wrong way", ", or change `reverse_force`" * bool(has_key)
            )
        if not kicks.way:
            self._refuse_offset(
                "no feed-forward force that shows in the motion, so its sign cannot be told",
                f" and {force_keys(self._drive)}, or set force_offset = false",
            )

    def _tap(self) -> tuple[Repeats, int]:
        """Short, sharp moves of the target, for a drive that takes no kicks; also the cycle in which each ends."""
        axis, acceleration = self._axis, self._acceleration
        seconds = min(
            _TAP_S, (_REACH * self._travel / acceleration) ** 0.5, _SPEED_SHARE * axis.speed / acceleration
        )
        cycles = max(1, int(seconds / axis.cycle))
        shape = np.zeros(round(JOLT_S / axis.cycle))
        shape[1 : 2 * cycles + 1] = np.repeat([1.0, -1.0], cycles) * min(1.0, seconds / axis.cycle) ** 2
        speed = np.cumsum(np.outer(_SIGNS, shape)) * acceleration * axis.cycle
        trial = self._jog("tap", np.cumsum(speed) * axis.cycle, None)
        return Repeats.of(trial, _PAIRS, 2 * cycles + _KICK_CYCLES + 1), 2 * cycles

    def _shake(self) -> Trial:
        """Tones in the target, which check the unit of force against the operator's estimate of the mass."""
        shake = self._jog("shake", self._waves(self._swings), None)
        # A stiff loop on a long cycle hides mass from the shake. Ringing misses any that is behind a spring.
        masses, rough, least = self._masses(shake), self.ringing.rough, self.ringing.least
        most = max(np.abs(masses).max(), rough / self._mass)
        require_unit(self._drive, most, least / self._mass or masses.real.min())
        return shake

    def _push(self, shake: Trial) -> Trial:
        """The same tones in the offset, as large as the loop's own force for an error of their size."""
        stiffness = np.abs(self._tones(actual_force(shake))) / self._least(self._tones(shake.error))
        sizes = np.clip(stiffness * self._swings, self._mass * self._acceleration, _PUSH_SHARE * self._force)
        # An offset in too large a unit has kept the kicks small, and must keep this small too.
        sizes = np.minimum(sizes, self._largest_kick)
        return self._jog("push", np.zeros(len(shake.position)), self._waves(sizes))

    def _if_long_cycle(self) -> str:
        return _SHORTEN * (self._axis.cycle > _SHORTEST_CYCLE_S)

    def _refuse(self, cause: str) -> NoReturn:
        raise RigUnavailable(self._drive.name, cause)

    def _refuse_reading(self) -> NoReturn:
        has_key = keys_to_check(self._drive, "reverse_force", otherwise="")
        remedy = "change `reverse_force`" if has_key else "check its set-up"
        self._refuse(f"the drive's force has the wrong sign: {remedy}")

    def _refuse_offset(self, what: str, more: str = "") -> NoReturn:
        key = keys_to_check(self._drive, "force_offset_factor", otherwise="the drive's scale for it")
        self._refuse(f"the drive applies {what}: check {key}{more}")

    def _jog(self, name: str, position: Array, force: Array | None) -> Trial:
        reference = Reference.through(position, self._axis.cycle)
        return self._keep(
            name, self._drive.jog(reference, self._force, None if force is None else lambda _: force)
        )

    def _waves(self, sizes: Array) -> Array:
        """The tones one after the other, each swelling and fading."""
        return np.ravel(sizes[:, None] * -self._probes.imag)

    def _tones(self, signal: Array) -> Array:
        """The complex amplitude of each tone in a signal."""
        rows = signal.reshape(self._probes.shape)
        rows = rows - np.average(rows, axis=1, weights=np.abs(self._probes[0]), keepdims=True)
        return np.sum(rows * self._probes, axis=1)

    @staticmethod
    def _least(values: Array) -> Array:
        """Sizes that are safe to divide by."""
        return np.maximum(np.abs(values), _TINY)

    def _masses(self, trial: Trial) -> Array:
        """Force over acceleration at each tone, in units of the operator's estimate.

        Friction adds to its size, and a spring takes from its real part, so those two bracket the mass.
        """
        acceleration = -(self._omegas**2) * self._tones(trial.position)
        return (
            self._tones(actual_force(trial))
            * acceleration.conj()
            / self._least(acceleration) ** 2
            / self._mass
        )
