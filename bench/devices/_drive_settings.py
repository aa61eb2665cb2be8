"""The keys of `[drive]` that every kind of drive has."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from bench.settings import NonNegative, Positive

from ._axis import Axis
from ._device import DeviceSettings
from ._duty import Duty


class DriveSettings(DeviceSettings):
    """The keys of `[drive]` that every driver has: limits, cycle, heat and wear. docs/drive.md explains each.

    A key with a length or a force in its unit has a twin for rotary axes; `value` reads whichever applies.
    """

    role: ClassVar[str] = "drive"
    twins: ClassVar[dict[str, str]] = {
        "min_m": "min_rad",
        "max_m": "max_rad",
        "speed_m_s": "speed_rad_s",
        "acceleration_m_s2": "acceleration_rad_s2",
        "force_n": "torque_nm",
        "quick_stop_m_s2": "quick_stop_rad_s2",
        "rms_force_n": "rms_torque_nm",
        "travel_per_run_m": "travel_per_run_rad",
    }
    required: ClassVar[tuple[str, ...]] = ("min_m", "max_m", "speed_m_s", "acceleration_m_s2", "force_n")

    min_m: float | None = None
    max_m: float | None = None
    speed_m_s: Positive | None = None
    acceleration_m_s2: Positive | None = None
    force_n: Positive | None = None
    quick_stop_m_s2: Positive | None = None
    rms_force_n: Positive | None = None
    travel_per_run_m: Positive | None = None

    min_rad: float | None = None
    max_rad: float | None = None
    speed_rad_s: Positive | None = None
    acceleration_rad_s2: Positive | None = None
    torque_nm: Positive | None = None
    quick_stop_rad_s2: Positive | None = None
    rms_torque_nm: Positive | None = None
    travel_per_run_rad: Positive | None = None

    force_offset: bool = True
    cycle_s: Annotated[float, Field(ge=0.001, le=0.01)] = 0.001
    settle_s: Annotated[float, Field(ge=0, le=60)] = 0.5
    time_per_run_s: Positive | None = None
    cooldown_s: NonNegative = 0.0
    cooldown_every_s: Positive = 60.0

    @model_validator(mode="before")
    @classmethod
    def _refuse_switches(cls, table: Any) -> Any:
        for key in (*cls.twins, *cls.twins.values(), "time_per_run_s") if isinstance(table, dict) else ():
            if isinstance(table.get(key), bool):
                raise ValueError(f"{key} must be a number, not {str(table[key]).lower()}")
        return table

    @model_validator(mode="after")
    def _one_kind_of_axis(self) -> Self:
        linear = [key for key in self.twins if getattr(self, key) is not None]
        if self.rotary and linear:
            rotary = next(key for key in self.twins.values() if getattr(self, key) is not None)
            raise ValueError(f"{linear[0]} is for a linear axis and {rotary} for a rotary one; use one kind")
        if missing := [self.key(key) for key in self.required if self.value(key) is None]:
            raise ValueError(f"missing {', '.join(missing)}")
        if self.value("min_m") >= self.value("max_m"):
            raise ValueError(f"{self.key('min_m')} must be below {self.key('max_m')}")
        return self

    @property
    def rotary(self) -> bool:
        """Whether the table uses the rotary keys."""
        return any(getattr(self, key) is not None for key in self.twins.values())

    def key(self, linear: str) -> str:
        """The name that a linear axis's key has on this axis."""
        return self.twins[linear] if self.rotary else linear

    def value(self, linear: str, default: float | None = None) -> Any:
        """The value of that key."""
        given = getattr(self, self.key(linear))
        return default if given is None else given

    @property
    def datum(self) -> str:
        """Everything that decides where position zero is, as text."""
        return ""

    @property
    def axis(self) -> Axis:
        """The limits, whichever kind of keys gave them."""
        lower, upper, speed, acceleration, force = (self.value(key) for key in DriveSettings.required)
        return Axis(
            lower, upper, speed, acceleration, force, self.cycle_s, self.rotary, self.datum, self.force_offset
        )

    @property
    def quick_stop(self) -> float:
        """The deceleration of a quick stop."""
        return float(self.value("quick_stop_m_s2", self.value("acceleration_m_s2")))

    @property
    def usual_following_error(self) -> float:
        """The default window: what a host that stalls for 25 ms causes at full speed, or 1 % of the travel."""
        axis = self.axis
        return max(0.025 * axis.speed, 0.01 * (axis.upper - axis.lower))

    def new_duty(self) -> Duty:
        """An unspent budget of heat and wear."""
        return Duty(
            self.value("travel_per_run_m"),
            self.time_per_run_s,
            self.axis.position_units,
            axis=self.axis,
            rms_force_limit=self.value("rms_force_n"),
            cooldown=self.cooldown_s,
            cooldown_every=self.cooldown_every_s,
        )
