"""The keys that every drive on CAN has, and whether the drives of one bus fit on it."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from .._device import Finding, one_spelling
from .._drive_settings import DriveSettings

# A USB adapter takes about 1 ms there and back, and as long again to say that it has nothing more.
HARDWARE_CYCLE_S = 0.004
FULL_LOAD = 0.9  # the rest is for emergencies, heartbeats and settings
_HIGH_LOAD = 0.5  # from here on a frame that is sent again after an error can make a cycle late


def frame_bits(length: int) -> int:
    """The most bit times that a classic frame with an 11-bit id takes, with stuff bits and the gap after it."""
    return 55 + 10 * length


class CanDriveSettings(DriveSettings):
    """Where a drive is on CAN. A subclass says what its cycle costs, in `cycle_bits` and `sync_bits`."""

    address_keys: ClassVar[tuple[str, ...]] = ("interface", "channel", "host", "port")
    sync_bits: ClassVar[int] = 0  # of a frame that serves all drives of a bus at once

    interface: str = ""
    channel: str | int = ""
    host: str = ""
    port: Annotated[int, Field(ge=0, le=65535)] = 0
    bitrate_hz: Annotated[int, Field(ge=10_000, le=1_000_000)] = 1_000_000
    options: dict[str, Any] = {}  # noqa: RUF012
    node_id: Annotated[int, Field(ge=1, le=127)] = 1
    watchdog_s: Annotated[float, Field(ge=0.05, le=10)] = 0.5
    pause_s: Annotated[float, Field(ge=0, le=60)] = 1.0
    real_time: bool | None = None  # by default, unless the drive is a stand-in, which needs the processor too

    @model_validator(mode="before")
    @classmethod
    def _slower_on_hardware(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.get("interface"):
            return {"cycle_s": HARDWARE_CYCLE_S} | table
        return table

    @model_validator(mode="after")
    def _fits_on_the_bus(self) -> Self:
        if self.bus_load > FULL_LOAD:
            raise ValueError(f"the cycle needs {self.bus_load:.0%} of the bus; raise bitrate_hz or cycle_s")
        return self

    @property
    def cycle_bits(self) -> float:
        """The most bit times that this drive's frames take in a cycle."""
        raise NotImplementedError

    @property
    def bus_load(self) -> float:
        """The share of the bus that the drive takes when it is alone there, at worst."""
        return (self.cycle_bits + self.sync_bits) / self.cycle_s / self.bitrate_hz

    def bus_options(self) -> dict[str, Any]:
        """The arguments for `can.Bus`, but for `options`."""
        remote = {"host": self.host, "port": self.port, "tcp_tune": True}
        return {"bitrate": self.bitrate_hz} | (remote if self.interface == "socketcand" else {})

    def missing_address(self) -> list[str]:
        """The address keys that this interface needs, and that are still empty."""
        keys = self.address_keys if self.interface == "socketcand" else ("interface", "channel")
        return [key for key in keys if getattr(self, key) == ("" if key != "port" else 0)]

    def lock_name(self) -> str:
        """The bus, whatever the node: it takes one master."""
        return self.bus_name(self.host and one_spelling(self.host)).lower()

    def unit_name(self) -> str:
        return f"node {self.node_id}"

    def bus_name(self, host: str) -> str:
        """The bus in words, with this spelling of the host."""
        return f"{self.interface} {self.channel} {f'{host}:{self.port}' if host else ''}".strip()

    def check_beside(self, others: Mapping[str, Any]) -> Iterator[Finding]:
        """The drives of a bus must agree on how it runs, and all their frames must fit into one cycle."""
        others = {name: other for name, other in others.items() if isinstance(other, CanDriveSettings)}
        for name, other in others.items():
            if other.driver != self.driver:  # a CANopen command to one node is an ODrive's to another
                text = (
                    f"[{name}] speaks {other.driver} on the same bus, and each might obey the other's frames"
                )
                yield Finding("problem", "bus", text, "give each make a bus of its own")
                return
            for key in ("bitrate_hz", "cycle_s"):
                if (ours := getattr(self, key)) != (theirs := getattr(other, key)):
                    text = f"{key} is {ours:g} here and {theirs:g} in [{name}], on the same bus"
                    yield Finding("problem", "bus", text, "make them equal")
                    return
        drives = [self, *others.values()]
        bits = sum(drive.cycle_bits for drive in drives) + max(drive.sync_bits for drive in drives)
        load = bits / self.cycle_s / self.bitrate_hz
        whose = f"the cycle of {len(drives)} drives" if others else "the cycle"
        text = f"{whose} takes up to {load:.0%} of {self.bitrate_hz / 1e3:g} kbit/s"
        if load > FULL_LOAD:
            fitting = math.ceil(1e3 * self.cycle_s * load / FULL_LOAD) / 1e3
            advice = f"raise cycle_s to {fitting:g} or more, raise bitrate_hz, or use a second bus"
            yield Finding("problem", "bus load", f"{text}, so it will not fit", advice)
        elif load > _HIGH_LOAD:
            yield Finding("warning", "bus load", text, "raise bitrate_hz or cycle_s")
        else:
            yield Finding("ok", "bus load", text)
