"""Refitting from the archive."""

import re

import h5py
import numpy as np
import pytest
from command import servobench
from made_runs import make_run
from sklearn.linear_model import Ridge

from bench.errors import EXIT_CODES
from bench.learn import BSplineNetwork, LocalLinearNetwork, load
from bench.records import Recorder


@pytest.fixture
def run(tmp_path):
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(-1, 1, (600, 2)), rng.uniform(0.1, 3, 600)
    y = np.sin(3 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.01, 600)
    record = Recorder(tmp_path / "run", "test_fit")
    learners = {
        "local": LocalLinearNetwork(max_models=4, random_state=0),
        "spline": BSplineNetwork(8),
        "own": Ridge(),
    }
    for name, learner in learners.items():
        record.training(name, {"X": (X, "m"), "y": (y, "N"), "sample_weight": (weights, "1")})
        record.model(name, learner.fit(X, y, sample_weight=weights))
    record.finish("passed")
    return record.path.parent


def held_out(output):
    return [float(error) for error in re.findall(r"(?:archived|tried) +(\S+) N", output)]


def test_the_archived_models_are_reproduced(run, capsys):
    assert servobench("replay", run) == 0
    output = capsys.readouterr().out
    assert output.count(" reproduced;") == 2
    assert "test_fit/own: skipped" in output


def test_a_model_that_its_data_do_not_give_is_reported(run, capsys):
    with h5py.File(run / "test_fit.h5", "r+") as file:
        file["training/spline/y"][:10] += 0.01
    assert servobench("replay", run) == 1
    assert re.search("spline: .* DIFFERS", capsys.readouterr().out)


def test_other_settings_are_judged_beside_the_archived_ones(run, capsys, tmp_path):
    archive = (run / "test_fit.h5").read_bytes()
    assert servobench("replay", run, "--set", "max_models=30", "--out", tmp_path / "out") == 0
    output = capsys.readouterr().out
    archived, tried = held_out(output)
    assert tried < archived / 2
    assert "spline: skipped, BSplineNetwork has no setting 'max_models'" in output
    assert load(tmp_path / "out/test_fit.local.h5").n_models_ > 4
    assert (run / "test_fit.h5").read_bytes() == archive


def test_another_learner_can_be_tried_where_the_model_was_foreign(run, capsys):
    assert servobench("replay", run, "--model", "own", "--learner", "bspline") == 0
    (tried,) = held_out(capsys.readouterr().out)
    assert tried < 0.03


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--model", "locel"], "did you mean 'local'"),
        (["--set", "nothing=1"], "no setting 'nothing'"),
        (["--out", "."], "belongs to the archived run"),
    ],
)
def test_bad_input_is_named(run, capsys, monkeypatch, words, cause):
    monkeypatch.chdir(run)
    assert servobench("replay", run, *words) == EXIT_CODES["bad_input"]
    assert cause in capsys.readouterr().err


def test_nothing_replayed_or_a_damaged_record_is_no_success(run, tmp_path):
    assert servobench("replay", make_run(tmp_path)) == EXIT_CODES["bad_input"]
    (run / "torn.h5").write_bytes(b"torn")
    assert servobench("replay", run) == EXIT_CODES["bad_input"]
