"""Learning feed-forward for a position-controlled axis."""

from ._settings import MotorSettings

__all__ = ["MotorSettings"]
