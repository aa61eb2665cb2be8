"""A log in memory, and finding its columns by the names that people type."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bench.errors import InputError
from bench.units import to_si

MAX_BYTES = 2_000_000_000
_TIME_NAMES = {"t", "time", "timestamp", "time stamp", "elapsed", "elapsed time", "datetime", "zeit", "tout"}
# Counts since an epoch that give a date from 1990 to 2100 in one unit only: that unit, and its size in s.
_EPOCH_COUNTS = {
    (6.3e11, 4.2e12): ("ms since 1970", 1e-3),
    (6.3e14, 4.2e15): ("us since 1970", 1e-6),
    (1.22e17, 1.58e17): ("100 ns ticks since 1601", 1e-7),
    (6.27e17, 6.63e17): ("100 ns ticks since the year 1", 1e-7),
    (6.63e17, 4.2e18): ("ns since 1970", 1e-9),
}
_PATH_STEP = re.compile(r" - |[/.:]")
_SERIAL_DATES = (25_000, 75_000)  # the years 1968 to 2105, as spreadsheets count days
_SERIAL_DAYS, _SERIAL_STEP = 31, 1 / 1440  # a log of up to a month, with a row a minute or more


@dataclass(frozen=True, eq=False)
class Column:
    """One signal. It is parsed on first use, so a flaw in a column that nobody asks for does no harm."""

    heading: str
    name: str  # the heading without its unit
    units: str  # "" where the log states none
    read: Callable[[], np.ndarray] = field(repr=False)
    clock: "Column | None" = field(default=None, repr=False)  # where channels have time columns of their own
    number: int | None = None  # its place in the file, from 1, if empty columns stand before it
    timing: bool = False  # whether it is known to be a time column, whatever its name

    @cached_property
    def values(self) -> np.ndarray:
        """Float64, with NaN where a cell is empty or not finite."""
        values = np.asarray(self.read(), dtype=np.float64)
        return np.where(np.isfinite(values), values, np.nan)

    def si(self) -> "Column":
        """The column in SI units. One that states no unit is taken to be in them already."""
        if not self.units:
            return self
        if " or " in self.units:
            raise InputError(
                f"column {self.heading!r} is ambiguous: its unit may be {self.units}. "
                f'Put the unit in brackets: "{self.name} [{self.units.partition(" or ")[2]}]".'
            )
        if (found := to_si(self.units)) is None:
            raise InputError(
                f"column {self.heading!r}: cannot convert the unit {self.units!r} to SI. "
                f'Multiply it by the size of one {self.units}, as in "1e-6*{self.name}".'
            )
        units, factor = found
        return replace(self, units=units, read=lambda: self.values * factor)

    def seconds(self) -> np.ndarray:
        """The values of a time column."""
        converted = self.si()
        if converted.units not in ("s", ""):
            raise InputError(f"column {self.heading!r} is in {self.units}, which is not a unit of time")
        return converted.values if self.units else self.values * self.guessed_time_unit()[1]

    def guessed_time_unit(self) -> tuple[str, float]:
        """For a time column without a unit: what it counts, and the size of that in seconds."""
        first = self.values[np.isfinite(self.values).argmax()]
        return next(
            (unit for (low, high), unit in _EPOCH_COUNTS.items() if low < first < high), ("seconds", 1)
        )

    def time_base(self) -> np.ndarray:
        """As `seconds`, for uses that depend on the unit: refuses a column that may count a spreadsheet's days."""
        known = self.values[np.isfinite(self.values)]
        if (
            not self.units
            and known.size
            and _SERIAL_DATES[0] < known.min()
            and known.max() < _SERIAL_DATES[1]
        ):
            days = np.ptp(known)
            if 0 < days < min(_SERIAL_DAYS, len(known) * _SERIAL_STEP):
                raise InputError(
                    f"column {self.heading!r} states no unit, and {known[0]:.6f} may be an Excel date, in days. "
                    f"The log lasts {days * 86400:.4g} s if so, and {days:.4g} s if it is in seconds. "
                    f'Write "{self.name} [d]" or "{self.name} [s]" as its heading.'
                )
        return self.seconds()

    @property
    def is_time(self) -> bool:
        """Whether the file or the column's name marks it as time."""
        return self.timing or names_time(self.name)


@dataclass(frozen=True)
class Table:
    """The columns of a log, and the lines of text around them."""

    source: str
    columns: Sequence[Column]
    comments: Sequence[str] = ()
    unread: Sequence[str] = ()  # sentences about what the file holds that could not be read

    @property
    def names(self) -> list[str]:
        """The columns' headings."""
        return [column.heading for column in self.columns]

    @cached_property
    def _numbered(self) -> dict[int, Column]:
        return {column.number or place: column for place, column in enumerate(self.columns, 1)}

    def find(self, name: str) -> Column | None:
        """The column of this name, in any case, with or without its unit and its group; "#3" is the third."""
        key = _key(name)
        tests: list[Callable[[Column], bool]] = [
            lambda c: name == c.heading,
            lambda c: name == c.name,
            lambda c: key in (_key(c.heading), _key(c.name), _key(f"{c.name} {c.units}")),
            lambda c: key in _endings(c),
            lambda c: key == _key(c.name.partition("(")[0]),  # without a remark: "Pos (Motor side)"
            lambda c: key == "time" and c.is_time,
        ]
        if re.fullmatch(r"#\d+", name) and name not in self.names:
            return self._numbered.get(int(name[1:]))
        for test in tests:
            found = {number: column for number, column in self._numbered.items() if key and test(column)}
            if len(found) > 1:
                choices = ", ".join(f"#{number} {column.heading!r}" for number, column in found.items())
                raise InputError(
                    f"{self.source}: column {name!r} is ambiguous: it could be {choices}. "
                    "Give the full name or the number."
                )
            if found:
                return next(iter(found.values()))
        return None

    def column(self, name: str) -> Column:
        """As `find`, but an unknown name is an error that lists the columns."""
        if (found := self.find(name)) is None:
            raise InputError(self.lacks(name))
        return found

    def lacks(self, name: str) -> str:
        """The message for a name that no column has."""
        listing = [f"  #{number} {column.heading}" for number, column in self._numbered.items()]
        return "\n".join([f"{self.source} has no column {name!r}. Its columns are:", *listing, *self.unread])

    def clock(self, column: Column) -> Column | None:
        """The time column that goes with `column`, if the log has exactly one that could."""
        if column.clock or column.is_time:
            return column.clock or column
        clocks = [other for other in self.columns if other.is_time]
        return clocks[0] if len(clocks) == 1 else None

    def time(self, column: Column) -> np.ndarray | None:
        """The time of each value of `column`, in seconds."""
        clock = self.clock(column)
        return clock.time_base() if clock else None


def names_time(name: str) -> bool:
    return _key(_PATH_STEP.split(name)[-1]) in _TIME_NAMES


def with_times_by_unit(columns: list[Column]) -> list[Column]:
    """Where no column is named as a time, those in a unit of time that only ever rise are the times."""

    def rises(column: Column) -> bool:
        try:
            steps = np.diff(column.values[np.isfinite(column.values)])
        except InputError:
            return False
        return bool(steps.any() and (steps >= 0).all())

    if any(column.is_time for column in columns):
        return columns
    return [replace(c, timing=(to_si(c.units) or " ")[0] == "s" and rises(c)) for c in columns]


def with_group_clocks(columns: list[Column]) -> list[Column]:
    """Where several groups each have a time, as in "run1/time" and "run2.t", it times its own group."""

    def group(column: Column) -> str:
        return column.heading[: max(column.heading.rfind("/"), column.heading.rfind("."), 0)]

    clocks = {group(column): column for column in columns if column.is_time}
    if len(clocks) < 2 and not any(column.clock for column in columns):
        return columns
    return [replace(column, clock=column.clock or clocks.get(group(column))) for column in columns]


def _key(name: str) -> str:
    return " ".join(re.findall(r"[^\s_()\[\]]+", unicodedata.normalize("NFKC", name).casefold()))


def _endings(column: Column) -> set[str]:
    """What is left of a name such as "Axis 1.Actual position" without its leading groups."""
    endings = [column.name[step.end() :] for step in _PATH_STEP.finditer(column.name)]
    return {_key(ending + units) for ending in endings for units in ("", f" {column.units}")}
