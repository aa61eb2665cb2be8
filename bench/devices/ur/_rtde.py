"""The controller's state, over the Real-Time Data Exchange."""

import math
import struct
from typing import NamedTuple

from .._link import Wire
from ._stream import Stream

HEADER = struct.Struct(">HB")
_RATE_HZ = 125.0  # the most that a CB3 gives
_FIELDS = {
    "timestamp": "DOUBLE",
    "robot_mode": "INT32",
    "safety_mode": "INT32",
    "runtime_state": "UINT32",
    "target_speed_fraction": "DOUBLE",
    "output_int_register_{started}": "INT32",
    "output_int_register_{ended}": "INT32",
    "actual_TCP_pose": "VECTOR6D",
    "actual_TCP_speed": "VECTOR6D",
    "tcp_offset": "VECTOR6D",
}
_DATA = struct.Struct(">BdiiIdii18d")


class Sample(NamedTuple):
    uptime: float
    robot_mode: int
    safety_mode: int
    runtime_state: int
    slider: float
    started: int
    ended: int
    pose: tuple[float, ...]
    speed: tuple[float, ...]
    tool: tuple[float, ...]


def parse_sample(payload: bytes) -> Sample:
    """A data packet's payload, as `_FIELDS` lays it out."""
    if len(payload) != _DATA.size or not math.isfinite(sum(values := _DATA.unpack(payload))):
        raise ValueError(f"garbled reply: {payload[:40].hex()} is not the data that was asked for")
    return Sample._make((*values[1:8], values[8:14], values[14:20], values[20:]))


class Rtde:
    """Runs the stream for one packet at a time, so that none piles up and each is newer than its request."""

    def __init__(self, wire: Wire, host: str, port: int, register: int) -> None:
        self._wire = wire
        self._stream = Stream(wire, host, port, HEADER)
        self._names = [name.format(started=register, ended=register + 1) for name in _FIELDS]
        self._in_step = False

    def open(self) -> tuple[int, ...]:
        """Connect and return the controller's version."""
        self._in_step = False
        self._stream.open()
        if self._request("V", struct.pack(">H", 2)) != b"\1":
            raise self._stream.fail("the controller does not speak RTDE version 2; update its software")
        if len(version := self._request("v")) != 16:
            raise self._stream.fail(f"garbled reply: {version[:40].hex()} is not a version")
        recipe = self._request("O", struct.pack(">d", _RATE_HZ) + ",".join(self._names).encode())
        if (types := recipe[1:].decode("latin-1").split(",")) != list(_FIELDS.values()):
            missing = [name for name, kind in zip(self._names, types, strict=False) if kind == "NOT_FOUND"]
            lack = ", ".join(missing) or "the expected types"
            raise self._stream.fail(f"RTDE lacks {lack}; PolyScope 3.12.3 or 5.5.1 and later will do")
        self._in_step = True
        return struct.unpack(">4I", version)

    def _send(self, kind: str, payload: bytes = b"") -> None:
        self._stream.send(HEADER.pack(HEADER.size + len(payload), ord(kind)) + payload)

    def _await(self, kind: str, deadline: float) -> bytes:
        while (packet := self._stream.read(deadline))[0] != ord(kind):
            if packet[0] == ord("M"):
                self._wire.note("<", packet[1])
        return packet[1]

    def _request(self, kind: str, payload: bytes = b"") -> bytes:
        self._send(kind, payload)
        return self._await(kind, self._wire.deadline())

    def sample(self) -> Sample:
        if not self._in_step:  # after a failure or an interruption, replies no longer match requests
            self.open()
        self._in_step = False
        if self._request("S") != b"\1":
            raise self._stream.fail("the controller refused to start RTDE")
        try:
            sample = parse_sample(self._await("U", self._wire.deadline()))
        except ValueError as error:
            raise self._stream.fail(str(error)) from None
        self._send("P")  # its reply, and any data before that, is skipped on the way to the next "S"
        self._in_step = True
        self._wire.note("<", sample)
        return sample

    def close(self) -> None:
        self._in_step = False
        self._stream.close()
