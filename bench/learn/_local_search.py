"""The two ways to find a local linear network's domains: Hoppe and Sommer's, and the refined default."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ._complexity import Score, choose
from ._domains import Domains, P, Partition, Samples

SEARCH_SAMPLES = (
    16_000  # boundaries are placed on a draw of this many samples, or of 80 a model if that is more
)
PERFECT = 1e-16  # a mean squared error, of standardised outputs, that no split can lower


@dataclass(frozen=True)
class Limits:
    """When a domain may be split."""

    max_models: int
    min_samples: int
    threshold: float
    output_scale: np.ndarray  # turns standardised residuals into the threshold's units

    def splittable(self, domains: Domains, share: float = 1.0) -> np.ndarray:
        """Which domains may be split, when they hold only `share` of all samples."""
        enough = domains.counts() >= self.min_samples * share
        return enough & (domains.errors(self.output_scale) > self.threshold * share)


def published(
    samples: Samples, limits: Limits, children: int, emphasis: float, rng: np.random.Generator
) -> Domains:
    """Split domains by error-weighted k-means until the limits stop it, the worst domains first."""
    domains = Domains(samples, Partition.whole(len(samples.ZT)), shrink=False)
    for _ in range(2 * limits.max_models):  # a split can fail, by leaving a child too few samples
        errors = domains.errors(limits.output_scale)
        worth = limits.splittable(domains) & (
            errors > PERFECT * len(samples.A) * limits.output_scale.min() ** 2
        )
        room = min((limits.max_models - len(domains)) // (children - 1), ceil(len(domains) / 8), worth.sum())
        if not room:
            break
        chosen = np.argsort(-errors * worth)[:room]
        centres = []
        for rows in (np.flatnonzero(domains.first == k) for k in chosen):
            error = ((domains.residual[rows] * limits.output_scale) ** 2).sum(axis=1)
            weights = samples.weights[rows] * (1 + emphasis * error / error.mean())
            centres.append(_k_means(samples.ZT.T[rows], weights, children, rng))
        partition = domains.partition.replacing(chosen, np.vstack(centres), np.zeros(room * children))
        domains = Domains(samples, partition, shrink=False).pruned(samples.regressors + 1)
    return domains


def _k_means(Z: np.ndarray, weights: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    centres = Z[rng.choice(len(Z), k, replace=len(Z) < k, p=weights / weights.sum())]
    for _ in range(30):
        nearest = (np.vecdot(centres, centres) - 2 * Z @ centres.T).argmin(axis=1)
        members = (nearest == np.arange(k)[:, None]) * weights
        mass = members.sum(axis=1, keepdims=True)
        moved = np.divide(members @ Z, mass, out=centres.copy(), where=mass > 0)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres


def refined(samples: Samples, limits: Limits, rng: np.random.Generator) -> tuple[Domains, Score]:
    """Grow in stages with the boundaries optimised, keep the stage the data support, and merge what is spare."""
    n, size = len(samples.A), max(SEARCH_SAMPLES, 80 * limits.max_models)
    draw = samples if n <= size else samples.rows(np.sort(rng.choice(n, size, replace=False)))
    share, least = len(draw.A) / n, min(3, samples.regressors + 1)

    def on_all(domains: Domains) -> Domains:
        return domains if draw is samples else Domains(samples, domains.partition)

    domains = Domains(draw, Partition.whole(len(samples.ZT)))
    stages, scores = [domains], [on_all(domains).score()]
    while len(domains) < limits.max_models and scores[-1].error > PERFECT and len(samples.ZT):
        allowed = limits.splittable(domains, share)
        errors, counts = domains.errors(), domains.counts()
        noise = np.sort(errors / np.maximum(counts, 1))[len(domains) // 4]
        room = min(limits.max_models - len(domains), ceil(P["grow"] * len(domains)), allowed.sum())
        if not room:
            break
        chosen = np.argsort(np.where(allowed, 0.8 * noise * counts - errors, np.inf))[:room]
        domains = domains.split(chosen).refined(P["it"]).pruned(least)
        if len(domains) <= len(stages[-1]):
            break
        stages.append(domains)
        scores.append(on_all(domains).score())

    best = choose(scores, n)
    domains = stages[best]
    if len(domains) > 1:
        domains = domains.refined(P["fin"], 0.5).pruned(least)
    return on_all(domains), scores[best]
