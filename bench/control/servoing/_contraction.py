"""The stability result: a bound on the factor by which one step shrinks the pixel error, in the plane.

A step against the error e leaves (I - J M) e. J is the rig's response (px per m) averaged along the arm's
move, and M is the model's matrix (m per px). docs/servoing.md has the argument and its assumptions.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from bench.devices import ArmLimits
from bench.signals import Array, Signal

from ._atlas import Atlas, grid
from ._samples import Samples
from ._servo import Servo, UnsafeModel

CELLS = 48  # along the image's diagonal
NEIGHBOURS = 14  # poses behind each local quadratic, which has 6 terms
STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class Response:
    """How the image moves with the arm, measured over a grid of the explored part of the image."""

    grid_px: Array
    cell_px: float
    jacobian: Array  # nodes x 2 x 2, in px/m
    covariance: Array  # nodes x 2 x 2: of the Jacobian's rows, summed over both
    atlas: Atlas

    @classmethod
    def of(cls, samples: Samples, limits: ArmLimits) -> "Response":
        """Fit a quadratic to the poses around each node: its slope is J, and its misfit J's uncertainty."""
        if len(samples.axes) != 2:
            raise ValueError("the contraction bound is for one camera and moves in a plane")
        atlas = Atlas(samples, limits)
        cell = atlas.diagonal / CELLS
        nodes = grid(samples.X.min(axis=0), samples.X.max(axis=0), cell)
        nodes = nodes[atlas.covers(nodes, inset_px=-cell / 2)]
        nearby = KDTree(samples.X).query(nodes, NEIGHBOURS)[1]
        offsets = samples.y[nearby] - atlas.locate(nodes)[0][:, None, samples.axes]
        scale = np.abs(offsets).max(axis=(1, 2), keepdims=True)
        a, b = np.moveaxis(offsets / scale, -1, 0)
        terms = np.stack([a, b, np.ones_like(a), a * a, a * b, b * b], axis=-1)
        inverse = np.linalg.inv(terms.mT @ terms + 1e-9 * np.eye(6))
        weights = inverse @ terms.mT @ samples.X[nearby]
        misfit = np.square(terms @ weights - samples.X[nearby]).sum(axis=(1, 2), keepdims=True)
        covariance = misfit / (NEIGHBOURS - 6) * inverse[:, :2, :2] / scale**2
        return cls(nodes, cell, weights[:, :2].mT / scale, covariance, atlas)


@dataclass(frozen=True)
class Contraction:
    """At each node, a bound on the share of a step's pixel error that is left after it."""

    grid_px: Array
    factor: Array

    @property
    def bound(self) -> float:
        """Below 1, the closed loop converges from anywhere on the grid."""
        return float(self.factor.max())

    def require(self) -> None:
        """Raise `UnsafeModel` unless the bound is below 1."""
        if not self.bound < 1:
            u, v = self.grid_px[self.factor.argmax()]
            raise UnsafeModel(
                f"refusing to servo: near pixel ({u:.0f}, {v:.0f}) a step may multiply the pixel error by "
                f"{self.bound:.2f}, and the bound must be below 1. Train again if the camera has moved; "
                "otherwise lower servo.max_step_px or raise servo.response_poses"
            )

    def signals(self) -> dict[str, Signal]:
        return {"grid_px": Signal(self.grid_px, "px"), "factor": Signal(self.factor, "1")}


def contraction(servo: Servo, response: Response, max_step_px: float) -> Contraction:
    """Bound |I - J M| over every J that a step of at most `max_step_px` can meet, with J's uncertainty."""
    nodes = response.grid_px
    matrices = servo.matrices(nodes, response.cell_px / 2)
    # How far from where M is read J may be met, if the step goes as planned: the smooth form changes its
    # matrix along the way, the local form keeps that of the start. The grid adds a cell.
    planned = (0.0 if servo.potential else max_step_px) + response.cell_px
    tree = KDTree(nodes)
    pairs = tree.sparse_distance_matrix(tree, planned + max_step_px, output_type="ndarray")
    M, J = matrices[pairs["i"]], response.jacobian[pairs["j"]]
    variance = np.einsum("nk,nk->n", *(m.reshape(-1, 4) for m in (response.covariance[pairs["j"]] @ M, M)))
    norms = _spectral_norm(np.eye(2) - J @ M) + STANDARD_ERRORS * np.sqrt(variance)
    norms[~np.isfinite(norms)] = np.inf

    # A step strays from its plan by at most the bound times its length, so widen until that is included.
    bound = 0.0
    while (wider := norms[met := pairs["v"] <= planned + bound * max_step_px].max()) > bound:
        bound = wider
    factor = np.zeros(len(nodes))
    np.maximum.at(factor, pairs["i"][met], norms[met])
    return Contraction(nodes, factor)


def _spectral_norm(matrices: Array) -> Array:
    (a, b), (c, d) = np.moveaxis(matrices, 0, -1)
    return (np.hypot(a + d, b - c) + np.hypot(a - d, b + c)) / 2
