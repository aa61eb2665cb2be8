"""The B-spline network: tensor-product splines fitted by penalised least squares."""

from collections.abc import Sequence
from itertools import combinations
from math import prod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import Learner, Step, checked_step
from .._complexity import FOLDS, Score, choose, folds
from .._cores import in_parallel, own_threads
from .._coverage import TAME, output_limits, overshoot
from .._lapack import call_lapack
from .._schema import Schema, Stored
from .._statistics import distinct, long_tailed, mean_and_spread
from ._basis import COUNT, SplineAxis, SplineBasis, band_width, evaluate_one, roughness_band

MAX_BAND = 100_000_000  # numbers in the normal equations: 0.8 GB
# The most that automatic knots give: choosing the smoothing solves for them a hundred times.
AUTO_WEIGHTS = 1200
ONE_PRODUCT, PAIRS = 4, 8  # the most inputs for which those give one product, and one for each pair
CONSTANT = 1e-14  # a range of this share of an input's size is rounding
FAINT = 1e-12  # a ridge that settles weights which nothing else does
PROBES = 8  # vectors of random signs, which count the parameters to a few per cent
DECADES = 12, -9  # the stiffest and the weakest smoothing that is tried; beyond them lies rounding
EACH_BOX = 128  # probes for overshoot: a lattice has many corners
RUNAWAY = 20.0  # an overshoot beyond this shows far from the corners too; a lesser one is left to `limits_`
SAME_FIT = 1.05  # the ratio of parameters within which neighbouring rungs are the same fit
# On the weights, against their mean weight of data, in the order tried.
RIDGES = 0.0, *10.0 ** np.arange(-10, 0)


class BSplineNetwork(Learner):
    """A weighted sum of tensor-product B-splines. Beyond its knots it keeps the value at their edge.

    Parameters
    ----------
    knots
        For each input, the number of B-splines on even knots over the training range, or the rising
        breakpoints, both ends included. One number serves all inputs. "auto" goes by the number of samples,
        and places the knots of an input with a long tail at its quantiles.
    degree
        One for all inputs, or one for each: 1 is piecewise linear, 3 cubic.
    smoothing
        The weight of the roughness penalty against the mean weight of data on one B-spline: one number, or
        one for each input. "auto" chooses one from the training data, and keeps the network from overshooting
        the training outputs by more than their range.
    groups
        The columns of each tensor product; the network is their sum. The default is one product of all
        inputs. With automatic knots, 5 to 8 inputs get a product for each pair, and more get a curve each.

    Attributes
    ----------
    n_weights_, weights_
        The number of B-splines, and their weights with one column an output.
    smoothing_
        The smoothing used for each input.
    limits_
        The least and the greatest output: (2, outputs). Infinite if the smoothing was given.
    """

    _parts: ClassVar[dict[str, type]] = {**Learner._parts, "basis_": SplineBasis}
    _schema: ClassVar[Schema] = {
        **Learner._schema,
        "axes": Stored("basis_.axes", "axes axis_fields"),
        "knots": Stored("basis_.knots", "knots"),
        "spline_weights": Stored("weights_", "splines outputs"),
        "limits": Stored("limits_", "ends outputs"),
        "smoothing": Stored("smoothing_", "inputs"),
    }

    def __init__(
        self,
        knots: str | int | Sequence[Any] = "auto",
        degree: int | Sequence[int] = 3,
        smoothing: str | float | Sequence[float] = "auto",
        groups: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.knots = knots
        self.degree = degree
        self.smoothing = smoothing
        self.groups = groups

    @own_threads()
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit `y`, of shape (rows,) or (rows, outputs), to `X`, of shape (rows, inputs).

        It solves (B^T W B + smoothing x roughness) a = B^T W y, which is banded. Keep the rows of a time series in
        time order: that is how correlated noise is recognised.
        """
        X, Y, w = self._samples(X, y, sample_weight)
        automatic = _is_auto(self.smoothing)
        if automatic or _is_auto(self.knots):
            X, Y, w = distinct(X, Y, w)
        products = self._products(X)
        size, width = sum(prod(axis.count for axis in axes) for axes in products), band_width(products)
        if size * width > MAX_BAND:
            raise ValueError(
                f"{size:,} B-splines need {size * width:,} numbers in the normal equations, and the limit is "
                f"{MAX_BAND:,}: use fewer knots, a lower degree, or smaller groups"
            )
        smoothing = np.array(self._per_input("smoothing", 1.0 if automatic else self.smoothing))
        if smoothing.dtype.kind not in "iuf" or not (np.isfinite(smoothing) & (smoothing >= 0)).all():
            raise ValueError(f"smoothing must be 'auto' or not negative, got {self.smoothing!r}")

        basis = SplineBasis.of(products)
        self.limits_ = output_limits(Y, TAME if automatic else np.inf)
        mean, spread = mean_and_spread(Y, w)
        Y, w = Y - mean, w * (size / w.sum())
        penalty = roughness_band(products, smoothing, width)
        factor = _best_smoothing(basis, penalty, X, Y / spread, w) if automatic else 1.0
        band, right = basis.normal_equations(X, Y, w, width)
        band += factor * penalty
        weights = (
            _tame_solution(basis, band, right, Y, self.coverage_.probes(EACH_BOX))
            if automatic
            else _solve(band, right)
        )
        # The B-splines of one product sum to one, so the products share the mean between them.
        self.weights_ = weights + mean / len(products)
        self.basis_, self.smoothing_ = basis, factor * smoothing
        return self

    @property
    def n_weights_(self) -> int:
        """The number of B-splines."""
        return len(self.weights_)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.basis_.evaluate(X, self.weights_).clip(*self.limits_)

    def _compile(self) -> Step:
        basis = self.basis_
        return checked_step(
            self,
            evaluate_one,
            basis.axes,
            basis.knots,
            self.weights_.copy(),
            basis.active,
            self.limits_.copy(),
        )

    def _per_input(self, name: str, value: Any) -> list[Any]:
        if isinstance(value, str) or not np.iterable(value):
            return [value] * self.n_features_in_
        value = list(value)
        if len(value) != self.n_features_in_:
            raise ValueError(f"{name} has {len(value)} entries, but X has {self.n_features_in_} columns")
        return value

    def _products(self, X: np.ndarray) -> list[list[SplineAxis]]:
        """The axes of each tensor product, the longest first, which keeps the band narrow."""
        knots, degrees = self._per_input("knots", self.knots), self._per_input("degree", self.degree)
        low, high = self.input_range_
        varies = high - low > CONSTANT * np.abs(high)
        if self.groups is not None:
            groups = [self._columns("groups", group).tolist() for group in self.groups]
            if not groups or not all(groups):
                raise ValueError("groups must not be empty")
        elif _is_auto(self.knots) and varies.sum() > ONE_PRODUCT:
            pairs = combinations(np.flatnonzero(varies).tolist(), 2 if varies.sum() <= PAIRS else 1)
            groups = [list(pair) for pair in pairs]
        else:
            groups = [list(range(self.n_features_in_))]
        products = []
        for group in groups:
            dimension = max(1, varies[group].sum())
            share = min(len(X) * dimension / 2, AUTO_WEIGHTS) / len(groups)
            count = round(share ** (1 / dimension))
            axes = [
                _axis(j, knots[j], degrees[j], count, X[:, j] if varies[j] else low[j : j + 1]) for j in group
            ]
            products.append(sorted(axes, key=lambda axis: -axis.count))
        return products


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _axis(column: int, knots: Any, degree: Any, automatic: int, x: np.ndarray) -> SplineAxis:
    if not isinstance(degree, Integral) or degree < 0:
        raise ValueError(f"degree must be a whole number from 0 up, got {degree!r}")
    degree = int(degree)
    if _is_auto(knots):
        knots = max(automatic, degree + 1)
        if long_tailed(x):  # even knots would leave nearly all samples in one cell
            return SplineAxis(
                column, degree, np.unique(np.quantile(x, np.linspace(0, 1, knots - degree + 1)))
            )
    if isinstance(knots, Integral):
        if not degree < int(knots) <= MAX_BAND:
            raise ValueError(
                f"knots: degree {degree} needs {degree + 1} to {MAX_BAND:,} B-splines, got {knots}"
            )
        low, high = x.min(), x.max()
        if low == high:
            return SplineAxis(column, 0, np.array([low, high]))
        return SplineAxis(column, degree, np.unique(np.linspace(low, high, int(knots) - degree + 1)))
    points = np.array([] if isinstance(knots, str) else knots, dtype=np.float64)
    if points.ndim != 1 or len(points) < 2 or not np.isfinite(points).all() or (np.diff(points) <= 0).any():
        raise ValueError(
            f"knots for input {column} must be 'auto', a whole number, or two or more finite, rising breakpoints"
        )
    return SplineAxis(column, degree, points)


def _solve(band: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve banded normal equations. `band` is overwritten."""
    band[:, 0] += FAINT * (1 + band[:, 0])
    (size, width), weights = band.shape, np.array(right, order="F")
    if call_lapack("dpbsv", b"L", size, width - 1, right.shape[1], band.T, width, weights, size):
        raise np.linalg.LinAlgError(
            "the B-splines' normal equations are singular: use fewer knots, or more smoothing"
        )
    return np.ascontiguousarray(weights)


def _tame_solution(
    basis: SplineBasis, band: np.ndarray, right: np.ndarray, Y: np.ndarray, probes: np.ndarray
) -> np.ndarray:
    """The solution. If it runs far beyond the outputs `Y` at the probes, that of the least ridge which tames it.

    Only weights that the samples barely touch run away, to fit the last of the noise. A faint ridge holds those,
    and hardly moves the others.
    """
    for ridge in RIDGES:
        held = band.copy()
        held[:, 0] += ridge
        weights = _solve(held, right)
        if overshoot(basis.evaluate(probes, weights), Y) <= (TAME if ridge else RUNAWAY):
            break
    return weights


def _best_smoothing(
    basis: SplineBasis, penalty: np.ndarray, X: np.ndarray, Y: np.ndarray, w: np.ndarray
) -> float:
    """The factor on the penalty that the data support, from a ladder between a constant and no smoothing."""
    n, outputs = Y.shape
    width = penalty.shape[1]
    stiffest = min(DECADES[0], 3 + round(4 * np.log10(basis.axes[:, COUNT].max())))  # a bend costs count^-4
    factors = 10.0 ** np.arange(stiffest, DECADES[1] - 1, -1)

    # The hat matrix's trace counts the effective parameters: it is how much of random signs a fit reproduces.
    signs = np.random.default_rng(0).integers(2, size=(n, PROBES), dtype=bool) * 2.0 - 1
    band, right = basis.normal_equations(X, np.hstack([Y, signs / np.sqrt(w)[:, None]]), w, width)
    solutions = np.stack(
        in_parallel(lambda factor: _solve(band + factor * penalty, right), factors, n), axis=1
    )
    parameters = np.einsum("ip,ifp->f", right[:, outputs:], solutions[:, :, outputs:]) / PROBES
    rungs = np.r_[True, parameters[1:-1] > SAME_FIT * parameters[:-2], True]
    factors, solutions, parameters = factors[rungs], solutions[:, rungs], parameters[rungs]
    fitted = basis.evaluate(X, solutions[:, :, :outputs].reshape(basis.size, -1))

    held_out = np.empty_like(fitted)

    def leave_out(rows: np.ndarray) -> None:
        own_band, own_right = basis.normal_equations(X[rows], Y[rows], w[rows], width)
        rest = [
            _solve(band - own_band + factor * penalty, right[:, :outputs] - own_right) for factor in factors
        ]
        for column, values in zip(held_out.T, basis.evaluate(X[rows], np.hstack(rest)).T, strict=True):
            column[rows] = values

    in_parallel(leave_out, folds(n) == np.arange(FOLDS)[:, None], n)
    fits = zip(parameters, np.hsplit(fitted, len(factors)), np.hsplit(held_out, len(factors)), strict=True)
    scores = in_parallel(lambda fit: Score.of(fit[0], Y - fit[1], Y - fit[2], w), fits, n)
    return float(factors[choose(scores, n)])
