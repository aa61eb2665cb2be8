"""What the cameras look at: a table with clutter, and the target on it or on the flange."""

import colorsys
import math
from functools import cached_property
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import Field

from bench.settings import NonNegative, Positive, Settings, Vector3
from bench.signals import Array

from .._world import Part
from ._paint import BOX, DISC, INK

_DOWN = np.diag([1.0, -1.0, -1.0])
_FLANGE_WITHOUT_ARM = (0.3, 0.0, 0.5)
_SIZES = {"disc": 0.015, "blob": 0.015, "aruco": 0.03}
_BLACK, _WHITE = 0.1, 0.9


class SceneParameters(Settings):
    """The table `[plant.scene]`."""

    target: Literal["disc", "blob", "aruco"] = "disc"
    size_m: Positive | None = None
    polarity: Literal["dark", "bright"] = "dark"
    hue_deg: float = 0.0
    marker_id: int = Field(0, ge=0, lt=50)
    # The middle of the table, where the target lies unless it rides on the flange.
    target_m: Vector3 = (0.3, 0.0, 0.05)
    cameras_on: Literal["flange", "stand"] = "flange"
    stand_m: Vector3 = (0.3, 0.0, 0.95)
    # A second target, this far from the first.
    decoy_m: tuple[float, float] | None = None
    clutter: int = Field(30, ge=0, le=1000)
    brightness: NonNegative = 1.0


def _looking_down(position: Vector3) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = _DOWN, position
    return pose


class Scene(Part):
    """Shapes are rows as in `_paint`, on planes whose z axis points away from the cameras."""

    Parameters = SceneParameters

    def reconfigure(self) -> None:
        for name in ("clutter", "target", "_fixed"):
            self.__dict__.pop(name, None)

    @cached_property
    def _fixed(self) -> tuple[Array, Array]:
        return _looking_down(self.parameters.target_m), _looking_down(self.parameters.stand_m)

    def poses(self, time: float) -> tuple[Array, Array, Array]:
        """The poses of what carries the cameras, of the table and of the target."""
        arm: Any = self.world.parts.get("arm")
        flange = arm.flange_pose(time) if arm else _looking_down(_FLANGE_WITHOUT_ARM)
        table, stand = self._fixed
        return (flange, table, table) if self.parameters.cameras_on == "flange" else (stand, table, flange)

    @property
    def reflectance(self) -> float:
        """Of the table."""
        return 0.8 if self.parameters.polarity == "dark" else 0.15

    @property
    def _size(self) -> float:
        return self.parameters.size_m or _SIZES[self.parameters.target]

    @cached_property
    def clutter(self) -> Array:
        """Rods, plates, screw heads and stains, which keep clear of the target."""
        rng = self.world.rng("scene")
        shapes: list[tuple[float, ...]] = []
        while len(shapes) < self.parameters.clutter:
            x, y, angle = *rng.uniform(-0.45, 0.45, 2), rng.uniform(0, math.pi)
            strong = rng.uniform(0.1, 0.45) if self.parameters.polarity == "dark" else rng.uniform(0.5, 0.9)
            kind, length, breadth, shade = (
                (BOX, rng.uniform(0.02, 0.035), 0.002, strong),
                (BOX, 0.015, 0.012, strong),
                (DISC, 0.001, 0.001, strong),
                (DISC, 0.012, 0.012, self.reflectance - 0.06),
                (DISC, 0.001, 0.001, 1.0),
            )[len(shapes) % 5]
            if math.hypot(x, y) > length + breadth + self._size + 0.01:
                shapes.append((kind, x, y, length, breadth, angle, shade, shade, shade))
        return np.array(shapes).reshape(-1, 9)

    @cached_property
    def target(self) -> Array:
        """The target and its decoy. Off the table each is printed on a card."""
        p, half = self.parameters, self._size / 2
        shapes: list[tuple[float, ...]] = []
        if p.target == "aruco":
            markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
            cell = half / 3
            shapes.append((BOX, 0, 0, half + 1.5 * cell, half + 1.5 * cell, 0, *[_WHITE] * 3))
            for row, column in np.argwhere(markers.generateImageMarker(p.marker_id, 6) == 0) - 2.5:
                shapes.append((INK, column * cell, row * cell, cell / 2, cell / 2, 0, *[_BLACK - _WHITE] * 3))
        else:
            if p.cameras_on == "stand":
                shapes.append((BOX, 0, 0, 2.2 * half, 2.2 * half, 0, *[self.reflectance] * 3))
            shade = (_BLACK if p.polarity == "dark" else _WHITE,) * 3
            colour = colorsys.hsv_to_rgb(p.hue_deg / 360 % 1, 0.85, 0.8)[::-1]
            shapes.append((DISC, 0, 0, half, half, 0, *(colour if p.target == "blob" else shade)))
        if p.decoy_m:
            shapes += [(kind, x + p.decoy_m[0], y - p.decoy_m[1], *rest) for kind, x, y, *rest in shapes]
        return np.array(shapes, float)
