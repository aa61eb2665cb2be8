"""The RTDE port of the simulated Universal Robots controller."""

import select
import socket
import struct
from typing import Any

_REGISTER = "output_int_register_"
_TYPES = {
    **dict.fromkeys(("timestamp", "speed_scaling", "target_speed_fraction"), "DOUBLE"),
    **dict.fromkeys(("robot_mode", "safety_mode", "safety_status"), "INT32"),
    **dict.fromkeys(("runtime_state", "robot_status_bits", "safety_status_bits"), "UINT32"),
    **dict.fromkeys(("actual_TCP_pose", "target_TCP_pose", "actual_TCP_speed", "tcp_offset"), "VECTOR6D"),
    **{f"{_REGISTER}{number}": "INT32" for number in range(48)},
}
_FORMATS = {"DOUBLE": "d", "INT32": "i", "UINT32": "I", "VECTOR6D": "6d"}


def _packet(kind: str, payload: bytes) -> bytes:
    return struct.pack(">HB", 3 + len(payload), ord(kind)) + payload


class _Client:
    """One client's recipe, and whether its stream runs."""

    def __init__(self, robot: Any) -> None:
        self._robot = robot
        self._names: list[str] = []
        self._layout = struct.Struct("")
        self.period = 0.0
        self.streaming = False

    def answer(self, kind: str, payload: bytes) -> bytes:
        if kind == "V":
            return _packet(kind, bytes([payload == b"\0\2"]))
        if kind == "v":
            return _packet(kind, struct.pack(">4I", 5, 15, 0, 0))
        if kind == "O" and len(payload) >= 8:
            return _packet(kind, self._set_up(struct.unpack_from(">d", payload)[0], payload[8:]))
        if kind == "S":
            self.streaming = bool(self._names)
            return _packet(kind, bytes([self.streaming])) + self.data()
        if kind == "P":
            self.streaming = False
            return _packet(kind, b"\1")
        text, source = b"Unsupported request", b"RTDE"
        return _packet("M", bytes([len(text)]) + text + bytes([len(source)]) + source + b"\1")

    def _set_up(self, rate: float, listed: bytes) -> bytes:
        names = [name for name in listed[:2048].decode("latin-1").split(",") if name]
        types = [_TYPES.get(name, "NOT_FOUND") for name in names]
        self._names = names if "NOT_FOUND" not in types and 1 <= rate <= 500 else []
        if self._names:
            self._layout = struct.Struct(">B" + "".join(_FORMATS[kind] for kind in types))
            self.period = 1 / rate
        return bytes([bool(self._names)]) + ",".join(types).encode()

    def data(self) -> bytes:
        if not self.streaming:
            return b""
        self._robot.take_scripts()
        outputs, values = self._robot.outputs(), []
        for name in self._names:
            value = outputs[name] if name in outputs else self._robot.registers[int(name[len(_REGISTER) :])]
            values += value if isinstance(value, list) else [value]
        return _packet("U", self._layout.pack(1, *values))


def serve_rtde(robot: Any, connection: socket.socket) -> None:
    """On the wall clock the data streams. A virtual clock stands still, so each start gives one packet."""
    if robot.faults.active("dropped_link"):
        return
    client, received, withheld = _Client(robot), b"", b""
    while True:
        streams = client.streaming and robot.world.realtime and not withheld
        due = streams and not select.select([connection], [], [], client.period)[0]
        if not due:
            if not (data := connection.recv(4096)):
                return
            received += data
        with robot.world.lock:
            reply = client.data() if due else b""
            while len(received) >= (size := max(3, int.from_bytes(received[:2]))):
                reply += client.answer(chr(received[2]), received[3:size])
                received = received[size:]
            reply, withheld = withheld + reply, b""
            if client.streaming and robot.faults.scheduled and robot.faults.take("split_reply"):
                reply, withheld = reply[:-4], reply[-4:]
        connection.sendall(reply)
