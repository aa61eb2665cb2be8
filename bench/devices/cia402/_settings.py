"""The table `[drive]` for a CiA 402 drive."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StrictInt, StringConstraints, field_validator, model_validator

from bench.settings import Positive, Settings

from ..canbus import CanDriveSettings, frame_bits
from ._objects import INT32

# An index and an optional sub-index, in hexadecimal: "60FE:1".
ObjectName = Annotated[
    str, StringConstraints(pattern=r"^(0x)?[1-9A-Fa-f][0-9A-Fa-f]{3}(:[0-9A-Fa-f]{1,2})?$")
]
Mask = Annotated[int, Field(gt=0, lt=2**32)]


class Brake(Settings):
    """The table `[drive.brake]`: the bits that close the brake, and those that show it closed."""

    managed: bool = False  # the drive works the brake itself, with its power stage, and `output` is not used
    output: ObjectName = "60FE:1"
    output_mask: Mask = 1
    input: ObjectName
    input_mask: Mask
    closed_when_low: bool = False
    timeout_s: Annotated[float, Field(gt=0, le=10)] = 1.0

    @field_validator("output")
    @classmethod
    def _not_a_command(cls, output: str) -> str:
        if int(output.partition(":")[0], 16) < 0x2000:
            raise ValueError("must be an output of the drive, not a communication object")
        return output


class Cia402Settings(CanDriveSettings):
    """The table `[drive]` with `driver = "cia402"`: units, homing and protections. docs/drive.md explains each key."""

    sync_bits: ClassVar[int] = frame_bits(0)
    twins: ClassVar[dict[str, str]] = CanDriveSettings.twins | {
        "counts_per_m": "counts_per_rad",
        "rated_force_n": "rated_torque_nm",
        "rated_force_unit_n": "rated_torque_unit_nm",
        "home_offset_m": "home_offset_rad",
        "homing_speed_m_s": "homing_speed_rad_s",
        "following_error_m": "following_error_rad",
    }
    required: ClassVar[tuple[str, ...]] = (*CanDriveSettings.required, "counts_per_m")

    boot_timeout_s: Annotated[float, Field(gt=0, le=120)] = 5.0
    device_file: Path | None = None

    counts_per_m: Positive | None = None
    rated_force_n: Positive | None = None
    rated_force_unit_n: Positive | None = None
    home_offset_m: float | None = None
    homing_speed_m_s: Positive | None = None
    following_error_m: Positive | None = None

    counts_per_rad: Positive | None = None
    rated_torque_nm: Positive | None = None
    rated_torque_unit_nm: Positive | None = None
    home_offset_rad: float | None = None
    homing_speed_rad_s: Positive | None = None
    following_error_rad: Positive | None = None

    velocity_unit_counts_s: Positive = 1.0
    acceleration_unit_counts_s2: Positive = 1.0
    reverse: bool = False
    reverse_force: bool = False
    force_offset_factor: float = 1.0
    fixed_quick_stop: bool = False
    delay_cycles: Annotated[int, Field(ge=1, le=32)] = 1
    reports_following: bool = True
    velocity_offset: bool | None = None  # by default, where the drive has one and the rig file gives its unit
    homed_bit: Literal[8, 12, 14, 15] | None = None  # by default 12, and 15 on a maxon drive
    tuning_objects: tuple[ObjectName, ...] = ("60F6", "60F9", "60FB")

    homing: StrictInt | Literal["absolute"]
    homing_timeout_s: Positive | None = None
    gravity: bool
    brake: Brake | None = None
    watchdog: Literal["heartbeat", "guarding", "none"] | None = None  # by default, the first that it has
    host_id: Annotated[int, Field(ge=1, le=127)] | None = None  # by default, the highest that is free

    @field_validator("homing", mode="before")
    @classmethod
    def _known_homing(cls, homing: Any) -> Any:
        if homing != "absolute" and not (type(homing) is int and -128 <= homing <= 37 and homing != 0):
            raise ValueError('must be "absolute" or a homing method from 1 to 37 (negative: the vendor\'s)')
        return homing

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        axis = self.axis
        if abs(self.cycle_s * 1e3 - round(self.cycle_s * 1e3)) > 1e-9:
            raise ValueError("cycle_s must be a whole number of milliseconds")
        reach = max(abs(end - self.home_offset) for end in (axis.lower, axis.upper))
        if (reach + self.following_error) * abs(self.counts) > INT32:
            raise ValueError(f"with this {self.key('counts_per_m')} the position counter wraps in the travel")
        if not self.force_offset_factor:
            raise ValueError("force_offset_factor must not be zero")
        if self.host_id == self.node_id:
            raise ValueError("host_id must differ from node_id")
        if self.velocity_offset and not self.gives("velocity_unit_counts_s"):
            raise ValueError(
                "velocity_offset = true needs velocity_unit_counts_s: in a wrong unit it runs away"
            )
        if self.homing_speed > axis.speed:
            raise ValueError(f"{self.key('homing_speed_m_s')} must not exceed {self.key('speed_m_s')}")
        if self.gravity and not self.brake:
            raise ValueError("gravity = true needs a brake table, so that the brake can be confirmed")
        if self.watchdog == "guarding" and self.interface == "socketcand":
            raise ValueError('watchdog = "guarding" needs remote frames, which socketcand does not carry')
        if self.device_file and not self.device_file.is_file():
            raise ValueError(f"device_file: {self.device_file} does not exist")
        return self

    def gives(self, key: str) -> bool:
        """Whether the rig file states this key, rather than leaving it to its default."""
        return key in self.model_fields_set

    @property
    def wants_velocity_offset(self) -> bool:
        """Whether to send 0x60B1 if the drive has it."""
        return self.velocity_offset is not False and self.gives("velocity_unit_counts_s")

    @property
    def counts(self) -> float:
        """Counts per unit of position; negative if the drive counts the other way."""
        return float(self.value("counts_per_m")) * (-1 if self.reverse else 1)

    @property
    def travel_counts(self) -> list[int]:
        """The two ends of the travel, the lower count first."""
        return sorted(
            round((end - self.home_offset) * self.counts) for end in (self.axis.lower, self.axis.upper)
        )

    def ramp_steps(self, acceleration: float) -> int:
        """An acceleration in the drive's unit."""
        return max(1, round(acceleration * abs(self.counts) / self.acceleration_unit_counts_s2))

    @property
    def cycle_bits(self) -> float:
        """A command and a reply, the velocity offset, and the watchdog's frames."""
        watchdog = 10 * frame_bits(1) * self.cycle_s / self.watchdog_s
        return 2 * frame_bits(8) + frame_bits(4) * self.wants_velocity_offset + watchdog

    @property
    def home_offset(self) -> float:
        """The position of the datum."""
        return float(self.value("home_offset_m", 0.0))

    @property
    def homing_speed(self) -> float:
        """The speed of the search; by default a tenth of the limit."""
        return float(self.value("homing_speed_m_s", 0.1 * self.value("speed_m_s")))

    @property
    def following_error(self) -> float:
        """The error on which the axis is stopped."""
        return float(self.value("following_error_m", self.usual_following_error))

    @property
    def datum(self) -> str:
        return f"homing {self.homing}, offset {self.home_offset:.9g}, {self.counts:.9g} counts per unit"
