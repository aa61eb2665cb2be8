"""The feed-forward's law, one cycle at a time. `bench/export/feedforward.c.jinja` is the same in C.

With the desired state (x, v, a, j) taken `delay` ahead, the load is

    p = constant + viscous v + mass a + jerk j + snap + spring + friction + cogging + the learner's force.

It is sent as the force offset, or else enters the position offset, which is a sum of first-order lags of the
desired v, a and j, and of p. Each function also writes its derivatives by the weights into `g`.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from bench.signals import Array

from ._terms import CELLS, DAHLS, LAGS, PLAYS, RECORD, SPEED_CELLS, SWELLING, TURNS, WAVES

STATE = np.dtype(
    [
        ("running", float),
        ("remembers", float),  # whether friction's state has come from earlier reversals
        ("position", float),
        ("acceleration", float),
        ("jerk", float),
        ("play", float, PLAYS),
        ("dahl", float, DAHLS),
        ("spring", float, 2),
        ("lagged", float, LAGS),
    ]
)
SLOW = 0.002  # of the top speed: friction's curve is resolved evenly below, and logarithmically above
# Times a cycle's travel at top speed: a state this far from the last is the start of another motion.
LEAP = 2.0
# In periods a cycle. A wave that the cycle cannot follow would be sent as a slow one, so it fades out.
WAVE_FADES, WAVE_GONE = 0.3, 0.5
LAW_CONSTANTS = {
    "SLOW": SLOW,
    "LEAP": LEAP,
    "WAVE_FADES": WAVE_FADES,
    "WAVE_GONE": WAVE_GONE,
}  # for the C export
LOAD, OFFSET, FRICTION, COGGING = range(4)

compiled = njit(cache=True, error_model="numpy")


@compiled
def ahead(x: Any, v: Any, a: Any, j: Any, time: float) -> tuple[Any, Any, Any]:
    """The desired state a short time later."""
    return x + time * (v + time * a / 2), v + time * (a + time * j / 2), a + time * j


@compiled
def _spline(t: Any, x: float, cells: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The four cubic B-splines that are not zero at x: over one wrap, or else over the span, held past its ends."""
    if t.wrap:
        along = (x / t.wrap) % 1.0 * cells
    else:
        along = min(max((x - t.span[0]) / (t.span[1] - t.span[0]), 0.0), 1.0) * cells
    cell, count = min(int(along), cells - 1), cells if t.wrap else cells + 3
    u, w = along - cell, 1 - along + cell
    heights = (w**3 / 6, 2 / 3 - u * u * (1 - u / 2), 2 / 3 - w * w * (1 - w / 2), u**3 / 6)
    return (cell, (cell + 1) % count, (cell + 2) % count, (cell + 3) % count), heights


@compiled
def _slide(t: Any, s: Any, moved: float) -> None:
    """Friction's memory. A play element is a spring that slips at +-1; a Dahl element nears +-1 exponentially."""
    way = math.copysign(1.0, moved)
    for i in range(PLAYS):
        if t.play_widths[i]:
            s.play[i] = min(max(s.play[i] + moved / t.play_widths[i], -1.0), 1.0)
    for i in range(DAHLS):
        if t.dahl_widths[i] and s.dahl[i] != way:
            s.dahl[i] = way + (s.dahl[i] - way) * math.exp(-abs(moved) / t.dahl_widths[i])


@compiled
def _relax(t: Any, s: Any) -> None:
    """At rest, the loop's noise shakes friction loose: an element decays as if rubbed to and fro at this speed."""
    for i in range(PLAYS):
        if t.play_widths[i]:
            s.play[i] *= math.exp(-t.dither * t.cycle / t.play_widths[i])
    for i in range(DAHLS):
        if t.dahl_widths[i]:
            s.dahl[i] *= math.exp(-t.dither * t.cycle / t.dahl_widths[i])


@compiled
def _friction(t: Any, s: Any, g: Any, x: float, v: float) -> float:
    """(sum of elements) x (1 + a curve over speed) x (1 + a curve along the travel) + an even part at low speed."""
    level = even = 0.0
    gentlest = math.tanh(v / t.turning_speeds[-1]) if t.turning_speeds[-1] else 0.0
    for i in range(TURNS):
        if t.turning_speeds[i]:
            g.turning[i] = math.tanh(v / t.turning_speeds[i])
            g.stribeck[i] = g.turning[i] - gentlest
            level += t.turning[i] * g.turning[i]
            even += t.stribeck[i] * g.stribeck[i]
    for i in range(PLAYS):
        level += t.play[i] * s.play[i]
    for i in range(DAHLS):
        level += t.dahl[i] * s.dahl[i]
    stretched = math.asinh(v / (SLOW * t.top_speed)) / math.asinh(1 / SLOW)
    along = (min(max(stretched, -1.0), 1.0) + 1) / 2 * SPEED_CELLS
    cell = min(int(along), SPEED_CELLS - 1)
    by_speed = 1 + t.over_speed[cell] + (along - cell) * (t.over_speed[cell + 1] - t.over_speed[cell])
    knots, heights = _spline(t, x, CELLS)
    by_travel = 1.0
    for n in range(4):
        by_travel += t.over_travel[knots[n]] * heights[n]
        g.over_travel[knots[n]] = level * by_speed * heights[n]
    g.over_speed[cell + 1] = level * by_travel * (along - cell)
    g.over_speed[cell] = level * by_travel - g.over_speed[cell + 1]
    factor = by_speed * by_travel
    for i in range(PLAYS):
        g.play[i] = s.play[i] * factor
    for i in range(DAHLS):
        g.dahl[i] = s.dahl[i] * factor
    for i in range(TURNS):
        g.turning[i] *= factor
    return level * factor + even


@compiled
def _cogging(t: Any, g: Any, x: float, v: float, friction: float, inertia: float) -> float:
    """A table, plus waves whose amplitudes swell along the travel and, as force ripple, with the load."""
    total = 0.0
    if t.table_cells:
        knots, heights = _spline(t, x, int(t.table_cells))
        for n in range(4):
            total += t.table[knots[n]] * heights[n]
            g.table[knots[n]] = heights[n]
    knots, heights = _spline(t, x, CELLS)
    centred = x - (t.span[0] + t.span[1]) / 2
    for i in range(WAVES):
        rate = abs(t.wavenumbers[i] * v) * t.cycle / (2 * math.pi)
        fade = min((WAVE_GONE - rate) / (WAVE_GONE - WAVE_FADES), 1.0)
        if not t.wavenumbers[i] or fade <= 0:
            continue
        sine, cosine = (
            fade * math.sin(t.wavenumbers[i] * centred),
            fade * math.cos(t.wavenumbers[i] * centred),
        )
        g.wavenumbers[i] = 0.0
        for c in range(2):
            wave, slope = (cosine, -sine) if c else (sine, cosine)
            size = t.waves[i, c] + t.ripple[i, c] * friction + t.ripple[i, 2 + c] * inertia
            g.waves[i, c], g.ripple[i, c], g.ripple[i, 2 + c] = wave, wave * friction, wave * inertia
            for n in range(4 if i < SWELLING else 0):
                size += t.swell[i, knots[n], c] * heights[n]
                g.swell[i, knots[n], c] = wave * heights[n]
            total += size * wave
            g.wavenumbers[i] += size * slope * centred
    return total


@compiled
def _spring(t: Any, s: Any, g: Any, a: float) -> float:
    """A load behind a spring has the acceleration q, where  q'' + 2 damping w q' + w^2 q = w^2 a."""
    turn = t.spring_frequency * t.cycle
    decay = math.exp(-t.spring_damping * turn)
    first, second = 2 * decay * math.cos(turn * math.sqrt(1 - t.spring_damping**2)), -decay * decay
    q = a + first * (s.spring[0] - a) + second * (s.spring[1] - a)
    g.spring[0], g.spring[1] = q - a, (q - s.spring[0]) / turn
    s.spring[1], s.spring[0] = s.spring[0], q
    return t.spring[0] * g.spring[0] + t.spring[1] * g.spring[1]


@compiled
def _advance(
    t: Any,
    s: Any,
    g: Any,
    x: float,
    v: float,
    a: float,
    j: float,
    learnt: float,
    behind: float,
    slower: float,
) -> tuple[float, float, float, float]:
    """The load, the offset, and the friction and cogging in the load, for an axis so far behind and slower."""
    at, speed, acceleration = ahead(x, v, a, j, t.delay)
    at, slip = at - behind, speed - slower
    moved = at - s.position
    if s.running and abs(moved) > LEAP * t.cycle * max(t.top_speed, abs(v)):
        s.running = s.remembers = 0.0
    if not s.running:  # as if this motion had gone on for long
        s.spring[:], s.acceleration, s.jerk = acceleration, a - t.cycle * j, j
    if t.dither and not speed:
        _relax(t, s)
    for i in range(DAHLS):
        g.damping[i] = s.dahl[i]
    if not s.remembers:
        s.play[:] = s.dahl[:] = np.sign(slip)
    elif (
        behind or not s.running or moved * speed > 0
    ):  # looking ahead may overshoot a stop; that is no reversal
        _slide(t, s, moved)

    g.constant, g.viscous, g.mass, g.jerk = 1.0, speed, acceleration, j
    friction = _friction(t, s, g, at, slip)
    cogging = _cogging(t, g, at, speed, friction, t.mass * acceleration)
    load = t.constant + t.viscous * speed + t.mass * acceleration + t.jerk * j + friction + cogging + learnt
    # Two measures of the jerk's change, which place a sudden one within the cycle.
    g.snap[0], g.snap[1] = j - (a - s.acceleration) / t.cycle, j - s.jerk
    load += t.snap[0] * g.snap[0] + t.snap[1] * g.snap[1]
    for i in range(DAHLS):  # while an element stretches, it also damps, as the bristles of the LuGre model do
        g.damping[i] = (s.dahl[i] - g.damping[i]) * t.dahl_widths[i] / t.cycle * s.running
        load += t.damping[i] * g.damping[i]
    if t.spring_frequency:
        load += _spring(t, s, g, acceleration)

    offset = 0.0
    for i in range(LAGS):
        fed = t.lag_velocity[i] * v + t.lag_acceleration[i] * a + t.lag_jerk[i] * j + t.lag_load[i] * load
        s.lagged[i] += (t.lags[i] if s.running else 1.0) * (fed - s.lagged[i])
        offset += s.lagged[i]
    s.position, s.acceleration, s.jerk, s.running, s.remembers = at, a, j, 1.0, 1.0
    return load, offset, friction, cogging


@compiled
def step(
    terms: Any, state: Any, x: float, v: float, a: float, j: float, learnt: float
) -> tuple[float, float]:
    """The clamped force and position offset of one cycle. `terms[1]` is scratch space."""
    t = terms[0]
    load, offset, _, _ = _advance(t, state[0], terms[1], x, v, a, j, learnt, 0.0, 0.0)
    force = min(max(load, -t.clamp), t.clamp) if t.sends_force else 0.0
    return force, min(max(offset, -t.largest_offset), t.largest_offset)


@compiled
def commands(terms: Any, state: Any, motion: Array, learnt: Array, steady: bool) -> Array:
    """`step` for each column of `motion`. With `steady`, each is the start of a motion of its own."""
    out = np.empty((2, len(learnt)))
    for k in range(len(learnt)):
        if steady:
            state[0].running = state[0].remembers = 0.0
        out[0, k], out[1, k] = step(
            terms, state, motion[0, k], motion[1, k], motion[2, k], motion[3, k], learnt[k]
        )
    return out


@compiled
def trace(terms: Any, state: Any, motion: Array, flat: Array, columns: Any, derivatives: Any) -> Array:
    """LOAD, OFFSET, FRICTION and COGGING, unclamped, along a measured motion: x, v, a, j, behind and slower.

    `derivatives[i]`, all zeros, gets the load's derivative by the weight at `columns[i]`. `flat` views `terms[1]`.
    """
    out = np.empty((4, motion.shape[1]))
    for k in range(motion.shape[1]):
        x, v, a, j, behind, slower = motion[:, k]
        out[0, k], out[1, k], out[2, k], out[3, k] = _advance(
            terms[0], state[0], terms[1], x, v, a, j, 0.0, behind, slower
        )
        for i in range(len(columns)):
            if flat[columns[i]]:  # most are zero, as the splines are far from x
                derivatives[i, k], flat[columns[i]] = flat[columns[i]], 0.0
    return out


@compiled
def lagged(fed: Array, lags: Array) -> Array:
    """A row for each lag of  y += lag (fed - y),  from a steady start: the offset's derivatives by its weights."""
    out, y = np.empty((len(lags), len(fed))), np.full(len(lags), fed[0])
    for k in range(len(fed)):
        for i in range(len(lags)):
            y[i] += lags[i] * (fed[k] - y[i])
            out[i, k] = y[i]
    return out


@compiled
def _recall(terms: Any, state: Any, turns: Array) -> None:
    for k in range(1, len(turns)):
        _slide(terms[0], state[0], turns[k] - turns[k - 1])
    if len(turns):
        state[0].position, state[0].remembers = turns[-1], 1.0


def start(record: Any, turns: Array) -> tuple[Any, Any]:
    """The `terms` and `state` for the functions above, on an axis that has reversed at `turns`."""
    terms, state = np.zeros(2, RECORD), np.zeros(1, STATE)
    terms[:1] = record
    _recall(terms, state, np.array(turns, dtype=float))
    return terms, state


def cogging_at_rest(record: Any, positions: Array) -> Array:
    """The part COGGING of the load, on an axis that stands still at each of `positions`."""
    (terms, state), motion = start(record, np.zeros(0)), np.zeros((6, len(positions)))
    motion[0] = positions
    unasked = np.zeros(0, np.uintp), np.zeros((0, len(positions)), np.float32)
    return trace(terms, state, motion, terms[1:].view(float), *unasked)[COGGING]
