"""The user's own references, from a table of time and position."""

import math
import os

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import convolve, windows

from bench.devices import Axis, Reference
from bench.errors import InputError
from bench.records.logs import read_table
from bench.signals import Array

MAX_DURATION_S = 600.0
_WIDEST_STEP_S = 0.1


def read_reference(path: str | os.PathLike[str], axis: Axis, jerk_time: float = 0.05) -> Reference:
    """The file's motion at the axis's cycle, checked against its limits.

    It is averaged over `jerk_time`, which limits its jerk and keeps rounded digits out of its acceleration.
    """
    time, position = _read_samples(path, axis)
    cycle = axis.cycle
    grid = np.minimum(np.arange(math.ceil(time[-1] / cycle - 1e-6) + 1) * cycle, time[-1])
    window = windows.hann(2 * max(round(jerk_time / cycle / 2), 1) + 3)
    resampled = np.pad(CubicSpline(time, position, bc_type="clamped")(grid), len(window), mode="edge")
    resampled = np.clip(resampled, position.min(), position.max())
    smooth = np.clip(
        convolve(resampled, window / window.sum(), "valid", "direct"), position.min(), position.max()
    )
    velocity = np.gradient(smooth, cycle)
    acceleration = np.pad(np.diff(smooth, 2) / cycle**2, 1)

    units = axis.position_units
    for name, values, low, high, per in (
        ("position", smooth, axis.lower, axis.upper, ""),
        ("speed", np.abs(velocity), 0, axis.speed, "/s"),
        ("acceleration", np.abs(acceleration), 0, axis.acceleration, "/s^2"),
    ):
        worst = int(np.argmax(np.maximum(low - values, values - high)))
        if not low <= values[worst] <= high:
            raise InputError(
                f"{path}: the {name} reaches {values[worst]:.4g} {units}{per} near "
                f"{max(worst - len(window) // 2, 0) * cycle:.2f} s, outside the rig's {low:g} to {high:g}. "
                'A reference runs from rest to rest, in SI units unless a heading says otherwise: "position_mm"'
            )
    return Reference(smooth, velocity, acceleration, cycle)


def _read_samples(path: str | os.PathLike[str], axis: Axis) -> tuple[Array, Array]:
    table = read_table(path)
    others = [column for column in table.columns if not column.is_time]
    column = (others[0] if len(others) == 1 else table.column("position")).si()
    if column.units not in ("", axis.position_units):
        raise InputError(
            f"{path}: {column.heading!r} has the unit {column.units!r}: not a position in {axis.position_units}"
        )
    if (time := table.time(column)) is None:
        raise InputError(f"{path} needs one column named time; its columns are {', '.join(table.names)}")
    rows = np.column_stack([time, column.values])
    rows = rows[~np.isnan(rows).all(axis=1)]
    if (holes := np.flatnonzero(np.isnan(rows).any(axis=1))).size:
        raise InputError(f"{path}: sample {holes[0] + 1} has no time or no position")
    if len(rows) < 4 or not np.ptp(rows[:, 1]):
        raise InputError(f"{path} holds no motion: it needs at least four samples, at different positions")
    time, position = rows[:, 0] - rows[0, 0], rows[:, 1]
    step = np.diff(time)
    if step.min() <= 0:
        raise InputError(f"{path}: the time does not rise at sample {np.argmax(step <= 0) + 2}")
    unit = 'If its time is not in seconds, say so in the heading: "time_ms"'
    if time[-1] > MAX_DURATION_S:
        raise InputError(f"{path} lasts {time[-1]:g} s, and the limit is {MAX_DURATION_S:g} s. {unit}")
    if step.max() > _WIDEST_STEP_S * 1.001:
        raise InputError(
            f"{path}: {step.max():g} s pass before sample {np.argmax(step) + 2}, which leaves the motion "
            f"between to guesswork. Give a sample at least every {_WIDEST_STEP_S:g} s. {unit}"
        )
    return time, position
