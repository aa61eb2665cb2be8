"""The marginal likelihood of a Gaussian process, and its derivatives.

With C = sum of amplitude x product + noise, G the given columns and r the generalised least-squares residual, it
is the restricted likelihood with the overall scale profiled out. With f = samples - columns of G,

    value = f log(r^T C^-1 r) + log det C + log det(G^T C^-1 G)

Let P be C^-1 with the given columns projected out, and u = C^-1 r, scaled so that u^T C u = f. If C_k is the
derivative of C by parameter k, and q_k = C_k u, then

    gradient_k = trace((P - u u^T) C_k)                         (Rasmussen and Williams, section 5.4.1)
    information_kl = q_k^T P q_l - (u . q_k) (u . q_l) / f

The second stands in for the Hessian. It is the mean of the observed and the expected one, whose costly traces cancel
(the average information of Gilmour, Thompson and Cullis, 1995).
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, block_diag, lapack
from scipy.spatial.distance import cdist

from .._complexity import BLOCKS
from .._statistics import TINY
from ._algebra import cholesky, factorise, projected_inverse, upper_inverse
from ._expansion import CACHED, LARGEST_EXPONENT, KernelTerms, blocks, tabulate
from ._formula import SHAPED, Factor, FactorKind, Product

# Bounds, all as natural logarithms.
WIDTHS = -7.0, 9.0  # of a scale, times the input's spread: from no effect to finer than any sample spacing
AMPLITUDES = -12.0, 23.0  # against the noise: beyond 1e10, rounding breaks the Cholesky decomposition
SHARES = -6.0, 8.0  # of correlated noise against white
SHORTEST_TIME = -1.0  # in samples

TIMES = 10  # noise is correlated for at most one such part of the samples
FAILED = 1e9  # the value where the covariance cannot be decomposed
EXACT_FIT = 1e-30  # keeps the logarithm of a perfect fit's error finite
SIZING_ROWS = 30  # enough to see how large a product's values are


class Likelihood(NamedTuple):
    """The value at `theta`, and what its derivatives need."""

    theta: np.ndarray
    value: float
    parts: list[np.ndarray]  # the terms of C, but for the white noise
    root: np.ndarray  # C = root^T root
    given: np.ndarray  # an orthonormal basis of root^-T G
    residual: np.ndarray  # root u


def is_open(factor: Factor) -> bool:
    return factor.kind in SHAPED and bool(np.isnan(factor.scale))


def kernel_matrix(products: list[Product], X: np.ndarray, amplitudes: Iterable[float]) -> np.ndarray:
    """The weighted sum of the products, between all rows of `X`."""
    matrix = np.zeros((len(X), len(X)))
    for product, amplitude in zip(products, amplitudes, strict=True):
        for rows in blocks(len(X), len(X), CACHED):
            matrix[rows] += _product_matrix(product, amplitude, X[rows], X)
    return matrix


def _product_matrix(product: Product, amplitude: float, X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    matrix = KernelTerms(tabulate([product]), np.zeros(len(centres)), centres)(X)
    matrix *= amplitude * linear_part(product, centres)
    return matrix


def linear_part(product: Product, centres: np.ndarray) -> np.ndarray:
    """A term leaves out its centre's share of the linear factors, which a symmetric kernel has."""
    part = np.ones(len(centres))
    for factor in product:
        if factor.kind == FactorKind.LINEAR:
            part *= (centres[:, factor.column] - factor.origin) * factor.scale
    return part


class Evidence:
    """The value for some samples, plus a prior that holds the widths of one product within `scatter` of each other.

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
        scatter: float,
    ) -> None:
        self.products, self.X, self.Y, self.given, self.spread = products, X, Y, given, spread
        self.noise = 1 / weights
        self.lags = None if times is None else abs(times[:, None] - times)
        self.sizes = np.array([sum(map(is_open, product)) for product in products])
        self.widths = int(self.sizes.sum())
        self.freedom = max(len(X) - given.shape[1], 1)
        bounds = [WIDTHS] * self.widths + [AMPLITUDES] * len(products)
        if times is not None:
            bounds += [SHARES, (SHORTEST_TIME, np.log(times[-1] / TIMES))]
        self.bounds = np.array(bounds).T
        # The prior is theta^T prior theta: the squared distances of each product's widths from their mean.
        # Without it, a few hundred samples overfit the widths.
        centring = block_diag(*(np.eye(size) - 1 / max(size, 1) for size in self.sizes))
        self.prior = np.pad(centring / scatter**2, (0, len(bounds) - self.widths))
        # Amplitudes count from each product's own size, which for a polynomial can be anything.
        some, plain = X[:: len(X) // SIZING_ROWS + 1], self.shaped(np.zeros(self.widths))
        self.power = np.array([kernel_matrix([each], some, [1.0]).diagonal().mean() for each in plain]) + TINY

    def shaped(self, theta: np.ndarray) -> list[Product]:
        """The products with these widths."""
        scales = iter(np.exp(theta))
        return [
            tuple(replace(f, scale=next(scales) / self.unit(f)) if is_open(f) else f for f in product)
            for product in self.products
        ]

    def unit(self, factor: Factor) -> float:
        """What a factor's scale is multiplied by to be a parameter."""
        return 1.0 if factor.kind == FactorKind.PERIODIC else self.spread[factor.column]

    def amplitudes(self, theta: np.ndarray) -> np.ndarray:
        return np.exp(theta[self.widths :][: len(self.products)]) / self.power

    def inflation(self, theta: np.ndarray) -> float:
        """The noise's power at low frequencies. Least squares takes all noise for white, so it needs this."""
        return 1.0 if self.lags is None else 1 + np.exp(theta[-2]) / np.tanh(0.5 * np.exp(-theta[-1]))

    def block_error(self, theta: np.ndarray) -> float:
        """The typical squared error of the ridge fit on stretches of time that are left out in turn."""
        matrix = kernel_matrix(self.shaped(theta), self.X, self.amplitudes(theta) / self.inflation(theta))
        inverse = projected_inverse(cholesky(matrix + np.diag(self.noise)), self.given)
        multipliers = inverse @ self.Y
        stretches = np.array_split(np.arange(len(self.X)), BLOCKS)
        errors = [np.linalg.lstsq(inverse[np.ix_(rows, rows)], multipliers[rows])[0] for rows in stretches]
        return float(np.exp(np.mean([np.log(np.square(error).mean() + TINY) for error in errors])))

    def at(self, theta: np.ndarray) -> Likelihood:
        terms = zip(self.shaped(theta), self.amplitudes(theta), strict=True)
        parts = [_product_matrix(product, amplitude, self.X, self.X) for product, amplitude in terms]
        if self.lags is not None:
            exponents = np.minimum(np.arange(self.lags[0, -1] + 1) * np.exp(-theta[-1]), LARGEST_EXPONENT)
            parts.append(np.exp(theta[-2] - exponents).take(self.lags))
        root = parts[0].copy().T
        for part in parts[1:]:
            root += part.T
        root[np.diag_indices(len(root))] += self.noise
        if not factorise(root):
            return Likelihood(theta, FAILED, parts, root, self.given, self.Y)
        f, outputs = self.given.shape[1], self.Y.shape[1]
        basis, triangle = np.linalg.qr(lapack.dtrtrs(root, np.hstack([self.given, self.Y]), trans=1)[0])
        residual = basis[:, f:] @ triangle[f:, f:]
        error = np.square(residual).sum() + EXACT_FIT
        volume = np.log(root.diagonal()).sum() + np.log(abs(triangle.diagonal()[:f]) + TINY).sum()
        value = outputs * (self.freedom * np.log(error) + 2 * volume) + theta @ self.prior @ theta
        return Likelihood(theta, value, parts, root, basis[:, :f], residual * np.sqrt(self.freedom / error))

    def derivatives(self, point: Likelihood) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the information."""
        n, outputs = self.Y.shape
        pulls = lapack.dtrtrs(point.root, np.hstack([point.given, point.residual]))[0]
        u = pulls[:, -outputs:]
        # A triangle of P - u u^T with half its diagonal: a trace is twice the sum of its products with C_k.
        half = blas.dsyrk(-1.0, pulls, 1.0, upper_inverse(point.root.copy(order="F")), overwrite_c=True).T
        half[np.diag_indices(n)] /= 2
        changes = []  # for each parameter, the trace and q
        for part, original, product in zip(
            point.parts, self.products, self.shaped(point.theta), strict=False
        ):
            tuned = [f for f, before in zip(product, original, strict=True) if is_open(before)]
            changes += self._by_widths(part, [f for f in tuned if f.kind != FactorKind.MATERN], half, u)
            if rough := [f for f in product if f.kind == FactorKind.MATERN]:
                # The derivative of (1 + r) exp(-r) by r^2 is minus itself over 2 (1 + r).
                z = np.hstack([self._embedding(f) for f in rough])
                changes += self._by_widths(
                    part / (2 + 2 * cdist(z, z)), [f for f in tuned if f in rough], half, u
                )
        plain = [*point.parts]  # a part is its own derivative by its amplitude
        if self.lags is not None:
            plain.append(plain[-1] * (self.lags * np.exp(-point.theta[-1])))
        changes += [(2 * np.vdot(half, change), change @ u) for change in plain]
        traces, q = zip(*changes, strict=True)
        whitened = lapack.dtrtrs(point.root, np.hstack(q), trans=1)[0]
        whitened -= point.given @ (point.given.T @ whitened)
        whitened = whitened.T.reshape(len(q), -1)
        along = whitened @ point.residual.T.ravel()
        information = whitened @ whitened.T - np.outer(along, along) / self.freedom
        gradient = outputs * np.array(traces) + 2 * self.prior @ point.theta
        return gradient, outputs * information + 2 * self.prior

    def _by_widths(
        self, part: np.ndarray, factors: list[Factor], half: np.ndarray, u: np.ndarray
    ) -> list[tuple[float, np.ndarray]]:
        """The trace and q of each factor exp(-|z - z'|^2), whose derivative by its log scale is -2 |z - z'|^2 `part`.

        Multiplying out |z - z'|^2 = |z|^2 - 2 z . z' + |z'|^2 leaves only products of a matrix with a few vectors.
        """
        if not factors:
            return []
        embeddings = [self._embedding(factor) for factor in factors]
        z, weighted = np.hstack(embeddings), half * part
        traces = (weighted.sum(axis=0) + weighted.sum(axis=1)) @ z**2 - 2 * np.vecdot(z.T, (weighted @ z).T)
        z, u = z[:, :, None], u[:, None]  # samples x coordinates x outputs
        vectors = np.hstack([u, z * u, z**2 * u])
        moved = (part @ vectors.reshape(len(z), -1)).reshape(vectors.shape)
        plain, once, twice = np.split(moved, [1, 1 + z.shape[1]], axis=1)
        q = z**2 * plain - 2 * z * once + twice
        ends = np.cumsum([embedding.shape[1] for embedding in embeddings]).tolist()
        return [(-4 * traces[own].sum(), -2 * q[:, own].sum(axis=1)) for own in map(slice, [0, *ends], ends)]

    def _embedding(self, factor: Factor) -> np.ndarray:
        """Coordinates in which the factor is exp(-squared distance)."""
        x = self.X[:, factor.column] - self.X[0, factor.column]
        if factor.kind != FactorKind.PERIODIC:
            return x[:, None] * factor.scale
        angle = 2 * np.pi * x / factor.shape
        return np.column_stack([np.cos(angle), np.sin(angle)]) * factor.scale / 2
