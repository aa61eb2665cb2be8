"""Each check over a folder of runs, and which of them drift."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from ._check import Check, quantity
from ._columns import columns
from ._differences import differences, settings
from ._history import Visit, read_history
from ._load import load_record

_RECENT_RUNS = 30
_MOST_POINTS = 200
_LEAST_RUNS = 5
_SIGMAS = 3.5
_TAU = 0.85  # enough where there are too few runs to reach those sigmas
_LEAST_DRIFT = 0.02
_CHANGES_SHOWN = 10


@dataclass(frozen=True)
class Drift:
    """A straight line through the last `runs` runs, robust to outliers."""

    runs: int
    start: float
    end: float

    @property
    def slope(self) -> float:
        """The change from one run to the next."""
        return (self.end - self.start) / (self.runs - 1)


@dataclass(frozen=True)
class Trend:
    """One check. `runs` index the history; `latest` has the newest value and its bound."""

    name: str
    simulated: bool
    runs: np.ndarray
    values: np.ndarray
    latest: Check

    @cached_property
    def drift(self) -> Drift | None:
        """That of the recent runs, or else of all; None if neither is clear."""
        finite = self.values[np.isfinite(self.values)]
        return _drift(finite[-_RECENT_RUNS:]) or _drift(finite)

    @property
    def runs_to_bound(self) -> int | None:
        """How many more runs the drift needs to reach a limit; None if it heads for none."""
        if not (self.drift and self.latest.passed):
            return None
        limit = self.latest.upper if self.drift.slope > 0 else self.latest.lower
        return None if limit is None else max(1, math.ceil((limit - self.drift.end) / self.drift.slope))

    @property
    def finding(self) -> str:
        """What a person should know, or nothing."""
        parts = [] if self.latest.passed else ["failed in its latest run"]
        if drift := self.drift:
            start, end = (quantity(value, self.latest.units) for value in (drift.start, drift.end))
            parts.append(
                f"{'rising' if drift.slope > 0 else 'falling'} from {start} to {end} over {drift.runs} runs"
            )
        if runs := self.runs_to_bound:
            parts.append(f"reaches its bound in about {runs:,} more")
        return "; ".join(parts)


@dataclass(frozen=True)
class Trends:
    """`trends` come most urgent first. `changes` index the runs whose rig or seed differs from the one before."""

    folder: Path
    history: list[Visit]
    trends: list[Trend]
    changes: list[int]
    damaged: list[Path]

    @cached_property
    def latest_changes(self) -> dict[str, list[str]]:
        """What differed, by the name of the run."""
        found = {}
        for index in self.changes[-_CHANGES_SHOWN:]:
            before, after = (
                settings(v.rig, v.simulated, v.seed) for v in self.history[index - 1 : index + 1]
            )
            found[str(self.history[index].folder.relative_to(self.folder))] = differences(before, after)
        return found

    @property
    def headline(self) -> str:
        """A sentence on how many runs there were, when, and how many passed."""
        kinds = Counter("SIMULATED" if visit.simulated else "REAL" for visit in self.history)
        runs = " and ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        first, last = (f"{visit.started:%Y-%m-%d}" for visit in (self.history[0], self.history[-1]))
        passed = sum(visit.passed for visit in self.history)
        return (
            f"{runs} run{'s' * (len(self.history) > 1)} from {first} to {last}, of which {passed:,} passed."
        )

    @property
    def too_few(self) -> str:
        """A sentence if there are too few runs to show a drift, and else empty."""
        return (
            f"A drift needs at least {_LEAST_RUNS} runs to show." if len(self.history) < _LEAST_RUNS else ""
        )

    def summary(self) -> str:
        """The text that `servobench compare` prints for a folder of runs."""
        lines = [self.headline]
        if self.damaged:
            lines.append(f"Left out {len(self.damaged)} unreadable records, such as {self.damaged[0]}")
        if self.changes:
            lines += [
                "",
                f"The rigs or settings differ between runs ({len(self.changes):,} changes). The latest:",
            ]
            for name, keys in self.latest_changes.items():
                lines.append(
                    f"  {name}: {'; '.join(keys[:3])}{f'; and {len(keys) - 3} more' if keys[3:] else ''}"
                )
        rows = [
            (t.name, t.latest.value_text, t.latest.bound_text, t.finding) for t in self.trends if t.finding
        ]
        lines += (
            ["", *columns([("Check", "Latest", "Bound", "Trend"), *rows], right=(1,)), ""] if rows else [""]
        )
        calm = f"{len(self.trends) - len(rows)} of {len(self.trends)} checks show no clear drift."
        return "\n".join([*lines, self.too_few or calm])


def find_trends(folder: str | Path) -> Trends:
    """Runs in hardware and in simulation, or in other units, are never joined into one trend."""
    history, damaged = read_history(Path(folder))
    points = defaultdict(list)
    for index, visit in enumerate(history):
        for (record, name), (value, units) in visit.values.items():
            points[name, record, units, visit.simulated].append((index, value))
    load = cache(load_record)
    trends = []
    for key, pairs in points.items():
        name, record, units, simulated = key
        runs, values = map(np.array, zip(*pairs, strict=True))
        latest = load(history[runs[-1]].folder / record).checks[name]
        trends.append(Trend(name, simulated, runs, values, latest))
    trends = _told_apart(trends, list(points))
    trends.sort(
        key=lambda t: (
            t.latest.passed,
            t.runs_to_bound or math.inf,
            not t.drift,
            not t.latest.bounded,
            t.name,
        )
    )
    changes = [
        index
        for index, (a, b) in enumerate(pairwise(history), 1)
        if (a.rig, a.simulated, a.seed) != (b.rig, b.simulated, b.seed)
    ]
    return Trends(Path(folder), history, trends, changes, damaged)


def _told_apart(trends: list[Trend], keys: list[tuple[str, str, str, bool]]) -> list[Trend]:
    """Trends that share a name get whatever else tells them apart."""
    details = [
        (record.removesuffix(".h5"), units, "simulated" if sim else "real") for _, record, units, sim in keys
    ]
    namesakes = defaultdict(list)
    for trend, detail in zip(trends, details, strict=True):
        namesakes[trend.name].append(detail)
    varies = {
        name: [len(set(part)) > 1 for part in zip(*all_, strict=True)] for name, all_ in namesakes.items()
    }
    return [
        replace(trend, name=f"{trend.name} ({', '.join(compress(detail, varies[trend.name]))})")
        if any(varies[trend.name])
        else trend
        for trend, detail in zip(trends, details, strict=True)
    ]


def _drift(values: np.ndarray) -> Drift | None:
    """Mann-Kendall's test for a steady change, and Theil-Sen's line."""
    if len(values) < _LEAST_RUNS:
        return None
    x = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(int)
    y, count = values[x], len(x)
    early, late = np.triu_indices(count, 1)
    slopes = (y[late] - y[early]) / (x[late] - x[early])
    scatter = math.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    if abs(np.sign(slopes).sum()) < min(_SIGMAS * scatter, _TAU * len(slopes)):
        return None
    slope = float(np.median(slopes))
    start = float(np.median(y - slope * x))
    drift = Drift(len(values), start, start + slope * x[-1])
    return drift if abs(drift.end - start) > _LEAST_DRIFT * abs(start) else None
