"""The traps of pyvisa's socket backend, against servers that spring them."""

import socket
import time
from contextlib import contextmanager

import pytest
from dialogue import device_playing
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.devices._link import TextLink, Wire
from bench.errors import RigUnavailable
from sim_plants._clock import VirtualClock
from sim_plants._server import LoopbackServer


@contextmanager
def linked(port, timeout=5):
    """Yield the link, and a function that reads one message from it."""
    wire = Wire("meter", timeout, VirtualClock())
    link = TextLink(wire, f"TCPIP::127.0.0.1::{port}::SOCKET", "\n")
    link.open()
    yield link, lambda: link.read(wire.deadline())
    link.close()


@settings(max_examples=20)
@given(
    st.lists(st.binary(max_size=20).map(lambda data: data.replace(b"\n", b"")), max_size=6),
    st.integers(1, 30),
)
def test_any_bytes_arrive_whole_however_they_are_split(messages, piece):
    stream = b"".join(message + b"\n" for message in messages)
    with device_playing([(b"", stream)], piece) as (port, _), linked(port) as (_, read):
        assert [read().encode("latin-1") for _ in messages] == messages


def test_a_refused_port_is_named():
    server = LoopbackServer(print)
    server.close()
    with linked(server.port) as (link, _), pytest.raises(RigUnavailable, match=r"meter: .* refuses"):
        link.send("*IDN?")


def endless(connection):
    while True:
        connection.sendall(b"x" * 999)


def trickle(connection):
    while True:
        connection.sendall(b"x")
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("serve", "timeout", "cause"),
    [
        (lambda connection: None, 600, "was dropped"),  # at once, and not as a timeout
        (endless, 600, "never ends"),
        (trickle, 0.3, "broke off in mid-message"),
        (lambda connection: connection.recv(1), 0.05, "no reply"),
    ],
)
def test_a_failed_read_says_why_and_closes_the_link(serve, timeout, cause):
    server = LoopbackServer(serve)
    with linked(server.port, timeout) as (link, read):
        with pytest.raises(RigUnavailable, match=cause):
            read()
        with pytest.raises(RigUnavailable, match="is down"):
            link.send("*IDN?")
    server.close()


def test_small_writes_are_not_held_back():
    with device_playing([]) as (port, _), linked(port) as (link, _):
        assert link._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
