"""What changed between two runs, and whether that is a regression."""

import math
from collections import Counter
from dataclasses import dataclass

from bench.errors import InputError

from ._check import Check
from ._columns import columns
from ._differences import conditions, differences
from ._run import Run

DEFAULT_TOLERANCE = 0.1
_DIFFERENCES_SHOWN = 30


@dataclass(frozen=True)
class Change:
    """One check in two runs; None where a run lacks it."""

    name: str
    before: Check | None
    after: Check | None
    tolerance: float

    @property
    def relative(self) -> float:
        """The change as a share of the earlier value; NaN where the two cannot be compared."""
        if not (self.before and self.after and self.before.units == self.after.units):
            return math.nan
        change = self.after.value - self.before.value
        return change / abs(self.before.value) if self.before.value else change and change * math.inf

    @property
    def regression(self) -> str:
        """Why this is one; empty if it is not."""
        if not self.after:
            return "vanished"
        if not self.after.passed:
            return "missed its bound" if self.after.bounded else "failed"
        if self.before and self.before.units != self.after.units:
            return "units changed"
        worse = self._beyond_tolerance and self._worse * self.relative > 0
        return f"worse by over {self.tolerance * 100:g}%" if worse else ""

    @property
    def verdict(self) -> str:
        """The change in a few words; empty if it is not worth any."""
        if self.regression:
            return f"REGRESSION: {self.regression}"
        if not self.before:
            return "new"
        if not self.before.passed:
            return "passes again"
        if self._beyond_tolerance:
            return "better" if self._worse else self._unbounded_change
        return ""

    @property
    def _beyond_tolerance(self) -> bool:
        if not (self.before and self.after and abs(self.relative) > self.tolerance):
            return False
        return abs(self.after.value - self.before.value) > (self.after.resolution or 0)

    @property
    def _unbounded_change(self) -> str:
        if not (self.after and self.after.better):
            return "changed (no bound)"
        return "better" if (self.relative > 0) == (self.after.better == "higher") else "worse (no bound)"

    @property
    def _worse(self) -> int:
        """1 if a rise is for the worse, -1 if a fall is, 0 if no bound says."""
        check = next((check for check in (self.after, self.before) if check and check.bounded), None)
        if check is None:
            return int(bool(self.after and self.after.required))
        if check.lower is None or check.upper is None:
            return 1 if check.lower is None else -1
        ends = [end.value for end in (self.before, self.after) if end]
        return 1 if sum(ends) / len(ends) > (check.lower + check.upper) / 2 else -1  # away from the middle


@dataclass(frozen=True)
class Comparison:
    """Two runs side by side, as `compare_runs` gives them."""

    before: Run
    after: Run
    changes: list[Change]
    lost_tests: list[str]  # those that did not pass in the later run, or are missing from it
    differences: list[str]  # in rig, settings and software

    @property
    def regressions(self) -> list[str]:
        """A line for each lost test and each check that regressed."""
        return self.lost_tests + [f"{c.name}: {c.regression}" for c in self.changes if c.regression]

    def summary(self) -> str:
        """The text that `servobench compare` prints."""
        lines = [
            f"{letter}: {run.folder} ({'SIMULATED' if run.simulated else 'REAL'}, {run.verdict})"
            for letter, run in (("A", self.before), ("B", self.after))
        ]
        lines += [f"A lacks {path.name}: {message}" for path, message in self.before.damaged.items()]
        if self.differences:
            lines += ["", "The rigs or settings differ (A -> B):"]
            lines += [f"  {line}" for line in self.differences[:_DIFFERENCES_SHOWN]]
            if rest := self.differences[_DIFFERENCES_SHOWN:]:
                tables = dict.fromkeys(line.partition(":")[0].partition(".")[0] for line in rest)
                lines.append(f"  and {len(rest)} more, in {', '.join(tables)}")
        rows = [("Check", "A", "B", "Change", "Bound", "")]
        for change in self.changes:
            before, after = (check.value_text if check else "-" for check in (change.before, change.after))
            share = "-" if math.isnan(change.relative) else f"{change.relative:+.1%}"
            bound = change.after.bound_text if change.after else ""
            rows.append((change.name, before, after, share, bound, change.verdict))
        lines += ["", *columns(rows, right=(1, 2, 3)), ""]
        lines += [f"REGRESSION: {line}" for line in self.lost_tests]
        count = len(self.regressions)
        return "\n".join([*lines, f"{count or 'No'} regression{'s' * (count != 1)}."])


def compare_runs(before: Run, after: Run, tolerance: float | None = None) -> Comparison:
    """`tolerance` is a share of the earlier value. Without it, each check's own applies, or else 10 %."""
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"the tolerance is a share, such as 0.1 for 10 %, not {tolerance}")
    if not any(record.outcome != "skipped" for record in before.records):
        raise InputError(
            f"{before.folder} holds no readable test that ran, so there is nothing to compare with"
        )
    counts = (Counter(name for record in run.records for name in record.checks) for run in (before, after))
    repeated = {name for count in counts for name in count if count[name] > 1}
    old, new = _checks(before, repeated), _checks(after, repeated)
    changes = []
    for name in old | new:
        own = (check.tolerance for check in (new.get(name), old.get(name)) if check)
        allowed = next(value for value in (tolerance, *own, DEFAULT_TOLERANCE) if value is not None)
        changes.append(Change(name, old.get(name), new.get(name), allowed))
    differing = differences(conditions(before), conditions(after)) if after.records else []
    return Comparison(before, after, changes, _lost_tests(before, after), differing)


def _checks(run: Run, repeated: set[str]) -> dict[str, Check]:
    """By name, with the test's where that is needed, and a number where even that repeats."""
    checks = {}
    used: Counter[str] = Counter()
    for record in sorted(run.records, key=lambda record: record.test):
        for name, check in record.checks.items() if record.outcome != "skipped" else ():
            key = f"{name} ({record.name})" if name in repeated else name
            used[key] += 1
            checks[key if used[key] == 1 else f"{key} #{used[key]}"] = check
    return dict(sorted(checks.items()))


def _lost_tests(before: Run, after: Run) -> list[str]:
    ran = [record for record in after.records if record.outcome != "skipped"]
    lost = [
        f"{record.name} {'never finished' if record.outcome == 'running' else record.outcome}"
        + (record.error and f": {record.error.splitlines()[0]}")
        for record in ran
        if record.outcome != "passed"
    ]
    missing = {r.name for r in before.records if r.outcome != "skipped"} - {record.name for record in ran}
    problems = (text if subject in text else f"{subject}: {text}" for subject, _, text in after.problems)
    return [*lost, *(f"{name} did not run" for name in sorted(missing)), *problems]
