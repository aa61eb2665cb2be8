"""Two runs side by side."""

import math

import pytest
from command import servobench
from made_runs import BOUNDS, make_run

from bench.bounds import Bound
from bench.errors import EXIT_CODES, SafetyStop
from bench.records import Recorder, load_run
from bench.records.compare import compare_runs


def regressions(before, after, tolerance=None):
    return compare_runs(load_run(before), load_run(after), tolerance).regressions


@pytest.mark.parametrize(
    ("bound", "before", "after", "regressed"),
    [
        (Bound("m", upper=9), 1, 1.09, False),
        (Bound("m", upper=9), 1, 1.11, True),
        (Bound("m", upper=9), 1, 0.1, False),
        (Bound("m", upper=9), -2, -1, True),
        (Bound("m", upper=9), 0, 0, False),
        (Bound("m", upper=9), 0, 1e-9, True),
        (Bound("m", upper=1.02), 1, 1.03, True),
        (Bound("m", upper=9), 1, math.nan, True),
        (Bound("m", upper=9), math.nan, 1, False),
        (Bound("1", lower=1), 10, 8.9, True),
        (Bound("1", lower=1), 10, 30, False),
        (Bound("kg", lower=1, upper=9), 5, 3, True),
        (Bound("kg", lower=1, upper=9), 5, 7, True),
        (Bound("kg", lower=1, upper=9), 8, 5, False),
        (Bound("m", upper=9, tolerance=0.5), 1, 1.4, False),
        (Bound("m", upper=9, tolerance=0.0), 1, 1.001, True),
        (Bound("kg"), 1, 3, False),
    ],
)
def test_the_bound_says_which_way_is_worse(tmp_path, bound, before, after, regressed):
    runs = [make_run(tmp_path, {"x": value}, {"x": bound}) for value in (before, after)]
    assert bool(regressions(*runs)) == regressed


def test_the_command_shows_each_change_and_exits_by_the_tolerance(tmp_path, capsys):
    before, after = make_run(tmp_path), make_run(tmp_path, {"error": 1.3e-6, "gain": 300})
    assert servobench("compare", before, after) == 1
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "error 1 um 1.3 um +30.0% <= 2 um REGRESSION: worse by over 10%" in lines
    assert "gain 200 300 +50.0% >= 100 better" in lines
    assert not any("differ" in line for line in lines)
    assert servobench("compare", before, after, "--tolerance", 0.4) == 0
    for bad in ("nan", "-1"):
        assert servobench("compare", before, after, "--tolerance", bad) == EXIT_CODES["bad_input"]


def test_what_is_lost_is_a_regression(tmp_path):
    before = make_run(tmp_path)
    assert regressions(before, make_run(tmp_path, {"error": 1e-6})) == ["gain: vanished"]
    assert regressions(before, make_run(tmp_path, test="test_other")) == ["test_move did not run"]
    rotary = make_run(tmp_path, bounds=BOUNDS | {"error": Bound("rad", upper=2e-6)})
    assert regressions(before, rotary) == ["error: units changed"]

    after = make_run(tmp_path)
    Recorder(after, "test_stopped").finish("failed", SafetyStop("drive", "following error"))
    Recorder(after, "test_killed")
    (after / "test_torn.h5").write_bytes(b"torn")
    killed, stopped, torn = sorted(regressions(before, after), key=lambda line: (line[0] != "t", line))
    assert killed == "test_killed never finished"
    assert stopped == "test_stopped failed: SafetyStop: drive: following error"
    assert "test_torn.h5 is damaged" in torn


def test_a_name_that_two_tests_share_is_compared_by_test(tmp_path):
    before, after = (
        make_run(tmp_path),
        make_run(tmp_path, {"error": 1.5e-6, "gain": 200}, test="a/b.py::test_move"),
    )
    for folder in (before, after):
        make_run(tmp_path, {"error": 1.5e-6}, test="test_slow", folder=folder)
    assert regressions(before, after) == ["error (test_move): worse by over 10%"]


def test_it_says_how_the_rigs_differ(tmp_path):
    before = make_run(tmp_path, rig="[drive]\ncycle_s = 0.001\nforce_n = 5\n")
    after = make_run(
        tmp_path, rig="# moved\n[drive]\nforce_n = 5\ncycle_s = 0.004\n", seed=3, simulated=False
    )
    comparison = compare_runs(load_run(before), load_run(after))
    assert comparison.differences == [
        "rig: simulated -> real",
        "seed: 0 -> 3",
        "drive.cycle_s: 0.001 -> 0.004",
    ]
    assert "The rigs or settings differ" in comparison.summary()
