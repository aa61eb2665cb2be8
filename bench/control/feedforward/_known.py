"""One round of refining the known terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bench.devices import Axis
from bench.signals import Array

from ..loop import Response
from ._error_fit import ErrorFit
from ._least_squares import Group, Solution
from ._passes import Pass
from ._priors import all_groups
from ._terms import SWELLING, Terms, indices
from ._waves import find_waves

_LONGEST_DELAY_S = 0.05
_OFFSET_PAYS = 2.0  # a position offset must cut the squared error this many times, or the force alone is sent
_MOST_VISCOUS = 0.25  # of the force limit at top speed. More is not friction but a lagging loop's own push
_TIMED = 0.1  # of a cycle: the standard error below which the delay counts as identified
_NONLINEAR = (
    "delay", "spring_frequency", "spring_damping", "over_speed", "over_travel", "wavenumbers", "ripple", "lag_load",
)  # fmt: skip
_DWELLS, _DITHERS = 5, 9  # so many long dwells, and so many speeds, tell how friction relaxes
_RELAXES = 0.4  # of the squared error without. An overshoot at a stop looks alike, but explains less
# Times the squared error without, along the measured motion. Beyond, it was ringing that shook friction loose, and
# a better feed-forward ends that. To command the relaxing would back the axis off, and so make it come true.
_COUNTED_TWICE = 2.0
_RINGING_PASSES = 5  # under a feed-forward: relaxing that still shows after so many is not the ringing's
_TURNS_TO_WRAP = 3  # on a rotary axis with more, the loads may repeat with each turn


@dataclass(frozen=True)
class Known:
    """Fitted terms, the mean square error that they leave, and whether the data fix their delay."""

    terms: Terms
    left: float = math.inf
    timed: bool = False


def solve_for_channels(fit: ErrorFit, axis: Axis, force_alone: Sequence[Group]) -> tuple[Terms, Solution]:
    """The fit's solution, or that with the priors `force_alone` if the position offset does not pay."""
    both = fit.solve()
    if not axis.force_offset:
        return both
    terms, solution = alone = fit.solve(only=force_alone)
    lags = abs(terms["viscous"]) * axis.speed > _MOST_VISCOUS * axis.force
    return both if lags or solution.squares > _OFFSET_PAYS * both[1].squares else alone


def improve(terms: Terms, passes: Sequence[Pass], response: Response, axis: Axis, mass: float) -> Known:
    """One Gauss-Newton step in all weights. `mass` is the measured one, or NaN."""
    fit = ErrorFit(terms, all_groups(terms, axis, mass, offset=True), passes, response)
    new, solution = solve_for_channels(fit, axis, all_groups(terms, axis, mass, offset=False))
    frequency, damping, cycle = terms["spring_frequency"], terms["spring_damping"], axis.cycle
    new |= {
        "spring_frequency": np.clip(
            new["spring_frequency"], 0.8 * frequency, min(1.2 * frequency, 2.5 / cycle)
        ),
        "spring_damping": np.clip(new["spring_damping"], max(damping / 2, 0.005), min(2 * damping, 0.9)),
        "delay": np.clip(new["delay"], -1.5 * cycle, _LONGEST_DELAY_S),
    }
    timed = axis.force_offset and fit.deviation(solution, "delay") < _TIMED * cycle
    if not fit.keeps_promise(new, solution):
        # Factors that were changed together have overshot. With the nonlinear ones held, the rest is exact.
        both, alone = (_linear(all_groups(new, axis, mass, offset)) for offset in (True, False))
        fit = ErrorFit(new, both, passes, response)
        new, solution = solve_for_channels(fit, axis, alone)
    return Known(_pruned(new, axis), solution.squares / fit.normal.count, timed)


def _linear(groups: list[Group]) -> list[Group]:
    held = np.concatenate([indices(name).ravel() for name in _NONLINEAR])
    return [group for group in groups if group.where[0] not in held]


def _pruned(terms: Terms, axis: Axis) -> Terms:
    """Without the waves that the evidence has removed. On a rotary axis, a wave near a whole number a turn is one."""
    numbers, used = np.abs(terms["wavenumbers"]), terms["waves"].any(axis=1) | terms["ripple"].any(axis=1)
    used[:SWELLING] |= terms["swell"].any(axis=(1, 2))
    fitting = np.abs(numbers - np.round(numbers)) * np.ptp(terms["span"]) < 0.1  # radians of phase
    numbers = np.where(fitting & bool(terms["wrap"]), np.round(numbers), numbers)
    return terms | {"wavenumbers": numbers * used}


def with_new_waves(terms: Terms, passes: Sequence[Pass], response: Response) -> Array:
    numbers = terms["wavenumbers"]
    for slot, number in zip(np.flatnonzero(numbers == 0), find_waves(terms, passes, response), strict=False):
        numbers[slot] = number
    return numbers


def _best_dither(terms: Terms, passes: Sequence[Pass], response: Response) -> float:
    """The speed at which friction relaxes at rest: the best of a grid, on the latest passes with a long dwell."""
    dwelling = [one for one in passes if one.dwells][-_DWELLS:]
    if not (dwelling and terms.has_memory):
        return 0.0

    @cache
    def left(dither: float, measured: bool = False) -> float:
        """By default along the desired motion: the measured one has the noise, which a feed-forward cannot know."""
        tried = terms | {"dither": dither}
        along = dwelling if measured else [replace(one, ignored=math.inf) for one in dwelling]
        return sum(float(one.usable @ one.left(one.trace(tried)[0], response) ** 2) for one in along)

    # From where the narrowest element takes seconds to relax, to where the widest does.
    coarse = np.geomspace(terms["play_widths"][0], terms["play_widths"][-1], _DITHERS) / 3
    near, ratio = min(coarse, key=left), coarse[1] / coarse[0]
    best = float(min(near * ratio ** np.array([-1 / 3, 0, 1 / 3]), key=left))
    if left(best) >= _RELAXES * left(0.0):
        return 0.0
    early = sum(one.aided for one in passes) <= _RINGING_PASSES
    return 0.0 if early and left(best, measured=True) >= _COUNTED_TWICE * left(0.0, measured=True) else best


def refine(terms: Terms, passes: Sequence[Pass], response: Response, axis: Axis, mass: float) -> Known:
    """Add the waves that the error shows, choose how friction relaxes, and improve all weights."""
    terms |= {"dither": _best_dither(terms, passes, response)}
    terms |= {"wavenumbers": with_new_waves(terms, passes, response)}
    return improve(terms, passes, response, axis, mass)


def choose_wrap(known: Known, passes: Sequence[Pass], response: Response, axis: Axis, mass: float) -> Known:
    """On an axis of many turns, let the slow terms follow the turn instead of the travel if that fits better."""
    terms = known.terms
    if not axis.rotary or terms["wrap"] or np.ptp(terms["span"]) < _TURNS_TO_WRAP * 2 * math.pi:
        return known
    wrapped = terms.without(("over_travel", "table", "swell")) | {"wrap": 2 * math.pi}
    tried = (improve(start, passes, response, axis, mass) for start in (terms, wrapped))
    return min(tried, key=lambda one: one.left)
