"""The packaged motor experiments, through the real driver: they pass, repeat, and fail when they should."""

from unittest import mock

import h5py
import numpy as np
import pytest
from command import served, servobench
from suite import run_suite

from bench.control.feedforward import FeedforwardModel, plan_duty, unseen_move
from bench.devices import Command, Reference
from bench.errors import EXIT_CODES
from bench.rig import load_rig

SHORT = {"extends": "sim-short"}
WORN = SHORT | {"plant": {"motor": {"friction_factor": 1.3}}}
TARGETS = "test_unseen_move or short_training or self_tuning"


def run_motor(folder, *arguments, select="test_unseen_move", rig=SHORT, **options):
    """The exit status, the run, and its checks by name."""
    with mock.patch("bench.records.report.write_report"):
        status, run = run_suite(folder, "-q", "-k", select, *arguments, rig=rig, **options)
    return status, run, {name: check for record in run.records for name, check in record.checks.items()}


def missed(checks):
    return {name for name, check in checks.items() if not check.passed}


def verify(folder, model, rig=SHORT):
    return run_motor(folder, f"--hil-model={model}", select="verify_feedforward", rig=rig)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    status, run, _ = run_motor(tmp_path_factory.mktemp("first"))
    assert status == 0
    return run


@pytest.fixture(scope="module")
def shipped(first):
    return first.folder / "models" / "feedforward.h5"


@pytest.mark.acceptance
def test_the_reference_motor_meets_its_target(tmp_path):
    status, _, checks = run_motor(tmp_path, rig="sim-motor")
    assert status == 0
    assert checks["gain_over_mass_only"].value >= 250
    assert checks["training_duration"].value <= 120


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["sim-rotary", "sim-hard", "sim-jitter"])
def test_the_reference_motors_relatives_pass_on_less_training(tmp_path, name):
    rig = {"extends": name, "motor": {"rig_time_s": 70, "max_indicators": 400}}
    status, run, _ = run_motor(tmp_path, rig=rig)
    trial = run.records[0].trials["unseen_move"]["learned"]
    assert status == 0
    assert (trial.units["position"], trial.units["feedback"]) == (
        ("rad", "N m") if "rotary" in name else ("m", "N")
    )
    assert run.records[0].training["learned"]["passes/lateness"].any() == (name == "sim-jitter")


def test_one_seed_gives_identical_signals_twice(tmp_path, first):
    one, again = first.records[0], run_motor(tmp_path)[1].records[0]
    assert one.checks == again.checks
    for method, trial in one.trials["unseen_move"].items():
        for name, values in trial.items():
            assert np.array_equal(values, again.trials["unseen_move"][method][name])


def test_the_shipped_model_gives_the_force_that_was_sent(first, shipped):
    trial, rig = first.records[0].trials["unseen_move"]["learned"], load_rig("sim-short")
    move = unseen_move(rig.devices["drive"].axis, rig.motor)
    force = FeedforwardModel.load(shipped)(Reference.through(move.position, move.cycle))
    # At the first sample, the drive's model knew how the axis had come there.
    assert force[1:] == pytest.approx(trial["feedforward"][1:], abs=0.4)


class AfterTraining:
    """A plugin that calls `act(world, monkeypatch)` between the fit and the unseen move."""

    def __init__(self, act):
        self.act = act

    @pytest.fixture(autouse=True)
    def after_training(self, learned_feedforward, world, monkeypatch):
        self.act(world, monkeypatch)


@pytest.mark.parametrize(
    "act",
    [
        lambda _, patch: patch.setattr(
            FeedforwardModel, "command", lambda _, move, turns: Command(*[0 * move.position] * 2)
        ),
        lambda world, _: world.change("motor", friction_factor=1.3),
        lambda world, _: world.change("motor", cogging_factor=0.6),
        lambda world, _: world.change("motor", payload_kg=20.0),
    ],
    ids=["feedforward off", "more friction", "less cogging", "payload"],
)
def test_the_bounds_bite(tmp_path, act):
    status, run, checks = run_motor(tmp_path, plugins=[AfterTraining(act)])
    assert status == 1
    assert missed(checks) >= {"rms_tracking_error", "gain_over_mass_only"}
    assert not (run.folder / "models").exists()


@pytest.mark.acceptance
def test_more_friction_fails_verify_while_a_fresh_run_passes(tmp_path, shipped):
    status, run, _ = verify(tmp_path, shipped)
    assert status == 0
    assert not run.records[0].model_names
    status, _, checks = verify(tmp_path, shipped, WORN)
    assert (status, missed(checks)) == (1, {"verified_rms_error"})
    assert run_motor(tmp_path, rig=WORN)[0] == 0


def test_verify_runs_an_exported_table(tmp_path, shipped):
    assert not servobench("export", shipped, "--out", table := tmp_path / "table.csv")
    assert verify(tmp_path, table)[0] == 0
    assert missed(verify(tmp_path, table, WORN)[2]) == {"verified_rms_error"}


@pytest.mark.parametrize(
    ("rig", "cause"),
    [
        ({"extends": "sim-rotary"}, "units"),
        (SHORT | {"drive": {"home_offset_m": -0.061}}, "homing datum"),
        (SHORT | {"drive": {"cycle_s": 0.002}}, "delay"),
        (SHORT | {"motor": {"clamp_fraction": 0.5}}, "clamp"),
    ],
)
def test_a_model_for_another_rig_is_refused_before_the_drive_is_opened(tmp_path, shipped, rig, cause):
    status, run, _ = verify(tmp_path, shipped, rig)
    assert status == EXIT_CODES["bad_input"]
    assert cause in run.records[0].error
    assert not run.records[0].device_identities


def test_a_bad_reference_file_is_refused_before_the_drive_is_opened(tmp_path):
    (tmp_path / "move.csv").write_text("t,x\n0,0\n0.1,0\n0.2,5\n0.3,5\n")
    status, run, _ = run_motor(tmp_path, rig=SHORT | {"motor": {"training_files": ["move.csv"]}})
    assert status == EXIT_CODES["bad_input"]
    assert "move.csv: the position reaches" in run.records[0].error
    assert not run.records[0].device_identities


@pytest.mark.acceptance
def test_users_bring_their_own_learner_by_fixture_or_by_rig_key(tmp_path):
    source = """
        import pytest
        from bench.hil_tests.test_unseen_move import test_unseen_move
        from bench.learn import BSplineNetwork

        @pytest.fixture
        def motor_learner():
            return BSplineNetwork([60, 20])
    """
    _, run, _ = run_motor(tmp_path, source=source)
    with h5py.File(run.records[0].path) as file:
        assert file["models/learned"].attrs["estimator"] == "BSplineNetwork"
    _, run, _ = run_motor(
        tmp_path, rig=SHORT | {"motor": {"learner": "sklearn.linear_model:LinearRegression"}}
    )
    with h5py.File(run.records[0].path) as file:
        assert file["models/learned"].attrs["description"] == "LinearRegression()"


def test_replay_refits_the_learner_and_the_known_terms(first, capsys):
    assert not servobench("replay", first.folder)
    assert capsys.readouterr().out.count("reproduced") == 2


@pytest.mark.acceptance
def test_self_tuning_follows_a_change_and_its_bound_bites_without_it(tmp_path, monkeypatch):
    status, _, checks = run_motor(tmp_path, "--hil-full", select="self_tuning")
    assert status == 0
    assert checks["gain_over_frozen"].value > 10
    monkeypatch.setattr("bench.control.feedforward.SelfTuning.update", lambda *_: None)
    assert "self_tuning_error_ratio" in missed(run_motor(tmp_path, "--hil-full", select="self_tuning")[2])


def test_the_plan_foretells_the_run(first):
    rig, record = load_rig("sim-short"), first.records[0]
    plan = plan_duty(rig.motor, rig.devices["drive"].axis, seed=0, full=False, mass=37.0, friction=35.0)
    raw, trials = record.training["learned"], [t for moves in record.trials.values() for t in moves.values()]
    validation = 3 * 0.04  # its passes are not archived
    travel = validation + sum(
        np.abs(np.diff(x)).sum() for x in (raw["passes/position"], *(t["position"] for t in trials))
    )
    duration = record.checks["training_duration"].value + sum(trial["time"][-1] + 1.7 for trial in trials)
    force = raw["passes/feedforward"] + raw["passes/feedback"]
    assert plan["duration"].values == pytest.approx(duration, rel=0.15)
    assert plan["travel"].values == pytest.approx(travel, rel=0.25)
    assert plan["peak_force"].values == pytest.approx(np.abs(force).max(), rel=0.3)
    assert plan["rms_force"].values == pytest.approx(np.sqrt(np.mean(force**2)), rel=0.3)


@pytest.mark.acceptance
@pytest.mark.alone
def test_the_experiment_passes_on_the_wall_clock_from_another_process(tmp_path):
    with served(tmp_path, "sim-short") as (rig, _):
        status, run, _ = run_motor(tmp_path, rig=rig)
    assert status == 0
    assert run.records[0].trials["unseen_move"]["learned"]["lateness"].any()


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(5))
def test_a_jittery_host_at_4_ms_meets_its_target(tmp_path, seed):
    assert run_motor(tmp_path, rig="sim-jitter", seed=seed)[2]["gain_over_mass_only"].value >= 20


@pytest.mark.acceptance
def test_the_whole_study_meets_the_targets_of_seed_0(tmp_path):
    status, _, checks = run_motor(tmp_path, "--hil-full", select="not mackey", rig="sim-motor")
    assert status == 0
    assert checks["gain_over_mass_only"].value >= 250
    assert checks["gain_over_friction_harmonics"].value >= 50
    assert checks["gain_over_bspline_equal_size"].value >= 3


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(1, 6))
def test_every_seed_meets_the_targets(tmp_path, seed):
    status, _, checks = run_motor(tmp_path, "--hil-full", select=TARGETS, rig="sim-motor", seed=seed)
    assert (status, missed(checks)) == (0, set())
