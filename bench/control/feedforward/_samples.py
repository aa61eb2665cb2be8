"""Rows for a learner: the force that some known terms leave unexplained at each state of the axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.devices import Axis
from bench.signals import Array, Signal

from ..loop import Response, bridge, low_pass
from ._law import LOAD, SLOW, ahead
from ._passes import Pass, load_path, weights
from ._terms import Terms

_POSITION_CELLS = 1000
SOUND = 0.01  # samples of less weight do not count as coverage, and would mislead a learner without weights
_FLOOR = 1 / 60  # of the response's peak: an inverse that amplifies more than this only finds noise and drift


def stretched(velocity: Array, top_speed: float) -> Array:
    """Velocity on a scale that is even near rest, where friction turns, and logarithmic beyond."""
    return np.arcsinh(velocity / (SLOW * top_speed))


@dataclass(frozen=True)
class Samples:
    """States, the force beyond that of the terms `base`, and weights."""

    X: Array
    y: Array
    weight: Array
    axis: Axis
    base: Terms
    noise: float = 0.0  # the RMS scatter of y that no model explains, where it has been estimated

    def signals(self) -> dict[str, Signal]:
        """`X`, `y` and `sample_weight` with their units, for a record."""
        units = [self.axis.position_units + per for per in ("", "/s", "/s^2")][: self.X.shape[1]]
        return {
            "X": Signal(self.X, ", ".join(units)),
            "y": Signal(self.y, self.axis.force_units if self.axis.force_offset else "1"),
            "sample_weight": Signal(self.weight, "1"),
        }

    def draw(self, count: int) -> "Samples":
        """At most `count` of the rows, by their weight, evenly through the training."""
        total = np.cumsum(self.weight)
        rows = np.unique(np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1]))
        return Samples(self.X[rows], self.y[rows], np.ones(len(rows)), self.axis, self.base)

    def cells(self, inputs: int = 2) -> "Samples":
        """The means of small cells over the first `inputs` states: as good a fit from a tenth of the rows."""
        x, v, a = self.X.T
        steps = [
            (x - x.min()) / np.ptp(x) * _POSITION_CELLS,
            3 * stretched(v, np.abs(v).max()),
            np.sign(a) + 0.5,
        ]
        key = np.floor(steps[:inputs]).T @ 4096.0 ** np.arange(inputs)
        _, first, cell = np.unique(key, return_index=True, return_inverse=True)
        order = np.argsort(first)
        share = self.weight
        if (
            inputs == 1
        ):  # each direction counts alike, or the friction of the commoner one would pass for cogging
            side = 2 * cell + (v > 0)
            share = share * (np.abs(v) > SLOW * np.abs(v).max()) + 1e-12
            share = share / np.bincount(side, share)[side]
        weight, total = (np.bincount(cell, each)[order].astype(float) for each in (self.weight, share))
        *X, y = (np.bincount(cell, share * s)[order] / total for s in (*self.X.T[:inputs], self.y))
        sound = weight > SOUND * np.bincount(cell)[order]
        return replace(self, X=np.column_stack(X)[sound], y=y[sound], weight=weight[sound])


def needed_force(terms: Terms, one: Pass, response: Response) -> Array:
    """The load along a pass: that of the terms, plus the error that they leave through the loop's inverse."""
    path, parts = load_path(terms, response), one.trace(terms)[0]
    # Tikhonov's inverse. Behind an integrator a steady force leaves no error, and none is guessed.
    inverse = path.conj() / (np.abs(path) ** 2 + (_FLOOR * np.abs(path).max()) ** 2)
    inverse *= low_pass(response.frequency, response.cutoff)
    return parts[LOAD] + response.filtered(bridge(one.left(parts, response), one.usable), inverse)


def rows_beyond(base: Terms, passes: Sequence[Pass], needed: Sequence[Array], axis: Axis) -> Samples:
    """Every usable sample, in time order, at the state that the axis was in when the force acted."""
    tables = []
    for one, force, weight in zip(passes, needed, weights(passes), strict=True):
        x, v, a, j, behind, slower = one.measured(base["delay"])
        x, v, a = ahead(x, v, a, j, base["delay"])
        x = (x - behind) % base["wrap"] if base["wrap"] else x - behind
        tables.append(np.array([x, v - slower, a, force - one.trace(base)[0][LOAD], weight])[:, one.usable])
    *X, y, weight = np.hstack(tables)
    return Samples(np.column_stack(X), y, weight, axis, base)
