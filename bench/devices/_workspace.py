"""Where an arm is, and where it may go."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from bench.settings import Positive, Settings, Vector3
from bench.signals import Array

# A value this large was given in millimetres.
_BEYOND_ANY_ARM = {"box_min_m": 10, "box_max_m": 10, "step_m": 5, "speed_m_s": 5, "acceleration_m_s2": 50}


@dataclass(frozen=True)
class Pose:
    """The tool in the arm's base frame: metres, and a 3 x 3 rotation matrix."""

    position: Array
    rotation: Array


class ArmLimits(Settings):
    """The table `[arm.limits]`. Only the two budgets for a whole run may be left out."""

    box_min_m: Vector3
    box_max_m: Vector3
    step_m: Positive
    speed_m_s: Positive
    acceleration_m_s2: Positive
    travel_per_run_m: Positive | None = None
    time_per_run_s: Positive | None = None

    @model_validator(mode="after")
    def _is_a_box_in_metres(self) -> Self:
        for axis, lower, upper in zip("xyz", self.box_min_m, self.box_max_m, strict=True):
            if lower > upper:
                raise ValueError(f"box_min_m is above box_max_m in {axis}: {lower:g} > {upper:g}")
        for key, beyond in _BEYOND_ANY_ARM.items():
            if np.max(np.abs(getattr(self, key))) >= beyond:
                raise ValueError(f"{key} is beyond any arm; give metres, not millimetres")
        return self

    @property
    def centre(self) -> Array:
        return np.add(self.box_min_m, self.box_max_m) / 2

    def contains(self, position: ArrayLike, margin: float = 0.0) -> bool:
        """Whether a position is in the box or within `margin` of it. NaN is not."""
        sides = zip(self.box_min_m, np.asarray(position).tolist(), self.box_max_m, strict=True)
        return all(lower - margin <= value <= upper + margin for lower, value, upper in sides)

    def clip(self, position: ArrayLike) -> Array:
        """The nearest position in the box."""
        return np.minimum(np.maximum(position, self.box_min_m), self.box_max_m)

    def steps(self, distance: float) -> int:
        """Into how many equal steps a move is cut."""
        return max(1, math.ceil(distance / self.step_m - 1e-9))

    def move_time(self, distance: float, speed: float | None = None) -> float:
        """The least time that a move takes, coming to rest after each step. Settling comes on top."""
        steps, speed, acceleration = self.steps(distance), speed or self.speed_m_s, self.acceleration_m_s2
        step = distance / steps
        if step * acceleration < speed**2:
            return steps * 2 * math.sqrt(step / acceleration)
        return steps * (step / speed + speed / acceleration)
