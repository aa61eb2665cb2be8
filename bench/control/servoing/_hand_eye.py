"""An arm and the cameras that watch its target, as one thing to move and to look through."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bench.devices import Arm, Camera, Frame, Operator, Pose
from bench.errors import DetectionError, RigFileError
from bench.signals import Array
from bench.vision import TargetFinder

from ._features import centres
from ._settings import ServoSettings
from ._space import pose_matrix, turned

if TYPE_CHECKING:
    from ._play import Play

DISAGREEMENT_PX = 10.0  # between the frames of one observation
SQUARE_DEG = 2.0  # how far the tool's axis may be from the plane's normal, if it turns but cannot tilt


class View(NamedTuple):
    """The tool's measured pose (4 x 4), and the pixels of the target's points in each camera in turn."""

    pose: Array
    pixels: Array

    @property
    def position(self) -> Array:
        """The tool's (x, y, z), in m."""
        return self.pose[:3, 3]


class HandEye:
    """The arm on the axes of `settings.axes`. A second camera adds the depth, if those lack it.

    A tool that never turns follows the target's centre, and one that turns all its points. `start` defaults to
    the setting `start_m`, and that to where the arm stands. Training may ask the `operator` to move the part.

    `approach` is the last stretch of every move, in m along and in rad about the base's x, y and z. It is zero
    until `measure_play` finds backlash.
    """

    def __init__(
        self,
        arm: Arm,
        cameras: Sequence[Camera],
        finder: TargetFinder,
        settings: ServoSettings,
        start: ArrayLike | None = None,
        operator: Operator | None = None,
    ) -> None:
        self.arm = arm
        self.cameras = list(cameras)
        self.settings = settings
        self.operator = operator
        self.axes = settings.axis_numbers(len(self.cameras))
        self.image_sizes = np.array([camera.size for camera in self.cameras], dtype=float)
        self.frame: Frame | None = None  # the newest of the first camera
        self.play: Play | None = None
        self.approach = np.zeros(6)
        self._finder = finder
        if start is None and settings.start_m and not arm.limits.contains(settings.start_m):
            raise RigFileError(f"servo.start_m: {list(settings.start_m)} is outside the box of arm.limits")
        here = arm.pose()
        self.start = np.array((settings.start_m or here.position) if start is None else start, dtype=float)
        self.rotation = here.rotation  # the tool's, at the start
        if settings.turns:
            middle = arm.limits.rotation(np.zeros(3))
            self._require_turns(middle)
            self.rotation = middle if settings.start_m else arm.limits.clip_rotation(here.rotation)
        if 4 * settings.margin_px > self.image_sizes.min():
            raise RigFileError(f"servo.margin_px: {settings.margin_px:g} leaves too little of the image")

    def _require_turns(self, middle: Array) -> None:
        limits, axes = self.arm.limits, f"servo.axes = {self.settings.axes!r}"
        if not limits.turn or (len(self.axes) == 6 and not limits.tilt):
            raise RigFileError(f"{axes} needs arm.limits.{'tilt_deg' if limits.turn else 'turn_deg'}")
        if abs(middle[self.settings.normal, 2]) < np.cos(np.radians(SQUARE_DEG)):
            raise RigFileError(
                f"{axes} turns the tool about its own z axis, which arm.limits.orientation_deg must set square "
                f"to servo.plane ({self.settings.plane!r})"
            )
        if len(self._finder.layout) < 2:
            raise RigFileError(
                f"{axes} needs a target that shows its angle: set target.kind to a marker or pattern"
            )

    @property
    def start_pose(self) -> Array:
        """The tool's pose at the start, as a 4 x 4 matrix."""
        return pose_matrix(self.start, self.rotation)

    def reach(self) -> Array:
        """Two rows: how far below and above the start's each coordinate is explored, within the arm's limits."""
        limits, settings, normal = self.arm.limits, self.settings, self.settings.normal
        reach = np.zeros((2, 6))
        reach[:, :3] = np.array([limits.box_min_m, limits.box_max_m]) - self.start
        wanted = np.full(6, np.inf)
        wanted[normal] = settings.depth_m / 2
        if settings.turns:
            *tilt, turn = limits.angles(self.rotation)
            # Both tilts at once must fit into the cone.
            reach[:, 3:] = np.array([[-1], [1]]) * max(limits.tilt - np.hypot(*tilt), 0.0) / 2**0.5
            turns = (np.array([-1, 1]) * limits.turn - turn) * np.sign(self.rotation[normal, 2])
            reach[:, 3 + normal] = np.sort(turns)
            wanted[3:], wanted[3 + normal] = np.radians([settings.tilt_deg]), np.radians(settings.turn_deg)
        reach[0] = np.minimum(reach[0] + self.approach, 0.0)
        return reach.clip(-wanted, wanted)[:, self.axes]

    def permits(self, pose: Array) -> bool:
        """Whether the arm can take a pose, and approach it, without being held back by its limits."""
        limits, turns = self.arm.limits, self.settings.turns
        return all(
            limits.contains(end[:3, 3], 1e-9) and (not turns or limits.permits(end[:3, :3]))
            for end in (pose, self._run_up(pose))
        )

    def move_to(self, target: ArrayLike) -> Array:
        """Go to the permitted pose nearest to a pose or a position; return the measured pose."""
        pose = pose_matrix(target, self.rotation) if np.ndim(target) == 1 else np.asarray(target, dtype=float)
        if self.approach.any():
            self._go(self._run_up(pose))
        return self._go(pose)

    def _run_up(self, pose: Array) -> Array:
        return pose_matrix(pose[:3, 3] - self.approach[:3], turned(-self.approach[3:]) @ pose[:3, :3])

    def _go(self, pose: Array) -> Array:
        limits = self.arm.limits
        position = limits.clip(pose[:3, 3])
        reached = self.arm.move_to(
            Pose(position, limits.clip_rotation(pose[:3, :3])) if self.settings.turns else position
        )
        return pose_matrix(reached.position, reached.rotation)

    def look(self, near: Array | None = None) -> Array:
        """One observation: the pixels of each camera's points in turn, averaged over `frames` frames."""
        find = self._finder.features if self.settings.turns else self._finder.find
        expected = [None] * len(self.cameras) if near is None else centres(near, len(self.cameras))
        pixels: list[Array] = []
        for camera, centre in zip(self.cameras, expected, strict=True):
            frames = camera.frames(self.settings.frames)
            if not pixels:
                self.frame = frames[-1]
            try:
                found = np.array([find(frame, centre) for frame in frames])
            except DetectionError as error:
                error.args = (f"{camera.name}: {error}",)
                raise
            pixels.append(found.sum(axis=0) / len(found))
            if (spread := np.abs(found - found[0]).max()) > DISAGREEMENT_PX:
                raise DetectionError(
                    f"{camera.name}: the target moved by {spread:.0f} px between frames of a still arm: "
                    "the frames are stale, or the arm needs longer to settle",
                    frames[-1],
                )
        return np.reshape(pixels, (-1, 2))

    def visit(self, target: ArrayLike, near: Array | None = None) -> View:
        """Move, then look. `near` is where the target is expected, which only sharpens an error's message."""
        return View(self.move_to(target), self.look(near))
