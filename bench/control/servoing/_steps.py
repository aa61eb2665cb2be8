"""Single steps, and the detector's scatter, both measured without ground truth."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bench import progress
from bench.signals import Array, Signal
from bench.vision import TargetLost

from ._hand_eye import HandEye
from ._references import Steps
from ._servo import Servo, UnsafeModel

OVERREACH = 3.0  # a move this many times longer than the way to the goal is not made


def rms(vectors: Array) -> float:
    """The root mean square of Euclidean lengths along the last axis."""
    return float(np.sqrt(np.square(vectors).sum(axis=-1).mean()))


@dataclass(frozen=True)
class Scatter:
    """Observations of a still scene (observations x cameras x 2)."""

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
    """One method's steps. Pixels are steps x cameras x 2; the position error is steps x 3, in m."""

    start_px: Array
    target_px: Array
    reached_px: Array
    position_error: Array
    lost_steps: int  # replaced, because this method took the target out of the image

    @property
    def rms_px(self) -> float:
        return rms(self.reached_px - self.target_px)

    @property
    def rms_m(self) -> float:
        return rms(self.position_error)

    def signals(self) -> dict[str, Signal]:
        pixels = {name: Signal(getattr(self, name), "px") for name in ("start_px", "target_px", "reached_px")}
        return pixels | {"position_error": Signal(self.position_error, "m")}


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
        start, target, reached, miss = map(np.array, zip(*results, strict=True))
        trials[name] = StepTrial(start, target, reached, miss, lost[name])
    return trials


def _step(
    hand_eye: HandEye, servos: Mapping[str, Servo], steps: Steps, index: int
) -> list[tuple[Array, ...]]:
    """One step's result for each method, up to the first baseline that loses the target."""
    goal = hand_eye.visit(steps.position[index, 1], steps.pixels[index, 1])
    start = hand_eye.visit(steps.position[index, 0], steps.pixels[index, 0])
    way, results = np.linalg.norm(goal.position - start.position), list[tuple[Array, ...]]()
    for name, servo in servos.items():
        move = servo.move(start.pixels, goal.pixels)
        if (length := np.linalg.norm(move)) > OVERREACH * way:
            raise UnsafeModel(f"{name} asks for a move of {length * 1e3:.0f} mm to go {way * 1e3:.0f} mm")
        if results:
            hand_eye.move_to(steps.position[index, 0])
        try:
            reached = hand_eye.visit(start.position + move, goal.pixels)
        except TargetLost:
            if name == "learned":
                raise
            hand_eye.visit(start.position, start.pixels)  # raises if the method is not to blame
            break
        results.append((start.pixels, goal.pixels, reached.pixels, reached.position - goal.position))
    return results
