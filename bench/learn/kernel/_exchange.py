"""The default search for indicators, as a schedule of the rounds in `_rounds`.

1. Grow: double the model in each round, until the cap, the goal, or well past what the noise test accepts.
2. Choose a size. The noise test decides, unless the residuals are correlated and the inputs pass through the
   same places again: then stretches of time are held out, and decide.
3. Exchange: at that size, add some indicators and drop as many, while that lowers the objective.
"""

from dataclasses import replace

import numpy as np

from ._noise import CORRELATED, NoiseTest, Subset, held_out, validated_size
from ._rounds import Rounds

# Growing.
FIRST_RAMPS = 24  # the first size: small, since each round rescores every ramp against what is left
FIRST_SIZE = 64  # of other kernels, whose rounds each cost a pass over a dense matrix
NEAR_CAP = 0.8  # a size beyond this share of the cap would need one more round for little: go to the cap
STALLED_SIZE, STALLED_OBJECTIVE = 1.1, 0.8  # a round that neither grew nor gained more than this ends growth
FILLED = 0.95  # of the size that was offered: a tested round that leaves more room has all that matter
# Indicators beyond the accepted size (twice that, unless in a trial), lest a ripple pay only once many are in.
OVERSHOOT = 60

# Exchanging.
ROUNDS_TUNED = 8  # tuning the widths has already cost more than these
ROUNDS_RAMPS = 4  # half as many above `MANY_RAMPS`, where each knot matters less
MANY_RAMPS = 100
THRIVING = 0.4  # a round that leaves less of the objective than this is not counted
SETTLED = 0.98  # one that leaves more than this halves the rounds left
STILL_SHRINKING = 0.95  # while the noise test keeps less than this share, its noise estimate has not settled
EXTRA_ROUNDS = 6  # the most that are spent on that

# When correlated residuals cast no doubt on the size.
FAINT_TUNED, FAINT_DENSE = 1e-2, 1e-3  # shares of the outputs' variance not worth a dense validation fit
AMPLE = 200  # independent samples for each indicator

# Offering smaller models, where they do.
SMALLER = 0.75  # each keeps this share of the indicators
RETRIED = 8  # and first gets a new one for so many, in place of two that one could replace
SMALLEST = 0.6  # of the best size so far: two offers in a row that the test turns down end the search


def exchange(rounds: Rounds, cap: int, start: np.ndarray) -> Subset:
    """The best model of at most `cap` indicators, from the indicators `start` on."""
    test = rounds.test
    if test:
        free = np.count_nonzero(rounds.weights) - rounds.candidates.given.shape[1]
        # Estimating the noise from the residuals takes two samples that the model does not.
        cap = min(cap, max(0, free if rounds.tuned or test.variance else free - 2))
    first = FIRST_RAMPS if rounds.candidates.swept else FIRST_SIZE
    path = _grow(rounds, cap if rounds.candidates.count else 0, start, first, test)
    if test is None or not len(path[-1]):
        return _improve(rounds, path[-1], cap, test=False)[-1]
    size = _size_by_validation(rounds, path, test)
    if size is None:
        return _by_noise_test(rounds, path, test)
    larger = next(subset for subset in path if len(subset) >= size)
    return _improve(rounds, rounds.next(larger, add=0, keep=size), size, test=True)[-1]


def _grow(rounds: Rounds, cap: int, start: np.ndarray, first: int, test: NoiseTest | None) -> list[Subset]:
    """Ever larger models, from none. Only the last keeps its residual, which is large."""
    path = [rounds.solve(start[:0])]
    if len(start):
        path.append(rounds.next(rounds.solve(start), _exchanged(len(start)), cap))
    while len(subset := path[-1]) < cap and subset.error > max(rounds.goal, rounds.rounding):
        size = max(first, 2 * len(subset))
        if size > NEAR_CAP * cap:
            size = cap
        # With no exchange to follow, testing now saves a round. Under a tuned ridge it shows when to stop.
        last = size == cap and not _patience(rounds, subset)
        final = last and test is not None
        tested = final or (test is not None and test.under_ridge)
        add = size - len(subset) + size // 4
        grown = rounds.next(subset, add, keep=size, test=tested, last=last and not tested)
        if grown.objective >= subset.objective:
            break
        path[-1:] = subset.without_residual(), grown
        hoped = FILLED * size if tested else STALLED_SIZE * len(subset)
        if final or (len(grown) < hoped and grown.objective > STALLED_OBJECTIVE * subset.objective):
            break
        lead = 2 if rounds.thorough else 1
        if test and len(grown) > lead * len(test.best(path, white=True)) + OVERSHOOT:
            break
    return path


def _size_by_validation(rounds: Rounds, path: list[Subset], test: NoiseTest) -> int | None:
    """The size that held-out stretches choose, or None where the noise test's choice stands.

    Along one pass, smooth noise looks like signal and signal like noise. Another pass tells them apart.
    """
    strict, generous = test.best(path), test.best(path, white=True)
    if strict.correlation <= CORRELATED or (strict is generous and _beyond_doubt(rounds, strict)):
        return None
    if (held := held_out(rounds.candidates.X)) is None:
        return None
    without = replace(rounds, weights=rounds.weights * ~held)
    trials = _grow(without, len(generous), strict.ids[:0], first=2, test=None)
    size = validated_size(trials, len(strict), len(generous))
    return None if size == len(strict) else size


def _by_noise_test(rounds: Rounds, path: list[Subset], test: NoiseTest) -> Subset:
    """Improve the model just above the best of the path, and return the best of all that were seen."""
    best = test.best(path)
    larger = next((subset for subset in path if len(subset) > len(best)), best)
    seen = [subset for subset in path if len(subset) < len(larger)]
    seen += _improve(rounds, larger, len(larger), test=True)
    # Dropping assumes white noise. Where it is not, offer the test smaller models until it turns them down.
    while not (rounds.tuned or _beyond_doubt(rounds, last := seen[-1])) and len(last) > SMALLEST * len(
        test.best(seen)
    ):
        smaller = rounds.next(last, add=len(last) // RETRIED + 2, keep=int(SMALLER * len(last)), test=True)
        seen[-1:] = last.without_residual(), smaller
    return min([test.best(seen), *(subset for subset in seen if subset.error <= rounds.goal)], key=len)


def _improve(rounds: Rounds, subset: Subset, cap: int, test: bool) -> list[Subset]:
    """Ever better models by exchange. With `test`, insignificant indicators are dropped until none is left."""
    path, left = [subset], _patience(rounds, subset)
    unsettled = test and not subset.tested
    while len(subset := path[-1]) and (left > 0 or unsettled):
        keep = min(cap, len(subset) + 2) if test else cap  # what the test has dropped must not flood back
        trial = rounds.next(subset, _exchanged(len(subset)), keep, test)
        unsettled = test and len(trial) < STILL_SHRINKING * len(subset) and left > -EXTRA_ROUNDS
        ratio = trial.objective / subset.objective
        if ratio > SETTLED:
            left = min(left // 2, left - 1)
        elif ratio > THRIVING:
            left -= 1
        if ratio < 1 or len(trial) < len(subset) or (test and not subset.tested):
            path[-1:] = subset.without_residual(), trial
    return path


def _exchanged(size: int) -> int:
    """How many indicators a round of exchange adds: a third, and a few for the sake of small models."""
    return size // 3 + 4


def _patience(rounds: Rounds, subset: Subset) -> int:
    """How many rounds of exchange are worth their time."""
    if rounds.tuned:
        return ROUNDS_TUNED if rounds.cheap else int(rounds.thorough)
    if rounds.candidates.swept:
        return ROUNDS_RAMPS // 2 if len(subset) > MANY_RAMPS else ROUNDS_RAMPS
    return 0


def _beyond_doubt(rounds: Rounds, subset: Subset) -> bool:
    """Whether the noise is white, too faint to be worth the time, or too plentiful for the model to take up."""
    faint = FAINT_TUNED if rounds.tuned else 0.0 if rounds.candidates.swept else FAINT_DENSE
    return (
        subset.correlation < CORRELATED
        or subset.error < faint * rounds.total
        or subset.samples * (1 - subset.correlation) > AMPLE * len(subset)
    )
