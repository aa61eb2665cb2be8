"""Samples divided among local linear models, and the moves that change the division."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import _local_loops as loops
from ._complexity import FOLDS, Score, blocks

P = dict(
    soft=0.45,
    step=0.07,
    offset=0.3,
    metric=0.1,
    shrink=1.0,
    momentum=0.6,
    sur=1.3,
    delta=0.4,
    it=3,
    fin=12,
    grow=0.6,
)


class Samples(NamedTuple):
    """Standardised training data."""

    ZT: np.ndarray  # gating inputs, one row each
    A: np.ndarray  # one row a sample: a one if there is an intercept, the regressors, the outputs
    weights: np.ndarray
    outputs: int
    intercept: bool

    @property
    def regressors(self) -> int:
        return self.A.shape[1] - self.outputs

    def rows(self, rows: np.ndarray) -> "Samples":
        return self._replace(ZT=self.ZT.take(rows, axis=1), A=self.A[rows], weights=self.weights[rows])


@dataclass(frozen=True)
class Partition:
    """The point z belongs to the domain with the least `|z @ metric - centre|^2 + offset`."""

    centres: np.ndarray
    offsets: np.ndarray
    metric: np.ndarray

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
        )

    def without(self, old: np.ndarray) -> "Partition":
        return self.replacing(old, self.centres[:0], self.offsets[:0])


def rank(ZT: np.ndarray, gates: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's domain, its second choice, and the first one's lead."""
    n = ZT.shape[1]
    first, second, lead = np.empty(n, dtype=np.int64), np.empty(n, dtype=np.int64), np.empty(n)
    loops.rank(ZT, gates, biases, first, second, lead)
    return first, second, lead


def products(A: np.ndarray, B: np.ndarray, group: np.ndarray, weights: np.ndarray, groups: int) -> np.ndarray:
    """A'WB over the rows of each group."""
    sums = np.zeros((groups, A.shape[1], B.shape[1]))
    loops.add_products(A, B, group, weights, sums)
    return sums


def regress(moments: np.ndarray, neighbours: np.ndarray | None, outputs: int, intercept: bool) -> np.ndarray:
    """Each domain's model, from its moments, as (..., domains, outputs, regressors).

    Given `neighbours`, slopes shrink toward one model of the whole neighbourhood, and the more so the less
    the local models gain over it. That settles the directions that a small domain's samples do not span.
    """
    q = moments.shape[-1]
    own = moments.reshape(-1, q, q)
    models = np.zeros((len(own), outputs, q - outputs))
    ridge = 1e-10
    if neighbours is not None and len(neighbours) > 1:
        around = neighbours @ moments.reshape(-1, len(neighbours), q * q)
        loops.regress(around.reshape(own.shape), intercept, 1e-6, models)
        ridge += P["shrink"] * loops.regress(own, intercept, 1e-6, models.copy())
    loops.regress(own, intercept, ridge, models)
    return models.reshape(*moments.shape[:-2], outputs, -1)


class Domains:
    """A partition with its samples assigned and its models fitted."""

    def __init__(self, samples: Samples, partition: Partition, shrink: bool = True) -> None:
        self.samples, self.partition = samples, partition
        self.first, self.second, self.lead = rank(samples.ZT, *partition.gates())
        self.moments = products(samples.A, samples.A, self.first, samples.weights, len(partition))
        touching = np.eye(len(partition))
        touching[self.first, self.second] = touching[self.second, self.first] = 1.0
        self.neighbours = touching if shrink else None
        self.models = regress(self.moments, self.neighbours, samples.outputs, samples.intercept)
        self.residual = self._residual(self.first, self.models)

    def __len__(self) -> int:
        return len(self.partition)

    @property
    def parameters(self) -> int:
        """The models' coefficients, and what the boundaries are worth in freedom."""
        return len(self) * self.samples.regressors + (len(self) - 1) * min(len(self.samples.ZT), 2)

    def counts(self) -> np.ndarray:
        return np.bincount(self.first, minlength=len(self))

    def errors(self, scale: np.ndarray | float = 1.0) -> np.ndarray:
        """Each domain's summed squared error, with the outputs multiplied by `scale`."""
        residual = self.residual * scale
        return np.bincount(self.first, self.samples.weights * _squares(residual), len(self))

    def score(self) -> Score:
        """The evidence for this partition, with the models refitted for each fold."""
        samples, n = self.samples, len(self)
        group = blocks(len(self.first)) % FOLDS * n + self.first
        folds = products(samples.A, samples.A, group, samples.weights, FOLDS * n)
        rest = self.moments - folds.reshape(FOLDS, *self.moments.shape)
        models = regress(rest, self.neighbours, samples.outputs, samples.intercept)
        held_out = self._residual(group, models.reshape(-1, *self.models.shape[1:]))
        # The boundaries have seen every fold, so the gap to the training error understates the optimism.
        held_out = self.residual + P["sur"] * (held_out - self.residual)
        return Score.of(self.parameters, self.residual, held_out, samples.weights)

    def pruned(self, least: int) -> "Domains":
        """Without the domains of fewer than `least` samples, whose neighbours take them over."""
        counts = self.counts()
        counts[counts.argmax()] += least
        if counts.min() >= least:
            return self
        return Domains(self.samples, self.partition.without(counts < least), self.neighbours is not None)

    def split(self, chosen: np.ndarray) -> "Domains":
        """Cut each chosen domain through its mean, across the direction in which its model should change."""
        samples, n = self.samples, len(self)
        Z, R = samples.ZT.T @ self.partition.metric, samples.A[:, : samples.regressors].copy()
        ones = np.ones((len(Z), 1))
        mass = np.bincount(self.first, samples.weights, n)[:, None] + 1e-300
        mean = products(ones, Z, self.first, samples.weights, n)[:, 0] / mass
        Z -= mean.take(self.first, axis=0)
        scatter = products(Z, Z, self.first, samples.weights, n) / mass[:, None]
        if samples.intercept:
            R -= (self.moments[:, 0, : samples.regressors] / mass).take(self.first, axis=0)
            R[:, 0] = np.sqrt(np.einsum("kii->k", scatter) / Z.shape[1])[self.first]
        change = np.hstack(
            [products(R, Z, self.first, samples.weights * r, n)[chosen] for r in self.residual.T]
        )
        direction = np.linalg.eigh(change.mT @ change + 1e-30 * scatter[chosen])[1][:, :, -1]
        width = np.sqrt(np.abs(np.einsum("ki,kij,kj->k", direction, scatter[chosen], direction)))
        step = P["delta"] * width[:, None] * direction
        centres = np.concatenate([mean[chosen] - step, mean[chosen] + step])
        offsets = self.partition.offsets[chosen]
        return Domains(samples, self.partition.replacing(chosen, centres, np.concatenate([offsets, offsets])))

    def merged(self, tolerance: float) -> "Domains":
        """Join pairs of neighbours where one model for both adds less than `tolerance` to the summed error."""
        if self.neighbours is None:
            return self
        samples = self.samples
        a, b = np.nonzero(np.triu(self.neighbours, 1))
        moments = np.concatenate([self.moments, self.moments[a] + self.moments[b]])
        models = regress(moments, None, samples.outputs, samples.intercept)
        explained = np.einsum("kor,kor->k", models, moments[:, samples.regressors :, : samples.regressors])
        cost = explained[a] + explained[b] - explained[len(self) :]
        taken: list[int] = []
        for pair in np.argsort(cost)[: np.count_nonzero(cost < tolerance)]:
            if a[pair] not in taken and b[pair] not in taken:
                taken += [a[pair], b[pair]]
        if not taken:
            return self
        pairs = np.reshape(taken, (-1, 2))
        share = self.counts()[pairs] + 1e-9
        share /= share.sum(axis=1, keepdims=True)
        centres = np.einsum("ki,kij->kj", share, self.partition.centres[pairs])
        # The joint domain's score is the weighted mean of the two scores, which keeps its place among the rest.
        spread = share.prod(axis=1) * _squares(np.subtract(*self.partition.centres[pairs.T]))
        offsets = np.vecdot(share, self.partition.offsets[pairs]) - spread
        return Domains(samples, self.partition.replacing(pairs, centres, offsets))

    def refined(self, steps: int, narrowing: float = 1.0) -> "Domains":
        """Move centres, offsets and metric down the gradient of the error, refitting the models each time.

        Steps are normalised, so each centre moves by a share of the distance to its neighbours. The band of
        samples that pull on a boundary narrows by `narrowing` on the way.
        """
        if len(self) == 1:
            return self
        d, now = len(self.samples.ZT), self
        trend, power = np.zeros((len(self), 2 * d + 1)), np.zeros((2, len(self)))
        damping = np.where(np.eye(d), 1.0, min(1.0, 4 / d))
        for step in range(steps):
            scale = narrowing ** (step / steps)
            sums = now._gradient(P["soft"] * scale)
            centres, offsets, metric = now.partition.centres, now.partition.offsets, now.partition.metric
            rate = min(1.0, 2 * (1 - step / steps)) * scale
            trend = P["momentum"] * trend + sums[:, :-2]
            power = P["momentum"] * power + [_squares(sums[:, :d]), sums[:, d] ** 2]
            norm = (
                rate
                * P["step"]
                / np.sqrt(power * (1 - P["momentum"] ** (step + 1)) / (1 - P["momentum"]) + 1e-300)
            )
            spacing = sums[:, -2] / (sums[:, -1] + 1e-300)
            stretch = centres.T @ trend[:, d + 1 :]
            stretch = (stretch + stretch.T) * damping
            stretch.flat[:: d + 1] -= stretch.trace() / d
            stretch *= -rate * P["metric"] / np.sqrt(np.vdot(stretch, stretch) + 1e-300)
            stretch.flat[:: d + 1] += 1
            centres = centres - (norm[0] * np.sqrt(spacing))[:, None] * trend[:, :d]
            offsets = offsets - P["offset"] * norm[1] * spacing * trend[:, d]
            now = Domains(self.samples, Partition(centres @ stretch, offsets, metric @ stretch))
        return now

    def _gradient(self, softness: float) -> np.ndarray:
        samples, partition = self.samples, self.partition
        advantage = samples.weights * (
            _squares(self.residual) - _squares(self._residual(self.second, self.models))
        )
        sums = np.zeros((len(self), 2 * len(samples.ZT) + 3))
        ZT = partition.metric.T @ samples.ZT
        loops.boundary_gradient(
            ZT, partition.centres, self.first, self.second, self.lead, advantage, softness, sums
        )
        return sums

    def _residual(self, group: np.ndarray, models: np.ndarray) -> np.ndarray:
        result = np.empty((len(group), self.samples.outputs))
        loops.residuals(self.samples.A, group, models, result)
        return result


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
