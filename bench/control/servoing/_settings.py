"""The table `[servo]` of a rig file."""

from typing import Annotated, Literal

from pydantic import Field

from bench.settings import Positive, Settings, Vector3


class ServoSettings(Settings):
    """How the arm explores, and how its models are tested. Every key has a default."""

    start_m: Vector3 | None = None
    plane: Literal["xy", "xz", "yz"] = "xy"
    planar_poses: Annotated[int, Field(ge=40, le=2000)] = 331
    stereo_poses: Annotated[int, Field(ge=100, le=2000)] = 600
    frames: Annotated[int, Field(ge=1, le=100)] = 2
    step_px: Positive = 50.0
