"""An axis with its limits, a reference for it, and what came of following one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from bench.signals import Array, Signal

# A minimum-jerk move's peak speed and acceleration, over distance / duration and distance / duration^2.
PEAK_SPEED, PEAK_ACCELERATION = 15 / 8, 10 / 3**0.5
_LONGEST_LAG_S = 0.25  # a position gain of 4 / s: no servo axis is softer


def minimum_jerk_shape(share: Array) -> Array:
    """The share of its way that a minimum-jerk move has gone after this share of its time."""
    return share**3 * (10 - 15 * share + 6 * share**2)


@dataclass(frozen=True)
class Axis:
    """What the rig file says of an axis, in SI units. On a rotary one, read radians and torque.

    `lower` and `upper` are the ends of the travel. `speed`, `acceleration` and `force` are limits, and `cycle` is
    the time from one command to the next. `glide` makes a move within them.
    """

    lower: float
    upper: float
    speed: float
    acceleration: float
    force: float
    cycle: float
    rotary: bool = False
    datum: str = ""  # how the axis is homed; positions are comparable only under an equal datum
    force_offset: bool = True  # whether the drive takes one

    @property
    def largest_offset(self) -> float:
        """The limit of a position offset: the lag of the softest loop at full speed, within the travel."""
        return min(_LONGEST_LAG_S * self.speed, (self.upper - self.lower) / 2)

    @property
    def position_units(self) -> str:
        """Either "m" or "rad"."""
        return "rad" if self.rotary else "m"

    @property
    def force_units(self) -> str:
        """Either "N" or "N m"."""
        return "N m" if self.rotary else "N"

    def glide(self, start: float, end: float, speed: float = 0.5, acceleration: float = 0.25) -> "Reference":
        """A minimum-jerk move that peaks at no more than these fractions of the limits."""
        distance = abs(end - start)
        duration = max(
            PEAK_SPEED * distance / (speed * self.speed),
            (PEAK_ACCELERATION * distance / (acceleration * self.acceleration)) ** 0.5,
        )
        s = np.linspace(0, 1, int(duration / self.cycle) + 3)
        return Reference.through(start + (end - start) * minimum_jerk_shape(s), self.cycle)


@dataclass(frozen=True)
class Reference:
    """A desired motion from rest to rest: three equally long arrays, with one sample every `cycle` seconds.

    Make one with `Axis.glide`, or from your own positions with `Reference.through`.
    """

    position: Array
    velocity: Array
    acceleration: Array
    cycle: float

    @property
    def time(self) -> Array:
        """The seconds from the first sample to each."""
        return np.arange(len(self.position), dtype=np.float64) * self.cycle

    @classmethod
    def through(cls, position: Array, cycle: float) -> "Reference":
        """The motion through these positions, with its derivatives taken from them."""
        padded = np.pad(position, 1, mode="edge")
        return cls(position, (padded[2:] - padded[:-2]) / (2 * cycle), np.diff(padded, 2) / cycle**2, cycle)


class Command(NamedTuple):
    """What a feed-forward adds to each sample of a reference: a force offset, and an offset on the target."""

    force: Array
    offset: Array


@runtime_checkable
class Law(Protocol):
    """A feed-forward with memory. A drive has it command the approach to a start too."""

    def command(self, reference: Reference, turns: Array) -> Command:
        """The command for this motion, on an axis that has reversed at the positions `turns` before it."""


# A law, or a function that gives the force or the `Command` for each sample of a reference.
Feedforward = Law | Callable[[Reference], Array | Command]
# For several axes: a feed-forward for each, or a function of all their references that gives a part for each.
JointFeedforward = (
    Sequence[Feedforward | None]
    | Callable[[Sequence[Reference]], Sequence[Feedforward | Array | Command | None]]
)


class Readings(NamedTuple):
    """What came of a stream of commands, one value a command, aligned as in `Trial`.

    `feedforward` is the force offset as sent, and `force` the drive's actual force, NaN if it reports none.
    """

    position: Array
    feedforward: Array
    force: Array
    valid: NDArray[np.bool_]
    lateness: Array


@dataclass(frozen=True)
class Trial:
    """One pass over a reference, or several passes pieced together so that no sample is disturbed.

    `feedforward[k]` is held for the cycle in which the drive's target runs from sample k - 1 to sample k of
    the reference plus `offset`. `position[k]` and `feedback[k]` are read at the end of that cycle, so `error`
    holds no delay. Every error covers every sample, late cycles included.
    """

    axis: Axis
    reference: Reference
    position: Array
    feedforward: Array  # as sent, in the drive's steps
    feedback: Array  # the drive's actual force less the feed-forward that was acting; NaN if it reports none
    valid: NDArray[np.bool_]  # False where a cycle was late or missed
    lateness: Array  # seconds behind each cycle's deadline
    offset: Array = field(default_factory=lambda: np.zeros(0))  # as sent; zeros if none is given
    passes: tuple["Trial", ...] = ()  # those that it was pieced together from

    def __post_init__(self) -> None:
        if not len(self.offset):
            object.__setattr__(self, "offset", np.zeros(len(self.position)))

    @property
    def error(self) -> Array:
        """The reference less the measured position, at each sample."""
        return self.reference.position - self.position

    @property
    def rms_error(self) -> float:
        """The root mean square of `error`."""
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def peak_error(self) -> float:
        """The largest size of `error`."""
        return float(np.max(np.abs(self.error)))

    @property
    def raw_peak_error(self) -> float:
        """The worst error of any pass, jolts from stalls included."""
        return max(one.peak_error for one in self.passes or (self,))

    @property
    def stalls(self) -> int:
        """How often a run of late or missed cycles began, over all passes."""
        starts = (np.diff(one.valid.astype(int), prepend=1) < 0 for one in self.passes or (self,))
        return int(sum(start.sum() for start in starts))

    @property
    def missed_cycles(self) -> int:
        """How many whole cycles were lost to lateness."""
        return int(np.round(self.lateness / self.reference.cycle).sum())

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, by the names that a record stores them under."""
        length, force = self.axis.position_units, self.axis.force_units
        return {
            "time": Signal(self.reference.time, "s"),
            "reference": Signal(self.reference.position, length),
            "position": Signal(self.position, length),
            "feedforward": Signal(self.feedforward, force),
            "offset": Signal(self.offset, length),
            "feedback": Signal(self.feedback, force),
            "valid": Signal(self.valid, "1"),
            "lateness": Signal(self.lateness, "s"),
        }
