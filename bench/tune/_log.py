"""The logs of one axis, in SI units and on one even time base."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from bench.control.loop import Mask
from bench.devices import Axis
from bench.errors import InputError
from bench.export import length_factor
from bench.records import quantity
from bench.records.logs import (
    Column,
    ColumnTerms,
    Stretch,
    direction,
    find_stretches,
    low_passed,
    read_table,
    resolution,
    unwrapped,
)
from bench.signals import Array

MAX_ROWS = 10_000_000
SHORTEST_CYCLE_S, LONGEST_CYCLE_S = 0.001, 0.01  # what a rig file allows
_TICK_S = 1 / 8000  # a twin's cycle is a whole number of its loop's ticks
_LEAST_ROWS = 200  # of a run: its filters need some to settle
_UNEVEN = 3.0  # if a tenth of the steps are so many times the usual one, the log is a list of stops
_BLOCKS = 10  # every second is held out. An even number, so a lap out and back trains on every place once
_SATURATED_ROWS = 8  # a force that stays at its extreme so long is at the drive's limit
_ASTRAY = 0.5  # an error of this share of the motion's spread is no following error
# Few axes travel so far or so fast, and nearly all seem to when millimetres or counts are read as metres.
_FARTHEST_M, _FASTEST_M_S = 10.0, 20.0
_SHARE = "rated"  # the unit of a force that was logged in per cent or per mille


@dataclass(frozen=True)
class LoggedSignals:
    """Which columns hold what, as terms of `servobench fit`, and how to read the files.

    Two of `reference`, `position` and `error` (reference less position) give the third. `current` is a force
    in amperes. `force_constant`, in N/A or N m/A, turns a current into a force, and `rated_force`, in N or N m,
    one that is logged in per cent or per mille. `units`, such as "mm" or "deg", are those of the positions whose
    columns state none; without, they are m, or rad if `rotary`. `time` names the time column, `rate` in Hz takes
    its place, and `decimal` is the decimal mark.
    """

    reference: str | None = None
    position: str | None = None
    error: str | None = None
    force: str | None = None
    current: str | None = None
    force_constant: float | None = None
    rotary: bool = False
    time: str | None = None
    rate: float | None = None
    decimal: str | None = None
    units: str | None = None
    rated_force: float | None = None

    def __post_init__(self) -> None:
        if (given := sum(term is not None for term in (self.reference, self.position, self.error))) == 3:
            raise InputError("give two of --reference, --position and --error: the third follows")
        if given < 2 and not (self.position and (self.force or self.current)):
            raise InputError("give two of --reference, --position and --error, or --position and --force")
        if self.force and self.current:
            raise InputError("give --force or --current, not both")
        if self.force_constant is not None and not 0 < abs(self.force_constant) < np.inf:
            raise InputError("the force constant must be a finite number, and not zero")
        if self.rated_force is not None and not 0 < self.rated_force < np.inf:
            raise InputError("the rated force must be a positive number")
        if self.units is not None:
            length_factor(self.units)
            if any("*" in term for term in (self.reference, self.position, self.error) if term):
                raise InputError("give the positions' unit by --units or by factors, not both")


@dataclass(frozen=True)
class LoggedRun:
    """An unbroken stretch. A signal that was not logged is None."""

    position: Array
    reference: Array | None
    force: Array | None

    @property
    def error(self) -> Array:
        if self.reference is None:
            raise InputError("the log has no reference")
        return self.reference - self.position


@dataclass(frozen=True)
class AxisLog:
    """`cycle` is None where the rows are too uneven for derivatives; each run then holds its rows as logged."""

    runs: list[LoggedRun]
    cycle: float | None
    band: float  # Hz: half the sample rate of the log or of the cycle, whichever is lower
    rotary: bool
    force_units: str  # N or N m, another unit if its size in those is unknown, or "" without a force
    resolution: float  # the encoder's step, as far as the log shows it
    notes: list[str]

    @property
    def position_units(self) -> str:
        """m or rad."""
        return "rad" if self.rotary else "m"

    @property
    def force_in_si(self) -> bool:
        """Whether the force is in N or N m, and not in amperes or a share."""
        return self.force_units in ("N", "N m")

    @property
    def has_reference(self) -> bool:
        """Whether the demanded position was logged."""
        return self.runs[0].reference is not None

    def joined(self, signal: str) -> Array:
        """A signal of all runs, end to end."""
        return np.concatenate([getattr(run, signal) for run in self.runs])

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """The reverse of `joined`."""
        return np.split(values, np.cumsum([len(run.position) for run in self.runs])[:-1])

    @cached_property
    def direction(self) -> Array:
        """For each row, 1 or -1: the way that the axis last moved."""
        return np.concatenate([direction(run.position) for run in self.runs])

    @cached_property
    def held_out(self) -> Mask:
        """Half of the rows, in blocks."""
        count = sum(len(run.position) for run in self.runs)
        return np.arange(count) * _BLOCKS // count % 2 == 1

    def near_saturation(self, reach: float) -> Mask:
        """The rows within `reach` seconds of where the force was at the drive's limit, and the loop not linear."""
        force = np.abs(self.joined("force"))
        saturated = ndimage.minimum_filter1d(force > 0.999 * force.max(), _SATURATED_ROWS)
        return ndimage.maximum_filter1d(saturated, 2 * round(reach / (self.cycle or 1)) + 1)

    def with_force(self, force: Array) -> "AxisLog":
        """The same log with this force, given for all runs end to end."""
        runs = [replace(run, force=part) for run, part in zip(self.runs, self.split(force), strict=True)]
        return replace(self, runs=runs)


@dataclass(frozen=True)
class _File:
    time: Array
    run: LoggedRun  # as logged, NaN and all
    units: tuple[str, str]  # of position and force, "" where none is stated
    notes: list[str]


def read_logs(
    paths: Sequence[str | os.PathLike[str]], signals: LoggedSignals, axis: Axis | None = None
) -> AxisLog:
    """One or more logs of the same axis. With `axis`, they must be of its kind and get its cycle."""
    if not paths:
        raise InputError("name at least one log")
    files = [_read_file(Path(path), signals) for path in paths]
    if (rows := sum(len(file.time) for file in files)) > MAX_ROWS:
        raise InputError(f"the logs have {rows:,} rows, and the limit is {MAX_ROWS:,}")
    if len(units := {file.units for file in files}) > 1:
        raise InputError(f"the logs' units differ: {' and '.join(map(str, sorted(units)))}")
    rotary, force_units = _kind(*units.pop(), signals, axis)
    notes = list(dict.fromkeys(note for file in files for note in file.notes))
    step = max(resolution(file.run.position[np.isfinite(file.run.position)]) for file in files)

    if any(_is_uneven(file.time[np.isfinite(file.run.position)]) for file in files):
        runs, cycle, band = [_filled_rows(file.run) for file in files], None, 0.0
        notes.append("The rows are too unevenly spaced for derivatives, so each counts as a stop.")
    else:
        runs, cycle, band = _even_runs(files, axis, notes)
    log = AxisLog(runs, cycle, band, rotary, force_units, step, notes)
    _check_following(log)
    if not files[0].units[0]:
        _check_scale(log, axis)
    travel = quantity(float(np.ptp(log.joined("position"))), log.position_units)
    notes.append(
        f"Read {rows:,} rows, in {len(runs)} unbroken run{'s' * (len(runs) > 1)}, over a travel of {travel}."
    )
    return log


def _read_file(path: Path, signals: LoggedSignals) -> _File:
    terms = ColumnTerms(read_table(path, signals.decimal), signals.time, signals.rate, si=True)
    named = {"position": signals.position, "reference": signals.reference, "error": signals.error}
    lengths = {role: _length(terms, term, signals.units) for role, term in named.items() if term}
    if not signals.units:
        terms.require_like_units(list(lengths.values()))
    stated = {column.units for column in lengths.values()} - {""}
    if len(stated) > 1 or stated - {"m", "rad"}:
        told = ", ".join(f"{column.name} is in {column.units}" for column in lengths.values() if column.units)
        raise InputError(f"{path}: {told}. Positions must all be lengths or all be angles")
    base = next(iter(lengths.values()))
    values = {role: terms.aligned(column, base) for role, column in lengths.items()}
    position = values["position"] if "position" in values else values["reference"] - values["error"]
    error = values["reference"] - position if "reference" in values else values.get("error")
    force, force_units = _force(terms, signals, base)

    for name, column in (("position", position), ("reference", error), ("force", force)):
        if column is not None:
            if np.isfinite(column).sum() < _LEAST_ROWS:
                raise InputError(
                    f"{path}: the {name} has {np.isfinite(column).sum()} values; tuning needs {_LEAST_ROWS}"
                )
            position = np.where(np.isfinite(column), position, np.nan)
    filled = np.isfinite(position)
    if filled.sum() < _LEAST_ROWS:
        raise InputError(
            f"{path}: only {filled.sum()} rows have all their values; tuning needs {_LEAST_ROWS}"
        )
    if not np.ptp(position[filled]):
        raise InputError(f"{path}: the axis never moves")
    position[filled], period = unwrapped(position[filled])
    if period:
        terms.note(f"The position wraps round every {period:.6g}, and was counted on.")
        error = None if error is None else (error + period / 2) % period - period / 2
    run = LoggedRun(position, None if error is None else position + error, force)
    return _File(terms.time_of(base), run, (next(iter(stated), ""), force_units), terms.notes)


def _length(terms: ColumnTerms, term: str, units: str | None) -> Column:
    """A position in SI. One that states no unit is in `units`."""
    if units and not (bare := replace(terms, notes=[]).one(term)).units:
        return replace(bare, units=units).si()
    return terms.one(term)


def _force(terms: ColumnTerms, signals: LoggedSignals, base: Column) -> tuple[Array | None, str]:
    if not (term := signals.force or signals.current):
        return None, ""
    in_amperes = bool(signals.current or signals.force_constant)
    column = replace(terms, notes=[] if in_amperes else terms.notes).one(term)
    units = column.units or ("A" if in_amperes else "")
    if units not in (("A",) if signals.current else ("", "N", "N m", "A", "V", "1")):
        raise InputError(f"{terms.table.source}: {column.name} is in {units}, which is no force or current")
    values = terms.aligned(column, base)
    if np.isfinite(values).any() and np.nanmin(values) == np.nanmax(values):
        raise InputError(f"{terms.table.source}: {column.name} never changes. Leave it out, or name another")
    for option, factor, converts, kind in (
        ("--force-constant", signals.force_constant, ("A", "V"), "a current"),
        ("--rated-force", signals.rated_force, ("1",), "a force in % or permille"),
    ):
        if factor and units not in converts:
            stated = {"": "states no unit", "1": "is a share of the rated force"}.get(units, f"is in {units}")
            raise InputError(f"{terms.table.source}: {option} converts {kind}, and {column.name} {stated}")
    if factor := signals.force_constant or signals.rated_force:
        return values * factor, ""
    return values, _SHARE if units == "1" else units


def _kind(length: str, force: str, signals: LoggedSignals, axis: Axis | None) -> tuple[bool, str]:
    """Whether the axis turns, and the units of the force."""
    says = {"the position's unit": length == "rad"} if length else {}
    says |= {"the force's unit": force == "N m"} if force in ("N", "N m") else {}
    says |= {"--rotary": True} if signals.rotary else {}
    says |= {"the rig": axis.rotary} if axis else {}
    if len(set(says.values())) > 1:
        turning, sliding = (next(what for what in says if says[what] == kind) for kind in (True, False))
        raise InputError(
            f"by {turning} the axis is rotary, and by {sliding} linear. Convert one with a factor: behind a "
            "screw, the force is the torque times 2 pi over the lead"
        )
    rotary = any(says.values())
    return rotary, (force or ("N m" if rotary else "N")) if signals.force or signals.current else ""


def _is_uneven(time: Array) -> bool:
    steps = np.diff(time)
    steps = steps[steps > 0]
    return bool(steps.size and np.percentile(steps, 90) > _UNEVEN * np.median(steps))


def _filled_rows(run: LoggedRun) -> LoggedRun:
    rows = np.isfinite(run.position)
    return LoggedRun(
        run.position[rows], *(None if one is None else one[rows] for one in (run.reference, run.force))
    )


def _even_runs(
    files: list[_File], axis: Axis | None, notes: list[str]
) -> tuple[list[LoggedRun], float, float]:
    """The runs at the cycle, that cycle, and the band."""
    found = [find_stretches(file.time, file.run.position) for file in files]
    notes += dict.fromkeys(f"The position {repair}." for _, _, repairs in found for repair in repairs)
    slowest = max(step for _, step, _ in found)
    if slowest >= 0.5:
        raise InputError(
            f"the log has a row only every {slowest:g} s. If its time is not in seconds, say so in the heading, "
            'as "time_ms", or give --rate'
        )
    cycle = axis.cycle if axis else max(round(slowest / _TICK_S) * _TICK_S, SHORTEST_CYCLE_S)
    runs = [
        _resampled(file.run, stretch, step, cycle)
        for file, (stretches, step, _) in zip(files, found, strict=True)
        for stretch in stretches
        if np.ptp(stretch.time) >= _LEAST_ROWS * max(cycle, step)
    ]
    if not runs:
        raise InputError(f"no unbroken stretch of the log lasts {_LEAST_ROWS * max(cycle, slowest):g} s")
    return runs, cycle, 0.5 / max(slowest, cycle)


def _resampled(logged: LoggedRun, stretch: Stretch, step: float, cycle: float) -> LoggedRun:
    same = abs(step / cycle - 1) < 1e-3
    grid = stretch.grid(cycle if same else step)

    def at_cycle(values: Array) -> Array:
        even = stretch.resampled(values, grid)
        if same:
            return even
        if step < cycle:
            even = low_passed(even, 0.4 * step / cycle)
        return CubicSpline(grid, even)(np.arange(grid[0], grid[-1], cycle))

    position = at_cycle(stretch.position)
    reference = None if logged.reference is None else position + at_cycle(logged.error[stretch.rows])
    return LoggedRun(
        position, reference, None if logged.force is None else at_cycle(logged.force[stretch.rows])
    )


def _check_scale(log: AxisLog, axis: Axis | None) -> None:
    """Positions that state no unit were taken as SI. Refuse them if no axis, or not this one, moves like that."""
    travel, unit = np.ptp(log.joined("position")), log.position_units
    steps = np.concatenate([np.abs(np.diff(run.position)) for run in log.runs])
    speed = np.percentile(steps, 99) / log.cycle if log.cycle else 0.0
    if axis and travel > 2 * (axis.upper - axis.lower):
        odd = f"travel {travel:.4g} {unit}, and the rig's has {axis.upper - axis.lower:.4g} {unit}"
    elif not log.rotary and (travel > _FARTHEST_M or speed > _FASTEST_M_S):
        odd = f"travel {travel:.4g} m" + (f" at {speed:.3g} m/s" if speed else "")
    else:
        return
    raise InputError(
        f"the positions state no unit, and in {unit} the axis would {odd}. Give their unit, as --units mm, "
        f'--units deg or --units {unit}; for counts, give one count\'s size in {unit}, as "1e-7*COLUMN"'
    )


def _check_following(log: AxisLog) -> None:
    if not log.has_reference:
        return
    error, spread = log.joined("error"), log.joined("position").std()
    if not error.any():
        raise InputError("the reference and the position are the same in every row")
    if (size := np.sqrt(np.mean(error**2))) > _ASTRAY * spread:
        raise InputError(
            f"the position does not follow the reference: they differ by {size:.3g} {log.position_units} RMS, "
            f"and the motion spreads over {spread:.3g}. Check the columns, their units, signs and origins"
        )
