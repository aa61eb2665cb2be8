"""Over socketcand on loopback, in real time."""

import socket
import time

import pytest
from drive_rig import homed, settings, there_and_back

from bench.clock import WallClock
from bench.devices.cia402 import Cia402Drive
from bench.errors import RigUnavailable, SafetyStop

KEYS = {"cycle_s": 0.01, "settle_s": 0.0, "watchdog_s": 1.0}
PLANT = {"motor": {"start_m": 0.1}}
MOVE = there_and_back(0.1, 0.11, 0.3, 0.01)


def test_a_slow_feedforward_and_a_short_pause_are_bridged():
    def slow(reference):
        time.sleep(2.0)
        return 37 * reference.acceleration

    with homed(KEYS | {"pause_s": 0.7}, PLANT, realtime=True) as (drive, world):
        with drive.enabled():
            drive.follow(MOVE, slow)
            time.sleep(1.1)
            assert drive.follow(MOVE).position.max() == pytest.approx(0.11, abs=5e-4)
        assert not world.observe()["drive"]["energised"]


def test_a_hung_host_is_not_covered_for():
    with homed(KEYS | {"pause_s": 0.2}, PLANT, realtime=True) as (drive, world):
        with pytest.raises(SafetyStop, match="watchdog"), drive.enabled():  # noqa: PT012
            deadline = time.monotonic() + 10
            while world.observe()["drive"]["energised"]:
                assert time.monotonic() < deadline
                time.sleep(0.05)
        assert world.observe()["drive"]["at_rest"]


def test_an_unreachable_bus_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = {"interface": "socketcand", "channel": "can0", "host": "127.0.0.1"}
        for keys, cause in (
            (address | {"port": unused.getsockname()[1]}, "socketcand can0 127.0.0.1"),
            ({"interface": "socketcand", "channel": "can0"}, "host and port"),
            ({"interface": "no-such", "channel": "0"}, "no-such"),
            ({}, "no interface"),
        ):
            drive = Cia402Drive("drive", settings(**keys), WallClock())
            with pytest.raises(RigUnavailable, match=cause):
                drive.open()
            drive.stop()
            drive.close()
