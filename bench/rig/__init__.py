"""The rig file, the locks, the permission to move, power-up and the safe stop."""

from ._claim import Claim
from ._recorded import RecordedSession
from ._rig import Rig, load_rig, packaged_bounds, rig_from_tables
from ._session import Session
from ._tables import packaged_experiments

__all__ = [
    "Claim",
    "RecordedSession",
    "Rig",
    "Session",
    "load_rig",
    "packaged_bounds",
    "packaged_experiments",
    "rig_from_tables",
]
