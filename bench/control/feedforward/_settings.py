"""The `[motor]` table of a rig file."""

from bench.settings import Positive, Settings


class MotorSettings(Settings):
    """How the feed-forward experiments use the axis."""

    rig_time_s: Positive = 300.0
