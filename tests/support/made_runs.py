"""Runs written straight through the recorder, with no rig."""

import itertools

from bench.bounds import Bound
from bench.errors import BoundMissed
from bench.records import Recorder

BOUNDS = {"error": Bound("m", upper=2e-6), "gain": Bound("1", lower=100.0)}

_numbers = itertools.count()


def make_run(parent, values=None, bounds=BOUNDS, test="test_axis.py::test_move", folder=None, **details):
    """A run of one test that measures these values. Returns its folder."""
    folder = folder or parent / f"run{next(_numbers):05}"
    record = Recorder(folder, test, bounds=bounds, **{"simulated": True} | details)
    try:
        with record.together():
            for name, value in ({"error": 1e-6, "gain": 200.0} if values is None else values).items():
                record.measure(name, value)
    except BoundMissed as error:
        record.finish("failed", error)
    else:
        record.finish("passed")
    return folder
