"""One round of the search for indicators: propose a pool of candidates, add the best, drop the weakest.

For a set S of indicators, with K their columns beside the given ones, a round solves

    minimise over a:  sum over samples i of w_i |y_i - K_i a|^2  +  a^T P a

exactly. The first part is the *error*, and the whole the *objective*. P is the ridge penalty: a tuned multiple of
the kernel matrix of S for products that have widths, and a slight one on the slopes of piecewise-linear ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._cores import over_rows
from .._statistics import FEW, TINY
from ._candidates import Candidates
from ._noise import MATTERS, NoiseTest, Subset
from ._pool import Pool
from ._proposals import near, propose

PROBES = 7  # white-noise targets that ride along; with one output they fill a vector register of eight
SPARE_CANDIDATES = 8  # a pool holds two for each indicator to be added, and these
SPARE_RAMPS = 48  # the same for piecewise-linear ones, which cost no pass over the samples
SPARE_TUNED = 100  # more of them where widths were tuned, which has cost far more than a larger pool does
MANY = 20_000  # samples from which the pool costs more than the tuning
# Samples for each ramp in a pool, from which a second pass over it is cheap beside making it.
SECOND_PASS = 30
WORTH_ADDING = 0.3  # of the gain that matters under a tuned ridge: some candidates gain only together
SURELY_KEPT = 3.0  # times that gain: elimination need not go beyond such an indicator
TUNED_PASSES = 2  # further passes in a round of exchange, where widths were tuned

# Rounding. The outputs are standardised.
ROUNDING = 1e-20  # a mean squared error that is as good as none
LEAST_GAIN = 1e-9  # of the objective: a smaller gain is lost in the pool's rounding
# Of the outputs' sum of squares: what subtracting the explained part leaves of an exact fit.
CANCELLED = 1e-13

# The ridge on piecewise-linear terms.
ROUGHNESS = 3.0  # the mean squared slope expected of standardised outputs over an input's range
EARLY = 100.0  # while the model grows its error is not yet noise, so the ridge is this much weaker
SHRINKING = 0.02  # a function that truly is steep may be flattened by this share of the error


@dataclass
class Rounds:
    """`goal` is an error that is small enough. Samples of weight zero are not fitted, but judged."""

    candidates: Candidates
    Y: np.ndarray
    weights: np.ndarray
    goal: float
    test: NoiseTest | None
    rng: np.random.Generator
    thorough: bool

    def __post_init__(self) -> None:
        self.outputs = self.Y.shape[1]
        self.weighted, self.root_weights = self.Y * self.weights[:, None], np.sqrt(self.weights)[:, None]
        self.total = float(np.vdot(self.weighted, self.Y))
        self.rounding = ROUNDING * self.weights.sum()
        self.tuned = bool(self.candidates.ridge.any())
        self.cheap = self.tuned and self.thorough and len(self.Y) < MANY  # beside the tuning, that is

    def solve(self, ids: np.ndarray) -> Subset:
        """The model of exactly these indicators."""
        pool, targets = self._pool(ids)
        pool.use(ids)
        return self._subset(pool, targets, tested=False)

    def next(self, subset: Subset, add: int, keep: int, test: bool = False, last: bool = False) -> Subset:
        """Add `add` indicators, then drop all but `keep`, and with `test` the insignificant too.

        A `last` round that fills the model spares the pass for the residual, unless samples are to be judged.
        """
        ids = self._proposed(subset, add)
        roughness_penalty = self._set_smoothing(subset, ROUGHNESS if test else EARLY * ROUGHNESS)
        pool, targets = self._pool(ids)
        pool.use(subset.ids)
        # The objective of any model in this pool is `unexplained - pool.explained`.
        unexplained = subset.objective + roughness_penalty + pool.explained
        passes = 1 if self.candidates.swept and len(self.Y) < SECOND_PASS * len(pool.ids) else 2
        if self.tuned and self.thorough and keep <= len(subset):
            passes += TUNED_PASSES
        for _ in range(passes):
            least = self._least_gain(subset, max(unexplained - pool.explained, 0.0))
            pool.add(add, max(self.rounding, least))
            self._eliminate(pool, max(unexplained - pool.explained, 0.0), keep, subset if test else None)
            add = keep // 4 + 1  # a further pass retries what the pool holds
        if last and len(pool.chosen) == keep and self.weights.all():
            (ids, weights), left = pool.solution(), max(unexplained - pool.explained, TINY)
            return replace(subset.without_residual(), ids=ids, weights=weights, error=left, objective=left)
        return self._subset(pool, targets, test)

    def _least_gain(self, subset: Subset, objective: float) -> float:
        """Below this, adding a candidate is wasted work."""
        if self.test and self.test.under_ridge:
            return WORTH_ADDING * MATTERS * objective / subset.samples
        return LEAST_GAIN * subset.objective

    def _proposed(self, subset: Subset, add: int) -> np.ndarray:
        """The next pool: the indicators, candidates that suit the residual, and neighbours of the knots."""
        residual = subset.residual if subset.residual.size else self.solve(subset.ids).residual
        count = 2 * add + (SPARE_RAMPS if self.candidates.swept else SPARE_CANDIDATES)
        if self.cheap:
            count += SPARE_TUNED
        fresh = propose(self.candidates, residual, self.outputs, subset.ids, count, self.rng)
        return np.unique(np.concatenate([subset.ids, fresh, near(self.candidates, subset.ids, self.rng)]))

    def _eliminate(self, pool: Pool, objective: float, keep: int, noise_of: Subset | None) -> None:
        """Drop the weakest indicators in turn: down to `keep`, then while the goal still holds, then while
        the noise test, on the residuals of `noise_of`, finds that they do not pay their price.
        """
        size, enough = len(pool.chosen), max(self.goal, CANCELLED * self.total)
        if objective <= enough or (noise_of is not None and not (self.test and self.test.under_ridge)):
            places, losses = pool.weakest(size)
        else:
            doubtful = 0.0 if noise_of is None else SURELY_KEPT * MATTERS * objective / noise_of.samples
            places, losses = pool.weakest(size - keep, doubtful)
        objectives = objective + np.append(0.0, np.cumsum(losses))  # after dropping 0, 1, 2, ...
        dropped = max(size - keep, int(np.count_nonzero(objectives[1:] <= enough)))
        if self.test and noise_of is not None and dropped < len(losses):
            refunds = np.append(0.0, np.cumsum(self.test.prices(size, noise_of)[::-1]))[: len(objectives)]
            dropped += int(np.argmin((self.test.misfit(objectives) - refunds)[dropped:]))
        pool.drop(places[:dropped])

    def _set_smoothing(self, subset: Subset, roughness: float) -> float:
        """Set the ridge that keeps steep ramps from cancelling on the samples only; return `subset`'s penalty.

        It is the noise's variance over the expected squared slope, as a Brownian prior would have it.
        """
        if self.tuned or not (self.test and self.candidates.swept and len(subset)):
            return 0.0
        self.candidates.smoothing = 1.0
        slopes = self._penalty(subset.ids, subset.weights) + TINY
        ridge = subset.error * subset.correlation_time / subset.samples / self.outputs / roughness
        # A ridge r shrinks the function by about r slopes / total, which adds (r slopes)^2 / total to the error.
        self.candidates.smoothing = min(ridge, np.sqrt(SHRINKING * subset.error * self.total) / slopes)
        return self.candidates.smoothing * slopes

    def _penalty(self, ids: np.ndarray, weights: np.ndarray) -> float:
        own = weights[len(weights) - len(ids) :]
        return max(0.0, float(np.vdot(own, self.candidates.penalty(ids) @ own)))

    def _pool(self, ids: np.ndarray) -> tuple[Pool, np.ndarray]:
        """The pool, and its targets: the weighted outputs, then the probes if ramps are to be scored."""
        targets = self.weighted
        if self.candidates.swept:
            noise = np.frombuffer(self.rng.bytes(len(targets) * PROBES), np.int8).reshape(-1, PROBES)
            targets = np.empty((len(noise), self.outputs + PROBES))

            def fill(rows: slice) -> None:
                targets[rows, : self.outputs] = self.weighted[rows]
                np.multiply(noise[rows], self.root_weights[rows], out=targets[rows, self.outputs :])

            over_rows(fill, len(noise))
        return Pool(self.candidates, ids, self.weights, targets, self.outputs), targets

    def _subset(self, pool: Pool, targets: np.ndarray, tested: bool) -> Subset:
        """The pool's model, with what its residuals say about the noise."""
        ids, solution = pool.solution()
        values = self.candidates.values(ids, solution)
        residual, solution = self.Y - values[:, : self.outputs], solution[:, : self.outputs]

        def to_residual(rows: slice) -> None:
            values[rows] *= -self.weights[rows, None]
            values[rows] += targets[rows]

        over_rows(to_residual, len(values))
        scaled, unseen = residual * self.root_weights, residual[self.weights == 0]
        covariance = scaled.T @ scaled
        error = float(covariance.trace()) + TINY
        # Kish's effective number of samples, with each weight counted by its sample's share of the error.
        effective = self.weights.sum() * error / (float(np.square(scaled * self.root_weights).sum()) + TINY)
        return Subset(
            ids=ids,
            weights=solution,
            error=error,
            objective=error + (self._penalty(ids, solution) if self.tuned else 0.0),
            smoothing=self.candidates.smoothing,
            correlation=_successive_correlation(scaled, error),
            samples=min(len(self.Y) - len(unseen), effective),
            outputs=1 / max(np.square(covariance / error).sum(), 1 / self.outputs),
            tested=tested,
            held_out=float(np.vdot(unseen, unseen)),
            residual=values,
        )


def _successive_correlation(residual: np.ndarray, error: float) -> float:
    """Burg's estimate, which is right near 1 too: the first and last samples count half in the divisor."""
    if len(residual) <= FEW:
        return 0.0
    ends = min(np.square(residual[[0, -1]]).sum(), error)
    return max(0.0, float(np.vdot(residual[1:], residual[:-1]))) / (error - ends / 2)
