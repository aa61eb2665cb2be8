"""The candidate indicators of a training set: every product of the kernel, centred on every sample."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import call
from typing import Any

import numpy as np

from .._cores import in_parallel, over_rows, sum_over_rows
from .._statistics import TINY
from ._algebra import absorb, cholesky
from ._expansion import BLOCK, KernelTerms, blocks, tabulate
from ._formula import FactorKind, Product, only
from ._ramps import SWEEP_COST, Ramps, SortedInput

CACHED_SAMPLES = 20_000_000  # in the sorted copies of inputs that are kept, which take 20 bytes each

# How many separate tests a search among candidates amounts to.
DISTINCT_RAMPS = 30.0  # for each piecewise-linear product: its knots give nearly the same function
DISTINCT_WIDE = 10.0  # for any other product, however wide
PER_WIDTH = 3.0  # and for each of its widths that fits into the inputs
OVERLAP_ROWS = 40  # enough to estimate that to a factor of two


class Candidates:
    """Candidate number p N + i is product p centred on sample i. Lists of candidates are ascending.

    `given` holds the columns that every model has: the bias and the known terms. `ridge` gives each
    product's penalty on the squared norm of its part of the function.

    Products of one or two ramps are `swept`: `_ramps` multiplies all their candidates with a vector at once. The
    others are `sampled`. If there are only ramps, on two inputs at most, the kernel is `planar`: no matrix with a
    row for each sample is ever formed.
    """

    def __init__(
        self, products: list[Product], ridge: np.ndarray, X: np.ndarray, given: np.ndarray, resolution: int
    ) -> None:
        self.products, self.ridge, self.X, self.given = products, ridge, X, given
        self.smoothing = 0.0  # the ridge of the piecewise-linear products, which follows the noise
        self.factors, self.resolution = tabulate(products), resolution
        self.swept = [
            p for p, product in enumerate(products) if len(product) < 3 and only(FactorKind.RAMP, product)
        ]
        offered = [p for p, product in enumerate(products) if not only(FactorKind.LINEAR, product)]
        self.sampled = sorted({*offered} - {*self.swept})
        self.count = len(offered) * len(X)
        inputs = {factor.column: factor for p in self.swept for factor in products[p]}
        ordered = in_parallel(lambda column: SortedInput.of(X, inputs[column]), sorted(inputs), len(X))
        self.axes = dict(zip(sorted(inputs), ordered, strict=True))
        self._ramps: dict[tuple[int, ...], Ramps] = {}
        columns = [tuple(factor.column for factor in products[p]) for p in self.swept]
        self.planar = not self.sampled and 0 < len(inputs) < 3 and all(len({*c}) == len(c) for c in columns)

    def _on(self, *columns: int) -> Ramps:
        if (ramps := self._ramps.get(columns)) is None:
            if len(self._ramps) * len(self.X) > CACHED_SAMPLES:
                self._ramps.clear()
            second = self.axes[columns[1]] if len(columns) > 1 else None
            ramps = self._ramps[columns] = Ramps(self.axes[columns[0]], second, self.resolution)
        return ramps

    def ramps(self, p: int) -> Ramps:
        return self._on(*(factor.column for factor in self.products[p]))

    def distinct(self) -> float:
        """Roughly how many candidates differ enough to count as separate tests.

        A kernel function that overlaps a share s of the others leaves room for about 1 / s independent ones.
        """
        count, some = (
            DISTINCT_RAMPS * len(self.swept),
            np.arange(0, len(self.X), len(self.X) // OVERLAP_ROWS + 1),
        )
        for p in self.sampled:
            squares = self.terms(p * len(self.X) + some)(self.X[some]) ** 2
            overlap = (squares.sum() - squares.trace()) / (squares.trace() * len(some) + TINY)
            count += DISTINCT_WIDE + min(PER_WIDTH / (overlap + TINY), len(self.X))
        return count

    def terms(self, ids: np.ndarray) -> KernelTerms:
        return KernelTerms(self.factors, ids // len(self.X), self.X[ids % len(self.X)])

    def by_product(self, ids: np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
        edges = np.searchsorted(ids, np.arange(len(self.products) + 1) * len(self.X))
        for p in np.flatnonzero(edges[1:] > edges[:-1]).tolist():
            part = slice(edges[p], edges[p + 1])
            yield p, part, ids[part] - p * len(self.X)

    def values(self, ids: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """At every sample, the given columns and then the candidates `ids`, times `weights`."""
        f = self.given.shape[1]
        if not self.planar:
            return self.given @ weights[:f] + self.terms(ids).times(self.X, weights[f:])
        products = [(self.ramps(p), samples, weights[f:][part]) for p, part, samples in self.by_product(ids)][
            ::-1
        ]
        parts = in_parallel(lambda each: each[0].values(*each[1:]), products, len(self.X))
        out = np.empty((len(self.X), weights.shape[1]))

        def add_up(rows: slice) -> None:
            np.matmul(self.given[rows], weights[:f], out=out[rows])
            for (ramps, _, _), values in zip(products, parts, strict=True):
                out[rows] += values.take(ramps.first.rank[rows], axis=0)

        over_rows(add_up, len(self.X))
        return out

    def penalty(self, ids: np.ndarray) -> np.ndarray:
        """The matrix whose quadratic form in the weights of `ids` is the ridge penalty."""
        ridge = self.ridge.copy()
        ridge[self.swept] += self.smoothing
        return self.terms(ids).penalty(ridge)

    def normal_equations(
        self, ids: np.ndarray, weights: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """K^T W K + P and K^T targets, where K has the given columns and then `ids`. The targets are weighted."""
        f, n = self.given.shape[1], len(self.X)
        vectors = np.empty((n, f + targets.shape[1]))

        def stack(rows: slice) -> np.ndarray:
            vectors[rows, :f], vectors[rows, f:] = self.given[rows] * weights[rows, None], targets[rows]
            return self.given[rows].T @ vectors[rows]

        gram, crossed = np.empty((f + len(ids),) * 2), np.empty((f + len(ids), vectors.shape[1]))
        crossed[:f] = sum_over_rows(stack, n)
        if len(ids):
            crossed[f:] = (self._by_sweeps if self.planar else self._by_blocks)(
                ids, weights, vectors, gram[f:, f:]
            )
        if self.smoothing or self.ridge.any():
            gram[f:, f:] += self.penalty(ids)
        gram[:, :f], gram[:f] = crossed[:, :f], crossed[:, :f].T
        return gram, crossed[:, f:]

    def _by_sweeps(
        self, ids: np.ndarray, weights: np.ndarray, vectors: np.ndarray, gram: np.ndarray
    ) -> np.ndarray:
        """Write the weighted Gram matrix of `ids` into `gram`, and return their products with `vectors`."""
        knots = np.full((2, len(ids)), -1)
        jobs: list[Callable[[], Any]] = []
        for p, part, samples in self.by_product(ids):
            jobs.append(partial(self.ramps(p).correlate, samples, vectors))
            for factor in self.products[p]:
                knots[[*self.axes].index(factor.column), part] = samples
        jobs.append(partial(self._on(*self.axes).gram, weights, knots[0], knots[1], gram))
        _, *products = in_parallel(call, jobs[::-1], SWEEP_COST * len(self.X))  # the longest first
        return np.vstack(products[::-1])

    def _by_blocks(
        self, ids: np.ndarray, weights: np.ndarray, vectors: np.ndarray, gram: np.ndarray
    ) -> np.ndarray:
        """The same for any kernel."""
        # Blocks twice as long as wide: adding them up then costs little, and small ones stay in the cache.
        terms, entries = self.terms(ids), min(BLOCK, 2 * len(ids) ** 2)

        def share(rows: slice) -> np.ndarray:
            sums = np.zeros((len(ids), len(ids) + vectors.shape[1]))
            for part in blocks(len(weights[rows]), len(ids), entries):
                block, w = terms(self.X[rows][part]), weights[rows][part, None]
                sums[:, len(ids) :] += block.T @ vectors[rows][part]
                if (w != 1).any():
                    block *= np.sqrt(w)
                sums[:, : len(ids)] += block.T @ block
            return sums

        gram[:], products = np.hsplit(sum_over_rows(share, len(self.X)), [len(ids)])
        return products

    def triangle(self, ids: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The same problem as the R of a QR decomposition, targets last: slower, with twice the digits."""
        f, size = self.given.shape[1], self.given.shape[1] + len(ids)
        width, terms, scale = size + targets.shape[1], self.terms(ids), np.sqrt(weights)[:, None]

        def share(rows: slice) -> np.ndarray:
            root = np.zeros((width, width), order="F")
            if rows.start == 0 and self.ridge.any() and len(ids):
                root[f:size, f:size] = cholesky(self.penalty(ids))
            for part in blocks(len(scale[rows]), width):
                root_weights = scale[rows][part]
                block = np.empty((len(root_weights), width), order="F")
                block[:, :f], block[:, f:size] = self.given[rows][part], terms(self.X[rows][part])
                block[:, :size] *= root_weights
                block[:, size:] = targets[rows][part] / np.maximum(root_weights, TINY)
                absorb(root, block)
            return root

        root, *others = over_rows(share, len(self.X))
        for other in others:
            absorb(root, other)
        return root[:size]
