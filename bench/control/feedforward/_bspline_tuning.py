"""The B-spline network at its best: knots, degrees and smoothing chosen on held-out moves."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bench.learn import BSplineNetwork

from ._samples import Rows, Training

_HELD_OUT = 6
_ROUNDS = 3


class _Design(NamedTuple):
    velocity_knots: int
    crowding: float  # the speed, as a share of the top speed, below which the knots stop closing up
    position_splines: int
    velocity_degree: int
    position_degree: int
    velocity_smoothing: float
    position_smoothing: float


_SMOOTHING = (1e-6, 1e-4, 1e-2, 1.0)
_CHOICES: tuple[tuple[Any, ...], ...] = (
    (2, 3, 4, 5, 6, 8, 12, 16, 22, 30),
    (1e-9, 1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 1e-1, 1.0),
    (50, 100, 150, 220, 300, 450, 600, 900),
    (1, 2, 3),
    (1, 2, 3),
    _SMOOTHING,
    _SMOOTHING,
)


def tune_bspline(training: Training, inputs: int = 2, max_weights: int | None = None) -> BSplineNetwork:
    """The unfitted network whose force errors on held-out passes would move the axis least.

    One choice is searched at a time, until none improves. With `max_weights`, position gets all the
    B-splines that the other inputs leave. Acceleration, the third input, gets the fewest possible: two.
    """
    held = range(len(training.passes) - 1, 1, -5)[:_HELD_OUT]
    fitted = replace(training, passes=[one for i, one in enumerate(training.passes) if i not in held])
    samples, top = fitted.samples(inputs), float(np.abs(training.rows.X[:, 1]).max())
    passes = [training.passes[i] for i in held]
    rows = Rows.of(passes)
    states = rows.states(training.delay)
    wanted = rows.needed - training.mass * states[:, 2]

    def network(design: _Design) -> BSplineNetwork:
        reach = math.asinh(1 / design.crowding)
        knots = top * design.crowding * np.sinh(np.linspace(-reach, reach, design.velocity_knots))
        others = (len(knots) + design.velocity_degree - 1) * 2 ** (inputs - 2)
        along = (
            max(max_weights // others, design.position_degree + 1) if max_weights else design.position_splines
        )
        return BSplineNetwork(
            [along, knots, 2][:inputs],
            [design.position_degree, design.velocity_degree, 1][:inputs],
            [design.position_smoothing, design.velocity_smoothing, 1.0][:inputs],
        )

    @cache
    def cost(design: _Design) -> float:
        predicted = network(design).fit(samples.X, samples.y, samples.weight).predict(states[:, :inputs])
        moved = training.response.filtered(
            (wanted - predicted) * np.sqrt(rows.weight), training.response.position
        )
        return float(np.mean(moved**2))

    best = _Design(4, 1e-4, 0, 1, 3, 1e-4, 1e-4) if max_weights else _Design(22, 3e-3, 450, 2, 3, 1e-4, 1e-2)
    for _ in range(_ROUNDS):
        start = best
        for name, values in zip(_Design._fields, _CHOICES, strict=True):
            if getattr(best, name):
                best = _descend(cost, [best._replace(**{name: value}) for value in values], best)
        if best == start:
            break
    return network(best)


def _descend(cost: Callable[[_Design], float], line: list[_Design], best: _Design) -> _Design:
    """Walk along the line of designs, each way, for as long as the cost falls."""
    for step in (1, -1):
        while 0 <= (index := line.index(best) + step) < len(line) and cost(line[index]) < cost(best):
            best = line[index]
    return best
