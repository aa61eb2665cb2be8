"""One node on a CAN bus: frames, SDO, and a log. There is no thread: whoever waits for a frame reads it."""

import socket
import struct
from collections import deque
from contextlib import suppress
from typing import Any

import can
import canopen
from canopen.sdo import SdoClient
from canopen.sdo.exceptions import SdoAbortedError, SdoCommunicationError, SdoError

from bench.clock import Clock
from bench.errors import DeviceError, RigUnavailable, SafetyStop

from . import _objects as o
from ._objects import Entry
from ._settings import Cia402Settings

PDO = struct.Struct("<Hih")
BUS_ERRORS = (can.CanError, OSError)
SEND_TIMEOUT_S = 0.02
# Waits for a reply, the request being repeated after each. The first is long, so as not to flood a slow drive.
_SDO_WAITS_S = (0.1, *[0.04] * 10)
_SDO_REPLY_KINDS = {0: 1, 1: 3, 2: 2, 3: 0}  # by the request's command specifier
_LONGEST_VALUE = 4096
_LOG_LENGTH = 6000
_ABSENT = (0x06020000, 0x06090011)


def frame(identifier: int, data: bytes = b"") -> can.Message:
    return can.Message(arbitration_id=identifier, data=bytearray(data), is_extended_id=False)


def _connect(settings: Cia402Settings) -> can.BusABC:
    options: dict[str, Any] = {"bitrate": settings.bitrate_hz}
    if settings.interface == "socketcand":
        # python-can would spin on a dead port for ten seconds, and wait for ever on a mute one.
        with socket.create_connection((settings.host, settings.port), timeout=2) as probe:
            if not probe.recv(16).startswith(b"< hi"):
                raise ConnectionError("the server is not socketcand")
        options |= {"host": settings.host, "port": settings.port, "tcp_tune": True}
    return can.Bus(settings.channel, settings.interface, ignore_config=True, **options | settings.options)


class _Sdo(SdoClient):
    """canopen's client on our clock. Every write is read back, and can be undone."""

    def __init__(self, link: "Link") -> None:
        super().__init__(o.SDO_REQUEST + link.node, o.SDO_REPLY + link.node, canopen.ObjectDictionary())
        self._link = link
        self._request = b""
        self.undo: list[tuple[int, int, bytes]] = []

    def send_request(self, request: bytes) -> None:
        self._request = bytes(request)
        self._link.drain()
        self._link.send(frame(self.rx_cobid, request))

    def read_response(self) -> bytes:
        link, request = self._link, self._request
        # A segment cannot be asked for twice. An expedited transfer or the start of a long one can.
        names_object = request[0] >> 5 in (1, 2)
        for attempt, wait in enumerate(_SDO_WAITS_S):
            if attempt and names_object:
                link.send(frame(self.rx_cobid, request))
            deadline = link.clock.now() + wait
            while (reply := link.receive(self.tx_cobid, deadline)) is not None:
                if len(reply) != 8 or (names_object and reply[1:4] != request[1:4]):
                    continue  # garbled, or the late answer to an earlier request
                if reply[0] == 0x80:
                    raise SdoAbortedError(int.from_bytes(reply[4:], "little"))
                if reply[0] >> 5 == _SDO_REPLY_KINDS.get(request[0] >> 5):
                    return reply
        raise link.failure(f"node {link.node} does not answer; check its power, the cable and the bit rate")

    def upload(self, index: int, subindex: int) -> bytes:
        data = b""
        with self.open(index, subindex, buffering=0) as stream:
            for _ in range(_LONGEST_VALUE // 7):
                if not (segment := stream.read(7)):
                    return data
                data += segment
        raise SdoCommunicationError("the value does not end")

    def download(self, index: int, subindex: int, data: bytes, force_segment: bool = False) -> None:
        before = self.upload(index, subindex)[: len(data)]
        if before == data:
            return
        # A PDO accepts its changes only in order, so each step is undone. Otherwise the first value will do.
        if 0x1400 <= index < 0x1C00 or all(old[:2] != (index, subindex) for old in self.undo):
            self.undo.append((index, subindex, before))
        self.download_only(index, subindex, data)
        if (after := self.upload(index, subindex)[: len(data)]) != data:
            raise SdoCommunicationError(f"wrote 0x{data[::-1].hex()} but read back 0x{after[::-1].hex()}")

    def download_only(self, index: int, subindex: int, data: bytes) -> None:
        with self.open(index, subindex, "wb", buffering=0, size=len(data)) as stream:
            stream.write(data)


class Link:
    """Emergencies and reboots are noted in `alarm` rather than raised, so that a stop can go on."""

    def __init__(self, name: str, settings: Cia402Settings, clock: Clock) -> None:
        self.name, self.node, self.clock = name, settings.node_id, clock
        if missing := settings.missing_address():
            raise RigUnavailable(name, f"the rig file gives no {' and '.join(missing)}")
        try:
            self.bus = _connect(settings)
        except Exception as error:  # each back end has its own, and some lack their vendor's library
            raise RigUnavailable(
                name, f"cannot open the CAN bus {settings.bus_name(settings.host)}: {error}"
            ) from error
        self.sdo = _Sdo(self)
        self.in_use = False
        self.alarm = ""
        self.stray_replies = 0
        self.error_frames = 0
        # (time, direction, id, data) for a frame, or a row of `Cycle.run` for the three frames of a cycle.
        self.log: deque[tuple[Any, ...]] = deque(maxlen=_LOG_LENGTH)

    def failure(self, cause: str = "") -> DeviceError:
        if self.in_use:
            return SafetyStop(self.name, "; ".join(filter(None, (self.alarm, cause))))
        return RigUnavailable(self.name, cause)

    def bus_failure(self, error: Exception) -> DeviceError:
        return self.failure(f"the CAN interface failed: {error}")

    def send(self, message: can.Message) -> None:
        self.log.append((self.clock.now(), ">", message.arbitration_id, bytes(message.data)))
        try:
            self.bus.send(message, SEND_TIMEOUT_S)
        except BUS_ERRORS as error:
            raise self.bus_failure(error) from error

    def nmt(self, command: int) -> None:
        self.send(frame(o.NMT, bytes([command, self.node])))

    def note(self, message: can.Message) -> None:
        """Log a received frame, and take in what it says about the node."""
        kind, data = message.arbitration_id - self.node, bytes(message.data)
        self.log.append((self.clock.now(), "!" if message.is_error_frame else "<", kind + self.node, data))
        if message.is_error_frame:
            self.error_frames += 1
        elif message.is_extended_id or message.is_remote_frame:
            pass
        elif kind == o.REPLY:
            self.stray_replies += 1
        elif kind == o.EMCY and (code := int.from_bytes(data[:2], "little")):
            self.alarm = self.alarm or f"emergency: {o.error_text(code)}"
        elif kind == o.HEARTBEAT and data == b"\0":
            self.alarm = self.alarm or "the drive rebooted"

    def receive(self, identifier: int | None, deadline: float) -> bytes | None:
        """The data of the next frame with this id, or None at the deadline. Frames already queued count."""
        overdue = 0
        while overdue < _LOG_LENGTH:  # even a flooded bus does not hold us for ever
            left = deadline - self.clock.now()
            overdue += left <= 0
            try:
                message = self.bus.recv(max(left, 0.0))
            except BUS_ERRORS as error:
                raise self.bus_failure(error) from error
            if message is None:
                break
            self.note(message)
            if message.arbitration_id == identifier and not (
                message.is_error_frame or message.is_extended_id
            ):
                return bytes(message.data)
        return None

    def drain(self) -> None:
        self.receive(None, self.clock.now())

    def read_bytes(self, entry: Entry) -> bytes | None:
        """None if the drive has no such object."""
        try:
            return self.sdo.upload(entry.index, entry.sub)
        except SdoError as error:
            if isinstance(error, SdoAbortedError) and error.code in _ABSENT:
                return None
            raise self.failure(f"cannot read {entry}: {sdo_text(error)}") from error

    def find(self, entry: Entry) -> int | None:
        """None if the drive has no such object. Some drives answer with four bytes, whatever the type."""
        if (data := self.read_bytes(entry)) is None:
            return None
        return int.from_bytes(data[: struct.calcsize(entry.code)], "little", signed=entry.code.islower())

    def read(self, entry: Entry) -> int:
        if (value := self.find(entry)) is None:
            raise self.failure(f"the drive has no {entry}")
        return value

    def write(self, entry: Entry, value: int, setting: bool = True) -> None:
        """A setting is read back, and restored by `restore`. A command is neither."""
        download = self.sdo.download if setting else self.sdo.download_only
        try:
            download(entry.index, entry.sub, struct.pack(f"<{entry.code}", value))
        except struct.error as error:
            raise self.failure(f"{value} does not fit into {entry}; check the drive's units") from error
        except SdoError as error:
            raise self.failure(f"cannot set {entry} to {value}: {sdo_text(error)}") from error

    def write_if_present(self, entry: Entry, value: int) -> None:
        if self.find(entry) is not None:
            self.write(entry, value)

    def restore(self) -> list[Entry]:
        """Undo every setting, last first; return those that the drive would not take back."""
        refused = []
        with suppress(DeviceError):  # a drive that has lost its power has lost the settings too
            self.nmt(o.NMT_PRE_OPERATIONAL)
            while self.sdo.undo:
                index, sub, data = self.sdo.undo.pop()
                try:
                    self.sdo.download_only(index, sub, data)
                except SdoError:
                    refused.append(Entry(index, sub))
        return refused

    def traffic(self) -> list[str]:
        frames = []
        for row in list(self.log):
            if len(row) == 4:
                frames.append(row)
                continue
            sent, answered, _, *values = row
            frames += [(sent, ">", o.COMMAND + self.node, PDO.pack(*values[:3])), (sent, ">", o.SYNC, b"")]
            if values[3] >= 0:
                frames.append((answered, "<", o.REPLY + self.node, PDO.pack(*values[3:])))
        frames.sort(key=lambda logged: logged[0])
        return [
            f"{time:11.6f} {way} {number:03X} {data.hex(' ')}".rstrip() for time, way, number, data in frames
        ]


def sdo_text(error: Exception) -> str:
    return f"SDO abort, {error}" if isinstance(error, SdoAbortedError) else str(error)
