"""The Universal Robots protocols, from both ends and against an outside client."""

import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec

import pytest
from dialogue import device_playing, garbled, play_client, requests
from hypothesis import given, settings
from hypothesis import strategies as st
from wired import bring_up, seen, wired_arm

from bench.devices._link import Wire
from bench.devices.ur import _rtde, _script
from bench.devices.ur._stream import Packets
from bench.errors import DeviceError, RigFileError, RigUnavailable, SafetyStop, StopUnconfirmed
from bench.settings import parse_table
from sim_plants._clock import VirtualClock
from sim_plants.arms import SimulatedUniversalRobot

hexed = bytes.fromhex
ZERO = "0000000000000000"
NAMES = (
    b"timestamp,robot_mode,safety_mode,runtime_state,target_speed_fraction,"
    b"output_int_register_24,output_int_register_25,actual_TCP_pose,actual_TCP_speed,tcp_offset"
)
TYPES = b"DOUBLE,INT32,INT32,UINT32,DOUBLE,INT32,INT32,VECTOR6D,VECTOR6D,VECTOR6D"
# At 1000 s: running, normal, no program, slider 1.0, both registers 0, the tool at (0.25, 0, 0.5) m.
DATA = "00b8 55 01 408f400000000000 00000007 00000001 00000001 3ff0000000000000 00000000 00000000"
DATA += f"3fd0000000000000 {ZERO} 3fe0000000000000 {ZERO * 15}"
RTDE = [
    (hexed("0005 56 0002"), hexed("0004 56 01")),
    (hexed("0003 76"), hexed("0013 76 00000005 0000000f 00000000 00000000")),
    (hexed("00a9 4f 405f400000000000") + NAMES, hexed("004b 4f 01") + TYPES),
    (hexed("0003 53"), hexed("0004 53 01" + DATA)),
    (hexed("0003 50"), hexed("0004 50 01")),
    (hexed("0003 53"), hexed("0004 53 01" + DATA)),
]
SCRIPT = (
    b"def servobench():\n"
    b"  write_output_integer_register(24, 1)\n"
    b"  movel(p[0.290000000,0.000000000,0.500000000,0.000000000,0.000000000,0.000000000], "
    b"a=1.000000000, v=0.250000000)\n"
    b"  write_output_integer_register(25, 1)\n"
    b"end\n"
)
# The version, then a state: connected, enabled and powered, in mode 7.
GREETING = hexed(f"00000041 14 {ZERO} fe 03 13") + b"servobench stand-in" + hexed(f"05 0f {ZERO}")
GREETING += b"01-01-2024, 00:00:00"
GREETING += hexed(f"00000034 10 0000002f 00 {ZERO} 01010100000000 07 00" + "3ff0000000000000" * 3 + "00")
STARTED = hexed(f"00000035 14 {ZERO} fe 07 {ZERO} 13") + b"PROGRAM_XXX_STARTEDservobench"
DASHBOARD = [
    (b"", b"Connected: Universal Robots Dashboard Server\n"),
    (b"get robot model\n", b"UR5\n"),
    (b"get serial number\n", b"20990001\n"),
]
UPRIGHT = {"start_m": [0.25, 0, 0.5], "start_rotation_deg": [0, 0, 0]}


def two_samples(port, timeout=5):
    link = _rtde.Rtde(Wire("arm", timeout, VirtualClock()), "127.0.0.1", port, 24)
    try:
        return link.open(), link.sample(), link.sample()
    finally:
        link.close()


def test_the_stand_in_keeps_to_the_transcripts():
    with wired_arm("ur", UPRIGHT) as (arm, world):
        play_client(RTDE, arm.settings.rtde_port, world.clock)
        play_client(DASHBOARD, arm.settings.dashboard_port, world.clock)
        play_client([(b"", GREETING), (SCRIPT, STARTED)], arm.settings.script_port, world.clock)
        world.clock.sleep(1)  # the script outlives its connection
        assert seen(world)["arm_x_travel"] == pytest.approx(0.29, abs=1e-4)


def test_the_driver_sends_the_transcripts_script_and_dashboard_lines():
    with wired_arm("ur", UPRIGHT) as (arm, _), device_playing(DASHBOARD) as (port, heard):
        real = arm.settings
        arm.settings = real.model_copy(update={"dashboard_port": port})
        assert arm.open().serial == "20990001"
        assert heard == requests(DASHBOARD)
        arm.settings = real
        arm.home()
        arm.move_to([0.29, 0, 0.5])
        assert any(line.endswith(repr(SCRIPT.decode())) for line in arm.traffic())


@settings(max_examples=10)
@given(st.none() | st.integers(1, 60))
def test_rtde_keeps_to_the_transcript_however_replies_are_split(piece):
    with device_playing(RTDE, piece) as (port, heard):
        version, first, second = two_samples(port)
    assert heard == requests(RTDE)
    assert version == (5, 15, 0, 0)
    assert first == second == (1000, 7, 1, 1, 1, 0, 0, (0.25, 0, 0.5, 0, 0, 0), (0,) * 6, (0,) * 6)


def test_data_from_before_the_request_and_text_messages_are_skipped():
    stale = hexed(DATA.replace("3fd0", "3fe0")) * 3 + hexed("0008 4d 01 41 01 42 03")
    with device_playing([*RTDE[:4], (RTDE[4][0], stale + RTDE[4][1]), RTDE[5]]) as (port, _):
        assert two_samples(port)[2].pose[0] == 0.25


def test_a_controller_without_a_field_is_refused_by_name():
    reply = b"\0" + TYPES.removesuffix(b"VECTOR6D") + b"NOT_FOUND"
    dialogue = [*RTDE[:2], (RTDE[2][0], struct.pack(">HB", 3 + len(reply), 79) + reply)]
    with device_playing(dialogue) as (port, _), pytest.raises(RigUnavailable, match="lacks tcp_offset"):
        two_samples(port)


@given(garbled(RTDE))
def test_garbled_rtde_gives_a_device_error_or_finite_numbers(dialogue):
    with device_playing(dialogue) as (port, _), suppress(DeviceError):
        assert all(abs(x) < float("inf") for sample in two_samples(port, 0.03)[1:] for x in sample.pose)


@given(st.lists(st.tuples(st.integers(0, 255), st.binary(max_size=30))), st.integers(1, 50))
def test_packets_survive_any_split(packets, piece):
    stream = b"".join(struct.pack(">iB", 5 + len(payload), kind) + payload for kind, payload in packets)
    cutter, taken = Packets(_script.HEADER), []
    for start in range(0, len(stream), piece):
        cutter.rest += stream[start : start + piece]
        taken += iter(cutter.take, None)
    assert taken == packets


@given(st.sampled_from([b"", bytes(9) + b"\6", bytes(9) + b"\7", bytes(9) + b"\x0a"]), st.binary(max_size=40))
def test_garbled_news_is_printable_text(start, rest):
    assert _script.parse_news(start + rest)[0].isprintable()


@pytest.mark.skipif(not find_spec("rtde_receive"), reason="ur_rtde has no wheel for this system")
def test_ur_rtde_reads_the_stand_in():
    """Its port is fixed, so this process takes a loopback address of its own. It can block for ever."""
    host = "127.{}.{}.77".format(*divmod(256 + os.getpid() % 60000, 256))
    client = """if True:
        import json, sys
        from dashboard_client import DashboardClient
        from rtde_receive import RTDEReceiveInterface
        names = ["timestamp", "actual_TCP_pose", "robot_mode", "safety_mode", "output_int_register_12"]
        robot = RTDEReceiveInterface(sys.argv[1], 50.0, names)
        dashboard = DashboardClient(sys.argv[1], int(sys.argv[2]))
        dashboard.connect()
        modes = [robot.getRobotMode(), robot.getSafetyMode(), dashboard.robotmode()]
        print(json.dumps([robot.getActualTCPPose()[:3], modes]))
        robot.disconnect()
    """
    with wired_arm("ur", {"host": host, "rtde_port": 30004}, realtime=True) as (arm, _):
        bring_up(arm).move_to([0.305, 0, 0.5])
        command = [sys.executable, "-c", client, host, str(arm.settings.dashboard_port)]
        output = subprocess.run(command, capture_output=True, timeout=60, check=True).stdout
    position, modes = json.loads(output.splitlines()[-1])
    assert position == pytest.approx([0.305, 0, 0.5])
    assert modes == [7, 1, "Robotmode: RUNNING"]


def test_the_stand_in_listens_on_loopback_only():
    with pytest.raises(RigFileError, match="loopback"):
        parse_table(SimulatedUniversalRobot.Parameters, {"host": "0.0.0.0"}, "plant.arm")


def test_a_move_that_never_started_is_told_from_one_that_was_aborted():
    with wired_arm("ur", {"remote_control": False}, dashboard=False) as (arm, _):
        with pytest.raises(SafetyStop, match=r"never started.*Remote Control.*read-only"):
            bring_up(arm).move_to([0.35, 0, 0.5])
        arm.stop()
    with wired_arm("ur", {"workspace_max_m": [0.32, 1, 1]}) as (arm, _):
        bring_up(arm)
        with pytest.raises(SafetyStop, match=r"aborted.*inverse kinematics"):
            arm.move_to([0.35, 0, 0.5])


def test_what_earlier_runs_left_in_the_registers_is_not_taken_for_a_move():
    with wired_arm("ur", {"remote_control": False}, dashboard=False) as (arm, world):
        world.parts["arm"].registers[24:26] = [1, 1]
        with pytest.raises(SafetyStop, match="never started"):
            bring_up(arm).move_to([0.3001, 0, 0.5])


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        ({"remote_control": False}, "Switch to Remote Control"),
        ({"powered": False}, "powered off"),
        ({"uptime_s": 5}, "booting"),
        ({"dashboard": False}, "dashboard = false"),
    ],
)
def test_a_controller_that_is_not_ready_is_refused(plant, cause):
    with wired_arm("ur", plant) as (arm, _), pytest.raises(RigUnavailable, match=cause):
        bring_up(arm)


def test_a_low_slider_and_no_dashboard_are_only_warnings():
    with wired_arm("ur", {"speed_slider": 0.1, "dashboard": False}, dashboard=False) as (arm, _):
        assert arm.open().stand_in
        assert [f.subject for f in arm.diagnose() if f.level != "ok" and f.advice] == ["speed", "dashboard"]
        arm.home()
        assert arm.move_to([0.4, 0, 0.5]).position[0] == pytest.approx(0.4)


def test_a_move_that_crawls_is_given_up():
    with wired_arm("ur", {"speed_slider": 0.001}) as (arm, world):
        with pytest.raises(SafetyStop, match="stalled"):
            bring_up(arm).move_to([0.4, 0, 0.5])
        assert (seen(world)["at_rest"], world.clock.now() < 40) == (True, True)


@pytest.mark.parametrize("ends", [True, False])
def test_a_protective_stop_is_confirmed_whatever_becomes_of_the_program(ends):
    with wired_arm("ur", {"stop_ends_program": ends}, dashboard=False) as (arm, world):
        world.inject("arm", "protective_stop", after_s=0.3)
        with pytest.raises(SafetyStop, match="protective stop"):
            bring_up(arm).move_to([0.4, 0, 0.5])
        arm.stop()
        assert seen(world)["stopped_by"] == "protective_stop"


@pytest.mark.parametrize("dashboard", [True, False])
def test_a_safeguard_that_resets_itself_does_not_restart_the_move_unannounced(dashboard):
    with wired_arm("ur", dashboard=dashboard) as (arm, world):
        world.inject("arm", "safeguard_stop", after_s=0.2, duration_s=100)
        with pytest.raises(SafetyStop, match="safeguard stop"):
            bring_up(arm).move_to([0.4, 0, 0.5])
        try:
            arm.stop()
        except StopUnconfirmed:
            assert not dashboard
        else:
            assert dashboard
        world.clock.sleep(200)
        assert seen(world)["stopped_by"] == ""
        world.clock.sleep(5)
        assert (seen(world)["arm_x_travel"] < 0.35) == dashboard


def test_a_script_port_that_was_closed_while_idle_is_reopened():
    with wired_arm("ur") as (arm, world):
        bring_up(arm)
        for client in list(world.parts["arm"]._script_clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        assert arm.move_to([0.35, 0, 0.5]).position[0] == pytest.approx(0.35)
