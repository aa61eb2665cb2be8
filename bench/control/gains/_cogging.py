"""The force against cogging, as an evenly spaced table or as a list of harmonics."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, sparse
from scipy.sparse.linalg import spsolve

from bench.errors import InputError
from bench.signals import Array

MOST_ENTRIES = 131_072
_SAMPLES_AN_ENTRY = 8
_WHOLE = 0.99  # of a period: the entries in a smaller gap follow from their neighbours
_SMOOTHING = 1e-6  # fills such a gap with a straight line, and changes nothing else


@dataclass(frozen=True)
class CoggingTable:
    """Entry i stands at `start + i * step`, and straight lines join the entries.

    A periodic table goes on from its last entry to its first. Any other holds its ends.
    """

    start: float
    step: float
    values: Array
    periodic: bool

    @classmethod
    def sampled(cls, force: Callable[[Array], Array], lower: float, upper: float, finest: float) -> Self:
        """A table over the travel that is fine enough to stand for a curve with waves as short as `finest`."""
        entries = int(np.clip(16 * (upper - lower) / finest, 4096, MOST_ENTRIES))
        return cls(lower, (upper - lower) / (entries - 1), force(np.linspace(lower, upper, entries)), False)

    @property
    def positions(self) -> Array:
        """Where the entries stand."""
        return self.start + self.step * np.arange(len(self.values))

    @property
    def length(self) -> float:
        """The period, or the way from the first entry to the last."""
        return self.step * (len(self.values) - (not self.periodic))

    def __call__(self, position: Array) -> Array:
        count = len(self.values)
        place = (position - self.start) / self.step
        return np.interp(place, np.arange(count), self.values, period=count if self.periodic else None)

    def resampled(self, entries: int, period: float | None = None, start: float = 0.0) -> "CoggingTable":
        """The table of so many entries whose straight lines fit this one best, by least squares.

        With a `period`, it begins at `start` and all periods that this one covers are averaged.
        """
        if not 2 <= entries <= MOST_ENTRIES:
            raise InputError(f"a cogging table may have 2 to {MOST_ENTRIES:,} entries, not {entries:,}")
        if period and abs(self.length) < _WHOLE * abs(period):
            raise InputError(
                f"the cogging is known over {abs(self.length):.4g}, less than a period of {abs(period):.4g}"
            )
        step = period / entries if period else self.length / (entries - 1)
        table = CoggingTable(start if period else self.start, step, np.zeros(entries), bool(period))
        count = min(
            max(len(self.values), _SAMPLES_AN_ENTRY * round(abs(self.length / step))), 16 * MOST_ENTRIES
        )
        position = np.linspace(self.start, self.start + self.length, count)
        place = (position - table.start) / step
        left = np.floor(place).astype(int) if period else np.clip(place.astype(int), 0, entries - 2)
        share, rows = place - left, np.tile(np.arange(count), 2)
        lines = sparse.csr_array(
            (np.r_[1 - share, share], (rows, np.r_[left, left + 1] % entries)), (count, entries)
        )
        slopes = sparse.eye_array(entries - 1, entries, k=1) - sparse.eye_array(entries - 1, entries)
        normal = lines.T @ lines + _SMOOTHING * slopes.T @ slopes
        return replace(table, values=spsolve(normal.tocsc(), lines.T @ self(position)))

    def harmonics(self, count: int, period: float | None = None, start: float = 0.0) -> "Harmonics":
        """The `count` strongest harmonics of a period, or of the whole table without one."""
        if not 1 <= count <= 1000:
            raise InputError(f"a list may have 1 to 1,000 harmonics, not {count:,}")
        period, start = (period, start) if period else (self.length, self.start)
        entries = int(np.clip(abs(period / self.step), 64, MOST_ENTRIES))
        table = self.resampled(entries, period, start)
        orders = np.arange(1, entries // 2)
        # Straight lines between entries weaken a wave by sinc^2.
        waves = 2 / entries * fft.rfft(table.values)[orders] * np.sinc(orders / entries) ** 2
        kept = np.sort(np.argsort(-np.abs(waves))[:count])
        return Harmonics(start, period, orders[kept], np.abs(waves[kept]), np.angle(1j * waves[kept]))


@dataclass(frozen=True)
class Harmonics:
    """force = sum of  amplitude sin(2 pi order (position - start) / period + phase)."""

    start: float
    period: float
    orders: np.ndarray
    amplitudes: Array
    phases: Array

    def __call__(self, position: Array) -> Array:
        angle = 2 * math.pi * (position - self.start) / self.period
        waves = zip(self.orders, self.amplitudes, self.phases, strict=True)
        return sum((size * np.sin(order * angle + phase) for order, size, phase in waves), 0 * angle)
