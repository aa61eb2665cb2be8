"""The terms that a user writes for a signal: columns, their derivatives, products and sums."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise

import numpy as np

from bench.errors import InputError
from bench.units import to_si

from ._derive import LoggedMotion, derive_motion, direction
from ._repair import wraps
from ._table import Column, Table

_DERIVED = re.compile(r"(?i)(.+):\s*(velocity|acceleration|direction)")
_RANGE = re.compile(r"(.+)\[(\d*):(\d*)\]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MOST_CHARACTERS = 500  # of a term; finding where its sums split is quadratic
_LONGEST_GAP = 5  # in a channel's usual steps: across more, it was not being logged


class _Unknown(InputError):
    """A term names no column, so another way of splitting it may be the right one."""


def split_terms(text: str) -> list[str]:
    """Terms with commas between them. A comma in brackets or double quotes belongs to a name."""
    terms = re.findall(r'(?:"[^"]*"|\([^()]*\)|\[[^\[\]]*\]|[^,])+', text)
    return [term.replace('"', "").strip() for term in terms if term.strip()]


@dataclass
class ColumnTerms:
    """Evaluates terms on a log.

    A term is a column, a matrix or a range `X[0:3]` of its columns, `TERM:velocity`, `TERM:acceleration`,
    `TERM:direction`, a product such as `0.35*current`, or a sum such as `demand - error`, with round
    brackets for grouping. `notes` collects what the user should be told about how they were read.
    """

    table: Table
    time: str | None = None  # the time column, where the log's own is not recognised
    rate: float | None = None  # Hz, in place of a time column
    cutoff: float | None = None  # Hz, of the filter before derivatives
    si: bool = False
    notes: list[str] = field(default_factory=list)
    _motions: dict[str, LoggedMotion] = field(default_factory=dict)

    def note(self, text: str) -> None:
        """Keep a remark for the user, once."""
        if text not in self.notes:
            self.notes.append(text)

    def one(self, term: str) -> Column:
        """The term, which must give a single column."""
        first, *more = self.resolve(term)
        if more:
            raise InputError(f"{term!r} is a matrix of {len(more) + 1} columns. Name one, as {first.name!r}.")
        return first

    def resolve(self, term: str, scaled: bool = False) -> list[Column]:
        """A column's own name wins over reading it as an expression. `scaled` says that a factor follows."""
        term = term.strip()
        if column := self.table.find(term):
            return [self._converted(column, scaled)]
        if len(term) > _MOST_CHARACTERS:
            raise InputError(f"a term may have {_MOST_CHARACTERS} characters, not {len(term):,}")
        if term[:1] == "(" and term[-1] == ")" and not _outside_brackets(term, "."):
            return self.resolve(term[1:-1], scaled)
        if total := self._sum(term, scaled):
            return [total]
        if stars := _outside_brackets(term, r"\*"):
            return [self._product(term, stars)]
        if derived := _DERIVED.fullmatch(term):
            return [self._derived(column, derived[2].lower()) for column in self.resolve(derived[1], scaled)]
        return self._matrix(term, scaled)

    def _converted(self, column: Column, scaled: bool) -> Column:
        if not self.si:
            return column
        if not column.units and len(column.values) > 1 and not scaled:
            self.note(f"{column.name} states no unit, so it is taken to be in SI already.")
        return column if scaled and not to_si(column.units) else column.si()

    def _matrix(self, term: str, scaled: bool) -> list[Column]:
        part = _RANGE.fullmatch(term)
        matrix, first, last = part.groups() if part else (term, "", "")
        columns: list[Column] = []
        while self.table.find(name := f"{matrix}[{len(columns)}]"):
            columns += self.resolve(name, scaled)
        if not columns:
            raise _Unknown(self.table.lacks(term))
        if not int(first or 0) < int(last or len(columns)) <= len(columns):
            raise InputError(f"{term!r} is not a range of the {len(columns)} columns of {matrix!r}")
        return columns[int(first or 0) : int(last or len(columns))]

    def _sum(self, term: str, scaled: bool) -> Column | None:
        """Names hold hyphens too, so the term splits into the fewest parts that all mean something."""
        signs = [
            at
            for at in _outside_brackets(term, "[-+]")
            if not re.search(r"(\*\s*|(^|[\s*+-])[\d.]+[eE])$", term[:at])  # as in "x*-2" and "1e-3"
        ]
        ends = [*(at for at in signs if at), len(term)]

        @cache
        def parts(start: int) -> list[tuple[float, Column | float]] | None:
            sign, begin = (-1.0 if term[start] == "-" else 1.0), start + (start in signs)
            for end in reversed([end for end in ends if end > begin]):
                text = term[begin:end].strip()
                if (begin, end) == (0, len(term)) or self._is_sum(text):
                    continue
                try:
                    part = float(text) if _NUMBER.fullmatch(text) else self._single(text, scaled)
                except _Unknown:
                    continue
                if (rest := parts(end) if end < len(term) else []) is not None:
                    return [(sign, part), *rest]
            return None

        found = parts(0) if signs else None
        columns = [(sign, part) for sign, part in found or () if isinstance(part, Column)]
        if not found or not columns:
            return None
        base = max((column for _, column in columns), key=lambda column: len(column.values))
        self.require_like_units([column for _, column in columns])
        units = next((column.units for _, column in columns if column.units), "")
        values = sum(sign * part for sign, part in found if isinstance(part, float)) + np.sum(
            [sign * self._factor(c, units, term) * self.aligned(c, base) for sign, c in columns], axis=0
        )
        return Column(term, term, units, values.copy, base.clock)

    def require_like_units(self, columns: list[Column]) -> None:
        """Refuse to set a column without a unit against one that was converted: both may be in mm."""
        stated = [as_logged for column in columns if (as_logged := self.table.find(column.heading))]
        bare = [column for column in stated if not column.units and len(column.values) > 1]
        scaled = [column for column in stated if (to_si(column.units) or ("", 1))[1] != 1]
        if self.si and bare and scaled:
            raise InputError(
                f"{self.table.source}: {bare[0].name} states no unit, while {scaled[0].name} is in "
                f"{scaled[0].units}. Write its unit in its heading, or multiply it by its unit's size in SI."
            )

    def _is_sum(self, text: str) -> bool:
        """Whether a part would itself have to be split at a sign, which `_sum` tries by itself."""
        cuts = [-1, *_outside_brackets(text, r"\*"), len(text)]
        factors = (_DERIVED.sub(r"\1", text[a + 1 : b].strip()) for a, b in pairwise(cuts))
        return any(
            _outside_brackets(name, "[-+]") and not (_NUMBER.fullmatch(name) or self.table.find(name))
            for name in factors
        )

    def _single(self, text: str, scaled: bool) -> Column:
        first, *more = self.resolve(text, scaled)
        if more:
            raise InputError(f"{text!r} is a matrix, which cannot stand in a sum or a product")
        return first

    def _factor(self, column: Column, units: str, term: str) -> float:
        """What brings a part of a sum to the sum's unit."""
        own, wanted = to_si(column.units), to_si(units)
        if column.units in ("", units):
            return 1.0
        if not (own and wanted and own[0] == wanted[0]):
            raise InputError(f"{term!r} mixes {units} with {column.units}")
        return own[1] / wanted[1]

    def _product(self, term: str, stars: list[int]) -> Column:
        parts = [term[a + 1 : b].strip() for a, b in pairwise([-1, *stars, len(term)])]
        gain = math.prod(float(part) for part in parts if _NUMBER.fullmatch(part))
        names = [part for part in parts if not _NUMBER.fullmatch(part)]
        factors = [self._single(name, scaled=abs(gain) != 1 or len(names) > 1) for name in names]
        if not factors:
            raise InputError(f"{term!r}: a product needs a column")
        for name in names if self.si and abs(gain) != 1 else ():
            self._warn_of_conversion(name, gain, term)
        base = max(factors, key=lambda column: len(column.values))
        values = gain * np.prod([self.aligned(column, base) for column in factors], axis=0)
        units = base.units if abs(gain) == len(factors) == 1 else ""
        return Column(term, term, units, values.copy, base.clock)

    def _warn_of_conversion(self, name: str, gain: float, term: str) -> None:
        """A factor applies to the SI value, which a user who converts by hand does not expect."""
        column = self.table.find(name)
        if column and (found := to_si(column.units)) and found[1] != 1:
            told = f"{column.name} is converted from {column.units} to {found[0]} before it is multiplied"
            if math.isclose(abs(gain), found[1], rel_tol=1e-3):
                raise InputError(f"{term!r} would convert twice: {told}. Leave the factor out.")
            self.note(f"{told}.")

    def _derived(self, position: Column, kind: str) -> Column:
        name = f"{position.name}:{kind}"
        if kind == "direction":
            return Column(name, name, "", partial(direction, position.values), position.clock)
        if position.heading not in self._motions:
            time = self.time_of(position)
            try:
                motion = derive_motion(time, position.values, self.cutoff)
            except InputError as error:
                raise InputError(f"{self.table.source}, {name}: {error}") from None
            self._motions[position.heading] = motion
            parts = f" in {motion.stretches} stretches" if motion.stretches > 1 else ""
            self.notes += [f"{position.name} {repair}." for repair in motion.repairs]
            self.note(
                f"Differentiated {position.name}{parts} behind a {motion.cutoff:.3g} Hz zero-phase filter; "
                "the rows at each end get NaN."
            )
        per = {"velocity": "/s", "acceleration": "/s^2"}[kind]
        values = getattr(self._motions[position.heading], kind)
        return replace(
            position, heading=name, name=name, units=position.units and position.units + per, read=values.copy
        )

    def time_of(self, column: Column) -> np.ndarray:
        """The time of each value of `column`, in seconds."""
        if self.rate is not None:
            if not 0 < self.rate < np.inf:
                raise InputError("the sample rate must be a positive number")
            return np.arange(len(column.values)) / self.rate
        clock = self.table.column(self.time) if self.time else self.table.clock(column)
        if clock is None or len(clock.values) != len(column.values):
            raise InputError(
                f"{self.table.source} has no one time column for {column.heading!r}. Name it with --time, "
                f"or give --rate. Its columns are: {', '.join(self.table.names)}"
            )
        if not clock.units:
            self.note(
                f"Took {clock.heading!r} to be in {clock.guessed_time_unit()[0]}, since it states no unit. "
                "If it is not, give --rate."
            )
        return clock.time_base()

    def aligned(self, column: Column, base: Column) -> np.ndarray:
        """The values at the rows of `base`, interpolated if the channel was sampled at other times."""
        if len(column.values) == 1:
            return np.broadcast_to(column.values, base.values.shape)
        if column.clock and base.clock:
            own, wanted = column.clock.seconds(), base.clock.seconds()
            if not np.array_equal(own, wanted, True):
                return self._interpolated(column, own, base, wanted)
        if len(column.values) != len(base.values):
            raise InputError(
                f"{self.table.source}: {column.heading!r} has {len(column.values):,} rows, "
                f"but {base.heading!r} has {len(base.values):,}"
            )
        filled, needed = np.isfinite(column.values), np.isfinite(base.values)
        if filled.sum() > 1 and 2 * (filled & needed).sum() <= needed.sum() and _takes_turns(filled):
            time = self.time_of(base)
            return np.where(filled, column.values, self._interpolated(column, time, base, time))
        return column.values

    def _interpolated(self, column: Column, own: np.ndarray, base: Column, wanted: np.ndarray) -> np.ndarray:
        """Linearly, but never across a pause in the channel or a wrap of its value."""
        if len(own) != len(column.values):
            raise InputError(f"{self.table.source}: {column.heading!r} and its time differ in length")
        known = np.isfinite(own) & np.isfinite(column.values)
        time, values = own[known], column.values[known]
        steps = np.diff(time)
        if not (steps > 0).any() or (steps < 0).any():
            raise InputError(f"{self.table.source}: the time of {column.heading!r} does not rise row by row")
        self.note(f"Interpolated {column.name} at the times of {base.name}.")
        broken = steps > _LONGEST_GAP * np.percentile(steps[steps > 0], 90, method="lower")
        broken[wraps(values)[0]] = True
        step = np.clip(np.searchsorted(time, wanted) - 1, 0, len(steps) - 1)
        inside = broken[step] & (wanted > time[step]) & (wanted < time[step + 1])
        return np.where(inside, np.nan, np.interp(wanted, time, values, np.nan, np.nan))


def _takes_turns(filled: np.ndarray) -> bool:
    """Whether the empty rows alternate with the filled ones, rather than lying in a few blocks."""
    return 10 * np.count_nonzero(np.diff(filled)) >= filled.sum()


def _outside_brackets(term: str, pattern: str) -> list[int]:
    """Where a character that fits the pattern stands outside all brackets."""
    depth, found = 0, []
    for at, letter in enumerate(term):
        if not depth and letter not in "()[]" and re.match(pattern, letter):
            found.append(at)
        depth += (letter in "([") - (letter in ")]")
    return found
