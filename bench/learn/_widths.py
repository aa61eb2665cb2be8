"""Kernel widths and the ridge, from the marginal likelihood of a Gaussian process on some of the samples."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from ._candidates import symmetric
from ._expansion import Terms, blocks, tabulate
from ._kernels import SHAPED, Factor, Kind, Product, only

SAMPLES = 500  # each trial costs the cube of this
COARSE = 200  # samples for the first steps
NO_SIGNAL = 1e12  # a ridge that leaves nothing of the kernel


def is_open(factor: Factor) -> bool:
    return factor.kind in SHAPED and bool(np.isnan(factor.scale))


def kernel_matrix(products: list[Product], X: np.ndarray, amplitudes: Iterable[float]) -> np.ndarray:
    """The weighted sum of the products, between all rows of `X`."""
    matrix = np.zeros((len(X), len(X)))
    for product, amplitude in zip(products, amplitudes, strict=True):
        terms, share = Terms(tabulate([product]), np.zeros(len(X)), X), amplitude * linear_part(product, X)
        for rows in blocks(len(X), 32 * len(X)):
            matrix[rows] += terms(X[rows]) * share
    return matrix


def linear_part(product: Product, centres: np.ndarray) -> np.ndarray:
    """A term leaves out its centre's share of the linear factors, which a symmetric kernel has."""
    part = np.ones(len(centres))
    for factor in product:
        if factor.kind == Kind.LINEAR:
            part *= (centres[:, factor.column] - factor.origin) * factor.scale
    return part


class Evidence:
    """Minus twice the log likelihood, with the weights of the given columns and the overall scale left free.

    The parameters are logarithms: of each open width, of each product's amplitude against the noise and, if
    `times` are given, of the share and the correlation time of noise that is correlated in time.
    """

    def __init__(
        self,
        products: list[Product],
        X: np.ndarray,
        Y: np.ndarray,
        weights: np.ndarray,
        given: np.ndarray,
        times: np.ndarray | None,
        spread: np.ndarray,
    ) -> None:
        self.products, self.X, self.Y, self.given, self.spread = products, X, Y, given, spread
        self.noise = 1 / weights
        self.lags = None if times is None else abs(times[:, None] - times)
        self.widths = sum(is_open(factor) for product in products for factor in product)
        self.freedom = max(len(X) - given.shape[1], 1)

    def shaped(self, theta: np.ndarray) -> list[Product]:
        scales = iter(np.exp(theta))
        return [
            tuple(replace(f, scale=next(scales) / self._unit(f)) if is_open(f) else f for f in product)
            for product in self.products
        ]

    def _unit(self, factor: Factor) -> float:
        return self.spread[factor.column] if factor.kind == Kind.GAUSS else 1.0

    def __call__(self, theta: np.ndarray, gradient: bool = True) -> tuple[float, np.ndarray]:
        products, n = self.shaped(theta), len(self.X)
        amplitudes = np.exp(theta[self.widths :])
        parts = [kernel_matrix([product], self.X, [amplitudes[p]]) for p, product in enumerate(products)]
        if self.lags is not None:
            decay = np.exp(theta[-2] - np.minimum(np.arange(self.lags.max() + 1) * np.exp(-theta[-1]), 100))
            parts.append(decay[self.lags])
        covariance = sum(parts[1:], parts[0].copy())
        covariance.flat[:: n + 1] += self.noise
        root, failed = lapack.dpotrf(covariance.T, overwrite_a=True)
        if failed:
            return 1e9, np.zeros(len(theta))
        f = self.given.shape[1]
        basis, triangle = np.linalg.qr(lapack.dtrtrs(root, np.hstack([self.given, self.Y]), trans=1)[0])
        residual = basis[:, f:] @ triangle[f:, f:]
        errors = np.square(residual).sum(axis=0) + 1e-30
        outputs, volume = self.Y.shape[1], np.log(root.diagonal()).sum()
        volume += np.log(abs(triangle.diagonal()[:f]) + 1e-300).sum()
        value = self.freedom * np.log(errors).sum() + 2 * outputs * volume
        if not gradient:
            return value, theta
        scaled = np.hstack([basis[:, :f] * np.sqrt(outputs), residual * np.sqrt(self.freedom / errors)])
        pulls = lapack.dtrtrs(root, scaled)[0]
        slope = symmetric(lapack.dpotri(root, overwrite_c=True)[0])
        slope *= outputs
        slope -= pulls @ pulls.T
        by_width = []
        for part in parts:
            part *= slope
        for part, original, product in zip(parts, self.products, products, strict=False):
            sums = part.sum(axis=1)
            for factor in (f for f, before in zip(product, original, strict=True) if is_open(before)):
                u = self._embedding(factor)
                by_width.append(-4 * (sums @ np.square(u).sum(axis=1) - np.vdot(u, part @ u)))
        by_time = [] if self.lags is None else [np.vdot(parts[-1], self.lags) * np.exp(-theta[-1])]
        return value, np.array([*by_width, *(part.sum() for part in parts), *by_time])

    def _embedding(self, factor: Factor) -> np.ndarray:
        """Coordinates in which the factor is exp(-squared distance)."""
        x = self.X[:, factor.column] - self.X[0, factor.column]
        if factor.kind == Kind.GAUSS:
            return x[:, None] * factor.scale
        angle = 2 * np.pi * x / factor.shape
        return np.column_stack([np.cos(angle), np.sin(angle)]) * factor.scale / 2


def tune(
    products: list[Product],
    X: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    given: np.ndarray,
    spread: np.ndarray,
    rng: np.random.Generator,
) -> tuple[list[Product], np.ndarray]:
    """The products with every width filled in, and the ridge of each."""
    tuned = [p for p, product in enumerate(products) if not only(Kind.LINEAR, product)]
    kernel, unit = [products[p] for p in tuned], weights.mean()

    def evidence(rows: np.ndarray, timed: bool) -> Evidence:
        data = X[rows], Y[rows], weights[rows] / unit, given[rows]
        return Evidence(kernel, *data, rows if timed else None, spread)

    timed = _in_time_order(X, spread)
    rows = _subset(X, spread, SAMPLES, rng)
    few = rows if len(rows) < 1.5 * COARSE else np.sort(rng.choice(rows, COARSE, replace=False))
    coarse, fine = evidence(few, timed), evidence(rows, timed)
    sizes = np.array([sum(map(is_open, product)) for product in kernel])
    power = np.log(
        [
            kernel_matrix([p], X[few[::4]], [1.0]).diagonal().mean() + 1e-300
            for p in coarse.shaped(np.zeros(coarse.widths))
        ]
    )

    def guess(width: float, amplitude: float) -> np.ndarray:
        widths = np.repeat(width - 0.5 * np.log(np.maximum(sizes, 1)), sizes)
        return np.concatenate([widths, amplitude - power, [0.0, 1.0] if timed else []])

    bounds = [(-7.0, 9.0)] * coarse.widths + [(-12 - p, 27 - p) for p in power]
    bounds += [(-6.0, 6.0), (-1.0, np.log(len(X) / 10))] if timed else []
    widths = np.arange(-1.0, 1 + np.log(len(X)) / max(sizes.max(), 1), 0.9) if coarse.widths else [0.0]
    guesses = [guess(width, amplitude) for width in widths for amplitude in (0, 4, 10)]
    theta = min(guesses, key=lambda theta: coarse(theta, gradient=False)[0])
    for objective, steps in ((coarse, 30), (fine, 20)) if len(few) < len(rows) else ((fine, 50),):
        theta, value = _descend(objective, theta, bounds, steps)

    silent = theta.copy()
    silent[coarse.widths :][: len(kernel)] = -60 - power
    noise_only = fine(silent, gradient=False)[0]
    if timed and noise_only - value < 0.5 * len(rows):
        fixed = [(t, t) for t in silent[:-2]] + bounds[-2:]
        noise_only = _descend(fine, np.append(silent[:-2], [1.0, 2.0]), fixed, 15)[1]
    ridge = np.zeros(len(products))
    ridge[tuned] = unit * np.exp(-theta[coarse.widths :][: len(kernel)])
    if timed:  # least squares takes all noise for white, so it needs the noise's power at low frequencies
        ridge *= 1 + np.exp(theta[-2]) / np.tanh(0.5 * np.exp(-theta[-1]))
    if noise_only - value < 6 + 2 * min(coarse.widths, 10):
        ridge[tuned] = NO_SIGNAL * unit
    shaped = dict(zip(tuned, fine.shaped(theta), strict=True))
    return [shaped.get(p, product) for p, product in enumerate(products)], ridge


def _descend(evidence: Evidence, theta: np.ndarray, bounds: list, steps: int) -> tuple[np.ndarray, float]:
    """Minimise, until an iteration gains less than the likelihood can tell."""
    size, last = evidence.Y.size, np.inf

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = evidence(theta)
        return value / size, gradient / size

    def stop(intermediate_result: object) -> None:
        nonlocal last
        before, last = last, intermediate_result.fun * size  # type: ignore[attr-defined]
        if before - last < 0.05:
            raise StopIteration

    options = {"maxfun": steps, "maxls": 6}
    result = minimize(
        objective, theta, jac=True, method="L-BFGS-B", bounds=bounds, callback=stop, options=options
    )
    return result.x, result.fun * size


def _in_time_order(X: np.ndarray, spread: np.ndarray) -> bool:
    """Whether successive samples are much nearer to each other than two picked at random."""
    return len(X) > 30 and bool(np.median(np.square(np.diff(X[:20000], axis=0) / spread).mean(axis=1)) < 0.3)


def _subset(X: np.ndarray, spread: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows from all over the data and, of many, some close together, which show the finest detail."""
    if len(X) <= 1.2 * count:
        return np.arange(len(X))
    local = count // 16 if len(X) > 4 * count else 0
    rows = [rng.choice(len(X), count - 4 * local, replace=False)]
    for seed, reach in zip(rows[0], (2, 4, 8, 16) if local else (), strict=False):
        near = np.argpartition(np.square((X - X[seed]) / spread).sum(axis=1), local * reach)[: local * reach]
        rows.append(rng.choice(near, local, replace=False))
    return np.unique(np.concatenate(rows))
