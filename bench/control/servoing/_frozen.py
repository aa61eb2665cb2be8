"""A model as it ships: for a user's own control code, and for `servobench verify`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bench.devices import Pose
from bench.errors import InputError, LimitError
from bench.signals import Array

from ._atlas import Atlas
from ._features import Features, as_views, in_words, similarity
from ._forms import SmoothServo
from ._hand_eye import HandEye, View
from ._model_file import read_servo, write_servo
from ._references import Steps, unseen_steps
from ._samples import PoseSamples
from ._servo import LocatingServo
from ._space import PoseSpace, pose_error, pose_matrix

TURN_TOLERANCE_DEG = 0.1
# Times as many steps are saved as are made, since the box rules some out once the target has moved.
SPARE = 10
INSET = 0.06  # of the explored region, so that a knocked camera misses a bound and does not lose the target

Imaging = Mapping[str, float]


@dataclass(frozen=True)
class ServoModel(LocatingServo):
    """A fitted smooth form, with the conditions under which it holds.

    `estimator` maps `features` of a view to coordinates of `space`. `imaging` has each camera's settings in
    training. If `approach` is not zero the arm has backlash, and every move must end with that stretch (m along
    and rad about the base's x, y and z). `references` are the fixed steps that verify the model.
    """

    estimator: Any
    space: PoseSpace
    features: Features
    max_step_px: float
    imaging: Sequence[Imaging]
    approach: Array
    references: Steps

    def __post_init__(self) -> None:
        if len(set(self.space.axes)) != self.estimator.n_outputs_ or not self.max_step_px > 0:
            raise ValueError("a servo model needs an axis for each output, and a positive max_step_px")

    @classmethod
    def of(cls, servo: SmoothServo, samples: PoseSamples, hand_eye: HandEye) -> Self:
        """Freeze a servo that was fitted on these samples."""
        settings, atlas = hand_eye.settings, Atlas(samples, hand_eye.arm.limits)
        reachable = atlas.seen[atlas.in_box(samples.position)]
        counts = dict.fromkeys(("steps", "stereo_steps"), settings.verify_steps * SPARE // 2)
        steps = unseen_steps(
            atlas, settings.model_copy(update=counts), 0, INSET * np.ptp(reachable, axis=0).min()
        )
        order = np.random.default_rng(0).permutation(len(steps))  # so that any few lie all over the image
        imaging = [camera.imaging for camera in hand_eye.cameras]
        references = Steps(steps.poses[order], steps.pixels[order])
        return cls(
            servo.estimator,
            servo.space,
            servo.features,
            settings.max_step_px,
            imaging,
            samples.approach,
            references,
        )

    @property
    def kind(self) -> str:
        """The name under which a run saves the model, and `verify` knows it."""
        return (
            "stereo_servo" if len(self.imaging) > 1 else "pose_servo" if self.space.turns else "planar_servo"
        )

    @property
    def start(self) -> Array:
        """The position from which training began."""
        return self.space.start[:3, 3]

    @property
    def rotation(self) -> Array:
        """The tool's orientation there."""
        return self.space.start[:3, :3]

    @property
    def points(self) -> int:
        """How many pixels a view has, over all cameras."""
        return self.features.pattern.size // 2

    def locate(self, pixels: Array) -> Array:
        return np.asarray(self.estimator.predict(self.features(pixels)))

    def next_pose(self, pose: Pose, current: ArrayLike, target: ArrayLike) -> Pose:
        """Where the tool should go from `pose`, which shows the view `current`, to see `target`.

        A view is the pixels of the first camera's points, then the second's. The step is cut to about
        `max_step_px`. Raises `LimitError` for a view outside those that were trained.
        """
        reached = self.space.compose(pose.matrix, self._checked_move(current, target))
        return Pose(reached[:3, 3], reached[:3, :3])

    def move(self, current: ArrayLike, target: ArrayLike) -> Array:
        """Like `next_pose`, for a model that never turns the tool: the move (x, y, z) in m."""
        if self.space.turns:
            raise InputError("this model turns the tool, so its move depends on the pose: use next_pose")
        move = np.zeros(3)
        move[list(self.space.axes)] = self._checked_move(current, target)
        return move

    def _checked_move(self, current: ArrayLike, target: ArrayLike) -> Array:
        views = np.concatenate([as_views([view], self.points) for view in (current, target)])
        self._require_trained(views)
        return self.limited_move(views[0], views[1], self.max_step_px)

    def _require_trained(self, views: Array) -> None:
        with np.errstate(all="ignore"):  # points that coincide have no size
            inputs = self.features(views.reshape(len(views), -1))
        outside = ~np.isfinite(inputs).all(axis=1) | self.estimator.outside(np.nan_to_num(inputs))
        if outside.any():
            region = "part of the image" if self.points == 1 else "range of views"
            view = views[outside.argmax()]
            raise LimitError(f"{in_words(view)} is outside the trained {region}{self._too_turned(view)}")

    def _too_turned(self, view: Array) -> str:
        """For a message: by how much the view is turned, if that is more than in any of the model's steps."""
        if not self.space.turns:
            return ""
        pattern = self.features.pattern[0]
        turn, seen = (
            np.degrees(np.abs(np.angle(similarity(pixels[..., : len(pattern), :], pattern)))).max()
            for pixels in (view, self.references.pixels)
        )
        if turn <= seen:
            return ""
        return (
            f": it is turned by {turn:.0f} degrees from the first view of training, and the model was tried to "
            f"{seen:.0f}. Turn the part back, or train with a larger servo.turn_deg"
        )

    def require_fit(self, imaging: Imaging | Sequence[Imaging], rotation: Array) -> None:
        """Raise `InputError` unless the cameras' settings are those of training.

        So must the tool's orientation be, but for the turns that the model makes itself.
        """
        now = [imaging] if isinstance(imaging, Mapping) else list(imaging)
        differing = [f"it had {len(self.imaging)} cameras, not {len(now)}"] * (len(now) != len(self.imaging))
        for which, was, found in zip(("camera", "second camera"), self.imaging, now, strict=False):
            differing += [
                f"the {which}'s {key} was {was.get(key, 'not set')} and is {found.get(key, 'not set')}"
                for key in sorted({*was, *found})
                if was.get(key) != found.get(key)
            ]
        pose = pose_matrix(self.start, rotation)
        turn = np.degrees(np.linalg.norm(pose_error(pose, self.space.poses(self.space.coordinates(pose)))[1]))
        if turn > TURN_TOLERANCE_DEG:
            differing.append(f"the tool is turned by {turn:.1f} degrees")
        if differing:
            raise InputError(f"the servo model was trained on a different rig: {'; '.join(differing)}")

    def fixed_steps(self, hand_eye: HandEye) -> Steps:
        """The steps that verify the model, at the poses of training. Refuses a rig that differs.

        With `target_moves` they follow the part, by one look from the start. A step that the arm's limits would
        shorten is left out whole. From here on, `hand_eye` approaches poses as it did in training.
        """
        if self.space.axes != hand_eye.axes or not hand_eye.arm.limits.contains(self.start):
            plane = "".join("xyz"[axis] for axis in self.space.axes[:2])
            raise InputError(
                f"the servo model was trained on {len(self.space.axes)} axes, from the plane {plane} through "
                f"{self.start.round(4).tolist()} m, which servo.axes, servo.plane or arm.limits now rules out"
            )
        self.require_fit([camera.imaging for camera in hand_eye.cameras], hand_eye.rotation)
        hand_eye.approach, poses = self.approach, self.references.poses
        if hand_eye.settings.target_moves:
            here = hand_eye.visit(self.space.poses(self.space.coordinates(hand_eye.start_pose)))
            self._require_trained(as_views([here.pixels], self.points))
            before = self.space.poses(self.locate(here.pixels.reshape(1, -1)))
            poses = self.space.displaced(poses, self.space.displacement(here.pose[None], before))
        fitting = np.flatnonzero([all(map(hand_eye.permits, step)) for step in poses])
        wanted = min(hand_eye.settings.verify_steps, len(poses))
        if 2 * len(fitting) < wanted:
            raise InputError(
                f"only {len(fitting)} of the model's fixed steps fit into arm.limits, and steps are never "
                "shortened: widen the limits, or put the target back where it was in training"
            )
        return Steps(poses[fitting[:wanted]], self.references.pixels[fitting[:wanted]])

    def pick_errors(self, views: Sequence[View]) -> tuple[Array, Array]:
        """How far the target is from where each view says it is: slides in m, and angles in rad."""
        poses = np.array([view.pose for view in views])
        pixels = as_views([view.pixels for view in views], self.points)
        errors = self.locate(pixels.reshape(len(views), -1)) - self.space.coordinates(poses)
        return errors[:, ~self.space.angular], errors[:, self.space.angular]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one HDF5 file, which `load` and `servobench verify` read."""
        write_servo(path, self.kind, vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a run's `planar_servo.h5`, `stereo_servo.h5` or `pose_servo.h5`. An edited file is refused."""
        return read_servo(path, cls)


PlanarModel = ServoModel  # the name under which the one-camera model is known
