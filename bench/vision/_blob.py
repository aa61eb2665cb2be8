"""A patch of one colour and any compact shape."""

import colorsys

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from bench.errors import InputError

from ._detector import Candidate
from ._settings import TargetSettings
from ._spots import Image, Spot, find_spots

_FLATTEST = 0.25
_LEAST_SATURATION = 0.3


@njit(cache=True)
def _project(pixels: Image, axis: NDArray[np.int16], out: Image) -> None:
    """Like `cv2.transform` with weights in 128ths, and many times faster."""
    blue, green, red = axis[0], axis[1], axis[2]
    for i in range(len(out)):
        total = np.int16(blue * pixels[3 * i] + green * pixels[3 * i + 1] + red * pixels[3 * i + 2] + 64)
        out[i] = max(total, np.int16(0)) >> 7


class BlobDetector:
    """Works on the colour along the hue's axis, which is linear in the pixels and so moves no edge."""

    def __init__(self, settings: TargetSettings) -> None:
        self._settings = settings
        axis = np.cos(np.radians(settings.hue_deg - np.array([240, 120, 0])))
        self._axis = np.rint(128 * axis / axis[axis > 0].sum()).astype(np.int16)
        self.description = f"blob of hue {settings.hue_deg:g} degrees"

    def candidates(self, frame: Image, grey: Image) -> list[Candidate]:
        if frame.ndim == 2:
            raise InputError('target: kind = "blob" needs a colour camera, and this frame is grey')
        s = self._settings
        spots = find_spots(
            self._colour(frame), True, s.min_diameter_px, s.max_diameter_px, s.min_contrast_grey
        )
        return [
            Candidate(
                spot, self._tint(frame, spot) or ("is too long and thin" if spot.aspect < _FLATTEST else "")
            )
            for spot in spots
        ]

    def is_part(self, frame: Image, grey: Image, spot: Spot) -> bool:
        return not self._tint(frame, spot)

    def _colour(self, image: Image) -> Image:
        colour = np.empty(image.shape[:2], np.uint8)
        _project(np.require(image, requirements=("C", "W")).reshape(-1), self._axis, colour.reshape(-1))
        return colour

    def _tint(self, frame: Image, spot: Spot) -> str:
        """What is wrong with the spot's colour."""
        window, _ = spot.window(frame)
        blue, green, red, _ = cv2.mean(window, (self._colour(window) > spot.level).view(np.uint8))
        turn, saturation, _ = colorsys.rgb_to_hsv(red, green, blue)
        if abs((360 * turn - self._settings.hue_deg + 180) % 360 - 180) > self._settings.hue_tolerance_deg:
            return f"has hue {360 * turn:.0f} degrees"
        return "is too pale" if saturation < _LEAST_SATURATION else ""
