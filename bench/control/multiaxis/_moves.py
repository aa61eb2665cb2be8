"""The moves of several axes: independent ones to train on, and point-to-point ones to judge by."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bench.devices import Axis, Reference, minimum_jerk_shape

from ..motion import MotorSettings, Planner, duration_of, hold, join, training_moves
from ._together import evened

# Each purpose draws from a random stream of its own, so no test move is ever trained or validated on.
_TRAINING, _VALIDATION, _UNSEEN = range(11, 14)
_ROAMING_S = 8.0  # of a pass in which every axis roams
_DWELL_S = 0.1
_REST_S = 1.5  # as long as a trial waits by default
_HOP = 0.03  # of the travel: far enough to slide, and within the room that the validation's start leaves
_STAGGER_S = 0.7
_SWING_HZ = (0.3, 3.0)
_SWING_PERIODS = 3


def _swing(planner: Planner, here: float, rng: np.random.Generator) -> Reference:
    """A sine that swells and fades. It reverses under full acceleration, as an axis does on an arc."""
    omega = 2 * np.pi * _SWING_HZ[0] * (_SWING_HZ[1] / _SWING_HZ[0]) ** rng.random()
    share = np.linspace(0, 1, round(_SWING_PERIODS * 2 * np.pi / omega / planner.cycle))
    swell = minimum_jerk_shape(np.minimum(_SWING_PERIODS * np.minimum(share, 1 - share), 1))
    shape = Reference.through(swell * np.sin(2 * np.pi * _SWING_PERIODS * share), planner.cycle)
    largest = min(
        here - planner.lower,
        planner.upper - here,
        planner.speed / np.abs(shape.velocity).max(),
        planner.acceleration / np.abs(shape.acceleration).max(),
    )
    return Reference.through(here + largest * rng.uniform(0.2, 1) * shape.position, planner.cycle)


def _roam(planner: Planner, start: Reference, seconds: float, rng: np.random.Generator) -> Reference:
    """`start`, and then swings and moves to anywhere at any pace, for as long as they fit in so many seconds."""
    moves, misses = [start], 0
    while misses < 5:
        here = moves[-1].position[-1]
        pace = replace(
            planner,
            speed=planner.speed * rng.uniform(0.4, 1),
            acceleration=planner.acceleration * rng.uniform(0.4, 1),
        )
        move = (
            _swing(planner, here, rng) if rng.random() < 0.25 else pace.move(here, planner.at(rng.random()))
        )
        if sum(map(duration_of, moves)) + duration_of(move) <= seconds:
            moves.append(move)
        else:
            misses += 1
    return join(moves)


def training_passes(planners: Sequence[Planner]) -> Iterator[list[Reference]]:
    """Endless passes. In turn, each axis makes a pass of its own training while the others roam; then all roam.

    So each axis gets what it needs alone, and meets every state of the others.
    """
    rng, own = np.random.default_rng(_TRAINING), [training_moves(planner) for planner in planners]
    heres = [planner.at(0.5) for planner in planners]
    # With more axes, every second one is at its own training at once, or each would wait too long.
    for turn in itertools.cycle((None, 0, 1, 0, 1)):
        firsts = [hold(here, 0.0, planner.cycle) for planner, here in zip(planners, heres, strict=True)]
        for place in range(turn, len(planners), 2) if turn is not None else ():
            move = next(own[place])
            # Their own trainings are alike, so a wait keeps axes that train at once out of step.
            wait = hold(heres[place], _STAGGER_S * (place // 2), move.cycle)
            firsts[place] = join([wait, planners[place].move(heres[place], move.position[0]), move])
        seconds = _ROAMING_S if turn is None else max(map(duration_of, firsts))
        references = evened(
            [_roam(planner, first, seconds, rng) for planner, first in zip(planners, firsts, strict=True)]
        )
        heres = [one.position[-1] for one in references]
        yield references


def point_to_point(
    planners: Sequence[Planner], points: Sequence[Sequence[float]], dwell: float
) -> list[Reference]:
    """Straight lines through these points, on which all axes start and arrive together."""
    legs = []
    for start, end in itertools.pairwise(points):
        ends = list(zip(planners, start, end, strict=True))
        seconds = max(duration_of(planner.move(a, b)) for planner, a, b in ends)
        legs.append(
            [join([planner.move(a, b, seconds), hold(b, dwell, planner.cycle)]) for planner, a, b in ends]
        )
    return [join(moves) for moves in zip(*legs, strict=True)]


def _drawn(planners: Sequence[Planner], rng: np.random.Generator, count: int) -> list[Reference]:
    shares = rng.uniform(0.05, 0.95, (count + 1, len(planners)))
    points = [[planner.at(share) for planner, share in zip(planners, row, strict=True)] for row in shares]
    return point_to_point(planners, points, _DWELL_S)


def validation_pass(planners: Sequence[Planner]) -> list[Reference]:
    """What models are compared on: moves from point to point, and then each axis on its own."""
    rng = np.random.default_rng(_VALIDATION)
    lines = _drawn(planners, rng, 4)
    seconds = 2 * duration_of(lines[0])
    return evened([_roam(planner, line, seconds, rng) for planner, line in zip(planners, lines, strict=True)])


def restart_pass(planners: Sequence[Planner], validation: Sequence[Reference]) -> list[Reference]:
    """A hop from the start of the validation pass and one back, each after a long rest. Each half holds one.

    The first rest follows the gentle run-up, and the second a brisk stop.
    """
    here = [one.position[0] for one in validation]
    there = [start + _HOP * planner.travel for start, planner in zip(here, planners, strict=True)]
    out, back = (
        point_to_point(planners, [here, there], _REST_S),
        point_to_point(planners, [there, here], _DWELL_S),
    )
    return [
        join([hold(x, _REST_S, one.cycle), one, two]) for x, one, two in zip(here, out, back, strict=True)
    ]


def unseen_moves(axes: Sequence[Axis], settings: MotorSettings, seed: int = 0) -> list[Reference]:
    """Ten brisk moves between points that the seed draws, each followed by a short dwell. One reference an axis."""
    planners = [Planner.of(axis, settings) for axis in axes]
    brisk = [replace(one, speed=0.9 * one.speed, acceleration=0.9 * one.acceleration) for one in planners]
    return _drawn(brisk, np.random.default_rng([seed, _UNSEEN]), 10)
