"""Each camera fault at several points of a real experiment: it fails by name, with the arm at rest.

Run with `-s` to print the rows of the table in docs/results/vision.md.
"""

import pytest
from suite import run_suite

CAUSES = {
    "frozen": "frozen",
    "dropped": "dropped",
    "resolution": "1024 x 768",
    "hidden_target": "dark disc",
}
# Seconds of rig time.
POINTS = {"start": 0, "homing": 3, "exploring": 40, "stepping": 600}
LONGEST_S = 15


class KeepWorld:
    @pytest.fixture(autouse=True)
    def _keep(self, world):
        self.world = world


@pytest.mark.parametrize("fault", CAUSES)
@pytest.mark.parametrize(
    "point", [p if p == "exploring" else pytest.param(p, marks=pytest.mark.acceptance) for p in POINTS]
)
def test_a_camera_fault_ends_the_experiment(tmp_path, fault, point):
    rig = {
        "extends": "sim-arm",
        "cameras": {"left": {"width_px": 1024, "height_px": 768}},
        "plant": {"faults": [{"device": "cameras.left", "kind": fault, "at_s": POINTS[point]}]},
    }
    kept = KeepWorld()
    status, run = run_suite(tmp_path, "-k", "test_planar_steps and not few", rig=rig, plugins=[kept])

    (record,) = run.records
    took = kept.world.clock.now() - POINTS[point]
    print(f"\nROW | {fault} | {point} | {took:.1f} | {record.category} | {record.error} |")
    assert status != 0
    assert not run.passed
    assert "cameras.left" in record.error
    assert CAUSES[fault] in record.error
    assert 0 < took < LONGEST_S
    assert kept.world.observe()["arm"]["at_rest"]
    assert record.traffic["cameras.left"]
    assert bool(record.frames) == (fault == "hidden_target")
