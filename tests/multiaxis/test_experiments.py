"""The experiments on several axes, from the rig file to the report."""

import pytest
from suite import run_suite

from bench.control.multiaxis import JointModel
from bench.records.report import write_report


def test_a_circle_that_does_not_fit_is_refused_before_a_drive_is_opened(tmp_path):
    status, run = run_suite(
        tmp_path,
        "-k",
        "contour or coupled_moves",
        rig={"extends": "sim-xy", "motor": {"circle_radius_m": 0.5}},
    )
    assert status == 4
    assert {record.name: record.outcome for record in run.records} == {
        "test_contour": "failed",
        "test_coupled_moves": "skipped",
    }
    assert all(record.attrs["device_identities"] == "{}" for record in run.records)


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("rig", "picture"),
    [("sim-xy", "Circular test: contour"), ("sim-scara", "Methods side by side: elbow_moves")],
)
def test_the_targets_hold(tmp_path, rig, picture):
    if rig == "sim-scara":
        pytest.importorskip("mujoco")
    status, run = run_suite(tmp_path, rig={"extends": rig, "motor": {"rig_time_s": 150.0}}, seed=2)
    assert status == 0
    (record,) = [record for record in run.records if record.outcome == "passed"]
    assert record.checks["training_duration"].value <= 150
    model = JointModel.load(run.folder / "models" / "joint_feedforward.h5")
    assert all(one.size > 0 for one in model.couplings) == (rig == "sim-scara")
    page = write_report(run).read_text(encoding="utf-8")
    assert picture in page
    assert ("mm radius at" in page) == (rig == "sim-xy")
    assert "own settings can do leaves" in page
    assert "Could not be drawn" not in page
