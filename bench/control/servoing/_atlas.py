"""A rough map of an explored region, for planning only: no method under test uses it."""

from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from bench.devices import ArmLimits
from bench.signals import Array

from ._samples import Samples

DEGREE = 5
# The expected size of a term, by degree, over that of the misfit. It lets three samples give a plane.
PRIOR = np.array([1e3, 1e3, 30, 30, 10, 10])
DEPTH_SHARE = 0.3  # of the image's diagonal: what the whole depth counts for when places are compared


class Atlas:
    """Polynomials from a *place* to the tool's position and the pixels in every camera.

    A place is the target's pixel in the first camera and, in 3D, the tool's depth scaled to pixels.
    """

    def __init__(self, samples: Samples, limits: ArmLimits, depths: Array | None = None) -> None:
        self.samples = samples
        self.limits = limits
        self.diagonal = float(np.hypot(*samples.image_sizes[0]))
        self._depths = samples.y[:, 2:] if depths is None else depths
        # Places lie between the origin and `extent`.
        self.extent = np.append(samples.image_sizes[0] - 1, DEPTH_SHARE * self.diagonal)[: len(samples.axes)]
        self.seen = self._place(samples.position, samples.pixels)
        self.lost = self._place(samples.lost_position, samples.lost_pixels)

        powers = np.array(list(product(range(DEGREE + 1), repeat=len(self.extent))))
        self._powers = powers[powers.sum(axis=1) <= DEGREE]
        values = np.hstack([samples.position, samples.X])
        self._origin = values[0]
        terms = self._terms(self.seen)
        normal = terms.T @ terms + np.diag(PRIOR[self._powers.sum(axis=1)] ** -2.0)
        self._weights = np.linalg.solve(normal, terms.T @ (values - self._origin))

    def _place(self, position: Array, pixels: Array) -> Array:
        depth = position[:, self.samples.axes[2:]] - self._depths.min(axis=0)
        return np.hstack([pixels[:, 0], depth / np.ptp(self._depths, axis=0) * self.extent[2:]])

    def _terms(self, places: Array) -> Array:
        scaled = (2 * places - self.extent) / self.diagonal
        terms = np.ones((len(places), len(self._powers)))
        for column, powers in zip(scaled.T, self._powers.T, strict=True):
            terms *= np.vander(column, DEGREE + 1, increasing=True)[:, powers]
        return terms

    def locate(self, places: Array) -> tuple[Array, Array]:
        """For each place, the tool's position and the target's pixels (places x cameras x 2)."""
        values = self._terms(places) @ self._weights + self._origin
        position, axes = np.tile(self.samples.position[0], (len(places), 1)), self.samples.axes
        position[:, axes[:2]] = values[:, axes[:2]]
        position[:, axes[2:]] = self._depths.min(axis=0) + np.ptp(self._depths, axis=0) * (
            places[:, 2:] / self.extent[2:]
        )
        return position, values[:, 3:].reshape(len(places), len(self.samples.image_sizes), 2)

    def clearance(self, places: Array) -> Array:
        """How far the target would be from the nearest edge of any image, in px; -inf outside the box."""
        position, pixels = self.locate(places)
        pixels[:, 0] = places[:, :2]
        beyond = position - position.clip(self.limits.box_min_m, self.limits.box_max_m)
        return np.where(np.abs(beyond[:, self.samples.axes[:2]]).max(axis=1) > 0, -np.inf, self._room(pixels))

    def _room(self, pixels: Array) -> Array:
        return np.minimum(pixels, self.samples.image_sizes - 1 - pixels).min(axis=(1, 2))

    def covers(self, places: Array, inset_px: float = 0.0) -> np.ndarray:
        """Whether each place lies between explored poses, in the box, and away from where the target was lost."""
        faces = self._hull.equations
        covered = (places @ faces[:, :-1].T + faces[:, -1]).max(axis=1) <= -inset_px
        covered &= self.clearance(places) >= self._room(self.samples.pixels).min() + inset_px
        if len(self.lost):
            spacing = (self._hull.volume / len(self.seen)) ** (1 / len(self.extent))
            covered &= KDTree(self.lost).query(places)[0] > 1.5 * spacing
        return covered

    @property
    def coverage(self) -> float:
        """The share of the first camera's image that lies between explored poses."""
        return float(ConvexHull(self.seen[:, :2]).volume / self.samples.image_sizes[0].prod())

    @cached_property
    def _hull(self) -> ConvexHull:
        return ConvexHull(self.seen)


def grid(lower: Array, upper: Array, spacing: float) -> Array:
    """Evenly spaced points that fill a box up to its faces, one a row."""
    counts = np.maximum(np.ceil((upper - lower) / spacing).astype(int), 1) + 1
    sides = [np.linspace(*side) for side in zip(lower, upper, counts, strict=True)]
    return np.stack(np.meshgrid(*sides, indexing="ij"), axis=-1).reshape(-1, len(sides))


def tour(points: Array, start: Array) -> list[int]:
    """An order in which to visit the points with little travel: always on to the nearest."""
    order, visited = [], np.zeros(len(points))
    for _ in points:
        order.append(int(np.argmin(np.square(points - start).sum(axis=1) + visited)))
        start, visited[order[-1]] = points[order[-1]], np.inf
    return order
