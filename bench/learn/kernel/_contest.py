"""The trial fits among which SupportVectorLS chooses its kernel and the scaling of its inputs.

1. Piecewise-linear terms, Gaussians, and Gaussians on inputs whose long tails are drawn in.
2. The Gaussians that did best, changed as their residuals suggest: with a period, with steps along single inputs,
   and as the rougher Matern kernel. Beside that, soft steps along directions across the inputs.
3. If those steps win: the same with a logarithm of each input beside it, which lets them follow a curved edge.

The trials of the first stage run side by side, and so do the two lines of the second.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import attrgetter, call

import numpy as np

from .._cores import in_parallel
from . import _derived, _features
from ._directions import soft_steps
from ._fitting import FitOptions, KernelFit, fit_formula
from ._problem import Observations
from ._trial import AS_EXACT, Smooth, TrialFit

WITHIN_REACH = 2.0  # the ratio of mean squared errors that a change of detail can make up
RICH = 40  # parameters; a smooth model with fewer gains nothing from a rougher kernel
# The share of a spline's curve in one wave that shows a period, even if the spline fits badly.
PLAIN_RIPPLE = 0.3
MOST_BENT = 4  # inputs; with more, twice the entries in each direction cost seconds and gain little
IN_NOISE = 1200  # samples for tuning widths to a faint curve, which takes about a second
WORTH_GROWING = 1.1  # the ratio of errors by which doubling the soft steps must pay

Job = Callable[[], TrialFit]
by_error = attrgetter("error")


@dataclass
class Contest:
    """Trial fits to one set of samples, on the inputs `free`. `stretch` samples are left out together."""

    data: Observations
    options: FitOptions
    free: list[int]
    stretch: int
    gapped: bool  # whether they are a path with pieces missing
    seed: int

    def first_stage(self) -> list[TrialFit]:
        """The spline's trial, the plain Gaussians', and that with long tails drawn in, if there are any."""
        jobs: list[Job] = [self._spline, partial(self._smooth, Smooth(self.free))]
        tails = {c: row for c in self.free if (row := _features.drawn_in(self.data.X, c)) is not None}
        if tails:
            kept = [c for c in self.free if c not in tails]
            jobs.append(partial(self._smooth, Smooth(kept, (*tails.values(),))))
        return in_parallel(call, jobs)

    def later_stages(self, first: list[TrialFit]) -> list[TrialFit]:
        """All trials, the best first."""
        if min(map(by_error, first)) < WITHIN_REACH * AS_EXACT:
            return sorted(first, key=by_error)
        scaling = _best_smooth(first)[1]
        across = partial(self._across_inputs, scaling, min(map(by_error, first)))
        trials = sorted(
            chain(first, *in_parallel(call, [partial(self._refined, first), across])), key=by_error
        )
        if trials[0].directions is not None and 0 < len(scaling.kept) <= MOST_BENT:
            bent = (_features.bent(self.data.X, column) for column in scaling.kept)
            trials += self._across_inputs(
                replace(scaling, derived=(*scaling.derived, *bent)), trials[0].error
            )
        return sorted(trials, key=by_error)

    def _refined(self, first: list[TrialFit]) -> list[TrialFit]:
        """Smooth trials, each a change to the best so far. An unfitted ripple would blur a step's place."""
        trials, (base, form) = [*first], _best_smooth(first)
        if not base.fit.indicators and first[0].error < base.error and len(self.data.X) >= IN_NOISE:
            # The spline has found a curve that was too faint to show in the samples on which widths are tuned.
            trials.append(replace(self, options=replace(self.options, samples=IN_NOISE))._smooth(form))
        # Gaussians that follow a ripple leave no trace of it, but a period needs fewer of them, and bridges gaps.
        best, spline = min(first, key=by_error), first[0]
        if ripple := _features.ripple(spline, self.free, PLAIN_RIPPLE) or _features.ripple(best, self.free):
            rippled = replace(_best_smooth(trials)[1], ripple=ripple)
            trials.append(self._smooth(rippled))
            if self.gapped:  # Gaussians as fine as the ripple may take its place, and know nothing in a gap
                trials.append(self._smooth(replace(rippled, shape="additive")))
        base, form = _best_smooth(trials)
        if steps := _features.steps(base, self.free):
            trials.append(self._smooth(replace(form, derived=(*form.derived, *steps))))
            # The step may have hidden a ripple.
            if not ripple and (ripple := _features.ripple(trials[-1], self.free)):
                trials.append(self._smooth(replace(_best_smooth(trials)[1], ripple=ripple)))
        base, form = _best_smooth(trials)
        if (
            form.shape == "rbf"
            and base.parameters > RICH
            and base.error < WITHIN_REACH * min(map(by_error, trials))
        ):
            trials += self._rougher(base, form)
        return trials[len(first) :]

    def _fit(
        self, formula: str, derived: Iterable[np.ndarray], options: FitOptions, like: KernelFit | None = None
    ) -> KernelFit:
        rows = _derived.table(self.data.X.shape[1], derived)
        return fit_formula(formula, rows, self.data, options, np.random.default_rng(self.seed), like=like)

    def _spline(self) -> TrialFit:
        return TrialFit(self._fit("spline", (), self.options), self.data, self.stretch)

    def _smooth(self, form: Smooth, like: KernelFit | None = None) -> TrialFit:
        fit = self._fit(form.formula(self.data.X.shape[1]), form.derived, self.options, like)
        return TrialFit(fit, self.data, self.stretch, form)

    def _rougher(self, base: TrialFit, form: Smooth) -> list[TrialFit]:
        """Matern's kernel, unless tuning it, from the Gaussians' widths on, already shows it to be less likely."""
        form = replace(form, shape="matern")
        tuning_only = replace(self.options, max_indicators=0, rival=base.fit)
        tuned = self._fit(form.formula(self.data.X.shape[1]), form.derived, tuning_only)
        return [self._smooth(form, like=tuned)] if tuned.unlikelihood < base.fit.unlikelihood else []

    def _across_inputs(self, scaling: Smooth, to_beat: float) -> list[TrialFit]:
        """Soft steps along fitted directions, in growing numbers while they gain and keep up with the other trials.

        The directions run over the columns of `scaling`, the derived ones too.
        """
        if len(self.free) < 2 or not self.options.fit_intercept:
            return []
        best, rng = None, np.random.default_rng(self.seed)
        inputs = self.data.X.shape[1]
        X = _derived.widened(self.data.X, _derived.table(inputs, scaling.derived))
        columns = scaling.columns(inputs)
        for steps in soft_steps(self.data._replace(X=X), columns, self.options.max_indicators // 2, rng):
            gain = best.error / steps.error if best else np.inf
            best = steps if gain > 1 or best is None else best
            # Give up if two more stages that gain as much would still not catch up.
            if gain < WORTH_GROWING or steps.error > gain**2 * to_beat:
                break
        if best is None or best.error > WITHIN_REACH * to_beat:
            return []
        on = ", ".join(map(str, [*columns, *range(X.shape[1], X.shape[1] + len(best.rows))]))
        fit = self._fit(
            f"additive({on}) + linear({on})" if scaling.derived else "additive + linear",
            [*scaling.derived, *best.rows],
            self.options,
        )
        return [TrialFit(fit, self.data, self.stretch, directions=best.basis)]


def _best_smooth(trials: list[TrialFit]) -> tuple[TrialFit, Smooth]:
    return min(((trial, trial.form) for trial in trials if trial.form), key=lambda pair: pair[0].error)
