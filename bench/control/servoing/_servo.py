"""What every method is to the controller: a map from current and target pixels to a move."""

from typing import ClassVar

import numpy as np

from bench.errors import LimitError
from bench.signals import Array


class UnsafeModel(LimitError):
    """A model is not allowed to move the arm."""


class Servo:
    """A method of visual servoing along the base axes `axes`. A subclass writes `moves`."""

    # True if a move is a difference of positions, h(target) - h(current). False if it is the pixel error
    # times a matrix that the current pixel chooses.
    potential: ClassVar[bool] = True

    def __init__(self, axes: tuple[int, ...]) -> None:
        self.axes = axes

    def moves(self, current: Array, target: Array) -> Array:
        """One move along `axes`, in m, for each row of pixels (u, v of each camera in turn)."""
        raise NotImplementedError

    def move(self, current: Array, target: Array) -> Array:
        """The move (x, y, z) in m that should take the target from the pixels `current` to `target`."""
        move = np.zeros(3)
        move[list(self.axes)] = self.moves(np.reshape(current, (1, -1)), np.reshape(target, (1, -1)))[0]
        if not np.isfinite(move).all():
            raise UnsafeModel(f"the model's move from pixel {np.ravel(current).round(1)} is not a number")
        return move

    def matrices(self, pixels: Array, delta_px: float = 1.0) -> Array:
        """The local matrix M, with move = M (target - current), at each row: rows x axes x pixels, in m/px."""
        columns = [
            self.moves(pixels, pixels + delta) - self.moves(pixels, pixels - delta)
            for delta in delta_px * np.eye(pixels.shape[1])
        ]
        return np.stack(columns, axis=-1) / (2 * delta_px)


def shortened(current: Array, target: Array, limit_px: float) -> Array:
    """The pixels on the way to `target` that are at most `limit_px` from `current` in every camera."""
    length = np.linalg.norm(np.reshape(target - current, (-1, 2)), axis=1).max()
    return target if length <= limit_px else current + (target - current) * (limit_px / length)
