"""An iron-core linear motor under its drive's own position loop."""

from ._motor import Motor
from ._parameters import MotorParameters

__all__ = ["Motor", "MotorParameters"]
