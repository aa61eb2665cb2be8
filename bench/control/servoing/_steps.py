"""Single steps, and the detector's scatter, both measured without ground truth."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bench import progress
from bench.signals import Array, Signal
from bench.vision import TargetLost

from ._features import rms
from ._hand_eye import HandEye, View
from ._references import Steps
from ._servo import Servo, UnsafeModel
from ._space import pose_error

OVERREACH = 3.0  # a move this many times longer than the way to the goal is not made
LEVER_M = 0.1  # in that comparison, a turn counts as the way of a point this far from its axis


@dataclass(frozen=True)
class Scatter:
    """Observations of a still scene (observations x points x 2)."""

    pixels: Array

    @property
    def rms_px(self) -> float:
        """Of one observation about the mean."""
        return float(np.sqrt(self.pixels.var(axis=0, ddof=1).sum(axis=-1).mean()))

    @property
    def floor_px(self) -> float:
        """The RMS pixel error that even a perfect step shows: its start and its result are both observed."""
        return self.rms_px * 2**0.5

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        return {"pixels": Signal(self.pixels, "px")}


def measure_scatter(hand_eye: HandEye, observations: int | None = None) -> Scatter:
    """Observe the target again and again from the start pose."""
    pixels = [hand_eye.visit(hand_eye.start).pixels]
    observations = observations or hand_eye.settings.scatter_observations
    for _ in progress.steps(range(observations - 1), "observing a still scene"):
        pixels.append(hand_eye.look(pixels[0]))
    return Scatter(np.array(pixels))


@dataclass(frozen=True)
class StepTrial:
    """One method's steps. Pixels are steps x points x 2.

    The errors of the tool's tip (m) and of its orientation (a rotation vector, rad) are steps x 3, in the base
    frame. `angle_error` is None for a tool that never turns.
    """

    start_px: Array
    target_px: Array
    reached_px: Array
    position_error: Array
    angle_error: Array | None
    lost_steps: int  # replaced, because this method took the target out of the image
    refused_steps: int  # not made, because this method overreached: the whole step counts as its error

    @property
    def rms_px(self) -> float:
        """The RMS miss in the image, in pixels."""
        return rms(self.reached_px - self.target_px)

    @property
    def rms_m(self) -> float:
        """The RMS miss of the tool's tip, in m."""
        return rms(self.position_error)

    @property
    def rms_rad(self) -> float:
        """The RMS miss of the tool's angle; 0 if it does not turn."""
        return 0.0 if self.angle_error is None else rms(self.angle_error)

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        pixels = {name: Signal(getattr(self, name), "px") for name in ("start_px", "target_px", "reached_px")}
        angles = {} if self.angle_error is None else {"angle_error": Signal(self.angle_error, "rad")}
        return pixels | {"position_error": Signal(self.position_error, "m")} | angles


def run_steps(hand_eye: HandEye, servos: Mapping[str, Servo], steps: Steps) -> dict[str, StepTrial]:
    """Visit each goal and note its pixels, go to the start, let each method make one move, and compare.

    The methods share the observations of goal and start. A baseline that misses so far that the target leaves
    the image has no pixel error to show: a spare step replaces that one, for all methods.
    """
    wanted, rows, lost = len(steps) - steps.spare, [], dict.fromkeys(servos, 0)
    for index in progress.steps(range(wanted), "stepping"):
        while len(row := _step(hand_eye, servos, steps, index)) < len(servos):
            lost[culprit := list(servos)[len(row)]] += 1
            if (index := wanted + sum(lost.values()) - 1) == len(steps):
                raise TargetLost(f"{culprit} lost the target in {lost[culprit]} steps", hand_eye.frame)
        rows.append(row)
    hand_eye.move_to(hand_eye.start)
    trials = {}
    for name, results in zip(servos, zip(*rows, strict=True), strict=True):
        pixels = np.array([[view.pixels for view in result] for result in results]).swapaxes(0, 1)
        _, goals, ends = np.array([[view.pose for view in result] for result in results]).swapaxes(0, 1)
        slides, angles = pose_error(ends, goals)
        refused = sum(reached is start for start, _, reached in results)
        trials[name] = StepTrial(
            pixels[0],
            pixels[1],
            pixels[2],
            slides,
            angles if hand_eye.settings.turns else None,
            lost[name],
            refused,
        )
    return trials


def _step(
    hand_eye: HandEye, servos: Mapping[str, Servo], steps: Steps, index: int
) -> list[tuple[View, View, View]]:
    """Start, goal and result of one step for each method, up to the first baseline that loses the target."""
    goal = hand_eye.visit(steps.poses[index, 1], steps.pixels[index, 1])
    start = hand_eye.visit(steps.poses[index, 0], steps.pixels[index, 0])
    way, results = _distance(goal.pose, start.pose), list[tuple[View, View, View]]()
    for name, servo in servos.items():
        pose = servo.space.compose(start.pose, servo.limited_move(start.pixels, goal.pixels))
        if (length := _distance(pose, start.pose)) > OVERREACH * way:
            if name == "learned":
                raise UnsafeModel(f"{name} asks for a move of {length * 1e3:.0f} mm to go {way * 1e3:.0f} mm")
            results.append((start, goal, start))
            continue
        if results:
            hand_eye.move_to(steps.poses[index, 0])
        try:
            results.append((start, goal, hand_eye.visit(pose, goal.pixels)))
        except TargetLost:
            if name == "learned":
                raise
            hand_eye.visit(start.pose, start.pixels)  # raises if the method is not to blame
            break
    return results


def _distance(a: Array, b: Array) -> float:
    """Between two poses, in m. For a small turn, the rotation matrices differ by its angle times root 2."""
    difference = a - b
    return float(
        np.hypot(np.linalg.norm(difference[:3, 3]), LEVER_M * np.linalg.norm(difference[:3, :3]) / 2**0.5)
    )
