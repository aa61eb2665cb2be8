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
NEIGHBOURS = 20  # poses behind each local cubic, which has 10 terms
STANDARD_ERRORS = 3.0
PARTS = 8  # of a step, each with its own worst case
RINGS_PER_CELL = 4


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
        """Fit a cubic to the poses around each node: its slope is J, and its misfit J's uncertainty."""
        atlas = Atlas(samples, limits)
        cell = atlas.diagonal / CELLS
        nodes = grid(samples.X.min(axis=0), samples.X.max(axis=0), cell)
        nodes = nodes[atlas.covers(nodes, inset_px=-cell / 2)]
        nearby = KDTree(samples.X).query(nodes, NEIGHBOURS)[1]
        offsets = samples.y[nearby] - atlas.locate(nodes)[0][:, None, samples.axes]
        scale = np.abs(offsets).max(axis=(1, 2), keepdims=True)
        a, b = np.moveaxis(offsets / scale, -1, 0)
        terms = np.stack(
            [a, b, np.ones_like(a), a * a, a * b, b * b, a**3, a * a * b, a * b * b, b**3], axis=-1
        )
        slopes, covariance = _slopes(terms, samples.X[nearby])
        # The misfit does not show all the bias of a fit. What the cubic terms change is taken as its size.
        bias = slopes - _slopes(terms[..., :6], samples.X[nearby])[0]
        covariance += bias @ bias.mT / STANDARD_ERRORS**2
        return cls(nodes, cell, slopes.mT / scale, covariance / scale**2, atlas)


@dataclass(frozen=True)
class Contraction:
    """No step leaves more than `bound` times its pixel error. `factor` shows where that comes from."""

    bound: float
    grid_px: Array
    factor: Array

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
    # matrix along the way, the local form keeps that of the start.
    planned = 0.0 if servo.potential else max_step_px
    tree = KDTree(nodes)
    pairs = tree.sparse_distance_matrix(tree, planned + max_step_px + response.cell_px, output_type="ndarray")
    M, J = matrices[pairs["i"]], response.jacobian[pairs["j"]]
    variance = (response.covariance[pairs["j"]] @ M * M).sum(axis=(1, 2))
    norms = _spectral_norm(np.eye(2) - J @ M) + STANDARD_ERRORS * np.sqrt(variance)

    # worst[node, ring]: the largest norm within that many rings of the node.
    ring = np.ceil(pairs["v"] / response.cell_px * RINGS_PER_CELL).astype(int)
    worst = np.zeros((len(nodes), ring.max() + 1))
    np.maximum.at(worst, (pairs["i"], ring), np.where(np.isfinite(norms), norms, np.inf))
    worst = np.maximum.accumulate(worst, axis=1)

    # A step strays from its plan by at most the bound times the way it has come. Widen until that is included.
    bound = 0.0
    while True:
        radii = response.cell_px + (planned + min(bound, 1.0) * max_step_px) * np.arange(1, PARTS + 1) / PARTS
        rings = np.ceil(radii / response.cell_px * RINGS_PER_CELL).astype(int).clip(max=ring.max())
        if (wider := float(worst[:, rings].max(axis=0).mean())) <= bound:
            return Contraction(bound, nodes, worst[:, rings].mean(axis=1))
        bound = wider


def _slopes(terms: Array, pixels: Array) -> tuple[Array, Array]:
    """Least-squares weights of the first two terms, and their covariance summed over u and v."""
    count, width = terms.shape[1:]
    inverse = np.linalg.inv(terms.mT @ terms + 1e-10 * np.eye(width))
    weights = inverse @ (terms.mT @ pixels)
    misfit = np.square(terms @ weights - pixels).sum(axis=(1, 2), keepdims=True)
    return weights[:, :2], misfit / (count - width) * inverse[:, :2, :2]


def _spectral_norm(matrices: Array) -> Array:
    (a, b), (c, d) = np.moveaxis(matrices, 0, -1)
    return (np.hypot(a + d, b - c) + np.hypot(a - d, b + c)) / 2
