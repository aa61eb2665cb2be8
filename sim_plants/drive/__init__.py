"""A stand-in for a CANopen servo drive, reached through python-can."""

from ._bus import LockStepBus
from ._drive import SimulatedDrive
from ._parameters import DriveParameters

__all__ = ["DriveParameters", "LockStepBus", "SimulatedDrive"]
