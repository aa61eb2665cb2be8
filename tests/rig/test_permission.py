"""Locks, commissioning records, permits and holds, on devices that claim to be hardware."""

import os
import socket
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest

from bench.errors import InputError, RigUnavailable, SafetyStop
from bench.rig import Claim, Session, load_rig
from bench.rig._state import StateFile
from bench.rig.commissioning import commission_rig
from bench.rig.permission import clear_holds, grant_permit, place_hold


def move(path, claim=None):
    with Session(load_rig(path), claim=claim) as session:
        session.device("drive")


def refused(logbook, path, why):
    logbook.calls()
    with pytest.raises(RigUnavailable, match=why):
        move(path)
    assert logbook.calls("start", "home") == []


@pytest.fixture
def holder(logbook):
    """Another process, which has the drive."""
    path = logbook.ready(drive={})
    script = f"""
from bench.rig import Session, load_rig
with Session(load_rig({str(path)!r})) as session:
    session.device("drive")
    print(flush=True)
    input()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        yield path, process
        process.kill()


def test_hardware_needs_commissioning(logbook):
    logbook.person_says("yes")
    refused(logbook, logbook.file(), "has not been commissioned")


def test_calling_hardware_simulated_exempts_it_from_nothing(logbook):
    refused(logbook, logbook.file({"simulated": True}), "has not been commissioned")
    refused(logbook, logbook.file({"plant": {}}), "has not been commissioned")


def test_commissioning_is_tied_to_serial_number_and_limits(logbook, tmp_path):
    serial = tmp_path / "serial"
    serial.write_text("A1")
    path = logbook.ready(drive={"serial_file": str(serial)})
    move(path)
    refused(
        logbook, logbook.file(drive={"serial_file": str(serial), "limit_v": 48}), "limit_v was 24.0, is 48.0"
    )
    serial.write_text("B2")
    refused(logbook, path, "serial was 'A1', is 'B2'")


def test_without_a_permit_a_person_is_asked_once_a_run(logbook):
    path = logbook.file()
    logbook.vouch_for(path)
    refused(logbook, path, "no permit, and nobody is at the terminal")
    logbook.person_says("no")
    refused(logbook, path, "the operator said no")
    logbook.person_says("yes")
    logbook.questions.clear()
    with Claim(load_rig(path)) as claim:
        move(path, claim)
        move(path, claim)
    assert len(logbook.questions) == 1


def test_a_permit_expires_and_can_be_withdrawn(logbook):
    path = logbook.ready(drive={})
    move(path)
    with StateFile("drive", "drive").edit() as state:
        state.permit_until = datetime.now(UTC) - timedelta(seconds=1)
    refused(logbook, path, "permit expired")
    grant_permit(load_rig(logbook.ready(drive={})), hours=0)
    refused(logbook, path, "no permit")


@pytest.mark.parametrize("hours", [-1, 1e6, float("nan")])
def test_a_permit_cannot_be_endless(logbook, hours):
    with pytest.raises(InputError, match="a permit lasts"):
        grant_permit(load_rig(logbook.file()), hours)


def test_a_script_can_neither_grant_a_permit_nor_clear_a_hold(logbook):
    rig = load_rig(logbook.file())
    for action in (lambda: grant_permit(rig, 1), lambda: clear_holds(rig)):
        with pytest.raises(RigUnavailable, match="nobody is at the terminal"):
            action()


def test_a_hold_on_one_device_keeps_the_power_off_until_a_person_clears_it(logbook):
    path = logbook.ready()
    place_hold(load_rig(logbook.file(arm={})), "new gripper")
    refused(logbook, path, "arm: is on hold: new gripper")
    logbook.person_says("yes")
    clear_holds(load_rig(path))
    assert "new gripper" in logbook.questions[0]
    assert logbook.calls("reset_fault", "home") == [
        f"{name} reset_fault" for name in ("supply", "drive", "arm")
    ]
    move(path)


def test_a_hold_stays_if_a_fault_cannot_be_reset(logbook):
    path = logbook.ready(supply={}, drive={"fails_in": "reset_fault"})
    place_hold(load_rig(path), "smoke")
    logbook.person_says("yes")
    with pytest.raises(RigUnavailable, match="reset_fault failed"):
        clear_holds(load_rig(path))
    refused(logbook, path, "on hold: smoke")


def test_commissioning_a_held_rig_is_refused_and_voids_nothing(logbook, tmp_path):
    path = logbook.ready(drive={})
    place_hold(load_rig(path), "greasing")
    logbook.person_says("yes")
    with pytest.raises(RigUnavailable, match="greasing"):
        commission_rig(load_rig(path), tmp_path)
    clear_holds(load_rig(path))
    move(path)


def test_a_scripted_operator_cannot_speak_for_hardware(logbook):
    path = logbook.file({"plant": {}, "operator": {"driver": "console"}}, drive={})
    logbook.vouch_for(path)
    refused(logbook, path, "nobody is at the terminal")
    with pytest.raises(RigUnavailable, match="nobody is at the terminal"):
        grant_permit(load_rig(path), 1)


@pytest.mark.parametrize(
    ("name", "key", "address"),
    [("arm", "host", "{}"), ("supply", "resource", "TCPIP::{}::5025::SOCKET"), ("drive", "host", "{}")],
)
def test_a_host_name_and_its_address_are_one_device(monkeypatch, name, key, address):
    def look_up(host):
        if host not in ("stage", "127.0.0.9"):
            raise socket.gaierror("unknown")
        return "127.0.0.9"

    def file(host):
        tables = {other: False for other in ("plant", "arm", "supply", "drive", "cameras") if other != name}
        bus = {"interface": "socketcand", "channel": "can0", "port": 1} if name == "drive" else {}
        return Claim(load_rig("sim", tables | {name: bus | {key: address.format(host)}})).files[name].path

    monkeypatch.setattr(socket, "gethostbyname", look_up)
    assert file("stage") == file("127.0.0.9")
    with pytest.raises(RigUnavailable, match=f"{name}: cannot look up the host 'other'"):
        file("other")


def test_a_safety_stop_outlasts_the_run(logbook):
    path = logbook.ready()
    with pytest.raises(SafetyStop), Session(load_rig(path)) as session:
        raise SafetyStop(session.device("drive").name, "following error")
    refused(logbook, path, "on hold: safety stop: drive: following error")


def test_a_damaged_state_file_forbids_moving(logbook):
    path = logbook.ready(drive={})
    StateFile("drive", "drive").path.write_text("{")
    refused(logbook, path, "unreadable")


def test_the_refusal_names_the_holder_and_other_devices_stay_free(logbook, holder):
    path, process = holder
    refused(logbook, path, f"in use by .*process {process.pid}")
    move(logbook.ready(drive={"port": "another"}))


def test_waiting_gets_the_rig_when_its_holder_is_done(holder):
    path, process = holder
    threading.Timer(0.2, os.write, [process.stdin.fileno(), b"\n"]).start()
    with Claim(load_rig(path), wait_s=30) as claim:
        move(path, claim)


def test_a_killed_holder_frees_the_lock_and_leaves_a_hold(logbook, holder):
    path, process = holder
    process.kill()
    process.wait()
    refused(logbook, path, "on hold: a run ended without a confirmed stop")
    refused(logbook, path, "on hold")
