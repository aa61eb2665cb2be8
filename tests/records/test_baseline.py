"""Proposing bounds from repeats."""

from bench.records import Recorder, load_run
from bench.records.baseline import propose_bounds


def test_an_unaided_figure_that_no_rig_bounds_is_offered_as_a_comment(tmp_path):
    for name in "abc":
        record = Recorder(tmp_path / name, "test_a")
        record.measure("unaided_crossover_frequency", 20.0, "Hz", better="higher")
        record.finish("passed")
    proposed = propose_bounds([load_run(tmp_path / name) for name in "abc"], {})
    assert "\n# unaided_crossover_frequency = { lower_hz = 17.0," in proposed
