"""Running the arm experiments from a test."""

from importlib import resources
from unittest import mock

import pytest
from suite import run_suite

MODULES = (
    "detector_scatter",
    "planar_steps",
    "pose_steps",
    "servo_loop",
    "servo_stability",
    "stereo_steps",
    "verify_servo",
)
EVERYTHING = ""
PLANAR = "(test_planar_steps and not few_poses)"


def run_arm(folder, selection, *arguments, rig="sim-arm", **options):
    """The exit status, the run, and the value of each check by name."""
    if "source" not in options:
        # Not as paths: pytest 8.4 gives files outside its root one node id, and so each other's fixtures.
        others = (
            path
            for path in resources.files("bench.hil_tests").iterdir()
            if path.name.startswith("test_") and path.name[5:-3] not in MODULES
        )
        arguments += tuple(f"--ignore={path}" for path in others)
    with mock.patch("bench.records.report.write_report", create=True):  # slow, and tested elsewhere
        status, run = run_suite(folder, "-q", "-k", selection, *arguments, rig=rig, **options)
    return (
        status,
        run,
        {check.name: check.value for record in run.records for check in record.checks.values()},
    )


def failures(run):
    return {record.test: record.error for record in run.records if record.outcome == "failed"}


class TurnAfterTraining:
    """A plugin that turns the first camera about its own axis once the models are fitted."""

    def __init__(self, degrees):
        self.degrees = degrees

    @pytest.fixture(autouse=True)
    def turn_after_training(self, request, world, monkeypatch):
        trained = request.module._arm.trained

        def trained_and_turned(*arguments):
            result = trained(*arguments)
            world.change("cameras.left", turn_deg=(0, 0, self.degrees))
            return result

        monkeypatch.setattr(request.module._arm, "trained", trained_and_turned)
