"""What trial fits reveal about the inputs: long tails, steps and periods."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares, minimize

from .._statistics import SKEWED, TINY, long_tailed
from . import _derived
from ._derived import Bend
from ._expansion import KernelTerms
from ._period import find_period, strongest_wave
from ._trial import LEAST_UNEXPLAINED, TrialFit

QUANTILES = 500  # stand for all samples in fitting a tail
KNEES = 2.0 ** np.arange(-12, 2)  # widths to try, in interquartile ranges
IN_THE_KNEE = 3  # samples
BEND = 0.25  # of an input's range: the width of a knee at its lower end that bends all of the range
STEP_GAIN = 0.05  # the least share of the error that a step must explain
STEP_SIGNIFICANCE = 25.0  # and in samples' worth of error: the best of many useless steps explains about 12
WIDEST_STEP = 0.1  # the share of the samples within its width; Gaussians follow a wider one
STEP_TRIES = 40  # place it to a hundredth of its width
SHARP = 8.0  # widths to the nearest sample, at which tanh is 1 to six places
MOST_STEPS = 3
PLACINGS = 4  # Gauss-Newton steps, from within a width of the right place
LEAST_CYCLES = 3.0  # Gaussians follow fewer
TAILS = 0.05  # of the samples at either end, which are too sparse to show a cycle
RIPPLE_SHARE = 0.05  # of the variance along its input, that the strongest wave must explain
RIPPLE_SIGNIFICANCE = 40.0  # and in samples' worth of that variance: the strongest wave of noise has about 20


def drawn_in(X: np.ndarray, column: int) -> np.ndarray | None:
    """asinh((x - centre) / width) for an input with a long tail, or None.

    Centre and width are the likeliest of a small grid, if the result is normal (Johnson's S_U family). A centre
    at an end of the range, with a small width, makes this a logarithm.
    """
    x = np.quantile(X[:, column], np.linspace(0, 1, min(len(X), QUANTILES)))
    if not long_tailed(x, SKEWED):
        return None
    low, median, high = np.quantile(x, [0.25, 0.5, 0.75])
    centres = np.array([x[0], median, x[-1]])[:, None, None]
    widths = (high - low) * KNEES[:, None]
    inner = x[1:-1] - centres  # a sample at the centre would favour any narrow width
    misfit = np.log(np.arcsinh(inner / widths).std(axis=2)) + np.log(np.hypot(inner, widths)).mean(axis=2)
    # In a narrower knee than the samples' spacing, the next new sample would lie far from all of them.
    spacing = np.sort(abs(x - centres), axis=2)[:, :, min(IN_THE_KNEE, len(x) - 1)]
    misfit[:, :-1][(widths[:, 0] < spacing)[:, :-1]] = np.inf
    centre, width = np.unravel_index(misfit.argmin(), misfit.shape)
    return _derived.of_one(X.shape[1], column, centres[centre].item(), widths[width].item(), Bend.ASINH)


def bent(X: np.ndarray, column: int) -> np.ndarray:
    """Nearly a logarithm of the input. Weighted sums of such columns and the plain ones follow a product of powers."""
    x = X[:, column]
    return _derived.of_one(X.shape[1], column, x.min(), BEND * np.ptp(x), Bend.ASINH)


def steps(trial: TrialFit, columns: list[int]) -> list[np.ndarray]:
    """tanh((x - centre) / width) for the inputs along which a smooth model misses a step, as friction has."""
    X, error = trial.data.X, np.vdot(trial.residual, trial.residual)
    least = max(STEP_GAIN, STEP_SIGNIFICANCE / len(X)) * error
    found = sorted(((*_best_step(trial, X[:, column], least), column) for column in columns), reverse=True)
    return [
        _derived.of_one(X.shape[1], column, centre, width, Bend.TANH)
        for gain, centre, width, column in found[:MOST_STEPS]
        if gain > least
    ]


def _best_step(trial: TrialFit, x: np.ndarray, least: float) -> tuple[float, float, float]:
    """Its gain, centre and width. They are refined only if the gain may reach `least`."""
    root, order = trial.posterior.root_weights, np.argsort(x)

    def gain(centre: float, width: float) -> float:
        """By how much one more column s would lower the error: (s . r)^2 / |s outside the model's span|^2."""
        s = np.tanh((x - centre) / width) * root[:, 0]
        outside = max(s @ s - np.square(s @ trial.basis).sum(), LEAST_UNEXPLAINED * (s @ s)) + TINY
        return float(np.square(s @ trial.residual).sum() / outside)

    # The residual's running sum is its product with a sharp step after each sample.
    pull = np.square(np.cumsum((trial.residual * root)[order], axis=0)).sum(axis=1)[:-1]
    at = int(np.argmax(np.where(np.diff(x[order]) > 0, pull, -1)))
    centre, distances = x[order[at : at + 2]].mean(), np.sort(abs(x - x[order[at : at + 2]].mean()))
    # Widths that span no sample, then 1, 4, 16, ... of them.
    counts = 4 ** np.arange(int(np.log(max(WIDEST_STEP * len(x), 1)) / np.log(4)) + 1)
    widths = np.append(distances[0] / 4, distances[counts]) + TINY
    gained, width = max((gain(centre, width), width) for width in widths)
    if gained < least / 2:
        return gained, centre, width
    reach = max(width, distances[4])

    def place(p: np.ndarray) -> tuple[float, float]:
        return centre + p[0] * reach, np.clip(width * np.exp(p[1]), widths[0], widths[-1])

    search = {"initial_simplex": [[0, 0], [0.5, 0], [0, 0.5]], "maxfev": STEP_TRIES}
    best = minimize(lambda p: -gain(*place(p)), [0.0, 0.0], method="Nelder-Mead", options=search)
    centre, width = place(best.x)
    below, above = x[x < centre].max(initial=-np.inf), x[x >= centre].min(initial=np.inf)
    if width < min(centre - below, above - centre) and np.isfinite(above - below):
        # No sample lies on the slope, so they cannot place it. Friction jumps at zero; else midway errs least.
        centre = 0.0 if below < 0 < above else (below + above) / 2
        width = min(centre - below, above - centre) / SHARP
    return -best.fun, centre, width


def placed_anew(trial: TrialFit) -> np.ndarray:
    """The trial's derived inputs, with the steps where they suit the model that they are now part of.

    A step was placed beside a model that had tried to follow it. This minimises |(I - Q Q^T) r|^2 over each step's
    shift and steepness, where r is the residual with the weights held and Q Q^T stands for refitting them.
    """
    model, (X, Y, _), Q = trial.fit.expansion, trial.data, trial.basis
    rows = np.flatnonzero(model.derived[:, -1] == Bend.TANH)
    if trial.form is None or not len(rows):
        return model.derived

    def moved(changes: np.ndarray) -> np.ndarray:
        derived, (shifts, log_factors) = model.derived.copy(), changes.reshape(2, -1)
        derived[rows, :-1] *= np.exp(log_factors)[:, None]
        derived[rows, -2] += shifts
        return derived

    def misfit(changes: np.ndarray) -> np.ndarray:
        r = Y - replace(model, derived=moved(changes)).predict(X)
        r *= trial.posterior.root_weights / trial.posterior.spread
        return (r - Q @ (Q.T @ r)).ravel()

    unmoved = np.zeros(2 * len(rows))
    best = least_squares(misfit, unmoved, bounds=(-1, 1), max_nfev=PLACINGS)
    gain = 1 - 2 * best.cost / (np.square(misfit(unmoved)).sum() + TINY)
    return moved(best.x) if gain * len(X) > 2 * len(unmoved) else model.derived  # Akaike's price


def ripple(trial: TrialFit, columns: list[int], least: float = RIPPLE_SHARE) -> tuple[int, float] | None:
    """The input along which the output clearly repeats, and its period.

    Each is searched in the model's residual, plus a spline's curve along that input, so the others do not disturb.
    """
    model, (X, _, weights), posterior = trial.fit.expansion, trial.data, trial.posterior
    least, best, products = max(least, RIPPLE_SIGNIFICANCE / len(X)), None, model.products()
    derived = _derived.widened(X, model.derived)[:, X.shape[1] :]
    signs = [1.0, *derived.T[model.derived[:, -1] == Bend.TANH][:, :, None]]
    for column in columns:
        y = trial.residual / posterior.root_weights
        if trial.form is None:
            own = np.isin(
                model.product, [p for p, each in enumerate(products) if [f.column for f in each] == [column]]
            )
            curve = KernelTerms(model.factors, model.product[own], model.centres[own]).times(
                X, model.weights[own]
            )
            y = y + curve / posterior.spread
        # A ripple in friction turns over with the direction, and then averages to nothing.
        waves = [(*strongest_wave(X[:, column], y * sign, weights), y * sign) for sign in signs]
        cycles, share, y = max(waves, key=lambda wave: wave[1])
        # The share of the range that is left without its tails.
        busy = np.ptp(np.quantile(X[:, column], [TAILS, 1 - TAILS])) / np.ptp(X[:, column])
        if cycles * busy >= LEAST_CYCLES and share > least:
            least, best = share, (column, y)
    return best and (best[0], find_period(X[:, best[0]], best[1], weights))
