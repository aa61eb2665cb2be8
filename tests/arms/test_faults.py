"""Each fault of each arm ends soon, with the arm at rest and an error that says why."""

import pytest
from wire_faults import ARM_FAULTS, arm_run

from bench.errors import RigUnavailable, SafetyStop

# While cruising; then before opening, at rest, speeding up, braking, settling, pausing and in a later move.
POINTS = [1.3, *(pytest.param(t, marks=pytest.mark.acceptance) for t in (None, 0, 0.1, 0.55, 0.7, 0.9, 4.1))]


@pytest.mark.parametrize("after_s", POINTS)
@pytest.mark.parametrize("kind", ARM_FAULTS)
@pytest.mark.parametrize("driver", ["mecademic", "ur"])
def test_fault(tmp_path, driver, kind, after_s):
    error, seconds, seen, traffic = arm_run(tmp_path, driver, kind, after_s)
    assert isinstance(error, RigUnavailable if after_s is None and kind != "unreachable" else SafetyStop)
    assert error.device == "arm"
    assert ARM_FAULTS[kind] in str(error)
    assert seconds < 5
    assert seen["at_rest"]
    assert traffic
    if kind.endswith("_stop"):
        assert seen["stopped_by"] == kind  # nothing has reset it


@pytest.mark.parametrize("driver", ["mecademic", "ur"])
def test_a_stop_after_the_last_move_fails_the_run(tmp_path, driver):
    assert "protective stop" in str(arm_run(tmp_path, driver, "protective_stop", 5.7).error)
    assert arm_run(tmp_path, driver, "protective_stop", 60).error is None
