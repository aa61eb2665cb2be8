"""The sign and scale of force, on axes whose loop is so stiff that a cycle of 4 ms hides most of what it does."""

from dataclasses import replace

import numpy as np
import pytest
from force_faults import SET_UPS, commissioned
from hypothesis import given, settings
from hypothesis import strategies as st
from wireless import WirelessDrive

from bench.devices import Reference, Trial
from bench.errors import RigUnavailable
from bench.rig._commission_evidence import friction_of
from bench.rig._commission_force import ForceCheck

CYCLE = 0.004
SLOW = pytest.mark.acceptance
REVERSED = [name for name in SET_UPS if "reversed" in name]
# Drawn axes: no friction and a noisy reading; strong cogging; friction that is higher one way; one that rolls when
# off; one whose encoder's steps mimic a negative friction.
AWKWARD = [39, 292, 84, 317, 438, 8007]


@pytest.mark.parametrize(
    ("axis", "set_up"),
    [
        (("sim-air", 1), "sound"),
        (("sim-air", 2), "sound"),
        (("sim-air", 201), "sound"),
        (("sim-air", 8), "sound, no offset"),
        *(pytest.param(axis, "sound", marks=SLOW) for axis in AWKWARD),
    ],
)
def test_a_sound_axis_passes(axis, set_up):
    facts = commissioned(axis, CYCLE, set_up)
    assert isinstance(facts, dict), facts
    assert facts.get("force_offset_scale", 1) == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("set_up", REVERSED)
@pytest.mark.parametrize(
    "axis", ["sim-air", *(pytest.param(axis, marks=SLOW) for axis in ["sim-motor", ("sim-air", 8), 84, 8007])]
)
def test_a_reversed_force_is_refused_and_its_key_named(axis, set_up):
    error = commissioned(axis, CYCLE, set_up)
    assert isinstance(error, RigUnavailable), error
    assert SET_UPS[set_up][1] in str(error)


@pytest.mark.parametrize("set_up", ["unit x 10", "unit / 10", "offset x 4", "offset / 4"])
@pytest.mark.parametrize("axis", ["sim-air", pytest.param("sim-belt", marks=SLOW)])
def test_a_wrong_scale_is_refused(axis, set_up):
    error = commissioned(axis, CYCLE, set_up)
    assert isinstance(error, RigUnavailable), error
    assert SET_UPS[set_up][1] in str(error)


def test_an_axis_that_rolls_back_from_its_jogs_is_not_called_blocked():
    assert "rolled back" in str(commissioned(8009, 0.002))


class Altered(WirelessDrive):
    """Applies `gain` times the force offset, and reports `reading` of its force."""

    def __init__(self, gain, reading):
        self._gain, self._reading = gain, reading
        super().__init__("sim-stage", cycle_s=CYCLE)

    def _stream(self, position, force):
        readings = super()._stream(position, self._gain * force)
        return readings._replace(feedforward=force, force=self._reading(readings.force))


def test_an_offset_that_shows_nothing_is_not_taken_for_right():
    drive = Altered(0.0, lambda force: np.nan * force)
    check = ForceCheck(drive, lambda _, trial: trial, drive.axis.force / 4, 12.0)
    with pytest.raises(RigUnavailable, match="its sign cannot be told"):
        check.near_here(reads_force=False)


def test_a_reading_that_never_changes_is_not_taken_for_right():
    drive = Altered(1.0, lambda force: np.full(len(force), 5.0))
    check = ForceCheck(drive, lambda _, trial: trial, drive.axis.force / 4, 12.0)
    with drive.enabled(), pytest.raises(RigUnavailable, match="sign of the drive's force cannot be told"):
        check.over_travel(
            lambda _, path: drive.follow(path), drive.axis.lower + 0.03, drive.axis.upper - 0.03
        )


def sweep(force_at, share_gone=1.0):
    """A way of 10 mm up and back, of which the axis goes a share."""
    there = np.linspace(0, 0.01, 500)
    reference = Reference.through(np.append(there, there[::-1]), CYCLE)
    position, zeros = share_gone * reference.position, np.zeros(1000)
    return Trial(None, reference, position, zeros, force_at(position, reference.velocity), zeros == 0, zeros)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    friction=st.floats(0.1, 10),
    sign=st.sampled_from([1, -1]),
    weight=st.floats(-500, 500),
    cogging=st.floats(0, 100),
    pitch=st.floats(0.001, 0.05),
)
def test_friction_is_told_from_any_cogging_and_weight(friction, sign, weight, cogging, pitch):
    trial = sweep(
        lambda x, v: sign * (friction * np.sign(v) + weight + cogging * np.sin(2 * np.pi * x / pitch))
    )
    assert friction_of(trial) == pytest.approx(sign * friction, rel=1e-6)


def test_noise_or_a_stuck_axis_gives_no_friction():
    trial, rng = sweep(lambda x, v: np.sign(v)), np.random.default_rng(0)
    assert not any(friction_of(replace(trial, feedback=rng.normal(size=1000))) for _ in range(50))
    assert friction_of(sweep(lambda x, v: -np.sign(v), share_gone=0.01)) == 0
