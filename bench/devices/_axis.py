"""An axis with its limits, a reference for it, and what came of following one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.signals import Array, Signal


@dataclass(frozen=True)
class Axis:
    """What the rig file says of an axis. On a rotary one, read radians and torque."""

    lower: float
    upper: float
    speed: float
    acceleration: float
    force: float
    cycle: float
    rotary: bool = False
    datum: str = ""  # how the axis is homed; positions are comparable only under an equal datum

    @property
    def position_units(self) -> str:
        return "rad" if self.rotary else "m"

    @property
    def force_units(self) -> str:
        return "N m" if self.rotary else "N"

    def glide(self, start: float, end: float, speed: float = 0.5, acceleration: float = 0.25) -> "Reference":
        """A minimum-jerk move that peaks at no more than these fractions of the limits."""
        distance = abs(end - start)
        duration = max(
            1.875 * distance / (speed * self.speed),
            (5.774 * distance / (acceleration * self.acceleration)) ** 0.5,
        )
        s = np.linspace(0, 1, int(duration / self.cycle) + 3)
        return Reference.through(start + (end - start) * s**3 * (10 - 15 * s + 6 * s**2), self.cycle)


@dataclass(frozen=True)
class Reference:
    """A desired motion from rest to rest, one sample a cycle."""

    position: Array
    velocity: Array
    acceleration: Array
    cycle: float

    @property
    def time(self) -> Array:
        return np.arange(len(self.position), dtype=np.float64) * self.cycle

    @classmethod
    def through(cls, position: Array, cycle: float) -> "Reference":
        """The motion through these positions, with its derivatives taken from them."""
        padded = np.pad(position, 1, mode="edge")
        return cls(position, (padded[2:] - padded[:-2]) / (2 * cycle), np.diff(padded, 2) / cycle**2, cycle)


# Gives the force to send along with each sample of a reference.
Feedforward = Callable[[Reference], Array]


@dataclass(frozen=True)
class Trial:
    """One pass over a reference.

    `feedforward[k]` is held for the cycle in which the drive's target runs from reference sample k - 1 to
    sample k. `position[k]` and `feedback[k]` are read at the end of that cycle, so `error` holds no delay.
    """

    axis: Axis
    reference: Reference
    position: Array
    feedforward: Array  # as sent, in the drive's steps
    feedback: Array  # the drive's actual force less the feed-forward that was acting
    valid: NDArray[np.bool_]  # False where a cycle was late or missed
    lateness: Array  # seconds behind each cycle's deadline

    @property
    def error(self) -> Array:
        return self.reference.position - self.position

    @property
    def rms_error(self) -> float:
        """Over the valid samples, like `peak_error`. NaN if there are none."""
        return float(np.sqrt(np.mean(self.error[self.valid] ** 2))) if self.valid.any() else np.nan

    @property
    def peak_error(self) -> float:
        return float(np.max(np.abs(self.error[self.valid]))) if self.valid.any() else np.nan

    @property
    def missed_cycles(self) -> int:
        return int(np.round(self.lateness / self.reference.cycle).sum())

    def signals(self) -> dict[str, Signal]:
        length, force = self.axis.position_units, self.axis.force_units
        return {
            "time": Signal(self.reference.time, "s"),
            "reference": Signal(self.reference.position, length),
            "position": Signal(self.position, length),
            "feedforward": Signal(self.feedforward, force),
            "feedback": Signal(self.feedback, force),
            "valid": Signal(self.valid, "1"),
            "lateness": Signal(self.lateness, "s"),
        }
