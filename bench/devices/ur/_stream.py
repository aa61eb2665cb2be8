"""A socket that carries packets which begin with their own size and type."""

import socket
import struct

from bench.errors import DeviceError

from .._link import Wire, receive

_LONGEST_PACKET = 65535


class Packets:
    """Cuts a stream into (type, payload), however it arrives. `header` unpacks to the size and the type."""

    def __init__(self, header: struct.Struct) -> None:
        self._header = header
        self.rest = b""

    def take(self) -> tuple[int, bytes] | None:
        """The first packet of `rest`, once it is whole."""
        if len(self.rest) < self._header.size:
            return None
        size, kind = self._header.unpack_from(self.rest)
        if not self._header.size <= size <= _LONGEST_PACKET:
            raise ValueError(f"garbled reply: a packet of {size} bytes")
        if len(self.rest) < size:
            return None
        payload, self.rest = self.rest[self._header.size : size], self.rest[size:]
        return kind, payload


class Stream:
    """A plain socket, since pyvisa cannot drain a port without blocking. Any failure closes it."""

    def __init__(self, wire: Wire, host: str, port: int, header: struct.Struct) -> None:
        self._wire = wire
        self._address = (host, port)
        self._name = f"{host}:{port}"
        self._socket: socket.socket | None = None
        self._packets = Packets(header)

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    def open(self) -> None:
        self.close()
        try:
            self._socket = socket.create_connection(self._address, self._wire.timeout)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (OSError, UnicodeError) as error:
            advice = "check the address, and that the service is enabled on the controller"
            raise self.fail(f"cannot connect to {self._name} ({error}); {advice}") from error

    def _connection(self) -> socket.socket:
        if self._socket is None:
            raise ConnectionError("not connected")
        return self._socket

    def send(self, data: bytes) -> None:
        try:
            self._connection().settimeout(self._wire.timeout)
            self._connection().sendall(data)
        except OSError as error:
            raise self._lost(error) from error

    def read(self, deadline: float) -> tuple[int, bytes]:
        try:
            while not (packet := self._packets.take()):
                self._packets.rest += receive(self._connection(), deadline)
        except (OSError, ValueError) as error:
            raise self._lost(error) from error
        return packet

    def drain(self) -> list[tuple[int, bytes]]:
        """The packets that have arrived, without waiting. A link found broken is closed without an error."""
        packets: list[tuple[int, bytes]] = []
        try:
            self._connection().setblocking(False)
            while len(packets) < 100_000:
                packets += iter(self._packets.take, None)
                if not (data := self._connection().recv(65536)):
                    break
                self._packets.rest += data
        except BlockingIOError:
            return packets
        except (OSError, ValueError):
            pass
        self.close()
        return packets

    def _lost(self, error: Exception) -> DeviceError:
        return self.fail(self._wire.why_lost(self._name, error, self._packets.rest))

    def fail(self, cause: str) -> DeviceError:
        self.close()
        return self._wire.error(cause)

    def close(self) -> None:
        connection, self._socket, self._packets.rest = self._socket, None, b""
        if connection:
            connection.close()
