"""A function sampled on an uneven grid that is dense only where it must be, and the error of that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from bench.errors import InputError
from bench.signals import Array

MAX_INPUTS = 4
MAX_ROWS = 1_000_000  # what a spreadsheet can open
DIGITS = 7  # of a column's range; few enough for a spreadsheet to save them all
PROBES = 100_000

Function = Callable[[Array], np.ndarray]


@dataclass(frozen=True)
class Grid:
    """Values at the nodes, interpolated linearly along each input and held beyond the edges."""

    nodes: Sequence[Array]
    values: Array  # an axis for each input, then one for the outputs

    @property
    def n_features_in_(self) -> int:
        return len(self.nodes)

    @property
    def input_range_(self) -> Array:
        return np.array([nodes[[0, -1]] for nodes in self.nodes]).T

    def predict(self, X: Array) -> Array:
        low, high = self.input_range_
        return np.asarray(RegularGridInterpolator(self.nodes, self.values)(np.clip(X, low, high)))

    def rows(self) -> Array:
        """Inputs and outputs, with the last input changing fastest."""
        return np.hstack([points(self.nodes), self.values.reshape(-1, self.values.shape[-1])])


def points(nodes: Sequence[Array]) -> Array:
    return np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))


def rounded(values: Array, span: float) -> Array:
    """Values with a fixed number of decimals, and no negative zero."""
    return np.round(values, DIGITS - 1 - int(np.floor(np.log10(span)))) + 0.0 if span else values + 0.0


def tabulate(
    function: Function,
    inside: Function,
    ranges: Array,
    kinks: Sequence[Array],
    tolerance: float,
    max_rows: int,
) -> Grid:
    """Halve intervals, the worst first, until interpolation is within `tolerance` where `inside` holds.

    It stops short of that at `max_rows`. `ranges` has the least and the greatest inputs as its two rows.
    `kinks` are, for each input, the places where the function is known to turn; nodes go there first.
    """
    spans = np.ptp(ranges, axis=0)
    varying = max(1, int(np.count_nonzero(spans)))
    if varying > MAX_INPUTS:
        raise InputError(
            f"a table can have {MAX_INPUTS} inputs, and the model has {varying}: export C instead"
        )
    if not 2**varying <= max_rows <= MAX_ROWS:
        raise InputError(f"this table must be allowed {2**varying} to {MAX_ROWS:,} rows, not {max_rows:,}")
    start = int(np.clip(max_rows ** (1 / varying) / 2, 2, 17))
    nodes = [
        np.unique(rounded(np.linspace(ends[0], ends[1], start), span))
        for ends, span in zip(ranges.T, spans, strict=True)
    ]
    while True:
        values = function(points(nodes)).reshape(*map(len, nodes), -1)
        errors = [_interval_errors(function, inside, nodes, values, axis) for axis in range(len(nodes))]
        limit = max(0.8 * tolerance / varying, np.concatenate([[0.0], *errors]).max() / 8)
        while (
            prod(len(n) + np.count_nonzero(e > limit) for n, e in zip(nodes, errors, strict=True)) > max_rows
        ):
            limit *= 1.1
        finer = [
            np.union1d(n, rounded(_cuts(n, rounded(k, span))[e > limit], span))
            for n, e, k, span in zip(nodes, errors, kinks, spans, strict=True)
        ]
        if prod(map(len, finer)) == prod(map(len, nodes)):
            return Grid(nodes, rounded(values, float(np.abs(values).max())))
        nodes = finer


def _cuts(nodes: Array, kinks: Array) -> Array:
    """Where to divide each interval: at the median of the kinks inside it, or else in the middle."""
    first, end = np.searchsorted(kinks, nodes[:-1], "right"), np.searchsorted(kinks, nodes[1:])
    return np.where(first < end, np.append(kinks, 0.0)[(first + end) // 2], (nodes[1:] + nodes[:-1]) / 2)


def _interval_errors(
    function: Function, inside: Function, nodes: list[Array], values: Array, axis: int
) -> Array:
    """The worst error in each interval along one axis. Probes off the middle also see an S-shaped error."""
    along, values = nodes[axis], np.moveaxis(values, axis, 0)
    worst = np.zeros(len(along) - 1)
    for share in (0.35, 0.65) if len(worst) else ():
        probes = points([*nodes[:axis], along[:-1] + share * np.diff(along), *nodes[axis + 1 :]])
        shape = [len(n) - (i == axis) for i, n in enumerate(nodes)]
        exact = np.moveaxis(function(probes).reshape(*shape, -1), axis, 0)
        error = np.abs(values[:-1] + share * np.diff(values, axis=0) - exact).max(axis=-1)
        error *= np.moveaxis(inside(probes).reshape(shape), axis, 0)
        worst = np.maximum(worst, error.reshape(len(worst), -1).max(axis=1))
    return np.where(np.diff(along) > np.ptp(along) * 10.0 ** (2 - DIGITS), worst, 0.0)


def interpolation_error(grid: Grid, function: Function, inside: Function) -> tuple[float, float]:
    """The largest error that a search finds in any output, and the RMS error, where `inside` holds."""
    rng = np.random.default_rng(0)
    last = np.array([len(nodes) - 1 for nodes in grid.nodes])

    def errors(X: Array) -> Array:
        return np.where(inside(X), np.abs(grid.predict(X) - function(X)).max(axis=1), np.nan)

    def in_cells(places: Array) -> Array:
        columns = zip(places.T, grid.nodes, strict=True)
        return errors(np.column_stack([np.interp(p, np.arange(len(n)), n) for p, n in columns]))

    low, high = grid.input_range_
    even = errors(rng.uniform(low, high, (PROBES, len(last))))
    # Narrow cells get as many probes as wide ones, and the search closes in on the worst.
    places = rng.uniform(0, last, (max(PROBES, 2 * prod(last + 1)), len(last)))
    for reach in (1.0, 0.3, 0.1, 0.03, 0.01):
        worst = places[np.argsort(-np.nan_to_num(in_cells(places)))[:500]]
        places = np.vstack([worst, np.repeat(worst, 20, axis=0) + rng.normal(0, reach, (10_000, len(last)))])
    found = np.nan_to_num(np.concatenate([even, in_cells(places)]))
    return float(found.max()), float(np.sqrt(np.nansum(even**2) / max(1, np.isfinite(even).sum())))
