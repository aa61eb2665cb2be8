"""What an exploration brings home."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from bench.signals import Array, Signal

NEIGHBOURS = {2: 8, 3: 14}  # by the number of axes: the ring, or the shell, around a pose


@dataclass(frozen=True)
class Samples:
    """Measured tool positions (poses x 3) and where each camera saw the target (poses x cameras x 2).

    The first pose is the start. `lost` holds the poses at which the target was expected but not seen.
    """

    position: Array
    pixels: Array
    axes: tuple[int, ...]
    image_sizes: Array
    lost_position: Array
    lost_pixels: Array

    def __len__(self) -> int:
        return len(self.position)

    @property
    def X(self) -> Array:
        """The pixels of all cameras, one row a pose."""
        return self.pixels.reshape(len(self), -1)

    @property
    def y(self) -> Array:
        """The position along the axes that the arm moved on."""
        return self.position[:, self.axes]

    @cached_property
    def basis(self) -> Array:
        """`X @ basis` is what the learners see.

        Two cameras see nearly the same thing, and depth hides in the small difference. Along the principal
        axes that difference is an input of its own. One camera's pixels stay as they are.
        """
        if len(self.axes) == 2:
            return np.eye(2)
        return np.linalg.svd(self.X - self.X.mean(axis=0), full_matrices=False)[2].T

    @cached_property
    def pairs(self) -> np.ndarray:
        """Rows of (from, to) that join each pose with all its neighbours, in both directions."""
        count = min(NEIGHBOURS[len(self.axes)], len(self) - 1)
        nearest = KDTree(self.y).query(self.y, count + 1)[1][:, 1:]
        pairs = np.column_stack([np.arange(len(self)).repeat(count), nearest.ravel()])
        return np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)

    def signals(self) -> dict[str, Signal]:
        return {
            "position": Signal(self.position, "m"),
            "pixels": Signal(self.pixels, "px"),
            "lost_position": Signal(self.lost_position, "m"),
            "lost_px": Signal(self.lost_pixels, "px"),
        }
