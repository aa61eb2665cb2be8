"""The accuracy targets on 20 drawn rigs, through the packaged experiments."""

import pytest
from arm_suite import EVERYTHING, PLANAR, failures, run_arm

pytestmark = [pytest.mark.acceptance, pytest.mark.parametrize("seed", range(20))]


def passing(folder, selection, rig, seed, *baselines):
    tables = {"extends": rig, "servo": {"baselines": baselines}}
    status, run, values = run_arm(folder, selection, "--hil-full", rig=tables, seed=seed)
    assert (status, failures(run)) == (0, {})
    return values


def test_sim(tmp_path, seed):
    values = passing(tmp_path, EVERYTHING, "sim", seed, "local_linear", "calibrated")
    assert values["step_error"] <= 0.15
    assert values["step_position_error"] <= 0.1e-3
    assert values["step_error"] <= 1.25 * values["calibrated_step_error"]
    assert values["step_gain_over_local_linear"] >= (4 if seed else 8)
    assert values["few_poses_step_error"] <= 0.15
    assert values["stereo_step_error"] <= 0.15
    assert values["stereo_step_position_error"] <= 0.4e-3
    assert max(values["contraction_bound"], values["local_linear_contraction_bound"]) < 1
    assert values["local_linear_step_error"] <= 2


def test_sim_noisy(tmp_path, seed):
    values = passing(tmp_path, PLANAR, "sim-noisy", seed, "calibrated", *["local_linear"] * (seed == 0))
    assert values["step_error"] <= 1.1 * values["calibrated_step_error"]
    if seed == 0:
        assert values["local_linear_step_error"] <= 2
        assert values["local_linear_step_position_error"] <= 1.06e-3


def test_sim_warped(tmp_path, seed):
    assert passing(tmp_path, PLANAR, "sim-warped", seed, "calibrated")["step_gain_over_calibrated"] >= 8
