"""Soft steps tanh(w . x + b) along directions across several inputs, fitted to the outputs.

Kernels on the inputs themselves need very many indicators for a function of a sum or a difference, such as a
saturating controller or the twist between two encoders. With H the steps at the samples, beside a plane, this
minimises over the directions W and the weights a

    |y - H(W) a|^2  +  ridge |a|^2  +  sum over inputs j of decay_j |W_j|^2

The weights are eliminated (variable projection, in Kaufman's form), and W takes Levenberg-Marquardt steps. The
penalties follow MacKay's evidence rule: each is the noise times the parameters it governs, over their squared size.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from .._statistics import EXACT, mean_and_spread
from ._algebra import cholesky, inverse_from
from ._derived import Bend
from ._problem import Observations
from ._trial import LEAST_UNEXPLAINED

SIZES = 6, 12, 24, 40  # steps, in the stages of growth
MOST_PARAMETERS = 420  # an iteration costs their square for each sample
SAMPLES_PER_PARAMETER = 3
ITERATIONS = 40  # in a stage
# A stage ends once so many iterations in a row each leave more than this of the error.
SETTLED, PATIENCE = 0.995, 4
DAMPING, DAMPING_FACTOR, RETRIES = 1e-2, 4.0, 6  # Marquardt's, relative to the mean curvature
# Iterations before the evidence rule applies, which would switch off steps that have only just begun.
SETTLING = 8
DECAYS = 1e-2, 1e3  # its limits, times the noise: directions of a size from 10 to 0.03
FIRST_DECAY = 0.1  # directions of a size of 3, which cross the samples in about a standard deviation
OFFERED = 40  # random directions for each new step


class SoftSteps(NamedTuple):
    rows: np.ndarray  # as derived inputs
    basis: np.ndarray  # Q, where Q Q^T is what fitting the directions adds to the hat matrix
    error: float  # the mean squared error, of standardised outputs, on samples that are left out in turn


def soft_steps(
    data: Observations, columns: list[int], most: int, rng: np.random.Generator
) -> Iterator[SoftSteps]:
    """Ever more steps over these inputs, up to `most`."""
    mean, spread = mean_and_spread(data.X, data.weights)
    Z, n = (data.X - mean) / spread, len(data.X)
    root = np.sqrt(data.weights / data.weights.mean())[:, None]
    plane = np.hstack([Z, np.ones((n, 1))])  # over all columns, so that known terms are in it
    Y = (data.Y - data.Y.mean(axis=0)) / data.output_spread() * root
    fit = _Descent(plane[:, [*columns, -1]], plane * root, Y, root)
    most = min(most, min(MOST_PARAMETERS, n // SAMPLES_PER_PARAMETER) // (len(columns) + 1))
    for size in np.unique(np.minimum(SIZES, most)).tolist() if most > 1 else ():
        fit.add(size - fit.W.shape[1], rng)
        fit.descend()
        rows = np.zeros((size, len(mean) + 2))
        rows[:, columns] = fit.W[:-1].T / spread[columns]
        rows[:, -2], rows[:, -1] = fit.W[-1] - rows[:, :-2] @ mean, Bend.TANH
        yield SoftSteps(rows, *fit.validated())


class _Descent:
    """`Z` has the standardised inputs and a column of ones. `plane` and `Y` are times `root`, that of the weights."""

    def __init__(self, Z: np.ndarray, plane: np.ndarray, Y: np.ndarray, root: np.ndarray) -> None:
        self.Z, self.plane, self.Y, self.root = Z, plane, Y, root
        self.decay, self.noise = np.full(Z.shape[1], FIRST_DECAY), 1.0
        self._accept(np.zeros((Z.shape[1], 0)))

    def _solve(self, W: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The steps, all columns, the factor of their Gram matrix, their weights, and the residual."""
        steps = np.tanh(self.Z @ W)
        H = np.hstack([steps * self.root, self.plane])
        factor = cholesky(H.T @ H + self.noise * np.eye(H.shape[1]))  # weights of about 1 are expected
        weights = cho_solve((factor, False), H.T @ self.Y, check_finite=False)
        return steps, H, factor, weights, self.Y - H @ weights

    def _objective(self, W: np.ndarray, weights: np.ndarray, residual: np.ndarray) -> float:
        return float(
            np.vdot(residual, residual)
            + self.noise * (np.vdot(weights, weights) + self.decay @ np.vecdot(W, W))
        )

    def _accept(self, W: np.ndarray, solved: tuple | None = None) -> None:
        self.W = W
        self.steps, self.H, self.factor, self.weights, self.residual = solved or self._solve(W)
        self.noise = float(np.square(self.residual).mean()) + EXACT

    def add(self, count: int, rng: np.random.Generator) -> None:
        """Add steps, each the one that gains most among some random ones through the samples."""
        inputs = len(self.W) - 1
        offered = rng.normal(size=(inputs + 1, OFFERED * count)) / np.sqrt(self.decay)[:, None]
        offered *= rng.uniform(0.5, 2.0, offered.shape[1]) / np.linalg.norm(offered[:-1], axis=0)
        offered[-1] = -np.vecdot(
            self.Z[rng.integers(len(self.Z), size=offered.shape[1]), :-1], offered[:-1].T
        )
        S = np.tanh(self.Z @ offered)
        S *= self.root
        inside = solve_triangular(self.factor, self.H.T @ S, trans="T", check_finite=False)
        outside = abs(np.einsum("ij,ij->j", S, S) - np.einsum("ij,ij->j", inside, inside))
        gains = np.square(S.T @ self.residual).sum(axis=1) / (outside + self.noise)
        best = gains.reshape(count, OFFERED).argmax(axis=1) + OFFERED * np.arange(count)
        self._accept(np.hstack([self.W, offered[:, best]]))

    def _slopes(self) -> np.ndarray:
        """Each step's derivative by each entry of its direction, for the entries of W in row order."""
        return (self.Z[:, :, None] * ((1 - self.steps**2) * self.root)[:, None]).reshape(len(self.Z), -1)

    def validated(self) -> tuple[np.ndarray, float]:
        """The fields of `SoftSteps`, with the model taken as linear in W."""
        size, own = self.W.shape[1], self.H @ lapack.dtrtri(self.factor)[0]
        J = self._slopes() * np.tile(np.linalg.norm(self.weights[:size], axis=1), len(self.W))
        J -= own @ (own.T @ J)
        basis = J @ lapack.dtrtri(cholesky(J.T @ J + np.diag(self.noise * np.repeat(self.decay, size))))[0]
        basis /= np.sqrt(self.Y.shape[1])  # the outputs share the directions, and so their leverage
        unexplained = np.maximum(1 - np.vecdot(own, own) - np.vecdot(basis, basis), LEAST_UNEXPLAINED)
        return basis, float(np.square(self.residual / unexplained[:, None]).mean()) + EXACT

    def _linearised(self) -> tuple[np.ndarray, np.ndarray]:
        """J^T J and J^T r, with the Jacobian J projected off the columns of H."""
        size = self.W.shape[1]
        D = self._slopes()
        shared, a = self.H.T @ D, np.tile(self.weights[:size], (len(self.W), 1))
        outside = D.T @ D - shared.T @ cho_solve((self.factor, False), shared, check_finite=False)
        return outside * (a @ a.T), np.vecdot(D.T @ self.residual, a)

    def descend(self) -> None:
        """Iterate until the error settles."""
        damping, calm, size = DAMPING, 0, self.W.shape[1]
        for iteration in range(ITERATIONS):
            curvature, pull = self._linearised()
            prior, before = self.noise * np.repeat(self.decay, size), self.noise
            objective, unit = (
                self._objective(self.W, self.weights, self.residual),
                curvature.trace() / len(pull),
            )
            for _ in range(RETRIES):
                factor = cholesky(curvature + np.diag(prior + damping * unit))
                W = self.W + cho_solve(
                    (factor, False), pull - prior * self.W.ravel(), check_finite=False
                ).reshape(self.W.shape)
                solved = self._solve(W)
                if self._objective(W, *solved[3:]) < objective:
                    self._accept(W, solved)
                    damping /= DAMPING_FACTOR
                    break
                damping *= DAMPING_FACTOR
            calm = calm + 1 if self.noise > SETTLED * before else 0
            if calm == PATIENCE or iteration % SETTLING == SETTLING - 1:
                undetermined = prior * inverse_from(cholesky(curvature + np.diag(prior))).diagonal()
                determined = (1 - undetermined).clip(0, 1).reshape(self.W.shape).sum(axis=1)
                self.decay = np.clip(determined / (np.vecdot(self.W, self.W) + EXACT), *DECAYS)
            if calm == PATIENCE:
                break
