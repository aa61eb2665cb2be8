"""A dark or bright disc, seen from any side as an ellipse."""

import cv2
import numpy as np

from ._candidate import Candidate
from ._settings import TargetSettings
from ._spots import Image, Spot, find_spots

_FLATTEST = 0.35
# What noise and the pixel grid add to the roughness of a perfect outline.
_GRAIN_PX = 0.1


class DiscDetector:
    def __init__(self, settings: TargetSettings) -> None:
        self._settings = settings
        self._bright = settings.polarity == "bright"
        self.description = f"{settings.polarity} disc"

    def candidates(self, frame: Image, grey: Image) -> list[Candidate]:
        s = self._settings
        found = []
        for spot in find_spots(grey, self._bright, s.min_diameter_px, s.max_diameter_px, s.min_contrast_grey):
            flaw = ""
            if spot.aspect < _FLATTEST:
                flaw = f"is {1 / spot.aspect:.1f} times as long as wide"
            elif spot.roughness > _GRAIN_PX + s.max_roughness * spot.diameter / 2:
                flaw = "is not round enough for max_roughness, or is partly covered"
            cut_off = spot.cut_off and (not flaw or self._is_arc(grey, spot))
            found.append(Candidate(spot.x, spot.y, spot.diameter, flaw, cut_off))
        return found

    def _is_arc(self, grey: Image, spot: Spot) -> bool:
        """Whether the outline, where it does not run along the frame's edge, is part of a disc's."""
        window, corner = spot.window(grey)
        inside = (window > spot.level) == self._bright
        outlines, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        points = max(outlines, key=len, default=np.empty(0)).reshape(-1, 2) + corner
        points = points[((points > 0) & (points < np.subtract(grey.shape[::-1], 1))).all(axis=1)]
        if len(points) < 8:
            return False
        centre, axes, degrees = cv2.fitEllipse(points.astype(np.float32))
        if not _FLATTEST * max(axes) < min(axes) < self._settings.max_diameter_px:
            return False
        turned = (points - centre) @ (1, 1j) * np.exp(-1j * np.radians(degrees))
        radii = np.hypot(turned.real / axes[0], turned.imag / axes[1])
        return bool(radii.std() * min(axes) < 0.4)  # whole-pixel steps alone give 0.3
