"""From a frame to one position, or to the error that says why there is none."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench.errors import DetectionError, InputError

from ._blob import BlobDetector
from ._candidate import Candidate
from ._disc import DiscDetector
from ._errors import FrameSaturated, FrameTooDark, MultipleTargets, TargetCutOff, TargetNotFound
from ._settings import TargetSettings
from ._spots import Image

_DETECTORS = {"disc": DiscDetector, "blob": BlobDetector}
# A frame is dark if no pixel reaches the first level, and saturated if over half reach the second.
_DARK, _CLIPPED = 40, 250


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
        _check_exposure(frame, grey)
        candidates = [self._sized(found) for found in self._detector.candidates(frame, grey)]
        matches: list[Candidate] = []
        for found in candidates:
            if not found.flaw and all(math.dist(found[:2], m[:2]) > m.diameter / 4 for m in matches):
                matches.append(found)
        if len(matches) > 1:
            places = ", ".join(_place(match) for match in matches[:4]) + ", ..." * (len(matches) > 4)
            raise MultipleTargets(
                f"{len(matches)} candidates for the {self._detector.description}, at {places}: "
                "remove the others or narrow min_diameter_px and max_diameter_px",
                frame,
            )
        if not matches or matches[0].cut_off:
            raise self._explain(frame, matches or candidates, near)
        return np.array(matches[0][:2])

    def locate(self, frames: Sequence[Image], near: ArrayLike | None = None) -> NDArray[np.float64]:
        """The mean position in frames of a still scene. Each must show the target."""
        if len(frames) == 0:
            raise InputError("there are no frames to locate the target in")
        return np.add.reduce([self.find(frame, near) for frame in frames]) / len(frames)

    def _sized(self, found: Candidate) -> Candidate:
        if found.diameter > self.settings.max_diameter_px:
            return found._replace(flaw="is above max_diameter_px", cut_off=False)
        if found.diameter < self.settings.min_diameter_px and not found.flaw:
            return found._replace(flaw="is below min_diameter_px")
        return found

    def _explain(self, frame: Image, candidates: list[Candidate], near: ArrayLike | None) -> DetectionError:
        s, what = self.settings, self._detector.description
        message = f"no {what} of {s.min_diameter_px:g} to {s.max_diameter_px:g} px in the frame"
        if near is not None:
            expected = np.asarray(near, float)
            candidates = [
                c for c in candidates if not c.flaw or math.dist(c[:2], expected) < s.max_diameter_px
            ]
            candidates.sort(key=lambda c: math.dist(c[:2], expected))
        else:
            usual = math.sqrt(s.min_diameter_px * s.max_diameter_px)
            candidates.sort(key=lambda c: (not c.cut_off, abs(math.log(c.diameter / usual))))
        if not candidates:
            return TargetNotFound(f"{message}: is it in view, lit and uncovered?", frame)
        best = candidates[0]
        if best.cut_off:
            return TargetCutOff(f"the {what} at {_place(best)} is cut off by the edge of the frame", frame)
        return TargetNotFound(
            f"{message}; the {best.diameter:.0f} px spot at {_place(best)} {best.flaw}", frame
        )


def _place(candidate: Candidate) -> str:
    return f"({candidate.x:.0f}, {candidate.y:.0f})"


def _to_grey(frame: Image) -> Image:
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame must be an array, not {type(frame).__name__}")
    if frame.dtype != np.uint8 or frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or frame.size == 0:
        raise InputError(f"a frame must be 8-bit grey or BGR, not {frame.dtype} of shape {frame.shape}")
    # One memory layout, so that the kernels are compiled once.
    grey = frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    return np.require(grey, requirements="CW")


def _check_exposure(frame: Image, grey: Image) -> None:
    sample = grey[:: grey.shape[0] // 24 + 1, :: grey.shape[1] // 32 + 1]
    if (share := np.count_nonzero(sample >= _CLIPPED) / sample.size) > 0.5:
        raise FrameSaturated(f"{share:.0%} of the frame is saturated: shorten the exposure", frame)
    # The median keeps hot pixels from passing for light, and a small bright target from passing for none.
    if sample.max() < _DARK and (brightest := cv2.medianBlur(frame, 3).max()) < _DARK:
        raise FrameTooDark(
            f"the frame is dark, at most {brightest} of 255: check the light, the lens cap and the exposure",
            frame,
        )
