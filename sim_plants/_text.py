"""Cutting a stream into the text messages that a stand-in answers."""

import socket
from collections.abc import Iterator


def batches(connection: socket.socket, terminators: str = "\n") -> Iterator[list[str]]:
    """The whole messages of each piece that arrives, until the client hangs up. Empty ones are dropped."""
    rest = ""
    while data := connection.recv(4096):
        text = rest + data.decode("latin-1")
        for other in terminators[1:]:
            text = text.replace(other, terminators[0])
        *messages, rest = text.split(terminators[0])
        yield [message for message in map(str.strip, messages) if message]
