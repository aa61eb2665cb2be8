"""The packaged arm experiments, through the real drivers, detector and stand-ins."""

import h5py
import numpy as np
import pytest
from arm_suite import EVERYTHING, PLANAR, TurnAfterTraining, failures, run_arm
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from bench.control.servoing import ALL_METHODS, plan_duty
from bench.errors import EXIT_CODES
from bench.rig import load_rig

MISSED = EXIT_CODES["missed_bound"]
SHORT = {"planar_poses": 100, "stereo_poses": 200, "steps": 20, "runs": 3, "path_points": 20}


def short(**tables):
    return {"extends": "sim-arm", **tables, "servo": SHORT | tables.get("servo", {})}


class Odometer:
    """A plugin that adds up the arm's travel and the rig's time."""

    travel = duration = 0.0

    @pytest.fixture(autouse=True)
    def odometer(self, arm, monkeypatch):
        move_to, last = arm.move_to, [arm.pose().position]

        def counted(position):
            self.travel += np.linalg.norm(position - last[0])
            last[0] = position
            return move_to(position)

        monkeypatch.setattr(arm, "move_to", counted)
        yield
        self.duration += arm.clock.now()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    odometer = Odometer()
    return *run_arm(
        tmp_path_factory.mktemp("reference"), EVERYTHING, "--hil-full", plugins=[odometer]
    ), odometer


def record_of(run, test):
    return next(record for record in run.records if record.test.endswith(f"::{test}"))


@pytest.mark.acceptance
def test_the_reference_rig_meets_its_targets(reference):
    status, run, values, _ = reference
    assert (status, failures(run), len(run.records)) == (0, {}, 11)
    assert values["step_gain_over_local_linear"] >= 8
    assert values["local_linear_step_error"] <= 2
    assert values["local_linear_step_position_error"] <= 1.06e-3


@pytest.mark.parametrize(("kind", "cameras", "poses"), [("planar", 1, 331), ("stereo", 2, 600)])
def test_the_record_holds_the_steps_behind_its_checks(reference, kind, cameras, poses):
    record = record_of(reference[1], f"test_{kind}_steps")
    trials = record.trials[f"{kind}_steps"]
    assert set(trials) == set(ALL_METHODS)
    for trial in trials.values():
        assert {name: (trial[name].shape, trial.units[name]) for name in trial} == {
            "start_px": ((200, cameras, 2), "px"),
            "target_px": ((200, cameras, 2), "px"),
            "reached_px": ((200, cameras, 2), "px"),
            "position_error": ((200, 3), "m"),
        }
    miss = np.linalg.norm(trials["learned"]["reached_px"] - trials["learned"]["target_px"], axis=2)
    name = "step_error" if cameras == 1 else "stereo_step_error"
    assert record.checks[name].value == pytest.approx(np.sqrt(np.mean(miss**2)))

    training, model = record.training[f"{kind}_learned"], record.model(f"{kind}_learned")
    assert len(training["X"]) <= poses
    refitted = clone(model).fit(training["X"], training["y"])
    assert refitted.predict(training["X"]) == pytest.approx(model.predict(training["X"]), abs=1e-9)


def test_the_plan_is_on_the_high_side_but_not_far(reference):
    rig, odometer = load_rig("sim-arm"), reference[3]
    plan = plan_duty(rig.servo, rig.devices["arm"].limits, 2, full=True)
    assert odometer.travel < plan["travel"].values < 3.5 * odometer.travel
    assert odometer.duration < plan["duration"].values < 3.5 * odometer.duration
    assert (
        plan_duty(rig.servo, rig.devices["arm"].limits, 1, full=False)["travel"].values
        < plan["travel"].values / 2
    )


@pytest.mark.parametrize("turn_deg", [(0, 0, 2), (2, 0, 0), (0, -2, 0)])
def test_a_knocked_camera_fails_verify_while_a_fresh_run_passes(reference, tmp_path, turn_deg):
    model = f"--hil-model={reference[1].folder / 'models' / 'planar_servo.h5'}"
    rig = short(plant={"cameras": {"left": {"turn_deg": turn_deg}}})
    status, _, values = run_arm(tmp_path, EVERYTHING, model, rig=rig)
    assert status == MISSED
    assert values.get("frozen_step_error", 0) > 0.3 or values["frozen_pick_error"] > 1e-3
    assert run_arm(tmp_path, PLANAR, rig=rig)[0] == 0


def test_an_untouched_rig_passes_verify_in_about_a_minute_without_fitting(reference, tmp_path):
    odometer, model = Odometer(), reference[1].folder / "models" / "planar_servo.h5"
    status, run, _ = run_arm(tmp_path, EVERYTHING, f"--hil-model={model}", plugins=[odometer])
    assert status == 0
    assert [record.model_names for record in run.records] == [[]]
    assert 20 < odometer.duration < 120


def test_verify_refuses_other_camera_settings(reference, tmp_path):
    odometer, model = Odometer(), reference[1].folder / "models" / "planar_servo.h5"
    rig = short(cameras={"left": {"exposure": 90}})
    status, run, _ = run_arm(tmp_path, EVERYTHING, f"--hil-model={model}", rig=rig, plugins=[odometer])
    assert (status, odometer.travel) == (EXIT_CODES["bad_input"], 0)
    assert "exposure" in run.records[0].error


@pytest.mark.parametrize(("slide_m", "expected"), [(0.0, 0), (0.002, MISSED)])
def test_a_stereo_model_is_verified_with_both_cameras(reference, tmp_path, slide_m, expected):
    model = f"--hil-model={reference[1].folder / 'models' / 'stereo_servo.h5'}"
    rig = short(plant={"cameras": {"right": {"offset_m": [0.12 + slide_m, 0, 0]}}}, servo={"verify_steps": 5})
    status, _, values = run_arm(tmp_path, EVERYTHING, model, rig=rig)
    assert (status, values["frozen_stereo_pick_error"] > 1e-3) == (expected, bool(slide_m))


def test_each_bound_bites_with_the_camera_turned_after_training(tmp_path):
    selection = f"{PLANAR} or stereo_steps or servo_loop"
    status, run, _ = run_arm(tmp_path, selection, rig=short(), plugins=[TurnAfterTraining(5)])
    missed = {name for record in run.records for name, check in record.checks.items() if not check.passed}
    assert status == MISSED
    assert missed >= {
        "step_error",
        "step_position_error",
        "step_gain_over_local_linear",
        "local_linear_step_error",
        "stereo_step_error",
        "stereo_step_position_error",
        "extra_steps",
        "path_error",
        "path_peak_error",
    }


def test_a_camera_turned_far_fails_the_contraction_bound_and_is_not_servoed(tmp_path):
    _, run, values = run_arm(
        tmp_path, "servo_loop or servo_stability", rig=short(), plugins=[TurnAfterTraining(70)]
    )
    assert min(values["contraction_bound"], values["local_linear_contraction_bound"]) > 1
    assert record_of(run, "test_contraction").category == "missed_bound"
    for test in ("test_closed_loop", "test_image_path"):
        assert "refusing to servo" in record_of(run, test).error
        assert not record_of(run, test).trials


def datasets(run):
    found = {}
    for record in run.records:
        with h5py.File(record.path) as file:
            names = []
            file.visit(names.append)
            for name in names:
                if isinstance(file[name], h5py.Dataset):
                    found[record.test, name] = np.asarray(file[name]).tobytes()
    return found


@pytest.mark.acceptance
def test_a_seed_repeats_exactly_and_another_does_not(tmp_path):
    first, second = (run_arm(tmp_path, EVERYTHING, rig=short(), seed=3)[1] for _ in range(2))
    assert len(datasets(first)) > 100
    assert datasets(first) == datasets(second)
    other = run_arm(tmp_path, PLANAR, rig=short(), seed=4)[1]
    steps = [record_of(run, "test_planar_steps").trials["planar_steps"]["learned"] for run in (first, other)]
    assert np.abs(steps[0]["target_px"] - steps[1]["target_px"]).mean() > 50


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["sim-ur", "sim-fixed-camera"])
def test_every_experiment_passes_with_only_the_rig_file_changed(tmp_path, name):
    rig = {"extends": name, "servo": SHORT | {"stereo_poses": 300, "steps": 80}}
    status, run, _ = run_arm(tmp_path, EVERYTHING, "--hil-full", rig=rig)
    assert (status, failures(run), len(run.records)) == (0, {}, 11)


@pytest.mark.parametrize("kind", ["blob", "aruco"])
def test_other_targets_steer_too(tmp_path, kind):
    rig = short(target={"kind": kind}, plant={"scene": {"target": kind}})
    rig["bounds"] = {"image_coverage": {"lower": 0.6}, "step_gain_over_local_linear": False}
    status, run, _ = run_arm(tmp_path, PLANAR, rig=rig)
    assert (status, failures(run)) == (0, {})


def test_one_camera_skips_only_the_stereo_experiment(tmp_path):
    status, run, values = run_arm(tmp_path, f"{PLANAR} or stereo", rig=short(cameras={"right": False}))
    assert status == 0
    assert "step_error" in values
    assert all("stereo" in record.test for record in run.records if record.outcome == "skipped")
    assert "stereo_step_error" not in values


def test_no_bound_is_asserted_below_the_noise(tmp_path):
    jitter = {"jitter_px": 0.7}
    rig = short(plant={"cameras": {"left": jitter, "right": jitter}})
    _, run, values = run_arm(tmp_path, EVERYTHING, rig=rig)
    assert values["detector_scatter"] == pytest.approx(0.7, rel=0.25)
    for test in ("test_planar_steps", "test_stereo_steps", "test_closed_loop", "test_image_path"):
        record = record_of(run, test)
        assert (record.category, record.checks) == ("bad_input", {})
        assert "scatter" in record.error


def test_a_target_that_stays_hidden_leaves_its_frame_in_the_record(tmp_path):
    fault = {"device": "cameras.left", "kind": "hidden_target", "at_s": 50}
    status, run, _ = run_arm(tmp_path, PLANAR, rig=short(plant={"faults": [fault]}))
    assert status != 0
    assert run.records[0].error.startswith("TargetNotFound: cameras.left")
    assert [frame["image"].shape for frame in run.records[0].frames.values()] == [(768, 1024)]


def test_the_rig_file_can_name_the_learner(tmp_path):
    status, run, values = run_arm(
        tmp_path, PLANAR, rig=short(servo={"learner": "sklearn.linear_model:LinearRegression"})
    )
    assert status == MISSED
    assert values["step_error"] == pytest.approx(values["affine_step_error"], rel=0.3)
    assert not (run.folder / "models" / "planar_servo.h5").exists()


def test_a_fixture_can_replace_the_learner(tmp_path):
    source = """
        import pytest
        from sklearn.linear_model import LinearRegression
        from bench.hil_tests.test_planar_steps import test_planar_steps

        @pytest.fixture
        def servo_learner():
            return LinearRegression()
    """
    _, run, _ = run_arm(tmp_path, PLANAR, rig=short(), source=source)
    with h5py.File(run.records[0].path) as file:
        assert file["models/planar_learned"].attrs["description"] == repr(LinearRegression())
