"""Commissioning, with a scripted operator, on stand-ins that are set up wrongly on purpose."""

import pytest

from bench.errors import RigUnavailable
from bench.records import Recorder
from bench.rig import Session, load_rig
from bench.rig._commission_axis import commission_axis

HANGING = {
    "drive": {"gravity": True, "brake": {"input": "60FD", "input_mask": 1 << 16}},
    "plant": {"motor": {"gravity_n": 300.0}, "drive": {"brake": True}},
}
MORE_SEEDS = [pytest.param("sim-motor", {}, seed, marks=pytest.mark.acceptance) for seed in range(1, 20)]


def commission(session, folder):
    drive = session.device("drive", home=False)
    return commission_axis(drive, session.device("operator"), Recorder(folder, "commission"))


@pytest.mark.parametrize(
    ("rig", "overrides", "seed"),
    [
        ("sim-motor", {}, 0),
        ("sim-rotary", {}, 0),
        ("sim-motor", {"drive": {"cycle_s": 0.01}}, 1),
        ("sim-motor", {"drive": {"cycle_s": 0.004}, "plant": {"jitter": {}}}, 3),
        (
            "sim-motor",
            {"plant": {"motor": {"integrator_hz": 3.0, "presliding_m": 1e-5, "encoder_m": 1e-7}}},
            0,
        ),
        ("sim-motor", HANGING, 0),
        *MORE_SEEDS,
    ],
)
def test_a_sound_axis_passes_and_is_weighed(tmp_path, rig, overrides, seed):
    with Session(load_rig(rig, overrides=overrides), seed=seed) as session:
        facts = commission(session, tmp_path)
        assert facts["mass"] == pytest.approx(session.world.observe()["motor"]["moving_mass"], rel=0.15)
    assert facts["position_scale"] == pytest.approx(1, abs=0.01)
    assert 0.3 < facts["friction"] / (2.4 if rig == "sim-rotary" else 30) < 2


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        ({"drive": {"reverse": True}}, "reversed: change `reverse`"),
        ({"motor": {"encoder_m": 1e-6}}, "factor of 10: check counts_per_m"),
        ({"motor": {"encoder_m": 1e-8}}, r"factor of 0\.1: check counts_per_m"),
        ({"drive": {"force_factor": 1e3}}, "force unit.*rated_force_unit_n"),
        ({"drive": {"force_factor": 1e-3}}, "force unit.*rated_force_unit_n"),
        ({"drive": {"force_factor": 10.0}}, "force unit.*rated_force_unit_n"),
        ({"drive": {"rated_force_unit_n": 1e-6}}, "force unit.*rated_force_unit_n"),
        ({"drive": {"rated_force_unit_n": 1.0}}, "force unit.*rated_force_unit_n"),
        ({"drive": {"reverse_force": True}}, "reverse_force"),
        ({"drive": {"force_offset_factor": -1.0}}, "force_offset_factor"),
        ({"drive": {"force_offset_factor": 3.0}}, "force_offset_factor"),
        ({"operator": {"declines": ["axis_clear"]}}, "free"),
        ({"operator": {"declines": ["axis_homing"]}}, "clear"),
    ],
)
def test_a_wrong_set_up_is_caught_before_the_axis_goes_far(tmp_path, plant, message):
    with Session(load_rig("sim-motor", overrides={"plant": plant}), seed=0) as session:
        motor = session.world.parts["motor"]
        start = motor.position
        with pytest.raises(RigUnavailable, match=message):
            commission(session, tmp_path)
        assert abs(motor.position - start) < 0.03
        assert not session.world.observe()["drive"]["energised"]


def test_the_operator_can_end_the_speed_steps(tmp_path):
    rig = load_rig("sim-motor", overrides={"plant": {"operator": {"declines": ["axis_speed"]}}})
    with Session(rig, seed=0) as session, pytest.raises(RigUnavailable, match="stopped at 10%"):
        commission(session, tmp_path)
