"""What an exploration brings home."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from bench.signals import Array, Signal

from ._features import Features
from ._space import PoseSpace

NEIGHBOURS = {2: 8, 3: 14, 4: 18, 6: 24}  # by the number of axes: the ring, or the shell, around a pose
TURN_SHARE = 0.3  # of the way across the image: what the whole range of an angle counts for


@dataclass(frozen=True)
class PoseSamples:
    """Measured tool poses (poses x 4 x 4) and what the cameras saw from them (poses x points x 2).

    The points are those of the first camera, then those of the second. The first pose is the start. `lost_poses`
    are those at which the target was expected but not seen. If the part was placed more than once, each pose is
    the one that gives its view with the part where it lay last. `approach` is that of `HandEye`.
    """

    poses: Array
    pixels: Array
    space: PoseSpace
    image_sizes: Array
    lost_poses: Array
    lost_pixels: Array
    approach: Array
    placements: int = 1

    def __len__(self) -> int:
        return len(self.poses)

    @property
    def position(self) -> Array:
        """The tool's, as poses x 3, in m."""
        return self.poses[:, :3, 3]

    @property
    def X(self) -> Array:
        """The pixels of all points, one row a pose."""
        return self.pixels.reshape(len(self), -1)

    @cached_property
    def y(self) -> Array:
        """The coordinates of each pose."""
        return self.space.coordinates(self.poses)

    @cached_property
    def features(self) -> Features:
        """The learners' inputs that suit these views."""
        return Features.of(self.pixels, len(self.image_sizes), self.space.axes)

    @cached_property
    def metric(self) -> Array:
        """Factors that turn each coordinate into metres, so that slides and turns can be compared."""
        ranges = np.ptp(self.y, axis=0)
        return np.where(self.space.angular, TURN_SHARE * np.hypot(*ranges[:2]) / ranges.clip(1e-9), 1.0)

    @cached_property
    def pairs(self) -> np.ndarray:
        """Rows of (from, to) that join each pose with all its neighbours, in both directions."""
        count, points = min(NEIGHBOURS[len(self.space.axes)], len(self) - 1), self.y * self.metric
        nearest = KDTree(points).query(points, count + 1)[1][:, 1:]
        pairs = np.column_stack([np.arange(len(self)).repeat(count), nearest.ravel()])
        return np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)

    def moves(self, start: np.ndarray, end: np.ndarray) -> Array:
        """The moves between the poses of these numbers."""
        return self.space.subtract(self.poses[end], self.poses[start])

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        return {
            "position": Signal(self.position, "m"),
            "rotation": Signal(self.poses[:, :3, :3], "1"),
            "pixels": Signal(self.pixels, "px"),
            "lost_position": Signal(self.lost_poses[:, :3, 3], "m"),
            "lost_px": Signal(self.lost_pixels, "px"),
        }
