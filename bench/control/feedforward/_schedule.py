"""What a training runs, and the rig time that this takes."""

import itertools
import math
from collections.abc import Iterable, Iterator

from bench.devices import Axis, Reference
from bench.errors import InputError

from ..motion import (
    LAP,
    MotorSettings,
    Planner,
    duration_of,
    join,
    own_moves,
    probe_move,
    run_up,
    survey_move,
    training_moves,
    unseen_move,
    validation_moves,
)

PAUSE_S = 0.7  # a first guess at what enabling and settling add to a pass
DEFAULT_RIG_TIME_S = 120
PROBES = 3
CANDIDATES = 3  # that are always validated: classic, the known terms, and those with the learner
_SECONDS_A_MOVE = 20  # of rig time allow one brisk move of validation, from 2 up to 6
_ESSENTIAL = 2  # passes: one sweep, and one of hops


def rig_time(axis: Axis, settings: MotorSettings) -> float:
    """The time allowed: by default two minutes, or on a slow axis twice what covering it once takes."""
    return settings.rig_time_s or max(DEFAULT_RIG_TIME_S, 2 * least_rig_time(axis, settings))


def check_settings(axis: Axis, settings: MotorSettings) -> None:
    """Raise `InputError` for a reference file or a time budget that will not do."""
    unseen_move(axis, settings)
    if (least := least_rig_time(axis, settings)) > min(rig_time(axis, settings), 3600):
        raise InputError(
            f"motor.rig_time_s is {settings.rig_time_s or 'at most 3600'}, but covering this axis once takes "
            f"{least} s. Allow more time, or train on less of the travel with motor.travel_fraction"
        )
    if settings.learning == "iterative" and not axis.force_offset:
        raise InputError('motor.learning = "iterative" needs a drive that takes a force offset')


def passes_to_run(planner: Planner, axis: Axis, settings: MotorSettings) -> Iterator[Reference]:
    """The first sweep and hops, the user's own references, and then lap after lap."""
    moves = training_moves(planner)
    if settings.learning == "iterative":  # the paper's sweeps and tours, each ending where it starts
        moves = (_closed(planner, move) for move in itertools.islice(moves, 0, None, LAP // 2))
    return itertools.chain(itertools.islice(moves, _ESSENTIAL), own_moves(axis, settings), moves)


def _closed(planner: Planner, move: Reference) -> Reference:
    return join([move, planner.move(move.position[-1], move.position[0])])


def repeats_of_a_move(settings: MotorSettings) -> int:
    return settings.iterations if settings.learning == "iterative" else 1


def opening_moves(planner: Planner) -> list[Reference]:
    """Those that identify the loop and survey the axis."""
    return [probe_move(planner)] * PROBES + [survey_move(planner)]


def validation_parts(planner: Planner, axis: Axis, settings: MotorSettings) -> list[Reference]:
    """A run-up, the brisk moves and the gentle ones."""
    lead = run_up(planner.at(0.5), axis, settings)
    count = min(max(round((settings.rig_time_s or DEFAULT_RIG_TIME_S) / _SECONDS_A_MOVE), 2), 6)
    return [lead, *validation_moves(planner, lead, count)]


def closing_moves(planner: Planner, axis: Axis, settings: MotorSettings) -> list[Reference]:
    """Those that validate the candidates. The paper's iteration has none."""
    return [join(validation_parts(planner, axis, settings))] * CANDIDATES * (settings.learning != "iterative")


def time_for(moves: Iterable[Reference], pause: float = PAUSE_S) -> float:
    """The rig time that these moves take, with a pause for each, in seconds."""
    return sum(duration_of(move) + pause for move in moves)


def least_rig_time(axis: Axis, settings: MotorSettings) -> int:
    """The seconds that the opening, the essential passes, the user's own references and the closing take."""
    planner, count = Planner.of(axis, settings), _ESSENTIAL + len(settings.training_files)
    moves = list(itertools.islice(passes_to_run(planner, axis, settings), count)) * repeats_of_a_move(
        settings
    )
    return math.ceil(
        1.05 * time_for(opening_moves(planner) + moves + closing_moves(planner, axis, settings)) + 2
    )
