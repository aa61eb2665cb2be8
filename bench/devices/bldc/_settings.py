"""The keys that ODrive and moteus share."""

import math
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from bench.settings import Positive

from ..canbus import CanDriveSettings

# Positions cross the wire as float32, whose step here is one count of a 14-bit encoder.
_MOST_TURNS = 1024.0


class BldcSettings(CanDriveSettings):
    """See docs/odrive-and-moteus.md."""

    twins: ClassVar[dict[str, str]] = CanDriveSettings.twins | {
        "lead_m": "lead_rad",
        "home_offset_m": "home_offset_rad",
        "following_error_m": "following_error_rad",
    }

    lead_m: Positive | None = None  # the axis's travel for one turn that the drive counts
    home_offset_m: float | None = None
    following_error_m: Positive | None = None

    lead_rad: Positive | None = None
    home_offset_rad: float | None = None
    following_error_rad: Positive | None = None

    homing: str
    gravity: bool
    reverse: bool = False
    own_cogging_table: bool = False
    boot_timeout_s: Annotated[float, Field(gt=0, le=120)] = 5.0

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not self.rotary and self.lead_m is None:
            raise ValueError("missing lead_m, the axis's travel for one turn that the drive counts")
        if self.gravity:
            raise ValueError(
                "gravity = true is not supported: this drive drops its torque when it is stopped, "
                "and reports no brake that the bench could confirm"
            )
        reach = max(abs(self.turns(self.value(end))) for end in ("min_m", "max_m"))
        if reach > _MOST_TURNS:
            raise ValueError(
                f"the travel ends {reach:.0f} turns from the drive's zero, and the limit is {_MOST_TURNS:.0f}; "
                f"check {self.key('lead_m')} and {self.key('home_offset_m')}"
            )
        return self

    @property
    def lead(self) -> float:
        """Travel for each turn; negative if the drive counts the other way."""
        return float(self.value("lead_m", math.tau)) * (-1 if self.reverse else 1)

    @property
    def lever(self) -> float:
        """The drive's torque for each unit of force on the axis: both do the same work in a turn."""
        return self.lead / math.tau

    @property
    def zero(self) -> float:
        """Where the axis is when the drive counts zero."""
        return float(self.value("home_offset_m", 0.0))

    def turns(self, position: float) -> float:
        return (position - self.zero) / self.lead

    @property
    def top_speed(self) -> float:
        """The speed limit in turns a second."""
        return float(self.value("speed_m_s")) / abs(self.lead)

    @property
    def window(self) -> float:
        """The following error allowed, in turns."""
        return float(self.value("following_error_m", self.usual_following_error)) / abs(self.lead)

    @property
    def datum(self) -> str:
        return f"homing {self.homing}, offset {self.zero:.9g}, {self.lead:.9g} per turn"
