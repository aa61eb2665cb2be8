"""Jerk-limited motions from rest to rest."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bench.devices import PEAK_ACCELERATION, PEAK_SPEED, Axis, Reference, minimum_jerk_shape
from bench.signals import Array

from ._settings import MotorSettings

_STRETCH_S = 2.0  # at full speed, and at least two turns: what is trained of an axis that turns for ever
_ENDLESS = 3  # such stretches: a rotary axis with more travel is taken to turn for ever


def hold(position: float, duration: float, cycle: float) -> Reference:
    """Standing still."""
    rest = np.zeros(round(duration / cycle) + 1)
    return Reference(rest + position, rest, rest, cycle)


def minimum_jerk(start: float, end: float, duration: float, cycle: float) -> Reference:
    """The fifth-order move. Its duration is rounded up to whole cycles."""
    u, duration = _grid(duration, cycle)
    distance = end - start
    return Reference(
        start + distance * minimum_jerk_shape(u),
        distance / duration * 30 * (u * (1 - u)) ** 2,
        distance / duration**2 * 60 * u * (1 - u) * (1 - 2 * u),
        cycle,
    )


def join(references: Iterable[Reference]) -> Reference:
    """One after another. Each starts where the one before it ends."""
    first, *rest = references
    position, velocity, acceleration = (
        np.concatenate([getattr(first, name), *(getattr(reference, name)[1:] for reference in rest)])
        for name in ("position", "velocity", "acceleration")
    )
    return Reference(position, velocity, acceleration, first.cycle)


def duration_of(reference: Reference) -> float:
    """How long it takes to send, in seconds: one cycle for each sample."""
    return len(reference.position) * reference.cycle


def jerk_of(reference: Reference) -> Array:
    """The central differences of its acceleration."""
    if len(reference.acceleration) < 2:
        return np.zeros_like(reference.acceleration)
    return np.gradient(reference.acceleration, reference.cycle)


def _grid(duration: float, cycle: float) -> tuple[Array, float]:
    cycles = max(math.ceil(duration / cycle - 1e-9), 2)
    return np.linspace(0, 1, cycles + 1), cycles * cycle


@dataclass(frozen=True)
class Planner:
    """Makes moves that keep to these limits."""

    lower: float
    upper: float
    speed: float
    acceleration: float
    jerk: float
    cycle: float
    endless: bool = False  # whether this is only a stretch of an axis that turns for ever

    @classmethod
    def of(cls, axis: Axis, settings: MotorSettings, stretch: int = 0) -> "Planner":
        """The share of the axis's limits that the settings allow.

        Of a rotary axis with too many turns to cover, it is one stretch near zero, or a later one.
        """
        margin = (axis.upper - axis.lower) * (1 - settings.travel_fraction) / 2
        lower, upper = axis.lower + margin, axis.upper - margin
        acceleration = axis.acceleration * settings.acceleration_fraction
        speed, jerk = axis.speed * settings.speed_fraction, acceleration / settings.jerk_time_s
        length = max(_STRETCH_S * speed, 2 * 2 * math.pi)
        if endless := axis.rotary and upper - lower > _ENDLESS * length:
            margin = min(margin, length / 10)
            lower = min(max(0.0, axis.lower + margin), axis.upper - margin - 2 * length) + stretch * length
            upper = lower + length
        return cls(lower, upper, speed, acceleration, jerk, axis.cycle, endless)

    @property
    def travel(self) -> float:
        """The length of the stretch that moves may use."""
        return self.upper - self.lower

    def at(self, fraction: float) -> float:
        """The position this far along the travel."""
        return min(self.lower + fraction * self.travel, self.upper)

    def move(self, start: float, end: float, duration: float = 0.0) -> Reference:
        """A minimum-jerk move that takes `duration`, or as much longer as the limits need."""
        distance = abs(end - start)
        shortest = max(
            PEAK_SPEED * distance / self.speed,
            math.sqrt(PEAK_ACCELERATION * distance / self.acceleration),
            math.cbrt(60 * distance / self.jerk),
        )
        return minimum_jerk(start, end, max(duration, shortest), self.cycle)

    def sweep(self, start: float, end: float, speed: float) -> Reference:
        """Ramp up, cruise and ramp down; slower than `speed` if the limits or the distance demand it."""
        distance = abs(end - start)
        speed = min(
            speed,
            self.speed,
            math.sqrt(distance * self.acceleration / 1.5),
            math.cbrt(distance**2 * self.jerk / 6),
        )
        ramp = max(1.5 * speed / self.acceleration, math.sqrt(6 * speed / self.jerk))
        u, duration = _grid(ramp + distance / speed, self.cycle)
        time, speed = u * duration, (end - start) / (duration - ramp)
        rise, fall = np.minimum(time / ramp, 1), np.minimum((duration - time) / ramp, 1)
        cruised = np.clip(time, ramp, duration - ramp) - ramp
        ramped = ramp * (rise**3 * (1 - rise / 2) + 0.5 - fall**3 * (1 - fall / 2))
        return Reference(
            np.clip(start + speed * (cruised + ramped), min(start, end), max(start, end)),
            speed * (rise**2 * (3 - 2 * rise) + fall**2 * (3 - 2 * fall) - 1),
            6 * speed / ramp * (rise * (1 - rise) - fall * (1 - fall)),
            self.cycle,
        )
