"""The search for the parameters that minimise an `Evidence`: a coarse grid, then damped Newton steps."""

from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from ._evidence import FAILED, Evidence, Likelihood
from ._formula import SHAPED, Product

# First guesses, all as natural logarithms.
CLEAR = 4.0  # an amplitude against the noise
AMPLITUDES = 0.0, CLEAR, 10.0  # from faint to nearly exact
AMPLITUDES_NEAR = 5.0, 11.0
TIMING = 0.0, 1.0  # correlated noise as strong as the white, and a few samples long
MOSTLY_CORRELATED, NOISE_TIMES = 3.0, (-1.0, 1.5, 4.0)  # the same without a kernel: white, brief and slow
SILENT = -60.0  # an amplitude that is none
RIPPLES = 1.5, 3.0  # by how much finer one input's width is tried alone
MOST_RIPPLED = 6  # inputs; with more, a few hundred samples cannot show a ripple

STEPS = 25
HOPEFUL = 5.0  # times a step's gain: more than all later steps gain together
SECANTS = 3  # the latest steps, which correct the curvature
# A change of the value that the data cannot tell: one standard error of a single parameter is 1.
TELLING = 0.3
LONGEST_STEP = 3.0  # e-folds of any parameter, beyond which the value is nothing like a parabola
DAMPING, DAMPING_FACTOR = 1.0, 5.0  # Marquardt's; at first, a prior of about one e-fold on each step


def best_of(evidence: Evidence, guesses: Iterable[np.ndarray]) -> Likelihood:
    return min(map(evidence.at, guesses), key=attrgetter("value"))


def first_guess(evidence: Evidence, samples: int, amplitudes: tuple[float, ...] = AMPLITUDES) -> Likelihood:
    """The best of a grid, with widths from the inputs' whole range down to the spacing of so many samples."""
    finest = 1 + np.log(samples) / max(evidence.sizes.max(), 1) if evidence.widths else 0
    widths = -0.5 * np.log(np.repeat(evidence.sizes, evidence.sizes))
    best = best_of(evidence, _grid(evidence, [widths + by for by in np.arange(-1.0, finest)], amplitudes))
    if 1 < evidence.widths <= MOST_RIPPLED:  # a ripple along one input needs a much finer width there alone
        bumps = np.eye(evidence.widths, len(best.theta))
        rippled = best_of(evidence, (best.theta + by * bump for by in RIPPLES for bump in bumps))
        return min(best, rippled, key=attrgetter("value"))
    return best


def guess_near(evidence: Evidence, other: list[Product]) -> Likelihood:
    """The best of a few amplitudes, with the widths of `other` or somewhat wider."""
    widths = np.log([f.scale * evidence.unit(f) for product in other for f in product if f.kind in SHAPED])
    return best_of(evidence, _grid(evidence, [widths, widths - 1], AMPLITUDES_NEAR))


def _grid(evidence: Evidence, widths: list[np.ndarray], amplitudes: tuple[float, ...]) -> list[np.ndarray]:
    timing = () if evidence.lags is None else TIMING
    return [np.r_[each, [size] * len(evidence.products), timing] for each in widths for size in amplitudes]


def descend(
    evidence: Evidence, point: Likelihood, bounds: np.ndarray | None = None, to_beat: float = np.inf
) -> Likelihood:
    """Take steps (curvature + damping) step = -gradient, until one gains or promises less than the data can tell.

    A parameter that presses against one of its `bounds`, lower and upper, stays there. The search is given up once
    it will not get below `to_beat`.
    """
    if point.value == FAILED:
        return point
    low, high = evidence.bounds if bounds is None else bounds
    gradient, curvature = evidence.derivatives(point)
    damping, secants = DAMPING, []
    for _ in range(STEPS):
        free = np.where(gradient > 0, point.theta > low, point.theta < high)
        step = _damped_step(gradient, curvature, free, damping)
        if -step @ (gradient + curvature @ step / 2) < TELLING:
            break
        trial = evidence.at(np.clip(point.theta + step, low, high))
        if trial.value >= point.value:
            # Damping as large as the curvature along the step halves it.
            damping = max(DAMPING_FACTOR * damping, step @ curvature @ step / (step @ step))
            continue
        if point.value - trial.value < max(TELLING, (trial.value - to_beat) / HOPEFUL):
            return trial
        slope, information = evidence.derivatives(trial)
        secants.append((trial.theta - point.theta, slope - gradient))
        point, gradient, damping = trial, slope, damping / DAMPING_FACTOR
        curvature = _corrected(information, secants[-SECANTS:])
    return point


def _damped_step(gradient: np.ndarray, curvature: np.ndarray, free: np.ndarray, damping: float) -> np.ndarray:
    """The step of the `free` parameters, with the damping doubled until it is short enough."""
    step = np.zeros(len(free))
    values, vectors = np.linalg.eigh(curvature[np.ix_(free, free)])
    while True:
        step[free] = -vectors @ (gradient[free] @ vectors / (abs(values) + damping))
        if not abs(step).max() > LONGEST_STEP:
            return step
        damping *= 2


def _corrected(curvature: np.ndarray, secants: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """BFGS updates for some steps and the gradient's changes along them.

    Where the function is no draw from the process, the information can be several times the true curvature.
    """
    for step, change in secants:
        expected = curvature @ step
        if min(step @ change, step @ expected) > 0:
            curvature = curvature + np.outer(change, change) / (step @ change)
            curvature -= np.outer(expected, expected) / (step @ expected)
    return curvature


def noise_only(evidence: Evidence, rival: float) -> float:
    """The value without any kernel; only roughly where it is far above `rival`."""
    silent = np.r_[np.zeros(evidence.widths), [SILENT] * len(evidence.products)]
    if evidence.lags is None:
        return evidence.at(silent).value
    point = best_of(evidence, (np.r_[silent, MOSTLY_CORRELATED, time] for time in NOISE_TIMES))
    if point.value > rival + len(evidence.X):
        return point.value
    return descend(evidence, point, np.hstack([[silent, silent], evidence.bounds[:, -2:]])).value
