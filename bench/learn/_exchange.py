"""The default search for indicators: grow in rounds, then eliminate and exchange, without fitting noise.

A round proposes a pool of candidates, adds the best of them one by one and drops the weakest indicators.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtri

from ._candidates import Candidates
from ._complexity import FEW, NOISE_DECAY, correlation_time, folds
from ._pool import Pool

PROBES = 7  # white-noise targets, from which the candidates' remaining norms are estimated
ROUNDING = 1e-20  # a mean squared error, of standardised outputs, that is as good as none
TRIED = np.array(
    [0.0, 2, 4, 7, 12]
)  # logarithms of the numbers of tests between which quantiles are interpolated
STRETCHES = 20  # what stays alike for longer than this share of the samples is not taken for noise
HELD_FOLD = 2
CORRELATED = 0.2  # successive residuals that correlate more than this are not taken for white


@dataclass(frozen=True)
class Fit:
    """A model and the evidence on it. Errors are weighted sums of squares."""

    ids: np.ndarray
    weights: np.ndarray
    error: float
    objective: float  # the error plus the ridge penalty
    correlation: float  # between successive residuals
    time: float  # how many of them carry one sample's worth of evidence
    samples: float  # how many the weights leave, in effect
    outputs: float  # how many independent ones there are, in effect
    tested: bool  # whether the insignificant indicators have been dropped
    held_out: float  # the error on the samples of weight zero
    residual: np.ndarray | None  # weighted, with the probes

    def __len__(self) -> int:
        return len(self.ids)


@dataclass
class Search:
    """`goal` is an error that is small enough. `significance=None` turns the noise test off."""

    candidates: Candidates
    Y: np.ndarray
    sample_weights: np.ndarray
    goal: float
    significance: float | None
    noise_variance: float | None
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.outputs = self.Y.shape[1]
        self.weighted = self.Y * self.sample_weights[:, None]
        self.total = float(np.vdot(self.weighted, self.Y))
        self.rounding = ROUNDING * self.sample_weights.sum()
        self.penalised = bool(self.candidates.ridge.any())
        self.root_weights = np.sqrt(self.sample_weights)[:, None]

    def run(self, cap: int, start: np.ndarray) -> Fit:
        """The best model of at most `cap` indicators, from the indicators `start` on."""
        if self.significance is not None:
            spare = np.count_nonzero(self.sample_weights) - self.candidates.given.shape[1]
            cap = min(cap, max(0, spare if self.penalised or self.noise_variance else spare - 2))
        path = self._grow(cap, start) if self.candidates.count else [self._solve(start)]
        if not len(path[-1]):
            return path[-1]
        if self.significance is None:
            return self._polish(path[-1], cap)
        best = self._best(path)
        larger = next((fit for fit in path if len(fit) > len(best)), best)
        if (limit := self._validated_size(best)) < len(best):
            path, larger = [path[0]], self._round(best, 0, limit)
        path = [fit for fit in path if len(fit) <= len(larger)]
        return self._best([*path, *self._shrink(larger)])

    def _grow(self, cap: int, start: np.ndarray, fast: bool = False) -> list[Fit]:
        """Ever larger models, until the cap, the goal, or well past the last one that was worth its size."""
        path = [self._solve(start[:0])]
        fit = self._solve(start) if len(start) else path[0]
        if len(start):
            path.append(fit := self._round(fit, len(fit) // 3 + 4, cap))
        first = 2 if fast else 24 if self.candidates.swept else 64
        while len(fit) < cap and fit.error > max(self.goal, self.rounding):
            size = min(cap, max(first, 2 * len(fit)))
            size = cap if size > 0.8 * cap else size
            last = size == cap and self.significance is not None and not (fast or self._patience(fit))
            grown = self._round(fit, size - len(fit) + size // 4, size, test=last)
            if grown.objective >= fit.objective:
                break
            stalled = len(grown) < 1.1 * len(fit) and grown.objective > 0.8 * fit.objective
            path[-1] = replace(fit, residual=None)
            path.append(fit := grown)
            if (
                last
                or stalled
                or len(fit) == cap
                or (self.significance is not None and len(fit) > 2 * len(self._best(path)) + 60)
            ):
                break
        return path

    def _polish(self, fit: Fit, cap: int) -> Fit:
        """Exchange indicators while that pays."""
        for _ in range(self._patience(fit) if len(fit) else 0):
            before, trial = fit, self._round(fit, len(fit) // 3 + 4, cap)
            fit = trial if trial.objective < fit.objective else fit
            if fit.objective > 0.98 * before.objective:
                break
        return fit

    def _patience(self, fit: Fit) -> int:
        """How many rounds of exchange are worth their time. Tuned widths have already cost far more."""
        if self.penalised:
            return 6 if len(self.Y) < 20_000 else 2
        return (2 if len(fit) > 100 else 4) if self.candidates.swept else 0

    def _shrink(self, fit: Fit) -> list[Fit]:
        """Exchange indicators and drop the insignificant; try smaller models too if the noise is not white."""
        path = [fit]
        for _ in range(self._patience(fit) + 6 if self._patience(fit) or not fit.tested else 0):
            before, fit = fit, self._round(fit, len(fit) // 3 + 4, len(fit), test=True)
            path.append(fit)
            settled = len(fit) >= 0.95 * len(before)
            if not len(fit) or (
                settled and (fit.objective > 0.98 * before.objective or len(path) > self._patience(fit))
            ):
                break
        while len(fit) and fit.correlation > CORRELATED and not self.penalised:
            if len(fit) < 0.6 * len(self._best(path)) or self._clear(fit):
                break
            path[-1] = replace(fit, residual=None)
            path.append(fit := self._round(fit, len(fit) // 8 + 2, int(0.75 * len(fit)), test=True))
        return path

    def _clear(self, fit: Fit) -> bool:
        """Whether the model is too small to take up correlated noise, or the noise too faint to matter."""
        faint = not self._patience(fit) and fit.error < 1e-3 * self.total
        return faint or fit.samples * (1 - fit.correlation) > 200 * len(fit)

    def _prices(self, size: int, fit: Fit) -> np.ndarray:
        """For the first `size` indicators, the fall in log error that marks each as more than noise."""
        m = np.arange(1, size + 1)
        if self.penalised:  # the ridge keeps the noise out; an indicator only has to matter
            return np.full(size, 0.1 / fit.samples)
        # The best of many candidates is tested, though neighbouring ones are much alike.
        tried = np.minimum(10 * (m + len(self.candidates.products)), max(self.candidates.count, 1))
        knots = np.geomspace(tried[0], tried[-1], 6) if size else np.ones(1)
        quantile = np.interp(
            np.log(tried), np.log(knots), chdtri(fit.outputs, (self.significance or 1) / knots)
        )
        if self.noise_variance:
            return quantile * self.noise_variance
        freedom = fit.samples - self.candidates.given.shape[1] - m - 0.5
        return quantile / (fit.outputs * np.maximum(freedom, 0.25))

    def _misfit(self, objective: np.ndarray) -> np.ndarray:
        objective = np.maximum(objective, self.rounding)
        return objective if self.noise_variance and not self.penalised else np.log(objective)

    def _best(self, fits: list[Fit]) -> Fit:
        """The model of the best penalised likelihood, or the smallest of those that reach the goal."""
        fits = sorted(fits, key=lambda fit: (len(fit), -fit.objective))
        sizes, errors = np.array([len(fit) for fit in fits]), np.array([fit.objective for fit in fits])
        prices = np.append(0, np.cumsum(self._prices(sizes[-1], fits[-1])))[sizes]
        correlations = np.array([fit.correlation for fit in fits]) * (not self.penalised)
        # Noise is taken for a first-order autoregression: a model must improve on the previous sample's guess.
        guess = np.clip(1 - STRETCHES / len(self.Y), 0, correlations)
        best = int(np.argmin(self._misfit(errors * (1 - guess * (2 * correlations - guess))) + prices))
        if best + 1 < len(fits) and correlations.max() > CORRELATED:
            if self._revisited:  # then a model cannot hide the correlation, which only thins the evidence
                times = np.array([fit.time for fit in fits])
                best = max(best, int(np.argmin(self._misfit(errors) + prices * (2 * times - 1))))
            decay = np.log(errors) + NOISE_DECAY * np.log(sizes + 1) + prices * (not self.noise_variance)
            if decay[best:].min() < decay[best] - 2:  # far steeper than fitting a random walk
                best += int(np.argmin(decay[best:]))
        return next((fit for fit in fits[:best] if fit.error <= self.goal), fits[best])

    @cached_property
    def _revisited(self) -> bool:
        """Whether most held-out samples are nearest to one that does not border on their own stretch."""
        X = self.candidates.X
        stride = len(X) // 1000 + 1
        X, held = X[::stride] / (np.ptp(X, axis=0) + 1e-300), folds(len(X))[::stride] == HELD_FOLD
        kept, queries = np.flatnonzero(~held), np.flatnonzero(held)
        nearest = kept[KDTree(X[kept]).query(X[queries])[1]]
        return bool(np.mean(abs(nearest - queries) > len(X) / 20) > 0.5)

    def _validated_size(self, fit: Fit) -> int:
        """The size that held-out stretches of time support, where the noise is correlated and they can tell.

        Smooth noise looks like signal along one pass. Only another pass through the same inputs exposes it.
        """
        if not len(fit) or fit.correlation < CORRELATED or self._clear(fit) or not self._revisited:
            return len(fit)
        held = folds(len(self.Y)) == HELD_FOLD
        trial = replace(self, sample_weights=self.sample_weights * ~held)
        path = trial._grow(len(fit), fit.ids[:0], fast=True)
        errors = np.array([each.held_out for each in path])
        if errors[-1] < min(2 * errors.min(), 0.05 * errors[0]):
            return len(fit)
        tolerated = 1.1 * errors.min() if errors.min() < 0.9 * errors[0] else errors[0]
        last = np.flatnonzero(errors <= tolerated)[-1] if tolerated < errors[0] else 0
        return len(fit) if last == len(path) - 1 else len(path[last])

    def _pool(self, ids: np.ndarray) -> tuple[Pool, np.ndarray]:
        targets = self.weighted
        if self.candidates.swept:
            signs = self.rng.integers(-127, 128, (len(targets), PROBES), dtype=np.int8)
            targets = np.hstack([targets, signs * self.root_weights])
        return Pool(self.candidates, ids, self.sample_weights, targets, self.outputs), targets

    def _solve(self, ids: np.ndarray) -> Fit:
        pool, targets = self._pool(ids)
        pool.use(ids)
        return self._judge(pool, targets)

    def _round(self, fit: Fit, add: int, keep: int, test: bool = False) -> Fit:
        """Add `add` indicators, then drop all but `keep`, and with `test` the insignificant too."""
        residual = self._solve(fit.ids).residual if fit.residual is None else fit.residual
        count = 2 * add + 48 if self.candidates.swept else 2 * add + 8
        count += 100 * self.penalised
        proposed = self.candidates.propose(residual, self.outputs, fit.ids, count, self.rng)
        ids = np.concatenate([fit.ids, proposed, self.candidates.near(fit.ids, self.rng)])
        pool, targets = self._pool(np.unique(ids))
        pool.use(fit.ids)
        base = fit.objective + pool.explained
        passes = 1 if self.candidates.swept and len(self.Y) < 30 * len(pool.ids) else 2
        for _ in range(passes + 2 * (self.penalised and keep <= len(fit))):
            pool.add(add, max(self.rounding, 1e-9 * fit.objective))
            size = len(pool.chosen)
            everything = test or base - pool.explained <= max(self.goal, 1e-12 * self.total)
            places, losses = pool.weakest(size if everything else size - keep)
            errors = max(base - pool.explained, 0) + np.concatenate([[0], np.cumsum(losses)])
            count = max(size - keep, np.count_nonzero(errors[1:] <= max(self.goal, 1e-13 * self.total)))
            if test and count < len(losses):
                saved = np.concatenate([[0], np.cumsum(self._prices(size, fit)[::-1])])[: len(errors)]
                count += int(np.argmin((self._misfit(errors) - saved)[count:]))
            pool.drop(places[:count])
            add = keep // 4 + 1
        return self._judge(pool, targets, test)

    def _judge(self, pool: Pool, targets: np.ndarray, tested: bool = False) -> Fit:
        ids, weights = pool.solution()
        values = self.candidates.values(ids, weights)
        plain = self.Y - values[:, : self.outputs]
        values *= -self.sample_weights[:, None]
        values += targets
        scaled = plain * self.root_weights
        covariance = scaled.T @ scaled
        error = objective = float(covariance.trace()) + 1e-300
        weights = weights[:, : self.outputs]
        if self.penalised:
            own = weights[len(weights) - len(ids) :]
            objective += max(0.0, float(np.vdot(own, self.candidates.penalty(ids) @ own)))
        shared = max(0.0, float(np.vdot(scaled[1:], scaled[:-1]))) if len(scaled) > FEW else 0.0
        shared /= (
            error - min(np.square(scaled[[0, -1]]).sum(), error) / 2
        )  # Burg's estimate, right near 1 too
        spread = float(np.square(scaled * self.root_weights).sum()) + 1e-300
        count, unseen = np.count_nonzero(self.sample_weights), plain[self.sample_weights == 0]
        return Fit(
            ids,
            weights,
            error,
            objective,
            shared,
            correlation_time(scaled) if shared > CORRELATED else 1.0,
            min(count, self.sample_weights.sum() * error / spread),
            1 / max(np.square(covariance / error).sum(), 1 / self.outputs),
            tested,
            float(np.vdot(unseen, unseen)),
            values,
        )
