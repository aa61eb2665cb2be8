"""One fit of SupportVectorLS with a given formula: scale the kernel, tune its widths, select its indicators."""

from dataclasses import dataclass, field, replace

import numpy as np

from ._candidates import Candidates
from ._derived import count_directions, widened
from ._evidence import is_open
from ._exchange import exchange
from ._expansion import Expansion
from ._formula import FactorKind, only, parse, same_form
from ._forward import forward
from ._noise import NoiseTest
from ._problem import KernelProblem, Observations, placed
from ._rounds import ROUNDING, Rounds
from ._widths import SAMPLES, SCATTER, tune

RESOLUTION = 512  # knots in the second input of a product, while candidates are only being shortlisted


@dataclass(frozen=True)
class FitOptions:
    """The estimator's parameters of the same names, and four that only its own choice of kernel sets."""

    max_indicators: int
    gamma: float | None
    degree: int
    known: list[int]
    significance: float | None
    noise_variance: float | None
    tolerance: float
    algorithm: str
    fit_intercept: bool
    scatter: float = SCATTER  # see `_widths`
    samples: int = SAMPLES  # on which they are tuned
    thorough: bool = True  # False for a trial, which spends no rounds on the last few per cent
    # A fit of a like kernel. Tuning starts from its widths, and is given up if it will not be the likelier.
    rival: "KernelFit | None" = None


@dataclass(frozen=True)
class KernelFit:
    """A fitted model, and what a later fit needs to go on from it."""

    formula: str
    expansion: Expansion
    ridge: np.ndarray  # of each product; zeros unless widths were tuned
    indicators: int
    # Each term's centre; -1 for a known term.
    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    smoothing: float = 0.0  # the ridge of ramps that were not tuned
    unlikelihood: float = np.inf  # the value of `_evidence` at the tuned widths


def fit_formula(
    formula: str,
    derived: np.ndarray,
    data: Observations,
    options: FitOptions,
    rng: np.random.Generator,
    start: Expansion | None = None,
    like: KernelFit | None = None,
) -> KernelFit:
    """Fit `formula`, over the inputs and the `derived` ones.

    The search begins with the indicators of `start`, and widths, periods and ridge are those of `like`. Each is
    ignored if its kernel has another form, as when a constant input has begun to vary.
    """
    X, Y, weights = widened(data.X, derived), data.Y, data.weights
    n, first_ids = len(X), np.zeros(0, int)
    if start is not None:  # the indicators' centres join the samples, without weight
        indicator = np.array([not only(FactorKind.LINEAR, each) for each in start.products()], bool)[
            start.product
        ]
        X = np.vstack([X, start.centres[indicator]])
        Y, weights = np.pad(Y, ((0, len(X) - n), (0, 0)), "edge"), np.pad(weights, (0, len(X) - n))
        first_ids = start.product[indicator] * len(X) + np.arange(n, len(X))
    products = parse(formula, X.shape[1], options.known, options.gamma, options.degree)
    tuned = like.expansion.products() if like else None
    products, spread = placed(products, Observations(X, Y, weights), options.fit_intercept, tuned)
    if start is not None and not same_form(products, start.products()):
        first_ids = first_ids[:0]
    in_units = bool(options.tolerance or options.noise_variance)
    problem = KernelProblem(products, X, Y, weights, options.fit_intercept, common_scale=in_units)
    ridge = like.ridge if like and tuned and same_form(products, tuned) else np.zeros(len(products))
    unlikelihood = np.inf
    if any(is_open(factor) for product in products for factor in product):
        real = X[:n], problem.Y[:n], weights[:n], problem.given[:n]
        rival = (options.rival.expansion.products(), options.rival.unlikelihood) if options.rival else ()
        problem.products, ridge, unlikelihood = tune(
            products, *real, spread, rng, options.scatter, options.samples, *rival
        )
    directions = count_directions(derived)
    options = replace(options, max_indicators=max(options.max_indicators - directions, 0))
    ids, solution, smoothing = _select(problem, ridge, options, first_ids, rng)
    product, samples = np.divmod(ids, len(X))
    expansion = problem.expansion(product, samples, solution, derived)
    centres = np.full(len(expansion.product), -1)
    centres[~np.isin(expansion.product, problem.known)] = samples[np.argsort(product, kind="stable")]
    return KernelFit(formula, expansion, ridge, len(ids) + directions, centres, smoothing, unlikelihood)


def _select(
    problem: KernelProblem,
    ridge: np.ndarray,
    options: FitOptions,
    start: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The indicators, the weights of the given columns and of them, and the smoothing."""
    unit, mass = problem.scale[0] ** 2, problem.weights.sum()
    goal = options.tolerance**2 * mass / unit
    noise = options.noise_variance / unit if options.noise_variance else None
    if options.algorithm != "exchange":
        candidates = Candidates(problem.products, 0 * ridge, problem.X, problem.given, len(problem.X))
        rules = goal, options.significance, noise, options.max_indicators
        return *forward(candidates, problem.Y, problem.weights, *rules, options.algorithm == "published"), 0.0
    candidates, test = Candidates(problem.products, ridge, problem.X, problem.given, RESOLUTION), None
    if options.significance is not None:
        counts = problem.given.shape[1], len(problem.products), candidates.count, candidates.distinct()
        test = NoiseTest(options.significance, noise, bool(ridge.any()), *counts, ROUNDING * mass)
    subset = exchange(
        Rounds(candidates, problem.Y, problem.weights, goal, test, rng, options.thorough),
        options.max_indicators,
        start,
    )
    return subset.ids, subset.weights, subset.smoothing
