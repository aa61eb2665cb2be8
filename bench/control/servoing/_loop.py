"""Closed-loop servoing in the plane: to a pixel, and along a path of pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bench import progress
from bench.errors import InputError, LimitError
from bench.signals import Array, Signal

from ._contraction import Response, contraction
from ._explore import explore
from ._hand_eye import HandEye, View
from ._references import Steps
from ._servo import Servo, UnsafeModel, shortened
from ._steps import rms

OFF_PLANE_M = 0.002


def measure_response(hand_eye: HandEye) -> Response:
    """How the image moves with the arm now, from a short exploration that relies on no model."""
    if len(hand_eye.axes) != 2:
        raise InputError("the closed loop and its contraction bound are for one camera and moves in a plane")
    return Response.of(explore(hand_eye, hand_eye.settings.response_poses), hand_eye.arm.limits)


@dataclass(frozen=True)
class LoopTrial:
    """Runs to a goal: every pixel observed on each, and whether it came within the tolerance."""

    goal_px: Array
    pixels: list[Array]
    converged: np.ndarray
    max_step_px: float

    @property
    def steps(self) -> Array:
        return np.array([len(pixels) - 1.0 for pixels in self.pixels])

    @property
    def extra_steps(self) -> Array:
        """The steps beyond those that the limit on their length asks of a perfect model."""
        distance = np.linalg.norm([pixels[0] for pixels in self.pixels] - self.goal_px, axis=(1, 2))
        return self.steps - np.ceil(distance / self.max_step_px)

    def signals(self) -> dict[str, Signal]:
        run = np.arange(len(self.pixels)).repeat([len(pixels) for pixels in self.pixels])
        pixels = np.concatenate(self.pixels)
        return {
            "goal_px": Signal(self.goal_px, "px"),
            "steps": Signal(self.steps, "1"),
            "converged": Signal(self.converged, "1"),
            "run": Signal(run, "1"),
            "pixels": Signal(pixels, "px"),
            "error_px": Signal(np.linalg.norm(pixels - self.goal_px[run], axis=(1, 2)), "px"),
        }


@dataclass(frozen=True)
class PathTrial:
    """The pixels of a path and those reached with one step to each (points x 1 x 2)."""

    target_px: Array
    reached_px: Array

    @property
    def rms_px(self) -> float:
        return rms(self.reached_px - self.target_px)

    @property
    def peak_px(self) -> float:
        return float(np.linalg.norm(self.reached_px - self.target_px, axis=-1).max())

    def signals(self) -> dict[str, Signal]:
        return {name: Signal(values, "px") for name, values in vars(self).items()}


class Controller:
    """Servos in length-limited steps. It cannot be made with a model that fails the contraction bound."""

    def __init__(self, hand_eye: HandEye, servo: Servo, response: Response) -> None:
        self.contraction = contraction(servo, response, hand_eye.settings.max_step_px)
        self.contraction.require()
        self._hand_eye = hand_eye
        self._settings = hand_eye.settings
        self._servo = servo
        self._atlas = response.atlas

    def converge(self, goal_px: ArrayLike) -> Array:
        """Step from where the arm is until the target is within `tolerance_px` of the goal.

        Returns every pixel observed, the start's first. Raises `LimitError` if `max_steps` are not enough.
        """
        goal = self._within_region(np.ravel(goal_px))[0]
        position, start = self._hand_eye.arm.pose().position, self._atlas.samples.position[0]
        if abs(np.delete(position - start, self._hand_eye.axes)[0]) > OFF_PLANE_M:
            raise LimitError("the arm is not in the plane in which the contraction bound was checked")
        views = self._converge(View(position, self._hand_eye.look()), goal)
        if not self._arrived(views[-1], goal):
            miss = np.linalg.norm(views[-1].pixels - goal)
            raise LimitError(f"still {miss:.2g} px from the goal after servo.max_steps ({len(views) - 1})")
        return np.array([view.pixels for view in views])

    def run(self, runs: Steps) -> LoopTrial:
        """Converge from each start to its goal."""
        goals, pixels, converged = runs.pixels[:, 1], [], []
        for index in progress.steps(range(len(runs)), "servoing"):
            start = self._hand_eye.visit(runs.position[index, 0], runs.pixels[index, 0])
            views = self._converge(start, goals[index])
            pixels.append(np.array([view.pixels for view in views]))
            converged.append(self._arrived(views[-1], goals[index]))
        self._hand_eye.move_to(self._hand_eye.start)
        return LoopTrial(goals, pixels, np.array(converged), self._settings.max_step_px)

    def follow(self, path_px: ArrayLike) -> PathTrial:
        """Converge to the path's first pixel, then make one step to each of the others.

        Pixels further apart than `max_step_px` get as many steps as their distance needs.
        """
        path = self._within_region(path_px)
        start = self._hand_eye.visit(self._atlas.locate(path[0])[0][0], path[0])
        view, reached = self._converge(start, path[0])[-1], []
        for target in progress.steps(path[1:], "following"):
            for _ in range(int(np.linalg.norm(target - view.pixels) // self._settings.max_step_px) + 1):
                view = self._step(view, target)
            reached.append(view.pixels)
        self._hand_eye.move_to(self._hand_eye.start)
        return PathTrial(path[1:], np.array(reached))

    def _within_region(self, pixels: ArrayLike) -> Array:
        points = np.asarray(pixels, dtype=float)
        if points.shape[-1:] != (2,) or not points.size or not np.isfinite(points).all():
            raise InputError(f"a pixel is two finite numbers (u, v); given: {pixels!r}")
        points = points.reshape(-1, 2)
        if not (covered := self._atlas.covers(points, -self._atlas.diagonal / 40)).all():
            raise LimitError(
                f"pixel {points[~covered][0].round(1)} is outside the explored part of the image"
            )
        return points[:, None]

    def _arrived(self, view: View, goal: Array) -> bool:
        return bool(np.linalg.norm(view.pixels - goal) <= self._settings.tolerance_px)

    def _converge(self, start: View, goal: Array) -> list[View]:
        views = [start]
        while not self._arrived(views[-1], goal) and len(views) <= self._settings.max_steps:
            views.append(self._step(views[-1], goal))
        return views

    def _step(self, view: View, goal: Array) -> View:
        target = shortened(view.pixels, goal, self._settings.max_step_px)
        reached = self._hand_eye.visit(view.position + self._servo.move(view.pixels, target), target)
        before, after = (np.linalg.norm(seen.pixels - goal) for seen in (view, reached))
        if after > before + max(10.0, 10 * self._settings.tolerance_px):
            raise UnsafeModel(
                f"stopped servoing: a step took the pixel error from {before:.0f} to {after:.0f} px, which the "
                "contraction bound rules out. The camera or the target has moved"
            )
        return reached
