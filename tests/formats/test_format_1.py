"""Files of format 1, which every later release must open whole. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

from bench.control.feedforward import FeedforwardModel
from bench.control.servoing import PlanarModel
from bench.records import Check, load_record
from bench.rig import load_rig

HERE = Path(__file__).parent


def test_the_record():
    record = load_record(HERE / "record.h5")
    assert (record.outcome, record.simulated, record.seed) == ("passed", True, 3)
    assert record.device_identities["drive"]["stand_in"]
    assert record.checks == {"error": Check("error", 5e-7, "m", passed=True, upper=1e-6, tolerance=0.2)}
    trial = record.trials["unseen_move"]["learned"]
    assert (trial["position"].tolist(), trial.units["position"]) == ([0, 1e-6], "m")
    assert trial.attrs == {"rms_error": 5e-7}
    assert record.training["svls"]["X"].shape == (40, 1)
    assert record.data["curve"]["error"].tolist() == [2, 1]
    assert record.frames["target"]["image"].trace() == 3
    assert record.traffic == {"drive": ["080"]}


@pytest.mark.parametrize("name", ["local_linear", "bspline", "svls", "lssvm"])
def test_an_estimator(name):
    """Each was fitted to x squared on [0, 1]."""
    model = load_record(HERE / "record.h5").model(name)
    assert model.predict([[0.3], [0.9]]) == pytest.approx([0.09, 0.81], abs=0.02)
    assert model.compile()(np.array([0.5])) == pytest.approx(0.25, abs=0.02)
    assert model.outside([[0.5], [2.0]]).tolist() == [False, True]


def test_the_shipped_models():
    assert FeedforwardModel.load(HERE / "feedforward.h5").force(0.02, 0.1, 0.5) == pytest.approx(72.3781965)
    move = PlanarModel.load(HERE / "planar_servo.h5").move([500, 400], [530, 360])
    assert move == pytest.approx([-0.02033134, -0.01480774, 0], abs=1e-7)


def test_the_rig_file():
    rig = load_rig(HERE / "rig.toml")
    assert list(rig.devices) == ["supply", "drive", "arm", "operator", "cameras.left", "cameras.right"]
    assert (rig.devices["drive"].axis.upper, rig.devices["arm"].limits.step_m) == (0.45, 0.15)
    assert rig.bounds["step_position_error"].upper == pytest.approx(1e-4)
