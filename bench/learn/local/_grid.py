"""Domains that form a grid: cuts along single inputs, each through the whole range of the others.

A grid is a nearest-centre partition too. It finds what moving centres find badly: a sharp step along one
input, the few inputs that matter among many, and the scale of an input with a long tail.
"""

from collections.abc import Callable, Iterator
from math import prod

import numpy as np
from numba import njit

from ._domains import LEAST_SAMPLES, PERFECT, Domains, Partition

LEAST_SIDE = 4  # samples of a domain on each side of a cut
THINNEST = 1e-3  # of an input's spread: a thinner strip would stretch the metric into rounding
UNCUT = 0.02  # the metric of an input without cuts
# Added to divisors: the share of a spread that subtracting leaves as rounding, and a floor for no weight at all.
CANCELLED, EMPTY = 1e-10, 1e-100
WORTH = 0.2  # a stage makes the cuts that gain at least this share of what its best one gains


def grids(whole: Domains, most: int, splittable: Callable[[Domains], np.ndarray]) -> Iterator[Domains]:
    """Ever finer grids of at most `most` cells. Each has up to twice the cells of the one before."""
    samples, domains = whole.samples, whole
    order = np.argsort(samples.ZT, axis=1)
    ordered = np.take_along_axis(samples.ZT, order, axis=1)
    ends = np.zeros(order.shape, dtype=bool)  # the last sample of each interval, in the order of each input
    ends[:, -1] = True
    shape = [1] * len(order)
    while domains.error > PERFECT and (allowed := splittable(domains)).any():
        gains = np.zeros(order.shape)
        worst_output = np.einsum("ij,ij->j", domains.residual, domains.residual).argmax()
        residual = domains.residual[:, worst_output] * allowed[domains.first]
        sums = np.zeros((len(order), len(domains), 2, 7))
        _best_cuts(ordered, order, ends, domains.first, samples.weights, residual, sums, gains)
        axes, places = np.nonzero(gains)
        cells = prod(shape)
        worth = gains[axes, places] * np.take(shape, axes)  # for each cell that a cut adds
        room = min(most * cells / len(domains), max(2 * cells, 4))  # empty cells are pruned, and do not count
        for cut in np.argsort(-worth)[: np.count_nonzero(worth >= WORTH * worth.max(initial=0.0))]:
            j = axes[cut]
            if prod(shape) // shape[j] * (shape[j] + 1) <= room:
                ends[j, places[cut]] = True
                shape[j] += 1
        if prod(shape) == cells:
            return
        domains = Domains(samples, _partition(ordered, ends, shape)).pruned(LEAST_SAMPLES)
        if len(domains) > most or cells > 4 * most:
            return
        yield domains


def _partition(ordered: np.ndarray, ends: np.ndarray, shape: list[int]) -> Partition:
    """Centres in the middle of the cells, in a metric that keeps thin strips apart when a cell is pruned."""
    scale = np.full(len(shape), UNCUT)
    centres, offsets = np.zeros((1, len(shape))), np.zeros(1)
    for j in np.flatnonzero(np.array(shape) > 1):
        z, last = ordered[j], np.flatnonzero(ends[j])
        middles = z[(last + np.append(0, last[:-1] + 1)) // 2]
        scale[j] = 1 / max(np.diff(middles).min(), THINNEST)
        cuts, middles = scale[j] * (z[last[:-1]] + z[last[:-1] + 1]) / 2, scale[j] * middles
        shifts = np.append(0.0, np.cumsum((cuts - middles[:-1]) ** 2 - (cuts - middles[1:]) ** 2))
        centres = np.repeat(centres, shape[j], axis=0)
        centres.reshape(-1, shape[j], len(shape))[:, :, j] = middles
        offsets = np.add.outer(offsets, shifts).ravel()
    return Partition(centres, offsets, np.diag(scale), sum(shape) - len(shape))


@njit(cache=True, nogil=True, error_model="numpy")
def _best_cuts(
    ordered: np.ndarray,
    order: np.ndarray,
    ends: np.ndarray,
    domain: np.ndarray,
    weights: np.ndarray,
    residual: np.ndarray,
    sums: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Enter in `gains`, at the best cut of each interval, what a line on either side explains of the residual.

    `sums` is zeroed room for each input and domain. Row 0 is for the samples before the cut and row 1 for all:
    their count, their sums of w, wz, wzz, wr and wrz, and the domain's present gain.
    """
    for j in range(len(order)):
        total, best, place = 0.0, 0.0, 0
        for sweep in (1, 0):
            for at in range(order.shape[1]):
                i, z = order[j, at], ordered[j, at]
                k, w, r = domain[i], weights[i], residual[i]
                sums[j, k, sweep, 0] += 1.0
                sums[j, k, sweep, 1] += w
                sums[j, k, sweep, 2] += w * z
                sums[j, k, sweep, 3] += w * z * z
                sums[j, k, sweep, 4] += w * r
                sums[j, k, sweep, 5] += w * r * z
                if sweep:
                    continue
                gain = 0.0
                if LEAST_SIDE <= sums[j, k, 0, 0] <= sums[j, k, 1, 0] - LEAST_SIDE:
                    for side in range(2):
                        mass = sums[j, k, side, 1] - side * sums[j, k, 0, 1]
                        sz = sums[j, k, side, 2] - side * sums[j, k, 0, 2]
                        szz = sums[j, k, side, 3] - side * sums[j, k, 0, 3]
                        sr = sums[j, k, side, 4] - side * sums[j, k, 0, 4]
                        srz = sums[j, k, side, 5] - side * sums[j, k, 0, 5]
                        spread = abs(mass * szz - sz * sz) + CANCELLED * mass * szz + EMPTY
                        gain += (sr * sr + (mass * srz - sr * sz) ** 2 / spread) / (mass + EMPTY)
                total += gain - sums[j, k, 0, 6]
                sums[j, k, 0, 6] = gain
                if ends[j, at]:
                    if best:
                        gains[j, place] = best
                    total = best = 0.0
                elif total > best and ordered[j, at + 1] > z:
                    best, place = total, at
