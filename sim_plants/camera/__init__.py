"""Simulated cameras: images rendered through a lens model from the arm's true pose."""

from ._camera import SimulatedCamera
from ._scene import Scene

__all__ = ["Scene", "SimulatedCamera"]
