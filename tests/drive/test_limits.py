"""What is refused before anything is sent: bad references, overspent budgets, impossible rig files."""

import tomllib
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from drive_rig import LINEAR, homed, opened, settings, there_and_back
from hypothesis import given
from hypothesis import strategies as st

from bench.devices import BaseDrive, DriveSettings, Identity, Readings, Reference
from bench.devices._drive_limits import checked_positions
from bench.errors import LimitError, RigFileError
from sim_plants._clock import VirtualClock

MOVE = there_and_back(0.1, 0.2, 0.8)


def spoilt(value):
    position = MOVE.position.copy()
    position[700] = value
    return replace(MOVE, position=position)  # its velocity and acceleration still look harmless


@pytest.mark.parametrize(
    ("reference", "feedforward", "cause"),
    [
        (there_and_back(0, 0.46), None, "outside the travel"),
        (there_and_back(0, 0.4, 1.0), None, "speed"),
        (there_and_back(0, 0.01, 0.05), None, "acceleration"),
        (spoilt(0.25), None, "speed"),
        (spoilt(np.nan), None, "nan at sample 700"),
        (spoilt(np.inf), None, "inf at sample 700"),
        (Reference.through(MOVE.position[:400], 0.001), None, "acceleration"),
        (Reference.through(MOVE.position[400:], 0.001), None, "acceleration"),
        (replace(MOVE, position=np.array([])), None, "a row of"),
        (replace(MOVE, cycle=0.002), None, "cycle_s"),
        (there_and_back(0.2, 0.44, 1.0), None, "no room to stop"),
        (MOVE, lambda r: r.position * np.nan, "feed-forward is nan"),
        (MOVE, lambda r: r.position * 0 - 1001, "feed-forward force"),
        (MOVE, lambda r: r.position[1:], "1600 samples"),
        (MOVE, lambda r: r.position[:, None], "a row of"),
    ],
)
def test_a_bad_motion_sends_nothing(reference, feedforward, cause):
    with homed({"quick_stop_m_s2": 0.5}) as (drive, _), drive.enabled():
        before = drive.traffic()
        with pytest.raises(LimitError, match=cause):
            drive.follow(reference, feedforward)
        assert drive.traffic() == before
        assert drive.follow(MOVE).valid.all()


@given(*[st.floats(-0.05, 0.45)] * 2, st.sampled_from([0.001, 0.004, 0.01]))
def test_a_glide_is_within_the_limits(start, end, cycle):
    axis = settings(cycle_s=cycle).axis
    position = checked_positions(axis.glide(start, end), axis, axis.acceleration)
    assert (position[0], position[-1]) == pytest.approx((start, end))


@pytest.mark.parametrize("seconds", [-1, np.nan, 1e9])
def test_an_impossible_wait_is_refused(seconds):
    with homed() as (drive, _), drive.enabled():
        for wait in (drive.hold, lambda s: drive.follow(MOVE, settle=s)):
            with pytest.raises(LimitError, match="a wait must be"):
                wait(seconds)


def test_nothing_moves_unhomed_or_outside_enabled():
    with opened() as (drive, _):
        drive.start()
        with pytest.raises(LimitError, match="not homed"):
            drive.enabled()
        with pytest.raises(LimitError, match="not energised"):
            drive.follow(MOVE)
        with pytest.raises(LimitError, match="outside the travel"):
            drive.jog(drive.axis.glide(0, 0.1), 100)


@pytest.mark.parametrize("key", ["travel_per_run_m", "time_per_run_s"])
def test_a_budget_spans_the_tests_of_a_run(key):
    keys = {key: {"travel_per_run_m": 0.39, "time_per_run_s": 4.0}[key]}
    with homed(keys) as (first, _), first.enabled():
        first.follow(MOVE)
    with homed(keys) as (second, world):
        second.duty = first.duty
        start = second.position()
        with pytest.raises(LimitError, match=key), second.enabled():
            second.follow(MOVE)
        assert second.position() == pytest.approx(start, abs=1e-3)
        assert not world.observe()["drive"]["energised"]


def test_a_hot_move_is_foreseen_from_its_feedforward_and_from_earlier_moves():
    with homed({"rms_force_n": 60.0}) as (drive, _), drive.enabled():
        with pytest.raises(LimitError, match=r"would need .* rms_force_n"):
            drive.follow(MOVE, lambda r: 100 + 0 * r.position)
        drive.follow(MOVE)
        with pytest.raises(LimitError, match=r"would need .* rms_force_n"):
            drive.follow(there_and_back(0.1, 0.15, 0.26))


def test_an_unforeseen_hot_move_is_the_last():
    with homed({"rms_force_n": 20.0}) as (drive, _):
        with pytest.raises(LimitError, match="a move took"), drive.enabled():
            drive.follow(MOVE)
        with pytest.raises(LimitError, match="no more"), drive.enabled():
            drive.hold(0.1)


def test_the_axis_cools_down_without_power():
    with homed({"cooldown_s": 10.0, "cooldown_every_s": 3.0}) as (drive, world), drive.enabled():
        sleep, rests = world.clock.sleep, []
        world.clock.sleep = lambda s: (rests.append((s, world.observe()["drive"]["energised"])), sleep(s))
        errors = [drive.follow(MOVE).rms_error for _ in range(3)]
    assert [rest for rest in rests if rest[0] > 1] == [(10.0, False)] * 2
    assert errors == pytest.approx([errors[0]] * 3, rel=0.02)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"max_m": -1.0}, "min_m must be below max_m"),
        ({"force_n": None}, "missing force_n"),
        ({"force_n": True}, "force_n must be a number"),
        ({"speed_m_s": float("nan")}, "speed_m_s"),
        ({"max_rad": 1.0}, "max_rad"),
        ({"cycle_s": 0.02}, "cycle_s"),
        ({"cycle_s": 0.0015}, "whole number"),
        ({"counts_per_m": 1e10}, "counter wraps"),
        ({"homing": "17"}, "homing"),
        ({"homing": True}, "homing"),
        ({"homing_speed_m_s": 1.0}, "homing_speed_m_s"),
        ({"gravity": True}, "brake"),
        ({"gravity": None}, "gravity"),
        ({"brake": {"input": "60FD", "input_mask": 1, "output": "1010:1"}}, "brake.output"),
        ({"bitrate_hz": 250_000}, "of the bus"),
        ({"tuning_objects": ["gain"]}, "tuning_objects"),
        ({"interface": "socketcand", "watchdog": "guarding"}, "remote frames"),
        ({"device_file": "nowhere.eds"}, "device_file"),
    ],
)
def test_an_impossible_table_names_its_key(keys, named):
    with pytest.raises(RigFileError, match=named):
        settings({key: value for key, value in (LINEAR | keys).items() if value is not None})


def test_one_bus_has_one_lock():
    address = {"interface": "socketcand", "channel": "can0", "port": 1}
    assert (
        settings(host="LocalHost", **address).lock_name()
        == settings(host="127.0.0.1", node_id=2, **address).lock_name()
    )
    assert (
        settings(host="localhost", **address | {"port": 2}).lock_name()
        != settings(host="localhost", **address).lock_name()
    )


class IdealDrive(BaseDrive):
    """All that a user's own driver owes."""

    here, on = 0.3, False

    def open(self):
        return Identity("ideal")

    def close(self):
        pass

    def position(self):
        return self.here

    def _find_datum(self):
        pass

    def _energise(self, limits):
        self.on = True
        return self.here

    def _de_energise(self):
        self.on = False

    def _stream(self, position, force):
        self.longest_step = np.abs(np.diff(position, prepend=self.here)).max()
        self.here = position[-1]
        return Readings(position, force, force, np.ones(len(force), bool), 0 * force)


def test_a_users_driver_inherits_the_approach_the_limits_and_the_stop():
    limits = DriveSettings(driver="ideal", **{key: LINEAR[key] for key in DriveSettings.required})
    drive = IdealDrive("drive", limits, VirtualClock())
    drive.home()
    with drive.enabled():
        assert drive.follow(MOVE).rms_error == 0
        assert drive.longest_step <= 0.5 * 0.001
    with pytest.raises(LimitError), drive.enabled():
        drive.follow(spoilt(np.nan))
    assert not drive.on


@pytest.mark.parametrize("name", ["drive-socketcan", "drive-pcan"])
def test_an_example_lacks_nothing_but_its_address(name):
    tables = tomllib.loads((files("bench.data") / "examples" / f"{name}.toml").read_text())
    assert settings(tables["drive"]).missing_address() == ["channel"]
    assert "bounds" not in tables
