"""The poses that the tool may take, as coordinates, and how moves between them compose and subtract.

A pose is a 4 x 4 matrix, from the tool's frame to the base's. Every method takes one, or a stack of them.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from bench.signals import Array

AXIS_NAMES = ("along x", "along y", "along z", "about x", "about y", "about z")


def pose_matrix(position: ArrayLike, rotation: ArrayLike) -> Array:
    """Positions (... x 3) and rotation matrices as poses."""
    poses = np.zeros((*np.shape(position)[:-1], 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = rotation, position, 1.0
    return poses


def turned(vectors: Array) -> Array:
    """Rotation vectors (... x 3) as matrices."""
    if not vectors.any():
        return np.broadcast_to(np.eye(3), (*vectors.shape, 3))
    return np.reshape(Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix(), (*vectors.shape, 3))


def rotation_vectors(matrices: Array) -> Array:
    """Rotation matrices (... x 3 x 3) as vectors: the axis times the angle."""
    return np.reshape(Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_rotvec(), matrices.shape[:-1])


def pose_error(reached: Array, goal: Array) -> tuple[Array, Array]:
    """How far the tool's tip is from the goal, and the rotation vector from the goal, in the base frame."""
    return (reached - goal)[..., :3, 3], rotation_vectors(reached[..., :3, :3] @ goal[..., :3, :3].mT)


@dataclass(frozen=True)
class PoseSpace:
    """The poses that differ from `start` only along `axes`.

    Axes 0 to 2 slide along the base's x, y and z, and 3 to 5 turn about them. `on_tool` says whether the camera
    rides on the tool, or the target does. `pivot` is the target's centre, seen from the start, in the base frame.
    Neither matters to a tool that never turns.

    *Coordinates* are where the tool would be if it turned back about the pivot, then the rotation vector. A turn
    about the target thus changes only the angles, and each coordinate follows mainly one feature of the image.

    A *move* is a slide and a rotation vector, in the frame of whatever carries the camera. It therefore has the
    same effect on the image wherever the part lies. The slide counts halfway through the turn, so that the way
    back is minus the move.
    """

    axes: tuple[int, ...]
    start: Array
    pivot: Array = field(default_factory=lambda: np.zeros(3))
    on_tool: bool = False

    @property
    def turns(self) -> bool:
        """Whether any of the axes is an angle."""
        return max(self.axes) > 2

    @cached_property
    def angular(self) -> np.ndarray:
        """Which coordinates are angles."""
        return np.array(self.axes) > 2

    def coordinates(self, poses: Array) -> Array:
        """One value for each of `axes`, in m and rad. What a pose has off those axes is dropped."""
        position = poses[..., :3, 3]
        if not self.turns:
            return position[..., self.axes]
        turn = poses[..., :3, :3] @ self.start[:3, :3].T
        if self.on_tool:
            position = self.pivot - _apply(turn.mT, self.pivot - position)
        else:
            position = position + (turn - np.eye(3)) @ (self.pivot - self.start[:3, 3])
        return np.concatenate([position, rotation_vectors(turn)], axis=-1)[..., self.axes]

    def poses(self, coordinates: Array) -> Array:
        """The inverse of `coordinates`."""
        position, angles = self._spread(coordinates, self.start[:3, 3])
        turn = turned(angles)
        if self.on_tool:
            position = self.pivot - _apply(turn, self.pivot - position)
        else:
            position = position - (turn - np.eye(3)) @ (self.pivot - self.start[:3, 3])
        return pose_matrix(position, turn @ self.start[:3, :3])

    def compose(self, poses: Array, moves: Array) -> Array:
        """Where each move leads from each pose."""
        return self._composed(poses, moves, self.on_tool)

    def subtract(self, goals: Array, poses: Array) -> Array:
        """The moves that lead from `poses` to `goals`."""
        return self._difference(goals, poses, self.on_tool)

    def displaced(self, poses: Array, displacement: Array) -> Array:
        """The poses that give the same views as `poses` did, once the part has been displaced."""
        return self._composed(poses, displacement, not self.on_tool)

    def displacement(self, now: Array, before: Array) -> Array:
        """How the part has been displaced, if a stack of poses `now` gives the views that `before` gave."""
        return np.asarray(self._difference(now, before, not self.on_tool).mean(axis=0))

    def following(self, displacement: Array) -> Self:
        """The space whose pivot has gone with the part."""
        return replace(self, pivot=self.displaced(pose_matrix(self.pivot, np.eye(3)), displacement)[:3, 3])

    def carried(self, poses: Array) -> Array:
        """For each pose, the transform from the target's carrier to the camera's. At the start it is none."""
        frames = self._relative(poses)
        return np.asarray(np.linalg.inv(frames) if self.on_tool else frames)

    def from_carried(self, transforms: Array) -> Array:
        """The inverse of `carried`."""
        return self._absolute(np.asarray(np.linalg.inv(transforms)) if self.on_tool else transforms)

    def _relative(self, poses: Array) -> Array:
        """The tool's frame with the base's axes at the start, seen from there."""
        return pose_matrix((poses - self.start)[..., :3, 3], poses[..., :3, :3] @ self.start[:3, :3].T)

    def _absolute(self, frames: Array) -> Array:
        return pose_matrix((frames + self.start)[..., :3, 3], frames[..., :3, :3] @ self.start[:3, :3])

    def _spread(self, values: Array, position: ArrayLike = 0.0) -> tuple[Array, Array]:
        """Values along `axes` as whole positions and rotation vectors."""
        whole = np.zeros((*values.shape[:-1], 6))
        whole[..., :3], whole[..., self.axes] = position, values
        return whole[..., :3], whole[..., 3:]

    def _composed(self, poses: Array, moves: Array, in_tool_frame: bool) -> Array:
        slide, angles = self._spread(moves)
        half = turned(angles / 2)
        frames, steps = self._relative(poses), pose_matrix(_apply(half, slide), half @ half)
        return self._absolute(frames @ steps if in_tool_frame else steps @ frames)

    def _difference(self, goals: Array, poses: Array, in_tool_frame: bool) -> Array:
        if not self.turns:
            return self.coordinates(goals - poses)
        ahead, back = self._relative(goals), np.linalg.inv(self._relative(poses))
        steps = back @ ahead if in_tool_frame else ahead @ back
        angles = rotation_vectors(steps[..., :3, :3])
        slide = _apply(turned(-angles / 2), steps[..., :3, 3])
        return np.concatenate([slide, angles], axis=-1)[..., self.axes]


def _apply(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]
