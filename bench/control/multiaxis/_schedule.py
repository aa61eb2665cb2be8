"""What a training of several axes runs, and the rig time and travel that this takes."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from bench.devices import Axis, Reference
from bench.errors import InputError
from bench.signals import Signal

from ..feedforward import opening_moves, time_for
from ..motion import MotorSettings, Planner, duration_of
from ._contour import Contour
from ._moves import restart_pass, training_passes, unseen_moves, validation_pass

MOST_AXES = 8  # the coupling's terms grow with the cube of their number
RIG_TIME_AN_AXIS_S = 100
ESSENTIAL = 5  # passes: one of roaming, and each axis's sweep and hops. After each, the models are refitted
_CANDIDATES = 4  # that are validated
_RESTARTS = 2  # with friction's relaxing, and without
_PAUSE_S = 1.3  # what enabling, settling and the run-up add to a pass
_CONTOUR_RUNS, _JOINT_RUNS = 4, 9  # of the experiments, with the two that choose `single_joint`


def time_to_finish(
    references: Sequence[Reference],
    planners: Sequence[Planner],
    closing: Sequence[Reference],
    axes: Sequence[Axis],
) -> float:
    """For this pass and the validation after it, with the glides to each start."""

    def glide(before: Sequence[Reference]) -> float:
        ends = zip(axes, before, closing, strict=True)
        return max(duration_of(axis.glide(one.position[-1], then.position[0])) for axis, one, then in ends)

    moves = [references[0], *[restart_pass(planners, closing)[0]] * _RESTARTS, *[closing[0]] * _CANDIDATES]
    return time_for(moves, _PAUSE_S) + glide(references) + (_CANDIDATES - 1) * glide(closing)


def _opening_time(planners: Sequence[Planner], axes: Sequence[Axis]) -> float:
    crossings = sum(duration_of(axis.glide(axis.lower, axis.upper)) for axis in axes)
    return time_for([move for one in planners for move in opening_moves(one)], _PAUSE_S) + crossings


def check_budget(axes: Sequence[Axis], settings: MotorSettings) -> float:
    """The rig time that a training may take. Raises `InputError` if these settings will not do for the axes."""
    if not 2 <= len(axes) <= MOST_AXES:
        raise InputError(f"training together takes 2 to {MOST_AXES} drives, not {len(axes)}")
    if settings.learning != "single_pass" or settings.training_files or settings.unseen_file:
        raise InputError("motor.learning, training_files and unseen_file are for a rig of one drive")
    planners = [Planner.of(axis, settings) for axis in axes]
    *first, last = itertools.islice(training_passes(planners), ESSENTIAL)
    least = _opening_time(planners, axes) + time_for([one[0] for one in first], _PAUSE_S)
    least = math.ceil(least + time_to_finish(last, planners, validation_pass(planners), axes))
    if settings.rig_time_s and settings.rig_time_s < least:
        raise InputError(
            f"motor.rig_time_s is {settings.rig_time_s:g}, but covering these axes once takes {least} s"
        )
    return settings.rig_time_s or max(RIG_TIME_AN_AXIS_S * len(axes), 1.5 * least)


def plan_together(axes: Sequence[Axis], settings: MotorSettings, seed: int) -> list[dict[str, Signal]]:
    """For each axis, the duration and the travel of a run of the experiments."""
    allowed, planners = check_budget(axes, settings), [Planner.of(axis, settings) for axis in axes]
    closing, left = validation_pass(planners), allowed - _opening_time(planners, axes)
    passes = [restart_pass(planners, closing)] * _RESTARTS + [closing] * _CANDIDATES
    for references in training_passes(planners):
        if left < time_to_finish(references, planners, closing, axes):
            break
        passes.append(references)
        left -= time_for(references[:1], _PAUSE_S)
    if any(axis.rotary for axis in axes):
        trials = [unseen_moves(axes, settings, seed)] * _JOINT_RUNS
    else:
        contour = Contour.draw(axes, settings, seed, settings.circle_radius_m, settings.circle_speed_m_s)
        trials = [contour.references] * _CONTOUR_RUNS
    duration = allowed + time_for([one[0] for one in trials], _PAUSE_S + settings.settle_s)
    plans = []
    for axis, planner, moves in zip(axes, planners, zip(*passes, *trials, strict=True), strict=True):
        path = np.concatenate([move.position for move in (*opening_moves(planner), *moves)])
        plans.append(
            {
                "duration": Signal(duration, "s"),
                "travel": Signal(np.abs(np.diff(path)).sum(), axis.position_units),
            }
        )
    return plans
