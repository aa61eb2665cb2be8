"""The default method on axes with cascaded loops and friction with memory."""

import math

import numpy as np
import pytest
from axis_scores import score
from suite import run_suite
from wireless import WirelessDrive

from bench.control import feedforward as ff
from bench.errors import InputError
from sim_plants.motor import draw_axis

# RMS errors in um, on the long move and on the production moves.
TARGETS = {
    "sim-stage": (0.5, 1.0),
    "sim-lagging": (0.5, 1.0),
    "sim-emps": (0.6, 0.6),
    "sim-belt": (25, 50),
    "sim-screw": (0.45, 1.0),
    "sim-air": (0.03, 0.03),
}
MARKS = {
    ("sim-lagging", True): (),
    ("sim-screw", True): (),
    ("sim-stage", False): (),
}


@pytest.mark.parametrize(
    ("rig", "force_offset"),
    [
        pytest.param(rig, offset, marks=MARKS.get((rig, offset), pytest.mark.acceptance))
        for rig in TARGETS
        for offset in (True, False)
    ],
)
def test_the_packaged_axes_meet_their_targets(rig, force_offset):
    drive = WirelessDrive(rig, force_offset=force_offset)
    found = score(drive)
    assert (1e6 * found.learned <= np.array(TARGETS[rig]) * (1 if force_offset else 1.5)).all()
    assert (found.learned <= 1.1 * found.classic).all()
    assert rig == "sim-air" or found.classic[1] >= 3 * found.learned[1]
    assert found.training.rig_time <= 120
    assert found.model.needs_offset == (not force_offset or rig in ("sim-lagging", "sim-emps"))
    if force_offset:
        assert abs(found.model.terms["constant"]) < 0.02 * drive.axis.force
        assert found.training.mass == pytest.approx(drive.motor.moving_mass, rel=0.05)
    else:
        assert math.isnan(found.training.mass)
        assert not {"moving_mass", "command_delay"} & found.training.identified().keys()
        assert "mass is not identified" in found.training.notes[0]
    if rig == "sim-screw" and force_offset:
        assert found.training.pitch == pytest.approx(0.01 / 12, rel=1e-3)
    if found.model.needs_offset:
        with pytest.raises(InputError, match="position offset"):
            found.model(ff.unseen_move(drive.axis, ff.MotorSettings()))


def test_an_axis_that_turns_for_ever_is_learnt_where_it_has_never_been(tmp_path):
    (rig := tmp_path / "rig.toml").write_text(
        'extends = "sim-bldc"\n[drive]\nmin_rad = -1e5\nmax_rad = 1e5\ncycle_s = 0.002\n'
        "[plant.motor]\nend_stops_m = [-2e5, 2e5]\nstart_m = 0.0\n"
    )
    found = score(WirelessDrive(rig), rig_time_s=80)
    assert found.training.pitch == pytest.approx(2 * math.pi / 12)
    assert (found.mass_only > 10 * found.learned).all()


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(20, 26))
def test_a_drawn_axis_is_learnt(seed):
    found = score(WirelessDrive(draw_axis(seed), seed), seed)
    assert ((found.mass_only >= 5 * found.learned) | (found.learned <= 2 * found.floor)).all()


@pytest.mark.acceptance
def test_friction_that_relaxes_is_learnt_though_the_first_passes_look_like_ringing():
    found = score(WirelessDrive("sim-stage", 102), 102)
    assert (found.classic > 3 * found.learned).all()


@pytest.mark.acceptance
@pytest.mark.parametrize("rig", [*TARGETS, "sim-bldc"])
def test_the_default_run_passes_behind_the_wire(rig, tmp_path):
    assert run_suite(tmp_path, "-q", rig=rig)[0] == 0
