"""Robot controllers on loopback sockets, in front of one simulated arm."""

from ._mecademic import SimulatedMecademic
from ._ur import SimulatedUniversalRobot

__all__ = ["SimulatedMecademic", "SimulatedUniversalRobot"]
