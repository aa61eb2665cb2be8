"""The table `[servo]` of a rig file."""

import pkgutil
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, StrictBool, model_validator

from bench.errors import RigFileError
from bench.settings import Positive, Settings, Vector3

Count = Annotated[int, Field(ge=1, le=10_000)]
Baseline = Literal["local_linear", "affine", "calibrated", "broyden", "interaction", "published"]
ALL_METHODS = ("learned", *get_args(Baseline))
TURNING_POSES = {3: 300, 4: 600, 6: 1500}  # by the number of axes


class ServoSettings(Settings):
    """How the arm explores, and how its models are tested. Every key has a default."""

    start_m: Vector3 | None = None
    plane: Literal["xy", "xz", "yz"] = "xy"
    axes: Literal["xy", "xy-angle", "xyz-angle", "all"] = "xy"
    depth_m: Positive = 0.2
    turn_deg: Annotated[float, Field(ge=2, le=150)] = 35.0
    tilt_deg: Annotated[float, Field(ge=1, le=30)] = 9.0
    margin_px: Positive = 40.0
    frames: Annotated[int, Field(ge=1, le=100)] = 2
    patience_s: Annotated[float, Field(ge=0, le=600)] = 3.0

    planar_poses: Annotated[int, Field(ge=60, le=2000)] = 331
    stereo_poses: Annotated[int, Field(ge=200, le=2000)] = 600
    turning_poses: Annotated[int, Field(ge=100, le=4000)] | None = None
    few_poses: Annotated[int, Field(ge=60, le=2000)] = 80
    response_poses: Annotated[int, Field(ge=60, le=2000)] = 80
    placements: Annotated[int, Field(ge=1, le=50)] = 12
    least_coverage: Annotated[float, Field(ge=0, le=1)] = 0.6

    learner: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] = "bench.control.servoing:default_learner"
    baselines: tuple[Baseline, ...] | None = None
    local_models: Annotated[int, Field(ge=1, le=1000)] = 64

    scatter_observations: Annotated[int, Field(ge=10, le=10_000)] = 40
    steps: Count = 200
    stereo_steps: Count | None = None
    step_px: Positive = 50.0
    max_step_px: Positive = 100.0
    tolerance_px: Positive = 0.5
    max_steps: Count = 40
    runs: Count = 10
    path_points: Annotated[int, Field(ge=10, le=10_000)] = 80
    verify_steps: Count = 20
    target_moves: StrictBool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.step_px > self.max_step_px:
            raise ValueError(f"step_px ({self.step_px:g}) is above max_step_px ({self.max_step_px:g})")
        return self

    def make_learner(self) -> Any:
        """A new estimator for the method `learned`."""
        try:
            estimator = pkgutil.resolve_name(self.learner)()
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise RigFileError(f"servo.learner: cannot call {self.learner!r}: {error}") from error
        if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
            raise RigFileError(f"servo.learner: {self.learner!r} returned no scikit-learn estimator")
        return estimator

    def methods(self, full: bool = False) -> tuple[str, ...]:
        """`learned`, then the baselines that it is compared with."""
        if self.baselines is not None:
            return ("learned", *dict.fromkeys(self.baselines))
        return ALL_METHODS if full else ("learned", "local_linear", "calibrated" if self.turns else "affine")

    @property
    def turns(self) -> bool:
        """Whether the tool turns."""
        return self.axes != "xy"

    @property
    def normal(self) -> int:
        """The base axis that stands square to the plane."""
        return next(axis for axis, letter in enumerate("xyz") if letter not in self.plane)

    def axis_numbers(self, n_cameras: int) -> tuple[int, ...]:
        """The axes of a `PoseSpace`: the plane's two, the depth, the turn about it, and the two tilts."""
        plane = ["xyz".index(letter) for letter in self.plane]
        depth = [self.normal] * (n_cameras > 1 or self.axes in ("xyz-angle", "all"))
        angles = [self.normal] * self.turns + plane * (self.axes == "all")
        return (*plane, *depth, *(3 + axis for axis in angles))

    def pose_count(self, n_cameras: int) -> int:
        """The budget for training."""
        if self.turns:
            return self.turning_poses or TURNING_POSES[len(self.axis_numbers(n_cameras))]
        return self.planar_poses if n_cameras == 1 else self.stereo_poses

    def response_count(self, n_cameras: int) -> int:
        """The budget for measuring the response, which grows with the axes."""
        return self.response_poses * (len(self.axis_numbers(n_cameras)) - 1)

    def step_count(self, n_cameras: int) -> int:
        """How many single steps an experiment with so many cameras makes."""
        return self.steps if n_cameras == 1 else self.stereo_steps or self.steps
