"""Regression tasks of the kinds that users bring, in two halves.

The learners' defaults are developed on `DEVELOPMENT`. `HELD_OUT` is run only to report: whoever changes a
default because of one of its tasks must move that task over and write a new one.

A simulated task has noise on its training targets only, so its test error is the distance to the truth.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bench.learn.mackey_glass import Split

from . import _development, _held_out

Half = tuple[list[Callable[[Generator], Split]], list[Callable[[Path], Split]]]  # simulated, measured

DEVELOPMENT: Half = _development.SIMULATED, _development.MEASURED
HELD_OUT: Half = _held_out.SIMULATED, _held_out.MEASURED


def tasks(half: Half, folder: Path | None, seed: int = 0) -> dict[str, Split]:
    """The tasks by name. The measured ones need the `folder` of outside data."""
    simulated, measured = half
    found = {make.__name__: make(np.random.default_rng(seed)) for make in simulated}
    return found | {make.__name__: make(folder) for make in measured if folder}
