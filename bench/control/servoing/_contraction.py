"""The stability result: a bound on the factor by which one step shrinks the distance to the goal pose.

A step towards a goal that is d away misses it by E d + H(d, d), where E and H are measured around the step's
start. docs/servoing.md has the argument and its assumptions.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from bench.devices import ArmLimits
from bench.signals import Array, Signal

from ._atlas import Atlas, grid
from ._samples import PoseSamples
from ._servo import Servo, UnsafeModel

CELLS = 48  # along the image's diagonal
POSES_PER_TERM = 2.5  # of each local quadratic
STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class FreshViews:
    """Fresh views of known poses, which no model has seen, and the nodes at which models are tried on them.

    The nodes are a fine grid over the image for one point. Pixels of several points cannot be interpolated
    exactly enough, so there the nodes are the views themselves. `nearby` numbers the views around each node.
    """

    atlas: Atlas
    places: Array
    poses: Array
    pixels: Array
    nearby: np.ndarray

    @classmethod
    def of(cls, samples: PoseSamples, limits: ArmLimits) -> "FreshViews":
        """From an exploration that the model was not fitted on."""
        atlas, axes = Atlas(samples, limits), len(samples.space.axes)
        places, poses, pixels = atlas.seen, samples.poses, samples.pixels
        if pixels.shape[1] == 1:
            cell = atlas.diagonal / CELLS
            places = grid(places.min(axis=0), places.max(axis=0), cell)
            places = places[atlas.covers(places, inset_px=-cell / 2)]
            poses, pixels = atlas.locate(places)[0], places[:, None]
        count = min(round(POSES_PER_TERM * (axes + 1) * (axes + 2) / 2), len(samples))
        return cls(atlas, places, poses, pixels, KDTree(atlas.seen).query(places, count)[1])


@dataclass(frozen=True)
class Contraction:
    """No step leaves more than `bound` times the way to its goal. `factor` is that share at each node."""

    grid_px: Array
    factor: Array

    @property
    def bound(self) -> float:
        """The largest factor. Below 1, every step brings the goal nearer."""
        return float(self.factor.max())

    def require(self) -> None:
        """Raise `UnsafeModel` unless the bound is below 1."""
        if not self.bound < 1:
            u, v = self.grid_px[self.factor.argmax()]
            raise UnsafeModel(
                f"refusing to servo: near pixel ({u:.0f}, {v:.0f}) a step may multiply the error by "
                f"{self.bound:.2f}, and the bound must be below 1. Train again if the camera has moved; "
                "otherwise lower servo.max_step_px, or raise servo.response_poses or servo.frames. Tilts need "
                "a large pattern or a quiet detector"
            )

    def signals(self) -> dict[str, Signal]:
        """The arrays with their units, for a record."""
        return {"grid_px": Signal(self.grid_px, "px"), "factor": Signal(self.factor, "1")}


def contraction(servo: Servo, response: FreshViews, max_step_px: float) -> Contraction:
    """Bound |miss| / |d| for steps of at most `max_step_px`, by |E| + L |H| plus E's uncertainty.

    The model is asked for the move from each node to each view around it. The pose that gave that view is known,
    so its miss is known too, and the arm need not move.
    """
    samples, nearby, places = response.atlas.samples, response.nearby, response.places
    starts = response.pixels.reshape(len(places), -1).repeat(nearby.shape[1], axis=0)
    moves = servo.moves(starts, samples.X[nearby.ravel()]).reshape(*nearby.shape, -1)
    if not np.isfinite(moves).all():
        return Contraction(places[:, :2], np.full(len(places), np.inf))
    reached = samples.space.coordinates(servo.space.compose(response.poses[:, None], moves))
    ways = (samples.y[nearby] - samples.space.coordinates(response.poses)[:, None]) * samples.metric
    # Lengths count in longest steps, L, which is more metres where the lens squeezes the image.
    spans_px = np.linalg.norm(response.atlas.seen[nearby] - places[:, None], axis=(1, 2))
    longest = (max_step_px * np.linalg.norm(ways, axis=(1, 2)) / spans_px)[:, None, None]
    slope, curvature, error = _quadratic(
        ways / longest, (reached - samples.y[nearby]) * samples.metric / longest
    )
    return Contraction(places[:, :2], _norm(slope) + _norm(curvature) + STANDARD_ERRORS * error)


def _quadratic(ways: Array, misses: Array) -> tuple[Array, Array, Array]:
    """Fit miss = a + E d + H(d, d) at each node. Returns E, H, and E's standard error in its worst direction."""
    _, count, axes = ways.shape
    i, j = np.triu_indices(axes)
    # With these weights the products have the length |d|^2, so that |H(d, d)| <= |H| |d|^2.
    products = ways[..., i] * ways[..., j] * np.where(i == j, 1.0, 2**0.5)
    terms = np.concatenate([ways, products, np.ones_like(ways[..., :1])], axis=-1)
    inverse = np.linalg.inv(terms.mT @ terms + 1e-10 * np.eye(terms.shape[-1]))
    weights = inverse @ (terms.mT @ misses)
    variance = np.square(terms @ weights - misses).sum(axis=(1, 2)) / max(count - terms.shape[-1], 1)
    return weights[:, :axes], weights[:, axes:-1], np.sqrt(variance * _norm(inverse[:, :axes, :axes]))


def _norm(matrices: np.ndarray) -> Array:
    return np.asarray(np.linalg.norm(matrices, 2, axis=(1, 2)))
