"""SupportVectorLS without a given kernel: hold a contest of trial fits on the tame samples, and finish the best."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from .._coverage import TAME, Coverage, overshoot
from . import _derived
from ._contest import WITHIN_REACH, Contest
from ._features import placed_anew
from ._fitting import FitOptions, KernelFit, fit_formula
from ._noise import held_out, in_time_order
from ._problem import Observations
from ._trial import CHOSEN_FREELY, TrialFit
from ._wild import strays, unexplained, wild

TRIAL_INDICATORS = 500
TRIAL_ROWS = 6000  # a dozen for each of those
LEAST_ROWS = 20  # fewer cannot tell kernels apart
STRETCHES = 48  # of a path, to be left out in turn
FREE_WIDTHS = 1.5  # the scatter of the widths' logarithms: enough to switch an input off
LEAP = 10.0  # times an input's largest usual move: samples are missing there
MOST_SCREENINGS = 3  # gross wild samples hide lesser ones
# No tuning is trusted once wild samples add this to the mean squared error, counted in a quantile of the squares
# that they do not reach. Of normal noise, that is 0.4 variances.
SPOILT, NOT_WILD = 0.15, 0.9
TELLS = 0.003  # of a finished model's error: a rival that explains less of it is not worth finishing too
POLISHED = 150  # indicators; in a larger smooth model, exchanging them costs seconds and gains nothing


def choose(data: Observations, options: FitOptions, rng: np.random.Generator) -> tuple[KernelFit, np.ndarray]:
    """The model, and for each sample whether it was left out as wild."""
    n, inputs = data.X.shape
    free = [c for c in range(inputs) if c not in options.known and np.ptp(data.X[:, c]) > 0]
    if n < LEAST_ROWS or not free:
        return fit_formula("rbf", _derived.table(inputs), data, options, rng), np.zeros(n, bool)
    rows = np.arange(n) if n <= TRIAL_ROWS else np.sort(rng.choice(n, TRIAL_ROWS, replace=False))
    trials, tame = _trials(data.rows(rows), options, free, int(rng.integers(2**31)))
    far = strays(data)
    if unexplained([trial.left_out_alone for trial in trials], far[rows[tame]]):
        fit, far[~far] = choose(data.rows(~far), options, rng)
        return fit, far
    best, seen = trials[0], np.zeros(n, bool)
    seen[rows[tame]] = True
    spikes = _wild_by(best, data, seen)
    data = data.rows(~spikes)

    def finished(trial: TrialFit) -> KernelFit:
        fit, thorough = trial.fit, trial.form is None or trial.fit.indicators <= POLISHED
        derived = placed_anew(trial)
        unchanged = (seen != spikes).all() and derived is fit.expansion.derived
        if unchanged and not thorough and options.max_indicators <= TRIAL_INDICATORS:
            return fit
        care = replace(options, thorough=thorough)
        return fit_formula(fit.formula, derived, data, care, rng, fit.expansion, fit)

    # With many more samples than the trials had, the best of the other family may overtake.
    fit, rival = (
        finished(best),
        next(trial for trial in trials if (trial.form is None) != (best.form is None)),
    )
    if n > 2 * TRIAL_ROWS and rival.error < WITHIN_REACH * best.error and _knows_more(rival.fit, fit, data):
        return min(fit, finished(rival), key=partial(_akaike, data)), spikes
    return fit, spikes


def _trials(
    data: Observations, options: FitOptions, free: list[int], seed: int
) -> tuple[list[TrialFit], np.ndarray]:
    """The trials, the best first, and which samples they were fitted to."""
    # A stretch is a hole, unless the path comes back. That is a fair test only if the samples have such holes too.
    on_a_path = in_time_order(data.X)
    gapped = on_a_path and _has_gaps(data.X)
    by_stretches = gapped or (on_a_path and held_out(data.X) is not None)
    stretch = max(len(data.X) // STRETCHES, 1) if by_stretches else 1
    cap = min(options.max_indicators, TRIAL_INDICATORS)
    hasty = replace(options, max_indicators=cap, thorough=False, scatter=FREE_WIDTHS)
    tame = np.ones(len(data.X), bool)
    for screenings_left in reversed(range(MOST_SCREENINGS + 1)):
        contest = Contest(data.rows(tame), hasty, free, stretch, gapped, seed)
        trials = contest.first_stage()
        # Gaussians that are fine enough to follow some spikes do not see them, and a coarse spline misses small ones.
        spikes = np.any([_wild_by(trial, data, tame) for trial in trials], axis=0)
        squares = np.square(min(trials, key=attrgetter("typical_error")).left_out_alone).sum(axis=1)
        usual = np.quantile(squares, NOT_WILD)
        if not screenings_left or squares[spikes[tame]].sum() / len(squares) <= SPOILT * usual:
            break
        tame = ~spikes
    trials, probes = contest.later_stages(trials), Coverage.of(contest.data.X).probes()
    # A trial that blows up between the samples goes last. What all of them overshoot by is the function's own.
    overshoots = np.array(
        [overshoot(trial.fit.expansion.predict(probes), contest.data.Y) for trial in trials]
    )
    blown = overshoots > 2 * (TAME + overshoots.min())
    return [trials[k] for k in np.argsort(blown, kind="stable")], tame


def _has_gaps(X: np.ndarray) -> bool:
    """Whether a slow input leaps, more than once, over far more than it ever moves otherwise."""
    for x in X.T:
        moves = abs(np.diff(x))
        usual = np.quantile(moves, 1 - 1 / STRETCHES)
        if usual and np.count_nonzero(moves > max(LEAP * usual, np.ptp(x) / STRETCHES)) > 1:
            return True
    return False


def _wild_by(trial: TrialFit, data: Observations, seen: np.ndarray) -> np.ndarray:
    """The wild samples. Those `seen` by the trial are judged as if it had been fitted without each."""
    residual = data.Y - trial.fit.expansion.predict(data.X)
    residual[seen] = trial.unspoilt_residual()
    return wild(trial.fit.expansion, data, residual)


def _knows_more(rival: KernelFit, fit: KernelFit, data: Observations) -> bool:
    """Whether mixing in some of `rival` would lower the error of `fit`.

    With r the residual and d the difference of the two, the best mixture gains (r . d)^2 / |d|^2.
    """
    scale, fitted = np.sqrt(data.weights)[:, None] / data.output_spread(), fit.expansion.predict(data.X)
    r, d = (data.Y - fitted) * scale, (rival.expansion.predict(data.X) - fitted) * scale
    return bool(np.vdot(r, d) > np.sqrt(TELLS * np.vdot(r, r) * np.vdot(d, d)))


def _akaike(data: Observations, fit: KernelFit) -> float:
    """The expected error of a model with far fewer indicators than samples."""
    squares = np.square((data.Y - fit.expansion.predict(data.X)) / data.output_spread()).sum(axis=1)
    parameters = fit.indicators * (1 if fit.ridge.any() else 1 + CHOSEN_FREELY)
    parameters += _derived.count_directions(fit.expansion.derived) * data.X.shape[1]
    return float(data.weights @ squares * np.exp(2 * parameters / len(squares)))
