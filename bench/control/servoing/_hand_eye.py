"""An arm and the cameras that watch its target, as one thing to move and to look through."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bench.devices import Arm, Camera, Frame
from bench.errors import DetectionError, RigFileError
from bench.signals import Array
from bench.vision import TargetFinder

from ._settings import ServoSettings

DISAGREEMENT_PX = 10.0  # between the frames of one observation


class View(NamedTuple):
    """The tool's position, and the target's pixel in each camera (cameras x 2)."""

    position: Array
    pixels: Array


class HandEye:
    """With one camera the arm stays in the plane through the start; with more it moves in 3D.

    `start` defaults to the setting `start_m`, and that to where the arm stands.
    """

    def __init__(
        self,
        arm: Arm,
        cameras: Sequence[Camera],
        finder: TargetFinder,
        settings: ServoSettings,
        start: ArrayLike | None = None,
    ) -> None:
        self.arm = arm
        self.cameras = list(cameras)
        self.settings = settings
        self.axes = settings.axes(len(self.cameras))
        self.image_sizes = np.array([camera.size for camera in self.cameras], dtype=float)
        self.frame: Frame | None = None  # the newest of the first camera
        self._finder = finder
        if start is None and settings.start_m and not arm.limits.contains(settings.start_m):
            raise RigFileError(f"servo.start_m: {list(settings.start_m)} is outside the box of arm.limits")
        if start is None:
            start = settings.start_m or arm.pose().position
        self.start = np.array(start, dtype=float)
        if 4 * settings.margin_px > self.image_sizes.min():
            raise RigFileError(f"servo.margin_px: {settings.margin_px:g} leaves too little of the image")

    def move_to(self, position: ArrayLike) -> Array:
        """Go to the nearest point of the permitted box; return the measured position."""
        return self.arm.move_to(self.arm.limits.clip(position)).position

    def look(self, near: Array | None = None) -> Array:
        """One observation: the target's pixel in each camera, averaged over `frames` frames."""
        pixels = np.empty((len(self.cameras), 2))
        for index, camera in enumerate(self.cameras):
            frames = camera.frames(self.settings.frames)
            if index == 0:
                self.frame = frames[-1]
            expected = None if near is None else near[index]
            try:
                found = np.array([self._finder.find(frame, expected) for frame in frames])
            except DetectionError as error:
                error.args = (f"{camera.name}: {error}",)
                raise
            pixels[index] = found.sum(axis=0) / len(found)
            if (spread := np.abs(found - found[0]).max()) > DISAGREEMENT_PX:
                raise DetectionError(
                    f"{camera.name}: the target moved by {spread:.0f} px between frames of a still arm: "
                    "the frames are stale, or the arm needs longer to settle",
                    frames[-1],
                )
        return pixels

    def visit(self, position: ArrayLike, near: Array | None = None) -> View:
        """Move, then look. `near` is where the target is expected, which only sharpens an error's message."""
        return View(self.move_to(position), self.look(near))
