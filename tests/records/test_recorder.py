"""What a record holds, and when a check fails."""

import tomllib

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.bounds import Bound
from bench.errors import BoundMissed, InputError, RecordError
from bench.records import Recorder, load_record, load_run, quantity
from bench.records._check import judge
from bench.records.baseline import propose_bounds
from bench.signals import Signal


@pytest.fixture
def record(tmp_path):
    return Recorder(tmp_path, "test_a.py::test_b[x/y]", bounds={"error": Bound("m", upper=1e-6)}, seed=3)


def test_a_record_opens_with_h5py_alone(record):
    record.trial("move", "learned", {"time": Signal([0, 1.0], "s")}, passes=2)
    record.check("error", 5e-7)
    record.finish("passed")
    assert [path.name for path in record.path.parent.iterdir()] == ["test_b_x_y.h5"]
    with h5py.File(record.path) as file:
        assert (file.attrs["format_version"], file.attrs["outcome"], file.attrs["seed"]) == (1, "passed", 3)
        assert file["trials/move/learned/time"].attrs["units"] == "s"
        expected = {"value": 5e-7, "units": "m", "upper": 1e-6, "passed": True, "required": True}
        assert dict(file["checks/error"].attrs) == expected


@pytest.mark.parametrize(
    "value", [2e-6, np.nan, -np.inf, None, [], [0, np.nan], [0, 2e-6], np.ma.masked_all(2)], ids=repr
)
def test_a_check_fails_and_is_stored(record, value):
    with pytest.raises(BoundMissed, match="error"):
        record.check("error", value)
    assert not load_record(record.path).checks["error"].passed


def test_only_a_measurement_may_lack_a_bound(record):
    record.measure("gain", 3.0)
    with pytest.raises(BoundMissed, match="no bound"):
        record.check("eror", 0.0)
    with pytest.raises(BoundMissed, match="outside"):
        record.measure("error", 1.0)
    with pytest.raises(BoundMissed, match="no finite value"):
        record.measure("gain", np.nan)


def test_a_limit_in_the_test_and_one_in_the_rig_file_both_hold(record):
    record.check("error", 5e-7, "m", lower=0, upper=1.0)
    for value, upper in ((2e-6, 1.0), (5e-7, 1e-7)):
        with pytest.raises(BoundMissed):
            record.check("error", value, "m", upper=upper)


def test_a_baseline_proposes_no_bound_that_is_idle(tmp_path):
    for number, gain in enumerate((150, 200, 260)):
        record = Recorder(tmp_path / str(number), "test_a", asserting=False)
        record.check("gain", gain)
        record.check("limited_in_the_test", 2.0, lower=1)
    text = propose_bounds(list(map(load_run, tmp_path.iterdir())), {"gain": Bound("1", lower=1)})
    bounds = tomllib.loads(text)["bounds"]
    assert list(bounds) == ["gain"]
    assert 0 < bounds["gain"]["lower"] < 150


def test_a_bound_in_other_units_is_refused(record):
    with pytest.raises(InputError, match="is in 'm', but the test measures it in 'rad'"):
        record.check("error", 0.0, "rad")


def test_checks_together_are_all_stored(record):
    with pytest.raises(BoundMissed, match=r"a is 2.*b is 0"), record.together():  # noqa: PT012
        record.check("a", 2, upper=1)
        record.check("b", 0, lower=1)
        record.check("c", 0, upper=1)
    assert [check.passed for check in load_record(record.path).checks.values()] == [False, False, True]


@given(st.lists(st.floats(-10, 10), min_size=1), st.none() | st.floats(-10, 0), st.floats(0, 10))
def test_an_array_passes_exactly_when_every_element_does(values, lower, upper):
    check = judge("x", values, Bound("1", lower, upper), required=True)
    assert check.passed == all(v <= upper and (lower is None or v >= lower) for v in values)
    assert check.value in values


def test_nothing_is_overwritten(record, tmp_path):
    for k in range(7):
        record.trial("move", "learned", {"x": ([k], "m")})
    trials = load_record(record.path).trials["move"]
    assert {name: trial["x"][0] for name, trial in trials.items()} == {"learned": 0} | {
        f"learned#{k + 1}": k for k in range(1, 7)
    }
    assert Recorder(tmp_path, "other.py::test_b[x/y]").path != record.path


def test_a_refused_entry_leaves_no_trace_and_loses_nothing(record):
    record.trial("move", "first", {"x": ([1], "m")})
    with pytest.raises(InputError, match="with its units"):
        record.trial("move", "bad", {"x": [1, 2]})
    with pytest.raises(TypeError):
        record.trial("move", "bad", {"x": ([1], "m"), "y": ([object()], "m")})
    record.trial("move", "second", {"x": ([2], "m")})
    assert list(load_record(record.path).trials["move"]) == ["first", "second"]


def test_a_damaged_or_newer_record_gets_a_clear_error(record, tmp_path):
    record.finish("passed")
    (tmp_path / "cut.h5").write_bytes(record.path.read_bytes()[:900])
    run = load_run(tmp_path)
    assert not run.passed
    assert "damaged" in run.damaged[tmp_path / "cut.h5"]
    with h5py.File(record.path, "a") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(RecordError, match="format 2"):
        load_record(record.path)


@pytest.mark.parametrize(
    ("value", "units", "text"),
    [
        (3.5e-7, "m", "0.35 um"),
        (0.00106, "m", "1.06 mm"),
        (0, "m", "0 m"),
        (250.04, "1", "250"),
        (2, "px", "2 px"),
    ],
)
def test_quantities_read_naturally(value, units, text):
    assert quantity(value, units) == text
