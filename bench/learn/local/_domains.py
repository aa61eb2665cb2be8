"""Samples divided among local linear models, and the moves that change the division."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._complexity import FOLDS, Score, folds
from .._cores import over_rows, sum_over_rows
from .._statistics import TINY
from . import _loops as loops
from ._regression import FAINT, Shrinkage

RATE = 0.1  # a centre's step, as a share of the distance to its neighbours
BAND = 0.6  # how deep samples pull on a boundary, as a share of the way to their centre
PERFECT = 1e-16  # a mean squared error, of standardised outputs, that no split can lower
TIE = 1e-30  # a weight so small that it only breaks ties
LEAST_SAMPLES = 3  # in a domain of the refined network

# What boundaries are worth in parameters, and so in optimism.
PER_CUT = 4  # a cut of a grid is the best of very many
PER_CENTRE = 5  # at most; with more inputs a few steps of descent do not use them all
# They have seen every fold, so the gap to the training error understates the optimism.
SEEN_BY_BOUNDARIES = 1.15
CUT_IN_NOISE = 10  # samples' worth of error that the best cut explains of pure noise

# Sharing slopes. Their excess is their variance among the domains, beyond the noise's, in units of the noise's.
LEAST_EXCESS = 0.01  # leaves a shared slope a little freedom
LEAST_FREEDOM = 0.1  # the share of the samples that is taken to be left for estimating the noise


class Standardised(NamedTuple):
    """Standardised training data."""

    ZT: np.ndarray  # gating inputs, one row each
    A: np.ndarray  # one row a sample: a one if there is an intercept, the regressors, the outputs
    weights: np.ndarray
    outputs: int
    intercept: bool

    @property
    def regressors(self) -> int:
        return self.A.shape[1] - self.outputs

    def rows(self, rows: np.ndarray) -> "Standardised":
        return self._replace(ZT=self.ZT.take(rows, axis=1), A=self.A[rows], weights=self.weights[rows])


@dataclass(frozen=True)
class Partition:
    """The point z belongs to the domain with the least `|z @ metric - centre|^2 + offset`."""

    centres: np.ndarray
    offsets: np.ndarray
    metric: np.ndarray
    cuts: int | None = None  # of a grid, whose boundaries have no other freedom

    def __len__(self) -> int:
        return len(self.centres)

    @classmethod
    def whole(cls, inputs: int) -> "Partition":
        return cls(np.zeros((1, inputs)), np.zeros(1), np.eye(inputs))

    def gates(self) -> tuple[np.ndarray, np.ndarray]:
        """The same rule as the least `gate . z + bias`."""
        return -2 * self.centres @ self.metric.T, np.vecdot(self.centres, self.centres) + self.offsets

    def replacing(self, old: np.ndarray, centres: np.ndarray, offsets: np.ndarray) -> "Partition":
        kept = np.ones(len(self), dtype=bool)
        kept[old] = False
        return Partition(
            np.concatenate([self.centres[kept], centres]),
            np.concatenate([self.offsets[kept], offsets]),
            self.metric,
            None if len(centres) else self.cuts,
        )

    def without(self, old: np.ndarray) -> "Partition":
        return self.replacing(old, self.centres[:0], self.offsets[:0])


class Ranking(NamedTuple):
    """Each sample's domain, its second choice, and the first one's lead."""

    first: np.ndarray
    second: np.ndarray
    lead: np.ndarray

    @classmethod
    def empty(cls, samples: int) -> "Ranking":
        return cls(np.empty(samples, np.int64), np.empty(samples, np.int64), np.empty(samples))


def rank(ZT: np.ndarray, gates: np.ndarray, biases: np.ndarray) -> Ranking:
    """For each column z of `ZT`, the domains with the least `gate . z + bias`."""
    ranking = Ranking.empty(ZT.shape[1])
    over_rows(lambda rows: loops.rank(ZT, gates, biases, *ranking, rows.start, rows.stop), ZT.shape[1])
    return ranking


def products(A: np.ndarray, B: np.ndarray, group: np.ndarray, weights: np.ndarray, groups: int) -> np.ndarray:
    """A'WB over the rows of each group."""
    return sum_over_rows(lambda rows: _products(A[rows], B[rows], group[rows], weights[rows], groups), len(A))


def _products(
    A: np.ndarray, B: np.ndarray, group: np.ndarray, weights: np.ndarray, groups: int
) -> np.ndarray:
    sums = np.zeros((groups, A.shape[1], B.shape[1]))
    loops.add_products(A, B, group, weights, sums)
    return sums


def _assigned(samples: Standardised, gates: np.ndarray, biases: np.ndarray) -> tuple[Ranking, np.ndarray]:
    """`rank`, and each domain's moments, in one pass."""
    ZT, A, weights = samples[:3]
    ranking = Ranking.empty(len(A))

    def share(rows: slice) -> np.ndarray:
        loops.rank(ZT, gates, biases, *ranking, rows.start, rows.stop)
        return _products(A[rows], A[rows], ranking.first[rows], weights[rows], len(gates))

    return ranking, sum_over_rows(share, len(A))


def _boundary_gradient(shape: tuple[int, int], arguments: tuple, rows: slice) -> np.ndarray:
    sums = np.zeros(shape)
    arguments += rows.start, rows.stop, sums
    loops.boundary_gradient(*arguments)
    return sums


class Domains:
    """A partition with its samples assigned and its models fitted."""

    def __init__(
        self, samples: Standardised, partition: Partition, shrink: bool = True, **options: Any
    ) -> None:
        self.samples, self.partition, self.shrink = samples, partition, shrink
        (self.first, self.second, self.lead), self.moments = _assigned(samples, *partition.gates())
        self.counts = np.bincount(self.first, minlength=len(partition))
        touching = np.eye(len(partition), dtype=bool)
        touching[self.first, self.second] = True
        self.neighbours = touching | touching.T
        self.shrinkage = Shrinkage(self.neighbours if shrink else None, **options)
        self.models, self.ridge = self.shrinkage.solve(self.moments, samples.outputs, samples.intercept)
        self.residual = self._residual(self.first, self.models)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def parameters(self) -> int:
        """The models' coefficients, and what the boundaries are worth in freedom."""
        if self.shrinkage.flat:
            return int(self.samples.intercept)
        cuts = self.partition.cuts
        boundaries = PER_CUT * cuts if cuts else (len(self) - 1) * min(len(self.samples.ZT), PER_CENTRE)
        return len(self) * self.samples.regressors + boundaries

    @cached_property
    def error(self) -> float:
        """The mean squared error."""
        return float(self.samples.weights @ _squares(self.residual)) / len(self.first)

    @property
    def kurtosis(self) -> float:
        """Of the residual: 3 for Gaussian noise, far more when a few samples are on the wrong side of a step."""
        return (
            float(self.samples.weights @ _squares(self.residual) ** 2)
            / len(self.first)
            / (self.error**2 + TINY)
        )

    def errors(self, scale: np.ndarray | float = 1.0) -> np.ndarray:
        """Each domain's summed squared error, with the outputs multiplied by `scale`."""
        residual = self.residual * scale
        return np.bincount(self.first, self.samples.weights * _squares(residual), len(self))

    @cached_property
    def score(self) -> Score:
        """The evidence for this partition, with the models refitted for each fold."""
        samples, n = self.samples, len(self)
        group = folds(len(self.first)) * n + self.first
        parts = products(samples.A, samples.A, group, samples.weights, FOLDS * n)
        rest = self.moments - parts.reshape(FOLDS, *self.moments.shape)
        held_out = self._residual(group, self.shrinkage.solve(rest, samples.outputs, samples.intercept)[0])
        held_out = self.residual + SEEN_BY_BOUNDARIES * (held_out - self.residual)
        held_out *= np.sqrt(1 + CUT_IN_NOISE * (self.partition.cuts or 0) / len(self.first))
        return Score.of(self.parameters, self.residual, held_out, samples.weights)

    @property
    def held_out_error(self) -> float:
        return float(self.score.block_errors.sum())

    def stiffness(self) -> np.ndarray | None:
        """The noise over the variance of each slope among the domains; None for free domains whose slopes all vary.

        An input that does not matter, or that acts alike everywhere, then gets one slope for all domains.
        """
        p, n = self.samples.regressors, len(self.first)
        moments = self.moments[:, :p, :p]
        inverse = np.linalg.inv(moments + (FAINT + FAINT**2 * moments.max()) * np.eye(p))
        slopes, precision = inverse @ self.moments[:, :p, p:], 1 / np.einsum("kii->ki", inverse)
        slopes -= np.einsum("ki,kio->io", precision, slopes) / precision.sum(axis=0)[:, None]
        noise = self.error * n / max(n - len(self) * p, LEAST_FREEDOM * n) + PERFECT**2
        excess = np.einsum("ki,kio,kio->i", precision, slopes, slopes) / noise / (len(self) - 1) - 1
        excess[0] = np.inf  # the intercept is free
        return (
            precision.mean(axis=0) / np.maximum(excess, LEAST_EXCESS)
            if excess.min() < 1 or self.partition.cuts
            else None
        )

    def pruned(self, least: int) -> "Domains":
        """Without the domains of fewer than `least` samples, whose neighbours take them over."""
        counts = self.counts.copy()
        counts[counts.argmax()] += least
        if counts.min() >= least:
            return self
        return Domains(self.samples, self.partition.without(counts < least), self.shrink)

    def split(self, chosen: np.ndarray) -> "Domains":
        """Cut each chosen domain through its mean, across the direction in which its model should change."""
        samples, n = self.samples, len(self)
        Z, R = samples.ZT.T @ self.partition.metric, samples.A[:, : samples.regressors].copy()
        ones = np.ones((len(Z), 1))
        mass = np.bincount(self.first, samples.weights, n)[:, None] + TINY
        mean = products(ones, Z, self.first, samples.weights, n)[:, 0] / mass
        Z -= mean.take(self.first, axis=0)
        scatter = products(Z, Z, self.first, samples.weights, n) / mass[:, None]
        if samples.intercept:
            R -= (self.moments[:, 0, : samples.regressors] / mass).take(self.first, axis=0)
            R[:, 0] = np.sqrt(np.einsum("kii->k", scatter) / Z.shape[1])[self.first]
        change = np.hstack(
            [products(R, Z, self.first, samples.weights * r, n)[chosen] for r in self.residual.T]
        )
        # `change` is the residual's product with each regressor times each input: the gradient for letting the model
        # vary along that input. Its strongest direction is cut; the scatter only decides where it is zero.
        direction = np.linalg.eigh(change.mT @ change + TIE * scatter[chosen])[1][:, :, -1]
        width = np.sqrt(np.abs(np.einsum("ki,kij,kj->k", direction, scatter[chosen], direction)))
        step = 0.5 * width[:, None] * direction
        centres = np.concatenate([mean[chosen] - step, mean[chosen] + step])
        return Domains(samples, self.partition.replacing(chosen, centres, np.zeros(len(centres))))

    def thinned(self, tolerance: float) -> "Domains":
        """Remove domains whose neighbours, as they are, add less than `tolerance` to the summed error."""
        loss = _squares(self._residual(self.second, self.models)) - _squares(self.residual)
        cost = np.bincount(self.first, self.samples.weights * loss, len(self))
        spare = np.zeros(len(self), dtype=bool)
        for k in np.argsort(cost)[: np.count_nonzero(cost < tolerance)]:
            spare[k] = not (spare & self.neighbours[k]).any()
        return (
            Domains(self.samples, self.partition.without(spare)) if spare.any() and not spare.all() else self
        )

    def merged(self, tolerance: float) -> "Domains":
        """Join pairs of neighbours where one model for both adds less than `tolerance` to the summed error."""
        samples = self.samples
        a, b = np.nonzero(np.triu(self.neighbours, 1))
        moments = np.concatenate([self.moments, self.moments[a] + self.moments[b]])
        models = Shrinkage().solve(moments, samples.outputs, samples.intercept)[0]
        explained = np.einsum("kor,kor->k", models, moments[:, samples.regressors :, : samples.regressors])
        cost = explained[a] + explained[b] - explained[len(self) :]
        taken: list[int] = []
        for pair in np.argsort(cost)[: np.count_nonzero(cost < tolerance)]:
            if a[pair] not in taken and b[pair] not in taken:
                taken += [a[pair], b[pair]]
        if not taken:
            return self
        pairs = np.reshape(taken, (-1, 2))
        share = self.counts[pairs] + TINY
        share /= share.sum(axis=1, keepdims=True)
        centres = np.einsum("ki,kij->kj", share, self.partition.centres[pairs])
        # The joint domain's score is the weighted mean of the two scores, which keeps its place among the rest.
        spread = share.prod(axis=1) * _squares(np.subtract(*self.partition.centres[pairs.T]))
        offsets = np.vecdot(share, self.partition.offsets[pairs]) - spread
        return Domains(samples, self.partition.replacing(pairs, centres, offsets))

    def refined(self, steps: int, start: float = 1.0, end: float = 1.0) -> "Domains":
        """Move centres, offsets and metric down the gradient of the error, refitting the models each time.

        The steps, and the band of samples that pull on a boundary, are scaled by `start` at first and by `end` at last.
        """
        if len(self) == 1:
            return self
        (ZT, A, weights, _, intercept), partition = self.samples, self.partition
        n, d = partition.centres.shape
        centres, offsets, metric = partition.centres.copy(), partition.offsets.copy(), partition.metric
        ranking, models = Ranking(self.first, self.second, self.lead), self.models.copy()
        history, free = np.zeros((n, 2 * d + 4)), np.zeros(models.shape[2])
        for step in range(steps):
            moved = metric.T @ ZT
            if step:
                biases = np.vecdot(centres, centres) + offsets
                ranking, moments = _assigned(self.samples._replace(ZT=moved), -2 * centres, biases)
                loops.regress(moments, intercept, self.ridge, free, models)
            scale = start * (end / start) ** (step / steps)
            arguments = moved, A, weights, models, centres, *ranking, BAND * scale
            stretch = np.zeros((d, d))
            sums = sum_over_rows(partial(_boundary_gradient, (n, 2 * d + 3), arguments), len(A))
            loops.descend(
                sums, RATE * scale * min(1.0, 2 - 2 * step / steps), history, centres, offsets, stretch
            )
            centres, metric = centres @ stretch, metric @ stretch
        return Domains(self.samples, Partition(centres, offsets, metric))

    def _residual(self, group: np.ndarray, models: np.ndarray) -> np.ndarray:
        result = np.empty((len(group), self.samples.outputs))
        loops.residuals(self.samples.A, group, models, result)
        return result


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
