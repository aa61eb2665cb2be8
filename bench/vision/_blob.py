"""A patch of one colour and any compact shape."""

import colorsys

import cv2
import numpy as np

from bench.errors import InputError

from ._candidate import Candidate
from ._settings import TargetSettings
from ._spots import Image, find_spots

_FLATTEST = 0.25
_LEAST_SATURATION = 0.3


class BlobDetector:
    """Works on the colour along the hue's axis. That is linear in the pixels, so edges stay where they are."""

    def __init__(self, settings: TargetSettings) -> None:
        self._settings = settings
        axis = np.cos(np.radians(settings.hue_deg - np.array([[240, 120, 0]])))
        self._axis = axis / axis[axis > 0].sum()
        self.description = f"blob of hue {settings.hue_deg:g} degrees"

    def candidates(self, frame: Image, grey: Image) -> list[Candidate]:
        if frame.ndim == 2:
            raise InputError('target: kind = "blob" needs a colour camera, and this frame is grey')
        s = self._settings
        colour = np.asarray(cv2.transform(frame, self._axis), np.uint8)
        found = []
        for spot in find_spots(colour, True, s.min_diameter_px, s.max_diameter_px, s.min_contrast_grey):
            inside = spot.window(colour)[0] > spot.level
            blue, green, red, _ = cv2.mean(spot.window(frame)[0], inside.view(np.uint8))
            turn, saturation, _ = colorsys.rgb_to_hsv(red, green, blue)
            if abs((360 * turn - s.hue_deg + 180) % 360 - 180) > s.hue_tolerance_deg:
                found.append(Candidate(*spot[:3], f"has hue {360 * turn:.0f} degrees"))
            elif saturation < _LEAST_SATURATION:
                found.append(Candidate(*spot[:3], "is too pale"))
            else:
                flaw = "is too long and thin" if spot.aspect < _FLATTEST else ""
                found.append(Candidate(*spot[:3], flaw, spot.cut_off))
        return found
