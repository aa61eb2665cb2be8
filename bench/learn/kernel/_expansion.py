"""A fitted kernel model as flat arrays, and its evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import factorial, log, pi

import numpy as np
from numba import njit

from .._base import Step
from .._cores import over_rows
from ._derived import Bend, widened
from ._formula import Factor, FactorKind, Product

BLOCK = 1 << 20  # entries of a kernel matrix that are held at once
CACHED = 1 << 17  # the same where each is used only once, so that they stay in the processor's cache
LEAST_ROWS = 256  # of a block, for BLAS to reach its speed
LARGEST_EXPONENT = 150.0  # keeps products of Gaussians clear of slow subnormal numbers
FAST = {"contract", "nnan", "nsz"}
RAMP, LINEAR, GAUSS, PERIODIC, DOT, MATERN = map(int, FactorKind)  # as plain numbers, for numba
TANH, LOG_2 = int(Bend.TANH), log(2)
EXP_SERIES = tuple(1 / factorial(k) for k in range(12, -1, -1))
SINE_SERIES = tuple((-1) ** k * pi ** (2 * k + 1) / factorial(2 * k + 1) for k in range(9, -1, -1))


def tabulate(products: list[Product]) -> np.ndarray:
    """One row for each factor: its product's number, kind, column, scale, origin and shape."""
    rows = [(p, *vars(factor).values()) for p, product in enumerate(products) for factor in product]
    table = np.array(rows, dtype=float).reshape(-1, 6)
    return np.where(np.isnan(table), 0.0, table)


def blocks(rows: int, columns: int, entries: int = BLOCK) -> Iterator[slice]:
    """Row ranges that keep a matrix with so many columns small."""
    size = max(entries // max(columns, 1), LEAST_ROWS)
    return (slice(start, start + size) for start in range(0, rows, size))


class KernelTerms:
    """Kernel functions ready to evaluate: term m is product `product[m]`, ascending, at `centres[m]`."""

    def __init__(self, factors: np.ndarray, product: np.ndarray, centres: np.ndarray) -> None:
        first, end = (np.searchsorted(product, factors[:, 0], side) for side in ("left", "right"))
        self.plan = np.column_stack([first, end, factors[:, 1:]])[end > first]
        self.factors, self.product, self.centres = factors, product, np.ascontiguousarray(centres.T)

    def __len__(self) -> int:
        return self.centres.shape[1]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The value of each term, in columns, at each row of `X`."""
        values = np.empty((len(X), len(self)))
        _evaluate(self.plan, self.centres, np.ascontiguousarray(X), values)
        return values

    def penalty(self, ridge: np.ndarray) -> np.ndarray:
        """The matrix P of the penalty a^T P a on the weights: each product's ridge times its kernel matrix."""
        matrix = np.zeros((len(self), len(self)))
        shaped = self.factors[self.factors[:, 1] != LINEAR]  # linear factors have no centre
        for p in np.intersect1d(np.flatnonzero(ridge), self.product):
            part = slice(*np.searchsorted(self.product, [p, p + 1]))
            centres = self.centres.T[part]
            matrix[part, part] = ridge[p] * KernelTerms(shaped, self.product[part], centres)(centres)
        return matrix

    def times(self, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`self(X) @ weights`, in bounded memory."""

        def share(rows: slice) -> np.ndarray:
            part = X[rows]
            return np.concatenate(
                [self(part[block]) @ weights for block in blocks(len(part), len(self), CACHED)]
            )

        return np.concatenate(over_rows(share, len(X)))


@dataclass(frozen=True)
class Expansion:
    """output = bias + sum over m of weights[m] * (product number product[m], centred on centres[m]).

    Centres and factors count the inputs first, and then the `derived` inputs. docs/model-file.md has the tables.
    """

    factors: np.ndarray
    product: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    derived: np.ndarray

    def products(self) -> list[Product]:
        found: dict[int, Product] = {}
        for number, kind, column, *values in self.factors.tolist():
            found[number] = (*found.get(number, ()), Factor(FactorKind(int(kind)), int(column), *values))
        return list(found.values())

    def terms(self) -> KernelTerms:
        return KernelTerms(self.factors, self.product, self.centres)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.bias + self.terms().times(widened(X, self.derived), self.weights)

    def compile(self, vector: bool) -> Step:
        terms, derived = self.terms(), self.derived.copy()
        plan, centres, shape = terms.plan, terms.centres, (len(terms.centres) - len(derived),)
        weights = np.ascontiguousarray(np.vstack([self.weights, self.bias]).T)
        unused = np.empty(len(weights))

        def step(z: np.ndarray) -> float | np.ndarray:
            z = np.ascontiguousarray(z, np.float64)
            result = np.empty(len(weights)) if vector else unused
            last = _step(derived, plan, centres, weights, z, result) if z.shape == shape else np.nan
            if last != last:
                raise ValueError(f"expected a vector of {shape[0]} inputs without NaN or infinity, got {z}")
            return result if vector else last

        return step


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _evaluate(plan: np.ndarray, centres: np.ndarray, X: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the terms. A row of `plan` is a factor: the range of its terms, then its row of `factors`.

    exp and sin are series, because calls to them would not be vectorised.
    """
    exponent, dot, radius = np.empty(out.shape[1]), np.empty(out.shape[1]), np.zeros(out.shape[1])
    for i in range(len(X)):
        decays, degree = False, 0
        for f in range(len(plan)):
            first, end = np.uint64(plan[f, 0]), np.uint64(plan[f, 1])
            kind, column = int(plan[f, 2]), np.uint64(plan[f, 3])
            scale, origin, shape, x = plan[f, 4], plan[f, 5], plan[f, 6], X[i, column]
            if f == 0 or plan[f - 1, 0] != plan[f, 0]:
                decays, degree = False, 0
                for m in range(first, end):
                    out[i, m], exponent[m], dot[m] = 1.0, 0.0, 1.0
            if kind == RAMP:
                x = x if x > origin else origin
                for m in range(first, end):
                    c = centres[column, m]
                    out[i, m] *= ((x if x < c else c) - origin) * scale
            elif kind == LINEAR:
                for m in range(first, end):
                    out[i, m] *= (x - origin) * scale
            elif kind == GAUSS:
                decays = True
                for m in range(first, end):
                    u = (x - centres[column, m]) * scale
                    exponent[m] += u * u
            elif kind == MATERN:
                decays = True
                for m in range(first, end):
                    u = (x - centres[column, m]) * scale
                    radius[m] += u * u
            elif kind == PERIODIC:
                decays = True
                for m in range(first, end):
                    u = (x - centres[column, m]) / shape
                    u -= np.rint(u)
                    series = 0.0
                    for coefficient in SINE_SERIES:
                        series = series * (u * u) + coefficient
                    u *= series * scale
                    exponent[m] += u * u
            else:
                degree = int(shape)
                for m in range(first, end):
                    dot[m] += (x - origin) * scale * scale * (centres[column, m] - origin)
            if f + 1 < len(plan) and plan[f + 1, 0] == plan[f, 0]:
                continue
            # That was the product's last factor. Factors are sorted by kind, so Matern's come last.
            for m in range(first, end if kind == MATERN else first):
                u, radius[m] = np.sqrt(radius[m]), 0.0
                u = u if u < LARGEST_EXPONENT else LARGEST_EXPONENT
                exponent[m] += u
                out[i, m] *= 1.0 + u
            for _ in range(degree):
                for m in range(first, end):
                    out[i, m] *= dot[m]
            for m in range(first, end if decays else first):
                u = exponent[m] if exponent[m] < LARGEST_EXPONENT else LARGEST_EXPONENT
                # exp(-u) = 2^-halvings exp(rest), and the power of two is written straight into a double's bits.
                halvings = np.rint(u * (1 / LOG_2))
                u = halvings * LOG_2 - u
                series = 0.0
                for coefficient in EXP_SERIES:
                    series = series * u + coefficient
                out[i, m] *= series * np.int64((1023 - np.int64(halvings)) << 52).view(np.float64)


@njit(cache=True, fastmath={"contract", "reassoc"})
def _step(
    derived: np.ndarray,
    plan: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    z: np.ndarray,
    out: np.ndarray,
) -> float:
    """Write the outputs at `z` and return the last of them, or NaN for an input that is not finite."""
    X, values = np.empty((1, len(centres))), np.empty((1, centres.shape[1]))
    for j in range(len(z)):
        if not abs(z[j]) < np.inf:
            return np.nan
        X[0, j] = z[j]
    for k in range(len(derived)):
        u, bend = derived[k, -2], derived[k, -1]
        for j in range(len(z) + k):
            u += derived[k, j] * X[0, j]
        X[0, len(z) + k] = np.tanh(u) if bend == TANH else np.arcsinh(u)
    _evaluate(plan, centres, X, values)
    total = 0.0
    for k in range(len(weights)):
        total = weights[k, -1]
        for m in range(values.shape[1]):
            total += weights[k, m] * values[0, m]
        out[k] = total
    return total
