"""The rig file, the locks, the permission to move, power-up and the safe stop."""

from ._claim import Claim
from ._interrupts import held_back
from ._rig import Rig, load_rig, rig_from_tables
from ._session import Session

__all__ = ["Claim", "Rig", "Session", "held_back", "load_rig", "rig_from_tables"]
