"""The baseline `calibrated`: a pinhole with lens distortion for each camera, fitted to the explored poses."""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from bench.signals import Array

from ._samples import Samples
from ._servo import Servo

LENS = np.array([0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0])  # centre, aspect, k1, k2, k3, p1, p2
ROUND_TRIP_PX = 1e-6


class CalibratedServo(Servo):
    """Fits where each camera sees the target from a position, and inverts that for a move.

    Mount, focal length and the target's place form one projective matrix. An arm that only translates cannot
    tell them apart, and need not. The lens has OpenCV's five coefficients.
    """

    def __init__(self, samples: Samples) -> None:
        super().__init__(samples.axes)
        self._centre, self._scale = samples.y.mean(axis=0), samples.y.std(axis=0).max()
        self._points = (samples.y - self._centre) / self._scale
        self._nearest = KDTree(samples.X)
        self._sizes = samples.image_sizes
        self._cameras = [
            _fit(self._points, (samples.pixels[:, index] - size / 2) / size[0])
            for index, size in enumerate(self._sizes)
        ]

    def moves(self, current: Array, target: Array) -> Array:
        points = self._locate(np.vstack([current, target]))
        return (points[len(current) :] - points[: len(current)]) * self._scale

    def _pixels(self, points: Array) -> Array:
        cameras = zip(self._cameras, self._sizes, strict=True)
        return np.hstack([_project(camera, points) * size[0] + size / 2 for camera, size in cameras])

    def _locate(self, pixels: Array) -> Array:
        """The points that best explain the pixels, by Gauss-Newton steps from the nearest explored pose."""
        points = self._points[self._nearest.query(pixels)[1]]
        nudges = 1e-6 * np.vstack([np.zeros(len(self.axes)), np.eye(len(self.axes))])
        for _ in range(30):
            seen = self._pixels((points[:, None] + nudges).reshape(-1, len(self.axes)))
            seen = seen.reshape(len(points), len(nudges), -1)
            slopes = (seen[:, 1:] - seen[:, :1]) / 1e-6
            step = np.linalg.solve(slopes @ slopes.mT, slopes @ (pixels - seen[:, 0])[..., None])
            points = points + step[..., 0]
            if np.abs(slopes.mT @ step).max() < ROUND_TRIP_PX:
                break
        return points


def _project(camera: Array, points: Array) -> Array:
    """Image coordinates about the middle of the image, in image widths."""
    cx, cy, aspect, k1, k2, k3, p1, p2 = camera[: len(LENS)]
    matrix = np.append(camera[len(LENS) :], 1.0).reshape(3, -1)
    x, y, z = matrix[:, :-1] @ points.T + matrix[:, -1:]
    x, y = x / z, y / z
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
    return np.column_stack([cx + x * radial + p2 * r2, cy + aspect * (y * radial + p1 * r2)])


def _fit(points: Array, image: Array) -> Array:
    affine = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), image)[0]
    guess = np.concatenate([LENS, affine.T.ravel(), np.zeros(points.shape[1])])

    def misfit(camera: Array) -> Array:
        # A faint pull towards the guess settles what the data leave open, such as a weak lens's centre.
        return np.append(_project(camera, points) - image, 1e-5 * (camera - guess))

    return least_squares(misfit, guess, method="lm", max_nfev=100 * len(guess)).x
