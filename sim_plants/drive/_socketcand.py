"""The socketcand protocol in raw mode, for a host in another process."""

import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._drive import SimulatedDrive

_MESSAGE = re.compile(rb"<([^<>]*)>")
_LONGEST = 256


def messages(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The words of each `< ... >`, however the stream is cut."""
    rest = b""
    for chunk in chunks:
        rest += chunk
        yield from (body.split() for body in _MESSAGE.findall(rest))
        rest = rest.rpartition(b">")[2][-_LONGEST:]


def parse_frame(words: list[bytes]) -> tuple[int, bytes] | None:
    """The id and data of `send 201 2 f 0`. None for anything else, also for an extended id."""
    with suppress(ValueError):
        verb, identifier, length, *data = words
        if verb == b"send" and len(identifier) <= 3 and int(length, 16) == len(data) <= 8:
            return int(identifier, 16), bytes([int(byte, 16) for byte in data])
    return None


def serve(drive: "SimulatedDrive", connection: socket.socket) -> None:
    world = drive.world

    def deliver(identifier: int, data: bytes) -> None:
        with suppress(OSError):  # a client that has stopped reading loses frames, but does not stop the world
            line = f"< frame {identifier:03X} {world.clock.now():.6f} {data.hex().upper()} >"
            connection.send(line.encode(), getattr(socket, "MSG_DONTWAIT", 0))

    connection.sendall(b"< hi >")
    try:
        for words in messages(iter(lambda: connection.recv(4096), b"")):
            if frame := parse_frame(words):
                with world.lock:
                    # python-can wants the last "ok" alone in its read, so frames flow once it has spoken.
                    if deliver not in drive.listeners:
                        drive.listeners.append(deliver)
                    drive.receive(*frame, world.clock.now())
            elif words[:1] in ([b"open"], [b"rawmode"]):
                connection.sendall(b"< ok >")
    finally:
        with world.lock, suppress(ValueError):
            drive.listeners.remove(deliver)
