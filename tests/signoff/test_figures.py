"""The figures of signals whose answers are known."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from bench.bounds import Bound
from bench.control import signoff
from bench.control.loop import Margins
from bench.control.motion import MotorSettings, Planner, hold, join
from bench.control.signoff import SignoffSettings
from bench.devices import Axis, Trial
from bench.errors import BoundMissed, RigFileError
from bench.records import Recorder, load_run
from bench.records.baseline import propose_bounds
from bench.records.compare import compare_runs
from bench.records.report._answers import shown

AXIS = Axis(0.0, 0.5, 0.5, 5.0, 800.0, 1e-3)
MOTOR = MotorSettings()
PLANNER = Planner.of(AXIS, MOTOR)
SETTINGS = SignoffSettings(window_m=1e-6)
SPEC = SETTINGS.on(AXIS)


def trial_of(move, off):
    """A trial whose position is this far from its reference."""
    nothing = np.zeros(len(move.position))
    return Trial(AXIS, move, move.position + off, nothing, nothing, nothing == 0, nothing)


def values(trial, settings=SETTINGS):
    return {name: figure.value for name, figure in signoff.figures_of(trial, settings).items()}


def step_then(tail, direction=1):
    """A step of 0.3 s, then 0.4 s in which the axis is `tail(t)` beyond its target."""
    move = join([PLANNER.move(0.2, end := 0.2 + direction * 0.01, 0.3), hold(end, 0.4, 1e-3)])
    return trial_of(move, direction * np.append(np.zeros(300), tail(np.arange(401) * 1e-3)))


@given(st.floats(2, 100), st.floats(0.002, 0.05), st.sampled_from([1, -1]))
def test_a_decay_settles_at_the_logarithm_of_its_size(size, time_constant, direction):
    found = values(step_then(lambda t: -size * 1e-6 * np.exp(-t / time_constant), direction))
    assert found["settling_time"] == pytest.approx(time_constant * math.log(size) + 5e-4, abs=5.01e-4)
    assert found["step_and_settle_time"] == pytest.approx(0.3 + found["settling_time"])
    assert found["overshoot"] == 0


def test_ringing_has_the_overshoot_of_its_first_peak_and_settles_at_its_last_exit():
    decay, turn = 30.0, 2 * math.pi * 10
    found = values(step_then(lambda t: 50e-6 * np.exp(-decay * t) * np.sin(turn * t), -1))
    first = math.atan2(turn, decay) / turn
    assert found["overshoot"] == pytest.approx(
        50e-6 * math.exp(-decay * first) * math.sin(turn * first), rel=1e-3
    )
    assert 0.118 < found["settling_time"] < 0.15  # the third peak is at 1.3 um, and the fourth at 0.3 um


def test_stability_is_the_rms_about_the_mean():
    found = values(step_then(lambda t: 0.3e-6 + 0.2e-6 * np.sin(2 * np.pi * 50 * t)))
    assert found["position_stability"] == pytest.approx(0.2e-6 / math.sqrt(2))


def test_an_axis_that_never_settles_meets_no_bound(tmp_path):
    """It ends inside the window, but only in passing."""
    trial = step_then(lambda t: 5e-6 * np.sin(2 * np.pi * 10 * t))
    assert signoff.figures_of(trial, SETTINGS)["settling_time"].least
    signoff.take(Recorder(tmp_path, "free"), "step", "learned", trial, SETTINGS)
    record = Recorder(tmp_path, "bounded", bounds={"settling_time": Bound("s", upper=10.0)})
    with pytest.raises(BoundMissed, match="settling_time"):
        signoff.take(record, "step", "learned", trial, SETTINGS)


def test_no_overshoot_is_stated_with_the_encoders_step(tmp_path):
    trial = step_then(lambda t: -1e-6 * np.exp(-t / 0.05))
    trial = replace(trial, position=np.round(trial.position / 1e-7) * 1e-7 - 1e-12)
    signoff.take(record := Recorder(tmp_path, "step"), "step", "learned", trial, SETTINGS)
    (overshoot,) = [check for check in record.checks if check.name == "overshoot"]
    assert (shown(overshoot), overshoot.condition) == ("0 µm", "beyond the target, read in steps of 0.1 um")


def test_a_figure_that_the_feed_forward_spoils_is_pointed_out(tmp_path):
    record = Recorder(tmp_path, "step")
    for method, prefix, size in (("learned", "", 9e-7), ("unaided", "unaided_", 1e-7)):
        trial = step_then(lambda t, size=size: size * np.sin(2 * np.pi * 10 * t))
        signoff.take(record, "step", method, trial, SETTINGS, prefix, ["settling"])
    record.finish("passed")
    notes = load_run(tmp_path).records[0].notes
    assert "overshoot is worse with the feed-forward: 0.9 um, against 0.1 um without." in notes
    assert not [note for note in notes if "settling_time" in note]


def test_a_margin_that_the_noise_hides_is_not_stated_and_meets_no_bound(tmp_path):
    loop = SimpleNamespace(
        margins=Margins(28.0, 1.2, 0.9, 300.0, math.inf, 1.4, 290.0),
        uncertainty=Margins(5.0, 0.2, 0.1, 0.0, math.nan, 1.9, 0.0),
        gain_margin_seen=False,
        frequency=[124.0],
        resonances=[],
    )
    figures = signoff.loop_figures(loop)
    signoff.judge(record := Recorder(tmp_path, "free"), figures)
    assert [check.name for check in record.checks] == ["crossover_frequency", "phase_margin"]
    with pytest.raises(BoundMissed, match="sensitivity_peak"):
        signoff.judge(
            Recorder(tmp_path, "bounded", bounds={"sensitivity_peak": Bound("1", upper=2)}), figures
        )


@given(st.floats(0.02, 0.2), st.sampled_from([5, 10, 25]))
def test_a_sine_gives_its_ripple_and_moving_statistics(speed, hertz):
    move = signoff.scan(AXIS, MOTOR, replace(SPEC, speed=speed))
    off = 3e-6 + 1e-6 * np.sin(2 * np.pi * hertz * move.time)
    found = values(trial_of(move, off), SignoffSettings(average_s=1 / hertz))
    wanted = 1e-6 * 2 * np.pi * hertz * np.sinc(hertz * 0.01) / speed
    assert found["velocity_ripple"] == pytest.approx(wanted, rel=0.01)
    assert found["moving_average_error"] == pytest.approx(3e-6)
    assert found["moving_standard_deviation"] == pytest.approx(1e-6 / math.sqrt(2))


def test_a_move_gives_only_the_figures_that_it_allows():
    found = values(trial_of(PLANNER.move(0.1, 0.4), 0.0))
    assert set(found) == {"rms_error", "peak_error", "moving_average_error", "moving_standard_deviation"}


@given(st.integers(0, 999), st.integers(2, 60))
def test_moving_statistics_match_their_definition(seed, samples):
    error = 1e-3 + 1e-7 * np.random.default_rng(seed).normal(size=200)
    windows = sliding_window_view(error, samples)
    average, deviation = signoff.moving_statistics(error, samples)
    np.testing.assert_allclose(average, windows.mean(axis=1))
    np.testing.assert_allclose(deviation, windows.std(axis=1), atol=1e-12)


def test_the_standards_figures_of_a_worked_case():
    """In um. At the second target s is 1 upwards and 2 downwards, and the means are 2 and -3."""
    up, down = [[1, 1, 1], [1, 2, 3]], [[0, 0.5, 1], [-5, -3, -1]]
    move = signoff.positioning_laps(AXIS, MOTOR, replace(SPEC, targets=2, approaches=3))
    off, laps = np.zeros(len(move.position)), ((up, 0), (up, 1), (down, 1), (down, 0))
    for number, stop in enumerate(signoff.stops(trial_of(move, 0.0), 1e-6)):
        side, target = laps[number % 4]
        off[stop.arrived : stop.left] = 1e-6 * side[target][number // 4]
    found = values(trial_of(move, off))
    assert found["reversal_error"] == pytest.approx(5e-6)
    assert found["unidirectional_repeatability"] == pytest.approx(8e-6)
    assert found["repeatability"] == pytest.approx((2 + 4 + 5) * 1e-6)
    assert found["positioning_error"] == pytest.approx((2 + 2 + 3 + 4) * 1e-6)


@given(st.floats(-3, 1), st.floats(-1, 1.5), st.floats(0.5, 2), st.sampled_from([5e-4, 1e-3, 4e-3]))
def test_the_default_moves_keep_to_the_limits_of_any_axis(travel, quickness, briskness, cycle):
    speed = 10.0 ** (travel + quickness)
    axis = Axis(0.0, 10.0**travel, speed, speed * 10.0**briskness, 100.0, cycle)
    for move in signoff.signoff_moves(axis, MOTOR, SignoffSettings(approaches=2))[:5]:
        assert axis.lower <= move.position.min() <= move.position.max() <= axis.upper
        assert np.abs(np.diff(move.position)).max() <= axis.speed * cycle
        assert np.abs(np.diff(move.position, 2)).max() <= axis.acceleration * cycle**2


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"step_m": 1.0}, "step_m: the usable travel"),
        ({"speed_m_s": 0.6}, "speed_m_s: the axis cannot cruise"),
        ({"window_rad": 1e-6}, "this axis takes window_m"),
        ({"dwell_s": 60, "targets": 100}, "the limit of 3600 s"),
    ],
)
def test_what_cannot_be_run_is_refused(keys, cause):
    with pytest.raises(RigFileError, match=cause):
        signoff.signoff_moves(AXIS, MOTOR, SignoffSettings(**keys))


def test_baseline_bounds_each_figure_on_its_bad_side_and_compare_minds_the_resolution(tmp_path):
    def run(name, phase, settling, bounds=None):
        record = Recorder(tmp_path / name, "test_a", bounds=bounds)
        figures = {
            "phase_margin": (phase, "rad", "higher", 0.01),
            "settling_time": (settling, "s", "lower", 2e-3),
        }
        signoff.judge(record, {name: signoff.Reading(*figure, "") for name, figure in figures.items()})
        record.finish("passed")
        return load_run(tmp_path / name)

    proposed = propose_bounds([run(name, 1.0, 0.0) for name in "abc"], {})
    assert "\nphase_margin = { lower_rad = 0.85," in proposed
    assert "\nsettling_time = { upper_ms = 2.0," in proposed
    bounds = {"phase_margin": Bound("rad", lower=0.5), "settling_time": Bound("s", upper=1.0)}
    before = run("before", 1.0, 0.0, bounds)
    assert not compare_runs(before, run("same", 0.99, 1e-3, bounds)).regressions
    assert len(compare_runs(before, run("worse", 0.8, 5e-3, bounds)).regressions) == 2
