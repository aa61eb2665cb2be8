"""The two ways to find a local linear network's domains: Hoppe and Sommer's, and the refined default."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from ._complexity import choose
from ._domains import Domains, Partition, Samples

SEARCH_SAMPLES = 30_000  # boundaries are placed on a draw of this many, or more for a large network
LEAST_SAMPLES = 3  # in a domain of the refined network
GROWTH = 0.6  # the share of the domains that a stage splits
WORTHWHILE = 0.08  # the least share of the domains that a round of merging must save
STEP_KURTOSIS = 30  # of a residual that a few samples dominate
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
        enough = domains.counts >= self.min_samples * share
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


def refined(samples: Samples, limits: Limits, rng: np.random.Generator) -> Domains:
    """Grow in stages with the boundaries optimised, keep the stage the data support, and merge what is spare."""
    n = len(samples.A)
    size = max(SEARCH_SAMPLES, 6 * limits.max_models * (samples.regressors + len(samples.ZT)))
    draw = samples if n <= size else samples.rows(np.sort(rng.choice(n, size, replace=False)))
    steps = int(np.clip(2 * n / size, 2, 6))

    def on_all(domains: Domains) -> Domains:
        return domains if draw is samples else Domains(samples, domains.partition)

    flat = Domains(samples, Partition.whole(len(samples.ZT)), flat=True)
    stages = list(_grow(draw, limits, len(draw.A) / n, steps))
    scores = [flat.score(), *(on_all(stage).score() for stage in stages)]
    best = choose(scores, n)
    if best == 0:
        return flat

    domains, score = _polished(stages[best - 1], 6 * steps, 1.0), None
    for simplify in (Domains.thinned, Domains.merged, Domains.thinned):
        while len(domains) > 1:
            # A model that only fits noise explains about one sample's error for each of its parameters.
            fewer = simplify(domains, 2 * domains.parameters / len(domains) * (domains.error + PERFECT))
            if len(fewer) > (1 - WORTHWHILE) * len(domains):
                break
            if fewer.error > 1.02 * domains.error + PERFECT:
                fewer = _polished(fewer, 2 * steps, 0.6)
            if fewer.error > 1.08 * domains.error + PERFECT:
                break
            score = score or on_all(domains).score()
            rivals = [scores[0], on_all(fewer).score(), score]
            if choose(rivals, n) == 2:
                break
            domains, score = fewer, rivals[1]
    return on_all(domains)


def _grow(samples: Samples, limits: Limits, share: float, steps: int) -> Iterator[Domains]:
    """Ever finer networks, from one model up to the limits."""
    domains, before = Domains(samples, Partition.whole(len(samples.ZT))), 0
    patience = 2
    while len(domains) > before:
        yield domains
        before, allowed = len(domains), limits.splittable(domains, share)
        room = min(limits.max_models - before, ceil(GROWTH * before), allowed.sum())
        if room and domains.error > PERFECT:
            errors = domains.errors()
            noise = np.sort(errors / domains.counts)[before // 4]  # the error of the domains that fit well
            chosen = np.argsort(np.where(allowed, 0.8 * noise * domains.counts - errors, np.inf))[:room]
            finer = domains.split(chosen).refined(steps).pruned(LEAST_SAMPLES)
            stalled, domains = finer.error > 0.7 * domains.error, finer
            if stalled and patience and finer.kurtosis > STEP_KURTOSIS:
                domains = _sharpened(finer)
                patience -= domains.error > 0.8 * finer.error  # outliers look like a step, but do not yield


def _polished(domains: Domains, steps: int, start: float) -> Domains:
    """With the boundaries settled. Never worse than before."""
    return _sharpened(_better(domains, domains.refined(steps, start, start / 2)))


def _sharpened(domains: Domains) -> Domains:
    """Where the target has a step, a few samples on its wrong side make most of the error: move finely."""
    return _better(domains, domains.refined(12, 0.7, 0.03)) if domains.kurtosis > STEP_KURTOSIS else domains


def _better(domains: Domains, moved: Domains) -> Domains:
    moved = moved.pruned(LEAST_SAMPLES)
    return moved if moved.error < domains.error else domains
