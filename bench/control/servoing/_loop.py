"""Closed-loop servoing to a view, and along a path of views."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bench import progress
from bench.errors import InputError, LimitError
from bench.signals import Array, Signal

from ._contraction import FreshViews, contraction
from ._explore import explore
from ._features import as_views, in_words, lengths, rms
from ._hand_eye import HandEye, View
from ._references import Steps, taught
from ._servo import Servo, UnsafeModel
from ._space import pose_error

OFF_PLANE_M, OFF_PLANE_DEG = 0.002, 1.0  # how far the arm may stand off the axes that the bound covers
SLACK = 1 / 40  # of the image's diagonal: how far beyond the explored region a goal may lie


def measure_response(hand_eye: HandEye) -> FreshViews:
    """How the image moves with the arm now, from a short exploration that relies on no model."""
    poses = hand_eye.settings.response_count(len(hand_eye.cameras))
    return FreshViews.of(explore(hand_eye, poses, placements=False), hand_eye.arm.limits)


@dataclass(frozen=True)
class LoopTrial:
    """Runs to a goal: every pixel observed on each, and whether it came within the tolerance."""

    goal_px: Array
    pixels: list[Array]
    converged: np.ndarray
    max_step_px: float

    @property
    def steps(self) -> Array:
        """How many steps each run made."""
        return np.array([len(pixels) - 1.0 for pixels in self.pixels])

    @property
    def extra_steps(self) -> Array:
        """The steps beyond those that the limit on their length asks of a perfect model."""
        distance = lengths([pixels[0] for pixels in self.pixels] - self.goal_px)
        return self.steps - np.ceil(distance / self.max_step_px)

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        run = np.arange(len(self.pixels)).repeat([len(pixels) for pixels in self.pixels])
        pixels = np.concatenate(self.pixels)
        return {
            "goal_px": Signal(self.goal_px, "px"),
            "steps": Signal(self.steps, "1"),
            "converged": Signal(self.converged, "1"),
            "run": Signal(run, "1"),
            "pixels": Signal(pixels, "px"),
            "error_px": Signal(lengths(pixels - self.goal_px[run]), "px"),
        }


@dataclass(frozen=True)
class PathTrial:
    """The views of a path and those reached with one step to each (views x points x 2)."""

    target_px: Array
    reached_px: Array

    @property
    def rms_px(self) -> float:
        """The RMS distance from the path's points, in pixels."""
        return rms(self.reached_px - self.target_px)

    @property
    def peak_px(self) -> float:
        """The largest such distance."""
        return float(lengths(self.reached_px - self.target_px).max())

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        return {name: Signal(values, "px") for name, values in vars(self).items()}


class Controller:
    """Servos in length-limited steps. A view is the pixels of all points (points x 2), and errors are their RMS.

    It cannot be made with a model that fails the contraction bound, nor with a tolerance below the arm's play.
    """

    def __init__(self, hand_eye: HandEye, servo: Servo, response: FreshViews) -> None:
        if hand_eye.play:
            hand_eye.play.require_reachable("servo.tolerance_px", hand_eye.settings.tolerance_px)
        if servo.space.axes != hand_eye.axes:
            raise InputError("the model was trained on other axes than servo.axes and servo.plane now name")
        self.contraction = contraction(servo, response, hand_eye.settings.max_step_px)
        self.contraction.require()
        self._hand_eye = hand_eye
        self._settings = hand_eye.settings
        self._servo = servo
        self._atlas = response.atlas

    def converge(self, goal_px: ArrayLike) -> Array:
        """Step from where the arm is until the target is within `tolerance_px` of the goal.

        Returns every view observed, the start's first. Raises `LimitError` if `max_steps` are not enough.
        """
        goal = self._within_region([goal_px])[0]
        pose, space = self._hand_eye.arm.pose().matrix, self._atlas.samples.space
        slide, angles = pose_error(pose, space.poses(space.coordinates(pose)))
        if np.linalg.norm(slide) > OFF_PLANE_M or np.degrees(np.linalg.norm(angles)) > OFF_PLANE_DEG:
            raise LimitError("the arm is not in the plane in which the contraction bound was checked")
        views = self._converge(View(pose, self._hand_eye.look()), goal)
        if not self._arrived(views[-1], goal):
            message = f"still {rms(views[-1].pixels - goal):.2g} px from the goal after servo.max_steps"
            cause = ": can these axes give that view, or has the part been raised or tilted?" * (
                len(goal) > 1
            )
            raise LimitError(f"{message} ({len(views) - 1}){cause}")
        return np.array([view.pixels for view in views])

    def run(self, runs: Steps) -> LoopTrial:
        """Converge from each start to its goal."""
        count = len(runs) - runs.spare
        goals = taught(self._hand_eye, runs.poses[:count, 1], runs.pixels[:count, 1])
        pixels, converged = [], []
        for index in progress.steps(range(count), "servoing"):
            start = self._hand_eye.visit(runs.poses[index, 0], runs.pixels[index, 0])
            views = self._converge(start, goals[index])
            pixels.append(np.array([view.pixels for view in views]))
            converged.append(self._arrived(views[-1], goals[index]))
        self._hand_eye.move_to(self._hand_eye.start)
        return LoopTrial(goals, pixels, np.array(converged), self._settings.max_step_px)

    def follow(self, path_px: ArrayLike) -> PathTrial:
        """Converge to the path's first view, then make one step to each of the others.

        Views further apart than `max_step_px` get as many steps as their distance needs.
        """
        path, samples = self._within_region(path_px), self._atlas.samples
        nearest = lengths(samples.pixels - path[0]).argmin()
        start = self._hand_eye.visit(samples.poses[nearest], samples.pixels[nearest])
        view, reached = self._converge(start, path[0])[-1], []
        for target in progress.steps(path[1:], "following"):
            for _ in range(int(rms(target - view.pixels) // self._settings.max_step_px) + 1):
                view = self._step(view, target)
            reached.append(view.pixels)
        self._hand_eye.move_to(self._hand_eye.start)
        return PathTrial(path[1:], np.array(reached))

    def _within_region(self, pixels: object) -> Array:
        views = as_views(pixels, self._atlas.samples.pixels.shape[1])
        if not (covered := self._atlas.shows(views, -SLACK * self._atlas.diagonal)).all():
            raise LimitError(f"{in_words(views[~covered][0])} is outside the explored part of the image")
        return views

    def _arrived(self, view: View, goal: Array) -> bool:
        return rms(view.pixels - goal) <= self._settings.tolerance_px

    def _converge(self, start: View, goal: Array) -> list[View]:
        views = [start]
        while not self._arrived(views[-1], goal) and len(views) <= self._settings.max_steps:
            views.append(self._step(views[-1], goal))
        return views

    def _step(self, view: View, goal: Array) -> View:
        before, longest = rms(view.pixels - goal), self._settings.max_step_px
        pose = self._servo.space.compose(view.pose, self._servo.limited_move(view.pixels, goal, longest))
        reached = self._hand_eye.visit(
            pose, view.pixels + (goal - view.pixels) * longest / max(before, longest)
        )
        after = rms(reached.pixels - goal)
        if after > before + max(10.0, 10 * self._settings.tolerance_px):
            raise UnsafeModel(
                f"stopped servoing: a step took the pixel error from {before:.0f} to {after:.0f} px. "
                "The camera or the target has moved"
            )
        return reached
