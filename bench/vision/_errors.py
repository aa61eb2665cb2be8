"""Why a frame gives no position. Each error carries the frame."""

from bench.errors import DetectionError


class TargetLost(DetectionError):
    """The target is not wholly in view. Moving back may recover it."""


class TargetNotFound(TargetLost):
    """Nothing in the frame matches the target."""


class TargetCutOff(TargetLost):
    """The target crosses the edge of the frame, or is too close to it to be measured."""


class MultipleTargets(DetectionError):
    """More than one thing in the frame matches the target."""


class FrameTooDark(DetectionError):
    """The frame is underexposed."""


class NothingLit(FrameTooDark, TargetLost):
    """The frame is dark and the target is bright, so it may just be out of view."""


class FrameSaturated(DetectionError):
    """The frame is overexposed, which moves the target's edges."""
