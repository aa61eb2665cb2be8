"""How complex a model the data support, when samples may be in time order and their noise correlated.

Two judges each name a candidate, and the more complex one wins, since each errs only towards simplicity:

- Cross-validation on long blocks is right for data that visit each region several times. It cannot judge a
  single sweep, where a held-out block is a hole.
- An information criterion on the effective number of samples judges a sweep. It is too strict when the
  residual is correlated because it is the model's own bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ._statistics import EXACT, FEW, NOISE_DECAY, TINY, correlation_time

FOLDS = 5
# The fold of each block. A second lap, or the way back, is never held out together with the first.
LAYOUT = np.array([0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 4, 3, 2, 4, 3, 2, 4, 3, 4])
BLOCKS = len(LAYOUT)
SWEPT = 0.8  # the share of each stretch of an input that one fold holds, from which the samples are a sweep
LEAST_SAMPLES = 8  # in the Bayesian criterion's log(n), so that it never asks less than Akaike's 2
WHITENING_PRICE = 4  # for each parameter, in samples' worth of the innovation
CREDIBLE = 10, 30, 50  # the surprise that chance explains: this, plus one for so many samples, up to that
WHITE = 3  # standard errors within which a correlation time is that of white noise
WHITE_PRICE = 3  # for each parameter then: generalised cross-validation's 2, and 1 for its having been placed
# Standard errors by which cross-validation must speak.
OVER_A_CONSTANT, OVER_THE_CRITERION, OBJECTION = 2.5, 1.7, 2.0


@dataclass(frozen=True)
class Score:
    """The evidence on one candidate. Errors are weighted mean squares."""

    parameters: float
    error: float
    block_errors: np.ndarray  # each held-out block's share of the cross-validated error
    innovation: float  # what is left of the error once the sample before has predicted its part
    correlation_time: float

    @classmethod
    def of(
        cls, parameters: float, residual: np.ndarray, held_out: np.ndarray, weights: np.ndarray
    ) -> "Score":
        """From the residuals of the fit to all samples, and of the fits that left each sample's fold out."""
        root = np.sqrt(weights / weights.sum())[:, None]
        residual, held_out = residual * root, held_out * root
        error = float(np.vdot(residual, residual)) + EXACT
        shared = max(0.0, float(np.vdot(residual[1:], residual[:-1]))) if len(root) > FEW else 0.0
        return cls(
            parameters,
            error,
            np.add.reduceat(np.einsum("ij,ij->i", held_out, held_out), _block_edges(len(root))[:-1]) + EXACT,
            error - shared**2 / error,
            correlation_time(residual),
        )


def _block_edges(n: int) -> np.ndarray:
    count = min(BLOCKS, n)
    return (np.arange(count + 1) * n + count - 1) // count


def folds(n: int) -> np.ndarray:
    """The fold of each of `n` samples."""
    return np.repeat(LAYOUT, np.diff(_block_edges(n))) if n > FEW else np.arange(n) % FOLDS


def revisits(ZT: np.ndarray) -> bool:
    """Whether several folds cover most values of each row of `ZT`. If not, the samples are a sweep of that input."""
    fold = folds(ZT.shape[1])
    for z in ZT:
        edges = np.sort(z)[:: max(len(z) // (2 * BLOCKS), 1)]
        counts = np.bincount(edges.searchsorted(z) * FOLDS + fold, minlength=(len(edges) + 1) * FOLDS)
        counts = counts.reshape(-1, FOLDS)[counts.reshape(-1, FOLDS).any(axis=1)]
        if np.mean(counts.max(axis=1) / counts.sum(axis=1)) > SWEPT:
            return False
    return True


def choose(scores: Sequence[Score], n: int) -> int:
    """The index of the best of some candidates, which are listed from the simplest on, for `n` samples."""
    best = _by_criterion(scores, n)
    validated = int(np.argmin([score.block_errors.sum() for score in scores]))
    if (
        validated > best
        and _beats(scores[validated], scores[0], OVER_A_CONSTANT)
        and _beats(scores[validated], scores[best], OVER_THE_CRITERION)
    ):
        best = validated

    # While the error falls faster than noise allows, go on, unless cross-validation clearly objects.
    decay = [np.log(score.error) + NOISE_DECAY * np.log(max(score.parameters, 1)) for score in scores]
    for larger in range(best + 1, len(scores)) if best else ():
        if decay[larger] < decay[best] and not _beats(scores[best], scores[larger], OBJECTION):
            best = larger
    return best


def _by_criterion(scores: Sequence[Score], n: int) -> int:
    """The least log(error) + log(m) p / m: the Bayesian criterion for p parameters and m independent samples."""
    parameters = np.array([score.parameters for score in scores])
    fit = np.log([score.error for score in scores])
    time = np.array([score.correlation_time for score in scores])

    def share(time: np.ndarray | float) -> np.ndarray:
        """p / m, in a form that grows without bound as the parameters use up the samples."""
        return -np.log(np.maximum(1 - parameters * time / n, TINY))

    independent = np.log(max(n, LEAST_SAMPLES)) * share(1.0)
    # Fitting hides about half of the correlation.
    correlated = np.log(np.maximum(n / time, LEAST_SAMPLES)) * share(2 * time - 1)
    # No noise gives more than a random walk does.
    ceiling = np.maximum(independent, NOISE_DECAY * np.log(np.maximum(parameters, 1)))
    # A fit so close that it whitens correlated noise predicts the next sample no better than the noise does.
    surprise = n * (np.log([score.innovation for score in scores]) + WHITENING_PRICE * share(1.0))
    least, samples_for_one, most = CREDIBLE
    credible = surprise < np.minimum.accumulate(surprise) + min(least + n / samples_for_one, most)
    best = int(np.argmin(np.where(credible, fit + np.minimum(correlated, ceiling), np.inf)))
    if best and time[best] < 1 + WHITE / np.sqrt(n):
        best += int(np.argmin((fit + WHITE_PRICE * share(1.0))[best:]))
    return best


def _beats(score: Score, rival: Score, standard_errors: float) -> bool:
    """Whether `score` does better in cross-validation by more than the scatter between blocks, or by far."""
    gain = rival.block_errors - score.block_errors
    return (
        gain.mean() > standard_errors * gain.std() / np.sqrt(len(gain))
        or gain.sum() > score.block_errors.sum()
    )
