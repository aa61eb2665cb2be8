"""From the terms that a user names to the rows that a learner is fitted on."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bench.errors import InputError

from ._derive import Motion, derive_motion, direction
from ._table import Column, Table

_DERIVED = re.compile(r"(?i)(.+):\s*(velocity|acceleration|direction)")
_RANGE = re.compile(r"(.+)\[(\d*):(\d*)\]")
_FACTOR = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Selection:
    """A term is a column, a matrix or a range `X[0:3]` of its columns, `COLUMN:velocity`, `COLUMN:acceleration`,
    `COLUMN:direction`, or a product of columns and numbers such as `gain*current`.
    """

    inputs: list[str]
    targets: list[str]
    time: str | None = None  # the time column, where the log's own is not recognised
    rate: float | None = None  # Hz, in place of a time column
    cutoff: float | None = None  # Hz
    si: bool = False


@dataclass(frozen=True)
class Samples:
    """Rows without NaN, in the log's order. `notes` tell the user what was done to get them."""

    X: np.ndarray
    Y: np.ndarray
    inputs: list[Column]
    targets: list[Column]
    time: np.ndarray | None
    notes: list[str]

    def roles(self) -> list[str]:
        """The columns that the terms were taken to mean, in the units that the model works in."""
        return [
            f"{role}: " + ", ".join(f"{c.name} ({c.units})" if c.units else c.name for c in columns)
            for role, columns in (("Inputs", self.inputs), ("Target", self.targets))
        ]


def split_terms(text: str) -> list[str]:
    """Terms with commas between them. A comma in brackets or double quotes belongs to a name."""
    terms = re.findall(r'(?:"[^"]*"|\([^()]*\)|\[[^\[\]]*\]|[^,])+', text)
    return [term.replace('"', "").strip() for term in terms if term.strip()]


def select(table: Table, selection: Selection) -> Samples:
    terms = _Terms(table, selection)
    inputs, targets = (
        [column for term in names for column in terms.resolve(term.strip())]
        for names in (selection.inputs, selection.targets)
    )
    if not inputs or not targets:
        raise InputError("name at least one input and one target")
    for target in targets:
        if any(
            column.heading == target.heading and np.array_equal(column.values, target.values, True)
            for column in inputs
        ):
            raise InputError(f"{target.heading!r} is both an input and the target")
    base = targets[0]
    for column in inputs + targets:
        finite = column.values[np.isfinite(column.values)]
        if len(column.values) == 1 or not finite.size:
            raise InputError(
                f"{table.source}: {column.heading!r} holds {'one number' if finite.size else 'no numbers'}"
            )
        if not np.ptp(finite):
            terms.notes.append(f"{column.name} is constant at {finite[0]:g}.")
    values = np.column_stack([terms.aligned(column, base) for column in inputs + targets])
    present = (
        np.isfinite(base.clock.values) | np.isfinite(base.values)
        if base.clock
        else np.ones(len(values), bool)
    )
    gaps = ~np.isfinite(values) & present[:, None]
    kept = present & ~gaps.any(axis=1)
    counts = ", ".join(
        f"{c.name}: {n:,}" for c, n in zip(inputs + targets, gaps.sum(axis=0), strict=True) if n
    )
    dropped = f"dropped {(present & ~kept).sum():,} for NaN or empty values" + (
        f" ({counts})" if counts else ""
    )
    terms.notes.append(f"Read {present.sum():,} rows; {dropped}; {kept.sum():,} are left.")
    time = terms.time_to_draw(base)
    X, Y = np.hsplit(values[kept], [len(inputs)])
    return Samples(X, Y, inputs, targets, None if time is None else time[kept], terms.notes)


@dataclass
class _Terms:
    table: Table
    selection: Selection
    notes: list[str] = field(default_factory=list)
    motions: dict[str, Motion] = field(default_factory=dict)

    def resolve(self, term: str) -> list[Column]:
        """A column's own name wins over reading it as an expression."""
        if column := self.table.find(term):
            return [column.si() if self.selection.si else column]
        if "*" in term:
            return [self._product(term)]
        if derived := _DERIVED.fullmatch(term):
            return [self._derived(column, derived[2].lower()) for column in self.resolve(derived[1].strip())]
        part = _RANGE.fullmatch(term)
        matrix, first, last = part.groups() if part else (term, "", "")
        columns: list[Column] = []
        while self.table.find(name := f"{matrix}[{len(columns)}]"):
            columns += self.resolve(name)
        if columns and not int(first or 0) < int(last or len(columns)) <= len(columns):
            raise InputError(f"{term!r} is not a range of the {len(columns)} columns of {matrix!r}")
        return columns[int(first or 0) : int(last or len(columns))] or [self.table.column(term)]

    def _product(self, term: str) -> Column:
        parts = [part.strip() for part in term.split("*")]
        gain = np.prod([float(part) for part in parts if _FACTOR.fullmatch(part)])
        factors = [self.resolve(part) for part in parts if not _FACTOR.fullmatch(part)]
        if not factors or any(len(columns) > 1 for columns in factors):
            raise InputError(f"{term!r}: a product needs a column, and takes no matrix")
        base = max((columns[0] for columns in factors), key=lambda column: len(column.values))
        values = gain * np.prod([self.aligned(columns[0], base) for columns in factors], axis=0)
        return Column(term, term, "", values.copy, base.clock)

    def _derived(self, position: Column, kind: str) -> Column:
        name = f"{position.name}:{kind}"
        if kind == "direction":
            return Column(name, name, "", partial(direction, position.values), position.clock)
        if position.heading not in self.motions:
            time = self._time(position)
            try:
                motion = derive_motion(time, position.values, self.selection.cutoff)
            except InputError as error:
                raise InputError(f"{self.table.source}, {name}: {error}") from None
            self.motions[position.heading] = motion
            parts = f" in {motion.stretches} stretches" if motion.stretches > 1 else ""
            self.notes.append(
                f"Differentiated {position.name}{parts} behind a {motion.cutoff:.3g} Hz zero-phase filter; "
                "the rows at each end get NaN."
            )
        per = {"velocity": "/s", "acceleration": "/s^2"}[kind]
        values = getattr(self.motions[position.heading], kind)
        return replace(
            position, heading=name, name=name, units=position.units and position.units + per, read=values.copy
        )

    def _clock(self, column: Column) -> Column | None:
        return self.table.column(self.selection.time) if self.selection.time else self.table.clock(column)

    def _time(self, column: Column) -> np.ndarray:
        if self.selection.rate is not None:
            if not 0 < self.selection.rate < np.inf:
                raise InputError("the sample rate must be a positive number")
            return np.arange(len(column.values)) / self.selection.rate
        clock = self._clock(column)
        if clock is None or len(clock.values) != len(column.values):
            raise InputError(
                f"{self.table.source} has no one time column for {column.heading!r}. Name it with --time, "
                f"or give --rate. Its columns are: {', '.join(self.table.names)}"
            )
        note = f"Took {clock.heading!r} to be in seconds, since it states no unit. If it is not, give --rate."
        if not clock.units and note not in self.notes:
            self.notes.append(note)
        return clock.time_base()

    def time_to_draw(self, column: Column) -> np.ndarray | None:
        """The log's time, if it can be read and never runs backwards."""
        try:
            time = replace(self, notes=[])._time(column)
        except InputError:
            return None
        return None if (np.diff(time[np.isfinite(time)]) < 0).any() else time

    def aligned(self, column: Column, base: Column) -> np.ndarray:
        """The values at the rows of `base`, interpolated if the channel was sampled at other times."""
        if len(column.values) == 1:
            return np.broadcast_to(column.values, base.values.shape)
        if (
            column.clock
            and base.clock
            and not np.array_equal(column.clock.seconds(), base.clock.seconds(), True)
        ):
            time = column.clock.seconds()
            timed = np.isfinite(time)
            if len(time) != len(column.values) or not timed.any() or (np.diff(time[timed]) <= 0).any():
                raise InputError(
                    f"{self.table.source}: the time of {column.heading!r} does not rise row by row"
                )
            self.notes.append(f"Interpolated {column.name} at the times of {base.name}.")
            return np.interp(base.clock.seconds(), time[timed], column.values[timed], np.nan, np.nan)
        if len(column.values) != len(base.values):
            raise InputError(
                f"{self.table.source}: {column.heading!r} has {len(column.values):,} rows, "
                f"but {base.heading!r} has {len(base.values):,}"
            )
        return column.values
