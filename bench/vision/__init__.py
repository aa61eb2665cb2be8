"""Finding the target in a frame, to a fraction of a pixel, or saying why there is no position to give."""

from ._errors import (
    FrameSaturated,
    FrameTooDark,
    MultipleTargets,
    NothingLit,
    TargetCutOff,
    TargetLost,
    TargetNotFound,
)
from ._finder import TargetFinder
from ._settings import TargetSettings

__all__ = [
    "FrameSaturated",
    "FrameTooDark",
    "MultipleTargets",
    "NothingLit",
    "TargetCutOff",
    "TargetFinder",
    "TargetLost",
    "TargetNotFound",
    "TargetSettings",
]
