"""A dark or bright disc, seen from any side as an ellipse."""

import cv2
import numpy as np

from ._detector import Candidate
from ._settings import TargetSettings
from ._spots import Image, Spot, find_spots

_FLATTEST = 0.35
# Noise, demosaicing and sharpening give a perfect disc in a photo this roughness.
_GRAIN_PX = 0.15


class DiscDetector:
    def __init__(self, settings: TargetSettings) -> None:
        self._settings = settings
        self._bright = settings.polarity == "bright"
        self.description = f"{settings.polarity} disc"

    def candidates(self, frame: Image, grey: Image) -> list[Candidate]:
        s = self._settings
        spots = find_spots(grey, self._bright, s.min_diameter_px, s.max_diameter_px, s.min_contrast_grey)
        return [Candidate(spot, self._flaw(grey, spot)) for spot in spots]

    def _flaw(self, grey: Image, spot: Spot) -> str:
        if spot.aspect < _FLATTEST:
            return f"is {1 / spot.aspect:.1f} times as long as wide"
        if spot.roughness > _GRAIN_PX + self._settings.max_roughness * spot.diameter / 2:
            return "is not round enough for max_roughness, or is partly covered"
        core, _ = spot.window(grey, 0.5 * spot.aspect)
        return "" if (cv2.mean(core)[0] > spot.level) == self._bright else "is hollow"

    def is_part(self, frame: Image, grey: Image, spot: Spot) -> bool:
        """Whether the outline, where it does not run along the frame's edge, is part of a disc's."""
        points = spot.outline(grey, self._bright)
        points = points[((points > 0) & (points < np.subtract(grey.shape[::-1], 1))).all(axis=1)]
        if len(points) < 8:
            return False
        centre, axes, degrees = cv2.fitEllipse(points.astype(np.float32))
        if not _FLATTEST * max(axes) < min(axes) < self._settings.max_diameter_px:
            return False
        turned = (points - centre) @ (1, 1j) * np.exp(-1j * np.radians(degrees))
        radii = np.hypot(turned.real / axes[0], turned.imag / axes[1])
        return bool(radii.std() * min(axes) < 0.4)  # whole-pixel steps alone give 0.3
