"""The user's own references, from a table of time and position."""

import math
import os

import numpy as np
from scipy.interpolate import CubicSpline

from bench.devices import Axis, Reference
from bench.errors import InputError
from bench.records.logs import ColumnTerms, Table, read_table
from bench.signals import Array

from ._settings import MotorSettings

MAX_DURATION_S = 600.0
_WIDEST_STEP_S = 0.1
_SAME_TIME = 1e-3  # of a cycle: stamps this close to the cycle's grid are on it
_ROUNDING = 1 + 1e-6
_UNROUNDING_WINDOWS = (7, 11, 17, 25, 41, 65, 101)  # samples


def own_reference(path: str | os.PathLike[str], axis: Axis, settings: MotorSettings) -> Reference:
    """A file that the rig names, read with the rig's `reference_` keys."""
    return read_reference(
        path,
        axis,
        settings.reference_smoothing_s,
        column=settings.reference_column,
        time=settings.reference_time,
        rate=settings.reference_rate_hz,
        decimal=settings.reference_decimal,
    )


def read_reference(
    path: str | os.PathLike[str],
    axis: Axis,
    smoothing: float = 0.0,
    *,
    column: str | None = None,
    time: str | None = None,
    rate: float | None = None,
    decimal: str | None = None,
) -> Reference:
    """The file's motion as given, at the axis's cycle. One that breaks a limit of the axis is refused.

    `smoothing`, in s, averages it over that time, which lengthens it by as much. `column` is a term for the
    position, as in `servobench fit`, and `time`, `rate` (Hz) and `decimal` are that command's options.
    """
    stamps, given, digit = _read_samples(
        ColumnTerms(read_table(path, decimal), time, rate, si=True), column, axis
    )
    position, unrounded = (
        _smoothed(_at_cycle(stamps, values, axis.cycle), smoothing, axis.cycle)
        for values in (given, _unrounded(stamps, given, digit))
    )
    _check_limits(str(path), position, unrounded, axis, digit)
    slopes = Reference.through(unrounded, axis.cycle)
    return Reference(position, slopes.velocity, slopes.acceleration, axis.cycle)


def _at_cycle(time: Array, position: Array, cycle: float) -> Array:
    grid = np.arange(math.ceil(time[-1] / cycle - _SAME_TIME) + 1) * cycle
    if len(grid) == len(time) and np.abs(grid - time).max() < _SAME_TIME * cycle:
        return position
    spline = CubicSpline(time, position, bc_type="clamped")
    return np.clip(spline(np.minimum(grid, time[-1])), position.min(), position.max())


def _smoothed(position: Array, duration: float, cycle: float) -> Array:
    if not duration:
        return position
    window = np.hanning(2 * max(round(duration / cycle / 2), 1) + 3)
    smooth = np.convolve(np.pad(position, len(window), mode="edge"), window / window.sum(), "valid")
    return np.clip(smooth, position.min(), position.max())


def _unrounded(time: Array, position: Array, digit: float) -> Array:
    """The smoothest curve within one last digit of the samples: the rounding is no acceleration to feed forward."""
    from scipy.signal import savgol_filter  # slow to import, and only files need it

    best = position
    if digit and np.ptp(np.diff(time)) < _SAME_TIME * time[1]:
        for window in _UNROUNDING_WINDOWS:
            smooth = savgol_filter(position, window, 3, mode="nearest")
            if np.abs(smooth - position).max() > digit:
                break
            best = smooth
    return best


def _check_limits(path: str, position: Array, unrounded: Array, axis: Axis, digit: float) -> None:
    units = axis.position_units
    if not axis.lower <= position.min() <= position.max() <= axis.upper:
        at = int(np.argmax(np.abs(position - (axis.lower + axis.upper) / 2)))
        raise InputError(
            f"{path}: the position reaches {position[at]:.6g} {units} at {at * axis.cycle:.3f} s, outside "
            f"drive.min_{units} to drive.max_{units}, {axis.lower:g} to {axis.upper:g}. "
            'A reference is in SI units unless its heading says otherwise: "position_mm"'
        )
    # The padding makes a start or an end in motion count as a step in speed.
    for order, name, limit, per in (
        (1, "speed", axis.speed, "s"),
        (2, "acceleration", axis.acceleration, "s2"),
    ):
        rates, without_rounding = (
            np.abs(np.diff(np.pad(values, 1, mode="edge"), order)) / axis.cycle**order
            for values in (position, unrounded)
        )
        if rates.max() > limit * _ROUNDING:
            at = int(rates.argmax())
            cause = "A reference runs as given, from rest to rest. Slow it down"
            if without_rounding.max() <= limit:
                cause = f"The cause is that its positions are rounded to {digit:g} {units}. Save more digits"
            raise InputError(
                f"{path}: the {name} reaches {rates[at]:.4g} {units}/{per.replace('2', '^2')} at "
                f"{at * axis.cycle:.3f} s, over drive.{name}_{units}_{per} = {limit:g}. "
                f"{cause}, or set motor.reference_smoothing_s"
            )


def _last_digit(values: Array) -> float:
    """The largest power of ten of which all values are multiples, or 0 if they use over twelve digits."""
    largest = np.abs(values).max()
    for digit in 10.0 ** (math.ceil(math.log10(largest)) - np.arange(3, 13)):
        if np.abs(values / digit - np.round(values / digit)).max() < 1e-3:
            return float(digit)
    return 0.0


def _position_term(table: Table, time: str | None) -> str:
    clock = table.column(time) if time else None
    others = [column for column in table.columns if not column.is_time and column is not clock]
    if len(others) == 1:
        return others[0].heading
    if table.find("position") is None:
        raise InputError(f"{table.lacks('position')}\nName the position in motor.reference_column.")
    return "position"


def _read_samples(terms: ColumnTerms, term: str | None, axis: Axis) -> tuple[Array, Array, float]:
    """Times from 0, positions, and the size of the positions' last digit, all in SI units."""
    table, path = terms.table, terms.table.source
    term = term or _position_term(table, terms.time)
    column = terms.one(term)
    if column.units not in ("", axis.position_units):
        raise InputError(
            f"{path}: {column.heading!r} has the unit {column.units!r}: not a position in {axis.position_units}"
        )
    if not (terms.time or terms.rate or table.clock(column)):
        raise InputError(
            f"{path} needs one column named time, or motor.reference_time or motor.reference_rate_hz. "
            f"Its columns are {', '.join(table.names)}"
        )
    rows = np.column_stack([terms.time_of(column), column.values])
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
    as_typed = table.find(term)
    typed = as_typed.values[np.isfinite(as_typed.values)] if as_typed else position
    return time, position, _last_digit(typed) * float(np.ptp(position) / np.ptp(typed))
