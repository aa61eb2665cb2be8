"""How the simulated drive is built and wired. Nothing here is taken from `[drive]`, so the two can disagree."""

from typing import Annotated

from pydantic import Field, StringConstraints

from bench.settings import Positive, Settings

Index = Annotated[str, StringConstraints(pattern=r"^[0-9A-Fa-f]{4}$")]


class DriveParameters(Settings):
    """The table `[plant.drive]`."""

    node_id: Annotated[int, Field(ge=1, le=127)] | None = None  # by default, where the rig file looks
    serial: Annotated[int, Field(ge=0, lt=2**32)] = 1
    missing: tuple[Index, ...] = ()
    modes: Annotated[int, Field(ge=0, lt=2**32)] = 0xA0

    absolute: bool = False
    switches_m: tuple[float, float] = (-0.06, 0.46)
    switches_rad: tuple[float, float] | None = None
    brake: bool = False
    logic_from_link: bool = False  # the whole drive, not just its power stage, dies with the supply
    delay_cycles: Annotated[int, Field(ge=1, le=32)] = 1

    reverse: bool = False
    reverse_force: bool = False
    force_factor: Positive = 1.0  # true force over the force that the drive believes in
    force_offset_factor: float = 1.0  # one count of the force offset, in counts of the actual force
    rated_force_unit_n: Positive = 1e-3
    velocity_unit_counts_s: Positive = 1.0
    acceleration_unit_counts_s2: Positive = 1.0
