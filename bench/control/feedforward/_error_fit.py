"""Fitting the known terms where the error is.

The loop gives  error = G (loads - force) - T offset + (1 - T) reference,  so each pass shows its `unaided`
error, and terms are judged by  |unaided - G load - T offset|^2.  Nothing is inverted, which would amplify noise
and drift. Errors in G and T only slow the learning: they multiply what is left, not what has been removed.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bench.signals import Array

from ..loop import Response, Spectrum, low_pass
from ._law import LOAD, lagged
from ._least_squares import Group, Normal, Solution, solve
from ._passes import Pass, load_path, weights
from ._terms import OFFSET_FIELDS, Terms, indices

_TAIL_S = 0.6  # of padding, so that the end of a pass does not wrap around to its start
_NUDGE = 1e-4  # relative, for derivatives by the spring's frequency and damping
_MISFIT = 4  # what terms miss comes in bursts, which last longer than the loop's noise is correlated
_STRIDES = (1, 2, 4, 8)  # neighbouring errors say the same, so only every so many are fitted
_GAUGE = 1e3  # times the data's own weight: holds a factor's size
_RISE = 0.003  # of the clamp, from the travel's middle to its end
_ROWS_AT_ONCE = 16  # so many signals and their spectra stay in the processor's cache
_KEPT = 1.1  # times the promised squared error is as good as promised


class ErrorFit:
    """One Gauss-Newton step from `terms`, in the weights of these groups."""

    def __init__(
        self, terms: Terms, groups: Sequence[Group], passes: Sequence[Pass], response: Response
    ) -> None:
        self.terms, self.groups, self._response = terms, list(groups), response
        self.where = np.concatenate([group.where for group in groups])
        self._passes, self._weights = passes, weights(passes)
        self._path = load_path(terms, response)
        correlated = correlated_samples(self._path, response)
        self._stride = max(step for step in _STRIDES if step == 1 or step <= correlated / _MISFIT / 2)
        self._correlated = correlated / self._stride
        first, *rest = map(self._normal, passes, self._weights)
        self.normal = self._levelled(self._gauged(sum(rest, first)))

    def solve(self, only: Sequence[Group] | None = None) -> tuple[Terms, Solution]:
        """The new terms. `only` are other priors for the same weights."""
        solution = solve(self.normal, only or self.groups, self.terms.flat[self.where], self._correlated)
        return self.terms.with_values(self.where, solution.weights), solution

    def deviation(self, solution: Solution, name: str) -> float:
        """The standard error of a scalar field."""
        return float(solution.deviation[self.where == indices(name)[0]][0])

    def _rows(self, name: str) -> NDArray[np.intp]:
        return np.flatnonzero(np.isin(self.where, indices(name)))

    def _normal(self, one: Pass, weight: Array) -> Normal:
        terms, response = self.terms, self._response
        parts, loads = one.trace(terms, self.where)
        loads[self._rows("delay")] = np.gradient(parts[LOAD], response.cycle)
        for name in ("spring_frequency", "spring_damping"):
            if len(rows := self._rows(name)) and terms["spring"].any():
                nudged = terms | {name: terms[name] * (1 + _NUDGE)}
                loads[rows] = (one.trace(nudged)[0][LOAD] - parts[LOAD]) / (_NUDGE * terms[name])

        weight, cycle, stride = weight[:: self._stride], response.cycle, self._stride
        kept = np.flatnonzero(weight)
        columns = through(loads, self._path, cycle, stride)[:, kept].astype(float)
        for name, fed in zip(OFFSET_FIELDS, (*one.desired[1:], parts[LOAD]), strict=True):
            if len(rows := self._rows(name)):
                lags = terms["lags"][self.where[rows] - indices(name)[0]]
                columns[rows] = through(lagged(fed, lags), response.target, cycle, stride)[:, kept]

        root, acting = np.sqrt(weight[kept]), columns.any(axis=1)
        columns, left = columns[acting] * root, one.left(parts, response)[::stride][kept] * root
        matrix, vector = np.zeros((len(loads), len(loads))), np.zeros(len(loads))
        matrix[np.ix_(acting, acting)], vector[acting] = columns @ columns.T, columns @ left
        return Normal(matrix, vector, float(left @ left), float(weight.sum()))

    def _gauged(self, normal: Normal) -> Normal:
        """Only a product shows, not the size of each factor. Hold that of the lags and of friction's curves."""
        for name, level in (("lag_load", 0), ("over_speed", 1), ("over_travel", 1)):
            rows = self._rows(name)
            factor, block = level + self.terms.flat[self.where[rows]], np.ix_(rows, rows)
            along = normal.matrix[block] @ factor
            if along @ factor > 0:
                normal.matrix[block] += _GAUGE * np.outer(along, along) / (along @ factor)
        return normal

    def _levelled(self, normal: Normal) -> Normal:
        """Behind an integrator, a force that rises along the travel does what an offset from velocity does.

        It would soon reach the clamp, so the table's rise is a measurement of zero with the spread `_RISE`.
        """
        rows = self._rows("table")
        if not len(rows) or self._path[0]:
            return normal
        line, rise = np.linspace(-1, 1, len(rows)), np.zeros(len(self.where))
        rise[rows] = line / (line @ line)
        noise = self._correlated * normal.squares / normal.count
        weight, present = noise / (_RISE * self.terms["clamp"]) ** 2, rise @ self.terms.flat[self.where]
        return normal + Normal(
            weight * np.outer(rise, rise), -weight * present * rise, weight * present**2, 0.0
        )

    def keeps_promise(self, new: Terms, solution: Solution) -> bool:
        """Whether the new terms leave about what the linearised problem said."""
        left = (one.left(one.trace(new)[0], self._response) for one in self._passes)
        squares = sum((w * r**2)[:: self._stride].sum() for w, r in zip(self._weights, left, strict=True))
        return bool(squares < _KEPT * solution.squares)


def correlated_samples(path: Spectrum, response: Response) -> float:
    """How many neighbouring errors count as one: white force noise through the path is correlated so far."""
    power = np.abs(path * low_pass(response.frequency, response.cutoff)) ** 2
    return _MISFIT * len(power) * float(power @ power / power.sum() ** 2)


def through(
    signals: NDArray[np.floating], gain: Spectrum, cycle: float, stride: int = 1
) -> NDArray[np.floating]:
    """Every `stride`th sample of each row through a causal filter. A row is taken as steady before its start."""
    count, tail = signals.shape[1], round(_TAIL_S / cycle)
    size, taps = fft.next_fast_len(count + tail, real=True), fft.irfft(gain)
    causal = fft.rfft(taps[: len(taps) // 2], size).astype(np.result_type(signals, 1j))
    filtered = np.zeros_like(signals[:, ::stride])
    padded, acting = np.zeros((_ROWS_AT_ONCE, size), signals.dtype), np.flatnonzero(signals.any(axis=1))
    for first in range(0, len(acting), _ROWS_AT_ONCE):
        rows = acting[first : first + _ROWS_AT_ONCE]
        block, start = padded[: len(rows)], signals[rows, :1]
        np.subtract(signals[rows], start, out=block[:, :count])
        spectrum = fft.rfft(block)
        spectrum *= causal
        steady = float(gain[0].real) * start
        filtered[rows] = fft.irfft(spectrum, size, overwrite_x=True)[:, :count:stride] + steady
    return filtered
