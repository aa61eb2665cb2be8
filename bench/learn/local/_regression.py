"""The affine model of each domain, from the sums of products of its standardised samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._statistics import TINY, mean_and_spread
from . import _loops as loops

# Ridges count in samples of a domain's own spread.
SHRINKAGE = 3.0  # toward the neighbourhood's slopes, when local slopes gain nothing
FAINT = 1e-6  # settles directions that no sample spans, in a model that only serves as a prior
FAINTEST = 1e-10  # the same in a final model, which must reproduce exact data
RIGID = 1e100  # leaves no slope


@dataclass(frozen=True)
class RegressionScaling:
    """Standardises the regressors and, after them, the outputs. Without an intercept, zero must stay zero."""

    mean: np.ndarray
    spread: np.ndarray
    intercept: bool

    @classmethod
    def of(cls, regressors: np.ndarray, Y: np.ndarray, weights: np.ndarray, intercept: bool) -> Self:
        mean, spread = mean_and_spread(np.hstack([regressors, Y]), weights)
        if not intercept:
            size = np.hypot(mean, np.nan_to_num(spread, posinf=0.0))
            mean, spread = np.zeros_like(mean), np.where(size > 0, size, np.inf)
        of_outputs = spread[regressors.shape[1] :]
        of_outputs[np.isinf(of_outputs)] = 1.0
        return cls(mean, spread, intercept)

    def apply(self, regressors: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """One row a sample: a one if there is an intercept, the regressors, the outputs."""
        A = np.ones((len(Y), self.intercept + len(self.mean)))
        A[:, self.intercept :] = (np.hstack([regressors, Y]) - self.mean) / self.spread
        return A

    def unscale(self, models: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrices and intercepts of standardised models, in the caller's units."""
        p = len(self.mean) - models.shape[1]
        slopes = models[:, :, self.intercept :] * self.spread[p:, None] / self.spread[:p]
        at_mean = self.mean[p:] + (models[:, :, 0] * self.spread[p:] if self.intercept else 0.0)
        return slopes, at_mean - slopes @ self.mean[:p]


@dataclass(frozen=True)
class Shrinkage:
    """How each domain's slopes b are held: it minimises |y - X b|^2 + ridge |b - prior|^2.

    Given `neighbours`, the prior is one model of the whole neighbourhood, and the ridge is the larger the less
    the local models gain over it. That settles the directions that a small domain's samples do not span.
    `caution` adds a pull that does not fade with the number of samples, and pulls the neighbourhood's model
    toward the slopes that all domains share: a thousand samples along one path say no more about the
    slope across it than ten.
    """

    neighbours: np.ndarray | None = None
    flat: bool = False  # no slopes at all
    caution: float = 0.0  # as a share of a domain's samples
    stiffness: np.ndarray | None = None  # a further pull of both kinds on each regressor's slope

    def solve(self, moments: np.ndarray, outputs: int, intercept: bool) -> tuple[np.ndarray, float]:
        """The models as (domains, outputs, regressors), and their ridge. `moments` may stack several sets."""
        q = moments.shape[-1]
        own = moments.reshape(-1, q, q)
        # Each `regress` takes these as its prior, and overwrites them.
        models = np.zeros((len(own), outputs, q - outputs))
        ridge, free = RIGID if self.flat else FAINTEST, np.zeros(q - outputs)
        stiffness = free if self.stiffness is None else self.stiffness
        if self.neighbours is not None and len(self.neighbours) > 1:
            sets = moments.reshape(-1, len(self.neighbours), q * q)
            around, around_ridge = (self.neighbours @ sets).reshape(own.shape), FAINT
            if self.caution or self.stiffness is not None:  # start from the slopes that all domains share
                centred = own - own[:, :1] * own[:, :, :1] / (own[:, :1, :1] + TINY)
                pooled = centred.reshape(sets.shape).sum(axis=1).repeat(sets.shape[1], axis=0)
                loops.regress(pooled.reshape(own.shape), False, FAINT, free, models)
                ridge += self.caution * own[:, 0, 0].mean()
                around_ridge += self.caution * around[:, 0, 0].mean()
            loops.regress(around, intercept, around_ridge, stiffness, models)
            error_left = loops.regress(own, intercept, FAINT, free, models.copy())
            ridge += error_left * SHRINKAGE
        loops.regress(own, intercept, ridge, stiffness, models)
        return models, ridge
