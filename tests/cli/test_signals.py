"""Real signals to a real run against `servobench sim`, judged from the stand-in's side."""

import signal
import subprocess
import sys
import time

import pytest
from command import COMMAND, served, servobench, until
from logbook import vouch_for
from suite import write_rig

from bench.records import load_run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

RIG = {"extends": "sim-motor", "drive": {"cycle_s": 0.01, "homing": "absolute", "home_offset_m": 0.0}}
RIG["plant"] = {"drive": {"absolute": True}}
MOVING = """
import pytest

def cruise(drive, record):
    here = drive.position()
    with drive.enabled():
        trial = drive.follow(drive.axis.glide(here, here + 0.001))
    record.trial("move", "first", trial)
    with drive.enabled():
        while True:
            for goal in (0.0, 0.4):
                drive.follow(drive.axis.glide(drive.position(), goal), settle=0)

@pytest.fixture
def warm(drive, record):
    cruise(drive, record)

def test_body(drive, record):
    cruise(drive, record)

def test_set_up(warm):
    pass
"""
LATER = [pytest.param(delay, marks=pytest.mark.acceptance) for delay in (0.4, 1.1)]


@pytest.fixture
def moving(tmp_path):
    """Starts a run, and returns it with a look at the truth once the axis is under way."""
    (tmp_path / "test_moving.py").write_text(MOVING)
    runs = []
    with served(tmp_path, write_rig(tmp_path, RIG), "--rehearse") as (rig, look):
        vouch_for(rig)
        assert servobench("permit", "--rig", rig) == 0

        def start(test="test_body", *words):
            command = [*COMMAND, "run", "--rig", rig, f"test_moving.py::{test}", *words]
            runs.append(run := subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL))
            until(lambda: abs(look()["motor"]["velocity"]) > 0.03 or run.poll() is not None, "the axis moved")
            assert run.poll() is None
            return run, look

        yield start
        for run in runs:
            run.kill()
            run.wait()


def settled(look):
    now = look()["time"]
    until(lambda: look()["time"] > now + 0.1, "a fresh look")
    return look()


def record_of(folder):
    return load_run(next((folder / "records").iterdir())).records[0]


def assert_stopped(look):
    truth = settled(look)
    assert (truth["drive"]["at_rest"], truth["drive"]["energised"], truth["supply"]["output_on"]) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize("delay", [0, *LATER])
@pytest.mark.parametrize(
    ("test", "signals"),
    [
        ("test_set_up", "SIGINT"),
        ("test_body", "SIGINT SIGINT"),
        ("test_body", "SIGTERM"),
        ("test_body", "SIGHUP"),
    ],
)
def test_a_signal_stops_the_rig_and_finishes_the_record(moving, tmp_path, test, signals, delay):
    run, look = moving(test)
    time.sleep(delay)
    for name in signals.split():
        run.send_signal(getattr(signal, name))
        time.sleep(0.02)
    assert run.wait(60) == 2
    assert_stopped(look)
    record = record_of(tmp_path)
    assert (record.outcome, list(record.trials["move"])) == ("interrupted", ["first"])
    assert record.traffic["drive"]


@pytest.mark.acceptance
def test_a_timeout_stops_the_rig(moving, tmp_path):
    run, look = moving("test_body", "--timeout=10")
    assert run.wait(60) == 8
    assert_stopped(look)
    assert "Timeout" in record_of(tmp_path).error


@pytest.mark.parametrize("delay", [0, *LATER])
@pytest.mark.parametrize("name", ["SIGKILL", pytest.param("SIGSTOP", marks=pytest.mark.acceptance)])
def test_the_watchdog_stops_the_axis_of_a_dead_or_hung_host(moving, tmp_path, capsys, name, delay):
    run, look = moving()
    time.sleep(delay)
    run.send_signal(getattr(signal, name))
    until(lambda: look()["drive"]["at_rest"] and not look()["drive"]["energised"], "the watchdog acted", 20)
    run.kill()
    run.wait()
    record = record_of(tmp_path)
    assert (record.outcome, list(record.trials["move"])) == ("running", ["first"])
    assert servobench("doctor", "--rig", tmp_path / "served.toml") == 6
    assert "a run ended without a confirmed stop" in capsys.readouterr().out
