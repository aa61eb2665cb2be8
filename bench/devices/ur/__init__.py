"""Universal Robots arms: RTDE for the state, URScript for the moves."""

from ._driver import UniversalRobotsArm, UniversalRobotsSettings

__all__ = ["UniversalRobotsArm", "UniversalRobotsSettings"]
