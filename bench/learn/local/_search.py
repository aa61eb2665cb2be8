"""The two ways to find a local linear network's domains: Hoppe and Sommer's, and the refined default."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from math import ceil
from operator import attrgetter

import numpy as np

from .._complexity import choose, revisits
from .._cores import in_parallel
from ._domains import LEAST_SAMPLES, PERFECT, Domains, Partition, Standardised
from ._grid import grids

# As published.
AT_ONCE = 8  # one domain in so many is split between two refits
K_MEANS_STEPS = 30  # two or three centres settle long before

# Growing.
SEARCH_SAMPLES = 30_000  # boundaries are placed on a draw of this many, or more for a large network
SAMPLES_PER_PARAMETER = 6  # in that draw
GROWTH = 0.6  # the share of the domains that a stage splits
NOISE_SHARE = 0.8  # of the well-fitting domains' error, which splitting is not expected to lower
BEHIND = 0.8  # the log ratio of errors, times the root of the size, at which a way of growing is given up
FAR_BEHIND = 4.0  # the same with plenty of samples, where the slower way more often catches up
PLENTY = 5000  # samples; with fewer, moving a grid's boundaries adds a fifth to the time and gains nothing
COMPARABLE = 4  # domains, below which neither way has shown what it can do

# Moving boundaries.
STEPS = 2, 6  # the least and the most steps of descent in a stage; more where the draw saves time
POLISHING, MENDING = 6, 2  # as many times those, for the chosen stage and after removing domains
STEP_KURTOSIS = 30  # of a residual that a few samples dominate
SHARPENING = 12, 0.7, 0.03  # steps, and their first and last size, that close in on a step of the target
STALLED = 0.7  # of the error: a stage leaves less of a smooth target's, so there may be a step
YIELDED = 0.8  # of the error: sharpening leaves less at a step, but not where outliers only look like one
PATIENCE = 2  # sharpenings that yield nothing, after which a heavy tail is taken for outliers
FREED = 4  # samples' worth of error that each new degree of freedom must gain: twice Akaike's price

# Stepping back.
WORTHWHILE = 0.08  # the least share of the domains that a round of merging must save
HARMLESS = 1.02  # a ratio of errors, after removing domains, that is not worth the time of mending
MENDABLE = 30  # domains' worth of error: a removal that adds more is beyond mending
WILD = 2.0  # a ratio of held-out errors that chance does not explain
NEGLIGIBLE = 0.003  # of one model's held-out error: a lesser one is not worth the time of trying caution
CAUTIONS = (0.003, 0.03, 0.3)  # tried in turn; see `Shrinkage`

_held_out = attrgetter("held_out_error")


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
    samples: Standardised, limits: Limits, children: int, emphasis: float, rng: np.random.Generator
) -> Domains:
    """Split domains by error-weighted k-means until the limits stop it, the worst domains first."""
    domains = Domains(samples, Partition.whole(len(samples.ZT)), shrink=False)
    for _ in range(2 * limits.max_models):  # a split can fail, by leaving a child too few samples
        errors = domains.errors(limits.output_scale)
        worth = limits.splittable(domains) & (
            errors > PERFECT * len(samples.A) * limits.output_scale.min() ** 2
        )
        room = min(
            (limits.max_models - len(domains)) // (children - 1), ceil(len(domains) / AT_ONCE), worth.sum()
        )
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
    for _ in range(K_MEANS_STEPS):
        nearest = (np.vecdot(centres, centres) - 2 * Z @ centres.T).argmin(axis=1)
        members = (nearest == np.arange(k)[:, None]) * weights
        mass = members.sum(axis=1, keepdims=True)
        moved = np.divide(members @ Z, mass, out=centres.copy(), where=mass > 0)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres


def refined(samples: Standardised, limits: Limits, rng: np.random.Generator) -> Domains:
    """Grow in stages with the boundaries optimised, keep the stage the data support, and merge what is spare."""
    n = len(samples.A)
    size = max(
        SEARCH_SAMPLES, SAMPLES_PER_PARAMETER * limits.max_models * (samples.regressors + len(samples.ZT))
    )
    draw = samples if n <= size else samples.rows(np.sort(rng.choice(n, size, replace=False)))
    steps = int(np.clip(2 * n / size, *STEPS))

    def on_all(domains: Domains) -> Domains:
        return domains if draw is samples else Domains(samples, domains.partition)

    flat = Domains(samples, Partition.whole(len(samples.ZT)), flat=True)
    whole = Domains(draw, flat.partition)
    ladders = [_grow(whole, limits, len(draw.A) / n, steps)]
    if samples.intercept and len(samples.ZT) > 1:
        ladders.append(grids(whole, limits.max_models, lambda d: limits.splittable(d, len(draw.A) / n)))
    stages = _race(ladders, whole, BEHIND if n < PLENTY else FAR_BEHIND)
    scores = [flat.score, *in_parallel(lambda stage: on_all(stage).score, stages, n)]
    best = choose(scores, n)
    if best == 0:
        return flat

    domains = stages[best - 1]
    if not domains.partition.cuts or n >= PLENTY:
        domains = _polished(domains, POLISHING * steps)
    domains = _stiffened(on_all(_simplified(domains, on_all, flat, steps)))
    for stage in stages[best:] if domains.shrinkage.stiffness is not None else ():
        finer = _stiffened(on_all(stage))  # shared slopes leave samples for more domains
        if finer.held_out_error >= domains.held_out_error:
            break
        domains = finer
    return _steadied(
        domains, stages[:best], [score.block_errors.sum() for score in scores[1 : best + 1]], on_all
    )


def _steadied(
    domains: Domains, stages: list[Domains], errors: list[float], on_all: Callable[[Domains], Domains]
) -> Domains:
    """Along a path, models can fit every sample and still be wild beside it. Step back through the `stages`, whose
    held-out `errors` are given, while they are.
    """
    on_a_path = len(domains) > 1 and 2 * np.count_nonzero(np.diff(domains.first)) < len(domains.first)
    tame = np.clip(WILD * domains.error, NEGLIGIBLE * errors[0], errors[0])
    if not on_a_path or domains.held_out_error <= tame or not revisits(domains.samples.ZT):
        return domains
    smaller = (_stiffened(on_all(stage)) for stage in stages[int(np.argmin(errors)) :][::-1])
    for stage in chain([domains], smaller):
        domains = _cautious(stage)
        if domains.held_out_error <= np.clip(errors[0] / WILD, min(errors), WILD * min(errors)):
            break
    return domains


def _simplified(domains: Domains, on_all: Callable[[Domains], Domains], flat: Domains, steps: int) -> Domains:
    """Without the domains that neighbours can take over, or that one model fits together with a neighbour."""
    score, n = None, len(flat.first)
    tried: dict[object, Domains] = {}  # the domains on which each move was last tried
    for simplify in (Domains.thinned, Domains.merged, Domains.thinned):
        while len(domains) > 1 and tried.get(simplify) is not domains:
            tried[simplify] = domains
            # A model that only fits noise explains about one sample's error for each of its parameters.
            fewer = simplify(domains, 2 * domains.parameters / len(domains) * (domains.error + PERFECT))
            if len(fewer) > (1 - WORTHWHILE) * len(domains):
                break
            if fewer.error > (1 + MENDABLE / len(domains)) * domains.error + PERFECT:
                break
            if fewer.error > HARMLESS * domains.error + PERFECT:
                fewer = _polished(fewer, MENDING * steps)
            score = score or on_all(domains).score
            rivals = [flat.score, on_all(fewer).score, score]
            if choose(rivals, n) == 2:
                break
            domains, score = fewer, rivals[1]
    return domains


def _race(ladders: list[Iterator[Domains]], whole: Domains, slack: float) -> list[Domains]:
    """The stages that no simpler one beats. The free ladder and the grids climb until one falls behind."""
    climbs = {ladder: [whole] for ladder in ladders}
    stages = [whole]
    while climbs:
        ladder = min(climbs, key=lambda each: len(climbs[each][-1]))
        if (stage := next(ladder, None)) is None:
            del climbs[ladder]
            continue
        climbs[ladder].append(stage)
        stages.append(stage)
        size = min(len(climb[-1]) for climb in climbs.values())
        if len(climbs) > 1 and size >= COMPARABLE:
            free, grid = (
                np.interp(np.log(size), *np.log([(len(s), s.error + PERFECT) for s in climb]).T)
                for climb in climbs.values()
            )
            if abs(free - grid) > slack / size**0.5:
                del climbs[ladders[int(grid > free)]]
    stages.sort(key=lambda stage: stage.parameters)
    least = np.minimum.accumulate([stage.error for stage in stages])
    return [stage for stage, error in zip(stages, least, strict=True) if stage.error <= error]


def _stiffened(domains: Domains) -> Domains:
    """With one slope for each input that acts alike everywhere, if held-out folds reward it."""
    samples = domains.samples
    if len(domains) == 1 or not samples.intercept or (stiffness := domains.stiffness()) is None:
        return domains
    return min(domains, Domains(samples, domains.partition, stiffness=stiffness), key=_held_out)


def _cautious(domains: Domains) -> Domains:
    """With as much caution as held-out folds reward."""
    samples, stiffness = domains.samples, domains.shrinkage.stiffness
    if len(domains) == 1 or not samples.intercept:
        return domains
    others = (Domains(samples, domains.partition, caution=c, stiffness=stiffness) for c in CAUTIONS)
    return min(chain([domains], others), key=_held_out)


def _grow(domains: Domains, limits: Limits, share: float, steps: int) -> Iterator[Domains]:
    """Ever finer networks, from one model up to the limits. A stage splits those whose error is most above noise."""
    patience = PATIENCE
    while domains.error > PERFECT:
        size, allowed, errors = len(domains), limits.splittable(domains, share), domains.errors()
        room = min(limits.max_models - size, ceil(GROWTH * size), allowed.sum())
        if not room:
            return
        noise = np.sort(errors / domains.counts)[size // 4]  # the error of the domains that fit well
        excess = np.where(allowed, errors - NOISE_SHARE * noise * domains.counts, -np.inf)
        finer = domains.split(np.argsort(-excess)[:room]).refined(steps).pruned(LEAST_SAMPLES)
        stalled, domains = finer.error > STALLED * domains.error, finer
        if stalled and patience and finer.kurtosis > STEP_KURTOSIS:
            domains = _better(finer, finer.refined(*SHARPENING))
            patience -= domains.error > YIELDED * finer.error
        if len(domains) <= size:
            return
        yield domains


def _polished(domains: Domains, steps: int) -> Domains:
    """With the boundaries settled, by steps that end half as long as they begin. Never worse than before."""
    domains = _better(domains, domains.refined(steps, 1.0, 0.5))
    # Where the target has a step, a few samples on its wrong side make most of the error: move finely.
    return _better(domains, domains.refined(*SHARPENING)) if domains.kurtosis > STEP_KURTOSIS else domains


def _better(domains: Domains, moved: Domains) -> Domains:
    moved = moved.pruned(LEAST_SAMPLES)
    # A grid that moves is one no longer, and has more parameters.
    freed = max(0, moved.parameters - domains.parameters) / len(moved.first)
    return moved if moved.error * (1 + FREED * freed) < domains.error else domains
