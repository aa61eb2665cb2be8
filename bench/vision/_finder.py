"""From a frame to one position, or to the error that says why there is none."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench.errors import InputError

from . import _errors as errors
from ._aruco import ArucoDetector
from ._blob import BlobDetector
from ._detector import Candidate, Detector
from ._disc import DiscDetector
from ._settings import TargetSettings
from ._spots import Image, Spot

_DETECTORS: dict[str, Callable[[TargetSettings], Detector]] = {
    "disc": DiscDetector,
    "blob": BlobDetector,
    "aruco": ArucoDetector,
}
# A frame is dark if no pixel reaches the first level, and saturated if over half reach the second.
_DARK, _CLIPPED = 50, 250
_LISTED = 4


class TargetFinder:
    """Finds the target in grey or BGR frames. Pixel centres have whole coordinates, as in OpenCV."""

    def __init__(self, settings: TargetSettings | None = None) -> None:
        self.settings = settings or TargetSettings()
        self._detector = _DETECTORS[self.settings.kind](self.settings)

    def find(self, frame: Image, near: ArrayLike | None = None) -> NDArray[np.float64]:
        """The target's (x, y) in pixels, or a `DetectionError`.

        `near` is where the target is expected: if it is not found, the error explains what is there.
        The whole frame is searched regardless, since a window would hide a second candidate.
        """
        grey = _to_grey(frame)
        _check_exposure(
            frame, grey, errors.NothingLit if self.settings.polarity == "bright" else errors.FrameTooDark
        )
        candidates = self._detector.candidates(frame, grey)
        matches: list[Spot] = []
        for spot, flaw in candidates:
            # A spot can be found from more than one of its edges.
            new = all(math.dist(spot[:2], match[:2]) > match.diameter / 4 for match in matches)
            if new and not flaw and not self._size_flaw(spot):
                matches.append(spot)
                if len(matches) > _LISTED:
                    break
        if len(matches) > 1:
            count = len(matches) if len(matches) <= _LISTED else f"over {_LISTED}"
            places = ", ".join(map(_place, matches))
            raise errors.MultipleTargets(
                f"{count} candidates for the {self._detector.description}, at {places}: "
                "remove the others or narrow min_diameter_px and max_diameter_px",
                frame,
            )
        if not matches:
            raise self._explain(frame, grey, candidates, near)
        if matches[0].cut_off:
            raise self._cut_off(frame, matches[0])
        return np.array(matches[0][:2])

    def locate(self, frames: Sequence[Image], near: ArrayLike | None = None) -> NDArray[np.float64]:
        """The mean position in frames of a still scene. Each must show the target."""
        if len(frames) == 0:
            raise InputError("there are no frames to locate the target in")
        return np.add.reduce([self.find(frame, near) for frame in frames]) / len(frames)

    def _size_flaw(self, spot: Spot) -> str:
        if spot.diameter > self.settings.max_diameter_px:
            return "is above max_diameter_px"
        return "is below min_diameter_px" if spot.diameter < self.settings.min_diameter_px else ""

    def _cut_off(self, frame: Image, spot: Spot) -> errors.TargetCutOff:
        what = self._detector.description
        return errors.TargetCutOff(f"the {what} at {_place(spot)} is cut off by the edge of the frame", frame)

    def _explain(
        self, frame: Image, grey: Image, candidates: list[Candidate], near: ArrayLike | None
    ) -> errors.TargetLost:
        """The error for a frame without a match, about the spot most likely to be the target."""
        low, high = self.settings.min_diameter_px, self.settings.max_diameter_px
        candidates = [c for c in candidates if c.spot.diameter > 0.7 * low]  # a speck could be anything
        if near is None:
            candidates.sort(key=lambda c: (bool(c.flaw), abs(math.log(c.spot.diameter**2 / (low * high)))))
        else:
            ranked = sorted((math.dist(c.spot[:2], np.asarray(near, float)), c) for c in candidates)
            candidates = [candidate for distance, candidate in ranked if distance < high]
        for spot, _ in candidates:
            if spot.cut_off and spot.diameter <= high and self._detector.is_part(frame, grey, spot):
                return self._cut_off(frame, spot)
        message = f"no {self._detector.description} of {low:g} to {high:g} px in the frame"
        if not candidates:
            return errors.TargetNotFound(f"{message}: is it in view, lit and uncovered?", frame)
        spot, flaw = candidates[0]
        reason = flaw or self._size_flaw(spot)
        return errors.TargetNotFound(
            f"{message}; the {spot.diameter:.0f} px spot at {_place(spot)} {reason}", frame
        )


def _place(spot: Spot) -> str:
    return f"({spot.x:.0f}, {spot.y:.0f})"


def _to_grey(frame: Image) -> Image:
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame must be an array, not {type(frame).__name__}")
    if frame.dtype != np.uint8 or frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or frame.size == 0:
        raise InputError(f"a frame must be 8-bit grey or BGR, not {frame.dtype} of shape {frame.shape}")
    # One memory layout, so that the kernels are compiled once.
    grey = frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    return np.require(grey, np.uint8, ("C", "W"))


def _check_exposure(frame: Image, grey: Image, too_dark: type[errors.FrameTooDark]) -> None:
    sample = grey[:: grey.shape[0] // 24 + 1, :: grey.shape[1] // 32 + 1]
    if (share := np.count_nonzero(sample >= _CLIPPED) / sample.size) > 0.5:
        raise errors.FrameSaturated(f"{share:.0%} of the frame is saturated: shorten the exposure", frame)
    # The median keeps hot pixels from passing for light, and a small bright target from passing for none.
    if sample.max() < _DARK and (brightest := cv2.medianBlur(frame, 3).max()) < _DARK:
        raise too_dark(
            f"the frame is dark, at most {brightest} of 255: check the light, the lens cap and the exposure",
            frame,
        )
