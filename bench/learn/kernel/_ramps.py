"""Products with the piecewise-linear kernels min(x, a) and min(x, a) min(v, b), without their matrix.

Both are sums over the samples below a knot. One pass in the order of x gathers them, with a Fenwick tree
over v for the product. Many vectors go through a pass together, one in each lane.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from ._formula import Factor

SWEEP_COST = 4  # plain passes over the samples, at the least, that one sweep of eight lanes takes as long as


@dataclass(frozen=True)
class SortedInput:
    """One input, scaled to [0, 1] and sorted."""

    values: np.ndarray
    order: np.ndarray
    rank: np.ndarray  # each sample's place in that order
    level: np.ndarray  # each sample's place among the distinct values
    levels: np.ndarray  # the distinct values, ascending

    @classmethod
    def of(cls, X: np.ndarray, factor: Factor) -> "SortedInput":
        values = (X[:, factor.column] - factor.origin) * factor.scale
        order = np.argsort(values)
        ordered = values[order]
        fresh = np.concatenate([[True], ordered[1:] > ordered[:-1]])
        rank = np.empty(len(X), np.int64)
        rank[order] = np.arange(len(X))
        return cls(values, order, rank, np.cumsum(fresh, dtype=np.int32)[rank] - 1, ordered[fresh])

    def bins(self, knots: np.ndarray) -> np.ndarray:
        """For each level, how many of the ascending levels `knots` are at or below it."""
        sizes = np.diff(np.concatenate([[0], knots, [len(self.levels)]]))
        return np.repeat(np.arange(len(knots) + 1, dtype=np.int32), sizes)


class Ramps:
    """The kernel functions of all samples, for one input or for the product of two.

    Where the second input has more than `resolution` values, `correlate_all` rounds its knots to so many.
    """

    def __init__(self, first: SortedInput, second: SortedInput | None, resolution: int) -> None:
        self.first, self.second, self.resolution = first, second, resolution
        order = first.order
        self.x = first.values[order]
        self.v = second.values[order] if second else np.ones(len(order))
        self.level = second.level[order] if second else np.zeros(len(order), np.int32)

    def _knots(self, samples: np.ndarray) -> tuple[np.ndarray, tuple, np.ndarray, int]:
        """The chosen samples' order, their x, v and bin, each sample's bin among them, and the bin count."""
        x = self.first.values[samples]
        order = np.argsort(x)
        if not self.second:
            return order, (x[order], np.ones(len(x)), self.level[: len(x)]), self.level, 0
        level = self.second.level[samples[order]]
        knots = np.unique(level)
        bins = self.second.bins(knots)
        return order, (x[order], self.second.levels[level], bins[level]), bins[self.level], len(knots) + 1

    def correlate(self, samples: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The products of the chosen samples' kernel functions, in rows, with each column of `vectors`."""
        order, (a, b, above), bins, count = self._knots(samples)
        out = np.empty((len(samples), vectors.shape[1]))
        _sweep(self.x, self.v, bins, vectors.take(self.first.order, axis=0), a, b, above, out, count)
        return out[np.argsort(order)]

    def values(self, samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """At every sample, in the order of x, the chosen samples' kernel functions times each column of `weights`."""
        order, (x, v, above), bins, count = self._knots(samples)
        out, sources = np.empty((len(self.x), weights.shape[1])), weights.take(order, axis=0)
        _sweep(x, v, above - np.int32(count > 0), sources, self.x, self.v, bins, out, count)
        return out

    def correlate_all(self, vectors: np.ndarray, power: int = 1) -> np.ndarray:
        """`correlate` for every sample, in the order of x, with the kernel to some power."""
        knots, bins, count = self.v, self.level, 0
        if self.second:
            stride = -(-len(self.second.levels) // self.resolution)
            bins, count = self.level // np.int32(stride), -(-len(self.second.levels) // stride)
            knots = self.second.levels[::stride][bins]
        x, v, knots = (self.x, self.v, knots) if power == 1 else (self.x**power, self.v**power, knots**power)
        out = np.empty(vectors.shape)
        _sweep(x, v, bins, vectors.take(self.first.order, axis=0), x, knots, bins, out, count)
        return out

    def peaks(self, scores: np.ndarray, count: int, aspect: float, shift: np.ndarray) -> np.ndarray:
        """The place of the best score in each of about `count` cells, on a grid with count^aspect cells across
        the second input, which is shifted by a share of a cell each way.
        """
        across = round(count**aspect)
        along = max(1, count // across)
        best = np.full((along + 1) * (across + 1), -1)
        step = across / len(self.second.levels) if self.second else 0.0
        grid = along / len(self.first.levels), step, shift[0], shift[1]
        _best_in_cells(scores, self.x, self.level, *grid, across + 1, best)
        return best[best >= 0]

    def gram(self, weights: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
        """Write the weighted products between terms that have a knot at sample `first` in x and `second` in v.

        -1 stands for a term that does not depend on that input.
        """
        other = self.second or self.first
        levels = np.unique(other.level[second[second >= 0]])
        bins = other.bins(levels)
        a = np.where(first >= 0, self.first.values[first], 1.0)
        b = np.where(second >= 0, other.values[second], 1.0)
        below = np.where(second >= 0, bins[other.level[second]], 0).astype(np.uint64)
        edge = np.where(first >= 0, a, -1.0)
        order = np.argsort(edge)
        half = np.empty((len(a), len(a)))
        samples = self.x, self.v, bins[self.level], weights[self.first.order]
        _half_gram(*samples, edge[order], a[order], b[order], below[order], order, len(levels) + 1, half)
        np.add(half, half.T, out=out)


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(
    x: np.ndarray,
    v: np.ndarray,
    source_bin: np.ndarray,
    weights: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    target_bin: np.ndarray,
    out: np.ndarray,
    bins: int,
) -> None:
    """out[t] = sum over s of weights[s] min(x[s], a[t]) min(v[s], b[t]), with x and a ascending.

    A source in a lower bin than a target has v <= b, any other v >= b. Without bins, v and b are one.
    With h(x) = max(a - x, 0), the kernel is a min(v, b) - b h(x) + h(x) h(v). Each part has its running sums:

    - `below[k]`: of w and w v, over the sources in the bins below k;
    - `passed`: of w and w x, over the sources left of the target;
    - `tree`: of w, w x, w v and w x v over those, as a Fenwick tree on the bins.

    Indices are unsigned, since numba would otherwise test each for being negative, and not vectorise.
    """
    lanes = np.uint64(weights.shape[1])
    two, three, four = np.uint64(2) * lanes, np.uint64(3) * lanes, np.uint64(4) * lanes
    tree, node = np.zeros((bins + 1, four)), np.zeros(four)
    below, passed = np.zeros((bins + 2, two)), np.zeros(two)
    for s in range(len(x)):
        row, k, vs = np.uint64(s), np.uint64(source_bin[s] + 1), v[s]
        for j in range(lanes):
            below[k, j] += weights[row, j]
            below[k, lanes + j] += weights[row, j] * vs
    for edge in range(bins + 1):
        for j in range(two):
            below[edge + 1, j] += below[edge, j]
    s = 0
    for t in range(len(a)):
        at, bt = a[t], b[t]
        while s < len(x) and x[s] < at:
            row, xs, vs = np.uint64(s), x[s], v[s]
            for j in range(lanes):
                passed[j] += weights[row, j]
                passed[lanes + j] += weights[row, j] * xs
            if bins:
                for j in range(lanes):
                    w = weights[row, j]
                    node[j], node[lanes + j], node[two + j], node[three + j] = w, w * xs, w * vs, w * xs * vs
                i = source_bin[s] + 1
                while i < bins:
                    for j in range(four):
                        tree[np.uint64(i), j] += node[j]
                    i += i & -i
            s += 1
        row, k = np.uint64(t), np.uint64(target_bin[t])
        for j in range(lanes):
            whole = below[k, lanes + j] + bt * (below[bins + 1, j] - below[k, j])
            out[row, j] = at * whole - bt * (at * passed[j] - passed[lanes + j])
        i = np.int64(target_bin[t])
        while i > 0:
            k = np.uint64(i)
            for j in range(lanes):
                hinge = at * tree[k, j] - tree[k, lanes + j]
                out[row, j] += bt * hinge - at * tree[k, two + j] + tree[k, three + j]
            i -= i & -i


@njit(cache=True, nogil=True)
def _best_in_cells(
    scores: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    first_step: float,
    second_step: float,
    first_shift: float,
    second_shift: float,
    width: int,
    best: np.ndarray,
) -> None:
    top, level = np.zeros(len(best)), 0
    for i in range(len(scores)):
        level += i > 0 and first[i] > first[i - 1]
        cell = int(level * first_step + first_shift) * width + int(second[i] * second_step + second_shift)
        if scores[i] > top[cell]:
            top[cell], best[cell] = scores[i], i


@njit(cache=True, nogil=True, fastmath={"contract"})
def _half_gram(
    x: np.ndarray,
    v: np.ndarray,
    bin_of: np.ndarray,
    w: np.ndarray,
    edge: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    below: np.ndarray,
    place: np.ndarray,
    bins: int,
    half: np.ndarray,
) -> None:
    """Fill `half` so that it and its transpose add up to the Gram matrix of terms sorted by `edge`.

    For a <= c, min(x, a) min(x, c) = (x - a) x [x < a] + a (x - c) [x < c] + a c. Each part is summed when
    the sweep reaches its knot, against the two factors in v, which are 1, v or v^2 times a constant.

    `moments[bin, 3 p + q]` sums w x^p v^q over the samples passed. `sums[k]` adds up the first and the second
    part's, for q = 0, 1, 2, over the bins below k. A second, `closing` turn over the terms adds the part a c.
    """
    moments, sums, half_diagonal = np.zeros((bins, 9)), np.zeros((bins + 1, 6)), np.zeros(len(a))
    s = 0
    for step in range(2 * len(a)):
        i, closing = step % len(a), step >= len(a)
        while s < len(x) and (closing or x[s] < edge[i]):
            cell, power = np.uint64(bin_of[s]), w[s]
            for q in range(3):
                moments[cell, q] += power
                moments[cell, 3 + q] += power * x[s]
                moments[cell, 6 + q] += power * x[s] * x[s]
                power *= v[s]
            s += 1
        for k in range(bins if step <= len(a) else 0):
            for q in range(3):
                own = moments[k, q] if closing else moments[k, 3 + q] - a[i] * moments[k, q]
                sums[k + 1, q] = sums[k, q] + own
                sums[k + 1, 3 + q] = sums[k, 3 + q] + (moments[k, 6 + q] - a[i] * moments[k, 3 + q])
        row, ki, bi = half[place[i]], below[i], b[i]
        for j in range(i + 1 if closing else len(a)):
            kj, bj = below[j], b[j]
            low, high, knot = min(ki, kj), max(ki, kj), bi if ki < kj else bj
            part = np.uint64(0 if closing or j <= i else 3)
            value = sums[low, part + np.uint64(2)] + bi * bj * (sums[bins, part] - sums[high, part])
            value += knot * (sums[high, part + np.uint64(1)] - sums[low, part + np.uint64(1)])
            if not closing:
                row[np.uint64(place[j])] = value * a[j] if j <= i else value
            elif j < i:
                row[np.uint64(place[j])] += value * a[i] * a[j]
            else:  # the diagonal needs all three parts, and the transpose doubles it
                row[place[i]] = 0.5 * (row[place[i]] + value * a[i] * a[i] + half_diagonal[i])
        if not closing:
            half_diagonal[i] = sums[ki, 5] + bi * bi * (sums[bins, 3] - sums[ki, 3])
