"""Where an arm is, and where it may go."""

from dataclasses import dataclass

from bench.settings import Positive, Settings, Vector3
from bench.signals import Array


@dataclass(frozen=True)
class Pose:
    """The tool in the arm's base frame: metres, and a 3 x 3 rotation matrix."""

    position: Array
    rotation: Array


class ArmLimits(Settings):
    """The table `[arm.limits]`. No limit has a default."""

    box_min_m: Vector3
    box_max_m: Vector3
    step_m: Positive
    speed_m_s: Positive
    acceleration_m_s2: Positive
