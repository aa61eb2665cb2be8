"""What the arm's encoders do not see: its repeatability and its backlash, measured through the cameras."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from bench import progress
from bench.errors import RigFileError, RigUnavailable
from bench.signals import Array, Signal

from ._features import rms
from ._hand_eye import HandEye
from ._probe import PROBES, probe_axes
from ._space import AXIS_NAMES, pose_error, pose_matrix, turned
from ._visits import Visits

RETURNS = 5  # to one pose from each side of each axis
STANDARD_ERRORS = 3.0  # that the two sides must differ by
RUN_UP = 2.0  # times the backlash: the length of an approach from one side
SATURATED = 0.8  # of the way from a side: backlash that takes up this much may be larger still


@dataclass(frozen=True)
class Play:
    """Views of one pose for each axis, from below and from above (axes x 2 x returns x points x 2).

    `backlash` is the motion lost at a reversal, in m along and rad about the base's x, y and z. It is zero on
    an axis that does not move, or whose two sides cannot be told apart.
    """

    pixels: Array
    backlash: Array

    @property
    def repeatability_px(self) -> float:
        """RMS scatter of returns from one side. It includes the detector's."""
        return float(np.sqrt(self.pixels.var(axis=2, ddof=1).sum(axis=-1).mean()))

    @property
    def floor_px(self) -> float:
        """The error that even a perfect step shows, since it begins and ends with a return.

        The repeatability is taken at its lower 99 % confidence limit, so that chance refuses no bound.
        """
        freedom = 2 * len(self.pixels) * 2 * (RETURNS - 1)
        return float(self.repeatability_px * np.sqrt(2 * freedom / chdtri(freedom, 0.01)))

    def require_reachable(self, key: str, limit_px: float) -> None:
        """Raise `RigFileError` if the rig file's `key` asks for less than the arm can do."""
        if limit_px < self.floor_px:
            raise RigFileError(
                f"{key}: the arm repeats to {self.repeatability_px:.2g} px, the detector's scatter included, so "
                f"{limit_px:g} px cannot be had. Raise it to {2 * self.repeatability_px:.2g} px or more"
            )

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        slides, turns = np.split(self.backlash, 2)
        return {
            "pixels": Signal(self.pixels, "px"),
            "backlash": Signal(slides, "m"),
            "angle_backlash": Signal(turns, "rad"),
        }


def measure_play(hand_eye: HandEye) -> Play:
    """Return to one pose from both sides of each axis. With backlash, `hand_eye` then approaches from below."""
    hand_eye.approach = np.zeros(6)
    visits = Visits(hand_eye, budget=10 * PROBES * len(hand_eye.axes))
    start, pixels, lost = visits.seen[0], [], np.zeros(6)
    for axis, probe in progress.steps([*zip(hand_eye.axes, probe_axes(visits), strict=True)], "returning"):
        slide, angles = pose_error(probe.pose, start.pose)
        way = np.append(slide, angles)[axis]
        middle = pose_matrix(start.position + slide / 2, turned(angles / 2) @ start.pose[:3, :3])
        sides, ends, views = [start.pose, probe.pose][:: 1 if way > 0 else -1], list[Array](), []
        for side in sides * RETURNS:
            hand_eye.move_to(side)
            if len(ends) < 3:
                ends.append(hand_eye.look(start.pixels))
            views.append(hand_eye.visit(middle, start.pixels).pixels)
        pixels.append([views[::2], views[1::2]])
        # The two sides differ by J b at the middle, and the ends by J (way - b), where b is the backlash.
        across = (ends[1] - ends[2]).ravel()
        gaps = np.reshape(pixels[-1], (2, RETURNS, -1)) @ across / np.linalg.norm(across)
        gap, error = gaps[1].mean() - gaps[0].mean(), np.sqrt(gaps.var(axis=1, ddof=1).sum() / RETURNS)
        scatter = rms(np.subtract(pixels[-1], np.mean(pixels[-1], axis=1, keepdims=True)))
        if gap > max(STANDARD_ERRORS * error, scatter * len(start.pixels) ** 0.5, 1e-6):
            lost[axis] = abs(way) * gap / (gap + np.linalg.norm(across))
        if lost[axis] > SATURATED * abs(way) / 2:
            amount = f"{lost[axis] * 1e3:.2g} mm" if axis < 3 else f"{np.degrees(lost[axis]):.2g} degrees"
            raise RigUnavailable(
                hand_eye.arm.name,
                f"it loses {amount} or more at a reversal {AXIS_NAMES[axis]}: is the camera or the tool loose?",
            )
    play = Play(np.array(pixels), lost)
    adopt_play(hand_eye, play)
    hand_eye.move_to(hand_eye.start)
    return play


def adopt_play(hand_eye: HandEye, play: Play) -> None:
    """Have `hand_eye` move as a measurement on the same arm says it must."""
    hand_eye.play, hand_eye.approach = play, RUN_UP * play.backlash
