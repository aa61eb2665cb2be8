"""The moves of several axes keep their limits, and the contour error is the distance from the path."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.control.motion import MotorSettings, Planner
from bench.control.multiaxis import Contour, ContourTrial, check_budget, plan_together, unseen_moves
from bench.control.multiaxis._collect import _better_in_both_halves
from bench.control.multiaxis._moves import restart_pass, training_passes, validation_pass
from bench.devices import Axis, Reference, Trial
from bench.errors import InputError
from bench.records import Recorder, load_run
from bench.records.report._page import render
from bench.records.report._sketches import sketches

SETTINGS = MotorSettings()
TABLE = (Axis(0.0, 0.3, 0.5, 5.0, 700.0, 0.002), Axis(-0.1, 0.1, 0.6, 8.0, 300.0, 0.002))
CONTOUR = Contour.draw(TABLE, SETTINGS)
IDEAL = np.column_stack([one.position for one in CONTOUR.references])

axes = st.builds(
    lambda travel, crossing, ramp: Axis(
        1.0, 1 + travel, travel / crossing, travel / crossing / ramp, 100.0, 0.002
    ),
    st.floats(0.02, 1),
    st.floats(0.2, 2),
    st.floats(0.02, 0.5),
)


def assert_within_limits(references, axes):
    assert len({len(one.position) for one in references}) == 1
    for one, axis in zip(references, axes, strict=True):
        seen = Reference.through(one.position, axis.cycle)
        assert axis.lower <= seen.position.min() <= seen.position.max() <= axis.upper
        assert np.abs(seen.velocity).max() <= axis.speed
        assert np.abs(seen.acceleration).max() <= 0.75 * axis.acceleration


@settings(max_examples=15)
@given(st.lists(axes, min_size=2, max_size=3), st.integers(0, 1000))
def test_every_move_keeps_every_limit(axes, seed):
    planners = [Planner.of(axis, SETTINGS) for axis in axes]
    contour = Contour.draw(axes, SETTINGS, seed)
    judged = [validation_pass(planners), unseen_moves(axes, SETTINGS, seed), contour.references]
    judged.append(restart_pass(planners, judged[0]))
    for references in [*islice(training_passes(planners), 5), *judged]:
        assert_within_limits(references, axes)
    ideal = np.column_stack([one.position for one in contour.references[:2]])
    assert np.abs(contour.error(ideal)).max() < 1e-12


@pytest.mark.parametrize(("errors", "better"), [((0.5, 0.5), True), ((1.1, 0.0), False), ((0.0, 1.1), False)])
def test_a_model_must_do_better_at_each_start_after_a_rest(errors, better):
    planners = [Planner.of(axis, SETTINGS) for axis in TABLE]
    move = restart_pass(planners, validation_pass(planners))[0]
    moving = np.diff(move.position, append=move.position[-1]) != 0
    starts = np.flatnonzero(np.diff(moving.astype(int)) > 0)

    def trial(sizes):
        error, nothing = np.zeros((2, len(moving)))
        error[starts + 10] = sizes
        return Trial(TABLE[0], move, move.position - 1e-6 * error, nothing, nothing, nothing == 0, nothing)

    assert _better_in_both_halves(trial(errors), trial((1, 1)), len(moving)) == better


def test_in_training_no_axis_tells_what_another_does():
    passes = islice(training_passes([Planner.of(TABLE[0], SETTINGS)] * 3), 15)
    accelerations = np.hstack([[one.acceleration for one in references] for references in passes])
    assert np.abs(np.corrcoef(accelerations) - np.eye(3)).max() < 0.2


def test_lag_along_the_path_is_no_contour_error_and_a_larger_path_is():
    assert np.abs(CONTOUR.error(np.vstack([IDEAL[:1]] * 5 + [IDEAL[:-5]]))).max() < 1e-7
    error = CONTOUR.error(CONTOUR.centre + 1.001 * (IDEAL - CONTOUR.centre))
    assert error[: CONTOUR.on_circle] == pytest.approx(0.001 * CONTOUR.radius)
    assert 0 < error[CONTOUR.on_circle :].min() < error.max() <= 0.001001 * CONTOUR.radius


def with_backlash(play):
    """The first axis trails its motor by `play` in either direction."""
    trials = []
    for axis, one, gap in zip(TABLE, CONTOUR.references, (play, 0.0), strict=True):
        zeros = np.zeros(len(one.position))
        trials.append(
            Trial(axis, one, one.position - gap * np.sign(one.velocity), zeros, zeros, zeros == 0, zeros)
        )
    return ContourTrial(CONTOUR, trials)


def test_play_in_one_axis_shows_at_its_own_reversals():
    spikes = np.abs(with_backlash(1e-5).spikes)
    assert spikes[:, [0, 2]] == pytest.approx(1e-5, rel=0.01)
    assert spikes[:, [1, 3]] == pytest.approx(1e-5 * np.sin(np.radians(20)), rel=0.05)


def test_a_contour_is_archived_by_sample_and_axis_and_drawn(tmp_path):
    record = Recorder(tmp_path, "test_contour", rig="", rig_name="table", simulated=True, seed=0, bounds={})
    for method, play in (("learned", 1e-6), ("mass_only", 2e-5)):
        record.trial("contour", method, with_backlash(play))
    record.finish("passed")
    (loaded,) = load_run(tmp_path).records
    stored = loaded.trials["contour"]["learned"]
    assert stored["reference"] == pytest.approx(IDEAL)
    assert stored["position"].shape == (len(stored["time"]), 2)
    pictures = [render(sketch) for sketch in sketches(loaded)]
    assert [(one.title, bool(one.source)) for one in pictures] == [
        ("Circular test: contour", True),
        ("Contour error: contour", True),
    ]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"circle_radius_m": 0.2}, "radius must be above 0 and at most 0.096 m"),
        ({"circle_radius_m": 0.01, "circle_speed_m_s": 0.4}, "speed must be above 0 and at most 0.1 m/s"),
        ({"circle_speed_m_s": 1e-6}, "would take"),
        ({"rig_time_s": 30.0}, "covering these axes once takes"),
        ({"learning": "iterative"}, "for a rig of one drive"),
    ],
)
def test_settings_that_will_not_do_are_refused_before_anything_moves(keys, cause):
    with pytest.raises(InputError, match=cause):
        plan_together(TABLE, MotorSettings(**keys), seed=0)


def test_too_many_axes_are_refused():
    with pytest.raises(InputError, match="2 to 8 drives, not 10"):
        check_budget(TABLE * 5, SETTINGS)
