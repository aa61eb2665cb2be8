"""Fixed conversations on a socket, played from either end.

A dialogue is a list of (bytes from the client, bytes from the device), with seconds to wait in between.
"""

import socket
import time
from contextlib import contextmanager

from hypothesis import strategies as st

from sim_plants._server import LoopbackServer


def _exactly(connection, count):
    data = b""
    while len(data) < count and (more := connection.recv(count - len(data))):
        data += more
    return data


def _turns(dialogue):
    return [turn for turn in dialogue if isinstance(turn, tuple)]


@contextmanager
def device_playing(dialogue, piece=None):
    """Yield a port, and what the first client says on it. The device hangs up on anything off its script.

    With `piece`, replies are sent that many bytes at a time.
    """
    heard, turns = [], iter(_turns(dialogue))

    def serve(connection):
        for expected, reply in turns:
            heard.append(_exactly(connection, len(expected)))
            if heard[-1] != expected:
                return
            for start in range(0, len(reply), piece or 65536):
                connection.sendall(reply[start : start + (piece or 65536)])
                time.sleep(1e-5 if piece else 0)
        connection.recv(1)

    server = LoopbackServer(serve)
    try:
        yield server.port, heard
    finally:
        server.close()


def requests(dialogue):
    return [request for request, _ in _turns(dialogue)]


def play_client(dialogue, port, clock):
    with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
        for turn in dialogue:
            if isinstance(turn, tuple):
                connection.sendall(turn[0])
                assert _exactly(connection, len(turn[1])) == turn[1], turn[0]
            else:
                clock.sleep(turn)


@st.composite
def garbled(draw, dialogue):
    """The dialogue with a stretch of one reply replaced by arbitrary bytes."""
    turns = _turns(dialogue)
    index = draw(st.sampled_from([i for i, (_, reply) in enumerate(turns) if reply]))
    request, reply = turns[index]
    start = draw(st.integers(0, len(reply) - 1))
    reply = reply[:start] + draw(st.binary(max_size=6)) + reply[start + draw(st.integers(0, 6)) :]
    return [*turns[:index], (request, reply), *turns[index + 1 :]]
