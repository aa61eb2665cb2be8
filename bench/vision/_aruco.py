"""One ArUco marker. Its position is where its diagonals cross, which perspective does not move."""

from typing import Any

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from ._detector import Candidate
from ._settings import TargetSettings
from ._spots import Image, Spot, find_spots

_FLATTEST = 0.25
_NEXT = np.array([1, 2, 3, 0])
_ALONG, _ACROSS = np.linspace(-0.38, 0.38, 24), np.linspace(-1, 1, 11)


def _crossing(p: Any, u: Any, q: Any, v: Any) -> Any:
    """Where the line through p along u meets that through q along v. Points are complex numbers."""
    return p + u * ((q - p) / v).imag / (u / v).imag


def _fit_sides(grey: Image, corners: Any, cells: int) -> tuple[Any, float]:
    """Better corners, from lines fitted to the edge along each side, and the worst side's RMS scatter.

    OpenCV's corner refinement sees a few pixels only, and scatters several times as much.
    """
    sides = corners[_NEXT] - corners
    lengths = np.abs(sides)
    outward = -1j * sides / lengths * np.minimum(0.6 * lengths[_NEXT] / cells, 3.5)
    middles = corners + sides / 2
    points = (middles[:, None] + sides[:, None] * _ALONG)[..., None] + outward[:, None, None] * _ACROSS
    levels = map_coordinates(grey, (points.imag, points.real), np.float64, order=1, mode="nearest")
    # Take out the slope of the light, which the white surround shows.
    spread, surround = points[..., -1] - middles.mean(), levels[..., -1] / levels[..., -1].mean() - 1
    slope = 2 * (surround * spread).sum() / np.vdot(spread, spread).real
    levels /= 1 + ((points - middles.mean()) * slope.conjugate()).real
    black, white = levels[..., 0], levels[..., -1]
    offsets = 1 - 2 * (white - np.trapezoid(levels, _ACROSS) / 2) / np.maximum(white - black, 1)
    shift, tilt = offsets.mean(axis=1), offsets @ _ALONG / (_ALONG @ _ALONG)
    scatter = (offsets - tilt[:, None] * _ALONG).std(axis=1) * np.abs(outward)
    middles, sides = middles - shift * outward, sides - tilt * outward
    return _crossing(middles, sides, middles[_NEXT - 2], sides[_NEXT - 2]), scatter.max()


class ArucoDetector:
    """The marker's black border is a dark spot, so OpenCV only has to decode windows around those."""

    def __init__(self, settings: TargetSettings) -> None:
        self._settings = settings
        parameters = cv2.aruco.DetectorParameters()
        parameters.minMarkerPerimeterRate = 0.8  # of the window's width
        parameters.minDistanceToBorder = 1
        parameters.adaptiveThreshWinSizeMin = parameters.adaptiveThreshWinSizeMax = 15
        self._decoder = cv2.aruco.ArucoDetector(settings.markers(), parameters)
        self._cells = settings.markers().markerSize + 2
        self.description = f"ArUco marker {settings.marker_id} of {settings.dictionary}"

    def candidates(self, frame: Image, grey: Image) -> list[Candidate]:
        s = self._settings
        spots = find_spots(grey, False, s.min_diameter_px, s.max_diameter_px, s.min_contrast_grey)
        return [self._decode(grey, spot) for spot in spots]

    def _decode(self, grey: Image, spot: Spot) -> Candidate:
        flaw = "is not a marker of that dictionary"
        if spot.aspect < _FLATTEST or spot.window(grey, 0.7 * spot.aspect)[0].max() < spot.level:
            return Candidate(spot, flaw)
        window, corner = spot.window(grey, 1.6)
        # The spot's own level is known, so one pass of OpenCV's thresholding will do.
        _, binary = cv2.threshold(window, spot.level, 255, cv2.THRESH_BINARY)
        quads, numbers, _ = self._decoder.detectMarkers(binary)
        for quad, number in zip(quads, np.ravel(numbers if quads else []), strict=True):
            corners = (quad.reshape(4, 2) + corner) @ (1, 1j)
            if abs(corners.mean() - complex(spot.x, spot.y)) > spot.diameter / 4:
                continue
            if number != self._settings.marker_id:
                return Candidate(spot, f"is marker {number}")
            corners, _ = _fit_sides(grey, corners, self._cells)
            (a, b, c, d), scatter = _fit_sides(grey, corners, self._cells)
            if not scatter < 0.3 + 0.004 * spot.diameter:
                return Candidate(spot, "has no straight border, or is partly covered")
            centre = _crossing(a, c - a, b, d - b)
            return Candidate(spot._replace(x=centre.real, y=centre.imag))
        return Candidate(spot, flaw)

    def is_part(self, frame: Image, grey: Image, spot: Spot) -> bool:
        """Whether it has white cells, as plain clutter has not."""
        window, corner = spot.window(grey, 1.6)
        hull = np.zeros_like(window)
        cv2.fillConvexPoly(
            hull, cv2.convexHull((spot.outline(grey, bright=False) - corner).astype(np.int32)), (1,)
        )
        inside = window[cv2.erode(hull, np.ones((3, 3), np.uint8)) > 0]
        return int(np.count_nonzero(inside > spot.level)) > 0.03 * inside.size + 3
