"""What the last cycles before a stop suggest about its cause."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _cycle as c
from . import _objects as o
from ._settings import Cia402Settings

STANDS_STILL = "the position stands still under force: the axis is blocked or its encoder frozen"
_CYCLES = 9
_PUSHING = 0.2  # of the force limit


def symptom(log: Iterable[tuple[Any, ...]], settings: Cia402Settings, force_step: float) -> str:
    """Empty if they show nothing unusual. The drive's own error code cannot tell these cases apart."""
    powered = [row for row in log if len(row) > c.FORCE and row[c.STATUS] >= 0 and row[c.STATUS] & 4]
    if len(powered) < _CYCLES:
        return ""
    rows, axis = np.array(powered[-_CYCLES:]), settings.axis
    steps, force = np.diff(rows[:, c.POSITION]) / settings.counts, rows[:, c.FORCE].mean() * force_step
    if abs(steps[-1]) > settings.following_error + 10 * axis.speed * axis.cycle:
        return f"the position jumped by {steps[-1]:.4g} {axis.position_units}, as when the counter wraps"
    if int(rows[-1, c.STATUS]) & o.INTERNAL_LIMIT:
        return "the drive is at a limit switch or an internal limit"
    if abs(force) < _PUSHING * axis.force:
        return ""
    if abs(steps[-3:]).max() < 1e-3 * axis.speed * axis.cycle:
        return STANDS_STILL
    if steps[-1] * force < 0 and (steps[-1] - steps[0]) * force < 0:
        return "the axis speeds up against its force: the encoder may be reversed"
    return ""
