"""Which candidates a round's pool gets: the ramps that score best, and other kernels where the residual is large."""

import numpy as np

from .._cores import in_parallel
from .._statistics import TINY
from ._candidates import Candidates
from ._ramps import SWEEP_COST

# Of the mean residual, added to each sample's odds: a wide function may be best centred elsewhere.
EVERYWHERE = 0.3
SCANNED_PAIRS = 45  # products of two inputs that are searched in one round: all those of ten inputs
SCANNED_SAMPLES = 2_000_000  # or as many as have so many candidates together
UNUSED_INTEREST = 0.3  # in an input without indicators, counted in indicators
# Cells searched for each candidate wanted: half spread evenly over the products, half by their use.
SURPLUS = 1.4
ASPECTS = 0.25, 0.5  # a product's grid has count^aspect cells along its second input, drawn anew each time
NEAR = 0.02, 0.5  # how far toward the next knot a neighbour lies
IN_THE_SPAN = 1e-14  # of the largest norm: what rounding leaves of a candidate that the model already has


def propose(
    candidates: Candidates,
    residual: np.ndarray,
    outputs: int,
    chosen: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """About `count` promising candidates, for the weighted residual in the first `outputs` columns."""
    n, swept, sampled = len(candidates.X), candidates.swept, candidates.sampled
    if candidates.count <= count:
        return np.concatenate([p * n + np.arange(n) for p in swept + sampled])
    found, share = [], count // (len(sampled) + bool(swept))
    if sampled:
        error = np.sqrt(np.einsum("ij,ij->i", residual[:, :outputs], residual[:, :outputs]))
        odds = error + EVERYWHERE * error.mean() + TINY
        for p in sampled:
            draw = rng.standard_exponential(n) / odds  # its least are a weighted sample without replacement
            found.append(p * n + np.argpartition(draw, min(share, n - 1))[: max(share, 1)])
    if swept:
        found.append(_best_ramps(candidates, residual, outputs, chosen, share, rng))
    return np.concatenate(found)


def near(candidates: Candidates, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each piecewise-linear indicator on one input, a candidate between it and a neighbouring knot."""
    found, n = [ids[:0]], len(candidates.X)
    for p, _, samples in candidates.by_product(ids):
        if p in candidates.swept and len(candidates.products[p]) == 1:
            ramps = candidates.ramps(p)
            places = np.sort(np.searchsorted(ramps.x, ramps.first.values[samples]))
            knots = np.unique(places)
            gaps = np.diff(np.concatenate([[0], knots, [n - 1]]))
            upward = rng.integers(2, size=len(places))
            steps = np.ceil(gaps[np.searchsorted(knots, places) + upward] * rng.uniform(*NEAR, len(places)))
            found.append(p * n + ramps.first.order[places + np.where(upward, steps, -steps).astype(int)])
    return np.concatenate(found)


def _best_ramps(
    candidates: Candidates,
    residual: np.ndarray,
    outputs: int,
    chosen: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The local peaks of the gain (k . r)^2 / |k outside the model's span|^2, over every candidate k.

    The residual's further columns are those of white noise. A candidate's mean squared product with them
    estimates the divisor, which would otherwise cost a pass for each indicator.
    """
    n = len(candidates.X)
    used = np.bincount(chosen // n, minlength=len(candidates.products))
    scanned = _scanned(candidates, used, rng)
    lanes = np.arange(residual.shape[1])
    outputs_and_probes = np.column_stack([lanes < outputs, lanes >= outputs]).astype(float)
    grids = {
        p: (rng.uniform(*ASPECTS) if len(candidates.products[p]) > 1 else 0.0, rng.random(2)) for p in scanned
    }

    def peaks(p: int) -> tuple[np.ndarray, np.ndarray]:
        ramps = candidates.ramps(p)
        products = ramps.correlate_all(residual)
        gain, norm = (np.square(products, out=products) @ outputs_and_probes).T
        scores = gain / (norm + (IN_THE_SPAN * norm.max() + TINY))
        share = (1 / len(scanned) + (used[p] + 1) / (len(chosen) + 3)) / 2
        places = ramps.peaks(scores, int(SURPLUS * share * count) + 1, *grids[p])
        return p * n + ramps.first.order[places], scores[places]

    # Pairs take longest, so they start.
    ids, merits = zip(*in_parallel(peaks, scanned[::-1], SWEEP_COST * n), strict=True)
    return np.concatenate(ids)[np.argsort(-np.concatenate(merits))[:count]]


def _scanned(candidates: Candidates, used: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Every single input's ramps and the pairs': of very many, a draw that favours inputs that have mattered."""
    singles, pairs = ([p for p in candidates.swept if len(candidates.products[p]) == size] for size in (1, 2))
    limit = max(SCANNED_PAIRS, SCANNED_SAMPLES // len(candidates.X), 2 * len(candidates.axes))
    if len(pairs) <= limit:
        return singles + pairs
    product, column = candidates.factors[:, [0, 2]].astype(int).T
    interest = UNUSED_INTEREST + np.bincount(column, used[product])
    odds = np.array([np.prod([interest[factor.column] for factor in candidates.products[p]]) for p in pairs])
    return singles + rng.choice(pairs, limit, replace=False, p=odds / odds.sum()).tolist()
