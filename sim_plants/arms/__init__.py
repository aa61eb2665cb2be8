"""Robot controllers on loopback sockets, in front of one simulated arm."""

from ._mecademic import SimulatedMecademic

__all__ = ["SimulatedMecademic"]
