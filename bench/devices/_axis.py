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


@dataclass(frozen=True)
class Reference:
    """A desired motion from rest to rest, one sample a cycle."""

    position: Array
    velocity: Array
    acceleration: Array
    cycle: float

    @property
    def time(self) -> Array:
        return np.arange(len(self.position)) * self.cycle


# Gives the force to send along with each sample of a reference.
Feedforward = Callable[[Reference], Array]


@dataclass(frozen=True)
class Trial:
    """One pass over a reference. Sample k pairs the k-th command with the state read when it was due."""

    axis: Axis
    reference: Reference
    position: Array
    feedforward: Array  # as sent: clamped and quantised
    feedback: Array  # the drive's actual force less the feed-forward that was acting
    valid: NDArray[np.bool_]  # False where a cycle was late or missed
    lateness: Array  # seconds behind each cycle's deadline

    @property
    def error(self) -> Array:
        return self.reference.position - self.position

    @property
    def rms_error(self) -> float:
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def peak_error(self) -> float:
        return float(np.max(np.abs(self.error)))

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
