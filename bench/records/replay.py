"""Refitting a run's models from its records, with no rig."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import InputError
from bench.files import Output
from bench.learn import open_for_writing
from bench.settings import did_you_mean
from bench.threads import one_blas_thread

from ._check import quantity
from ._load import Entry, Record
from ._run import Run
from .learners import configured, describe, fitted, held_out_rows

AGREEMENT = 1e-6  # of the target's standard deviation
_BLOCKS = 250
_REFITTED = Output("replay")


@dataclass(frozen=True)
class Replay:
    """One archived training set. Errors are RMS, in the units of its target."""

    record: Record
    name: str
    archived: Any = None
    refitted: Any = None
    difference: float = math.nan  # the largest between the two models on the training inputs, relative
    archived_error: float = math.nan  # held out, where something else was tried
    refitted_error: float = math.nan
    skipped: str = ""

    @property
    def differs(self) -> bool:
        """Whether a plain refit failed to reproduce the archived model."""
        return not (self.skipped or self._tried or self.difference <= AGREEMENT)

    @property
    def _tried(self) -> bool:
        return not math.isnan(self.refitted_error)

    def summary(self) -> str:
        """What `servobench replay` prints for this model."""
        title = f"{self.record.name}/{self.name}"
        if self.skipped:
            return f"{title}: skipped, {self.skipped}"
        if not self._tried:
            verdict = f"DIFFERS from the archived {describe(self.archived)}" if self.differs else "reproduced"
            gap = f"largest difference {self.difference:.1g} of the target's spread"
            return f"{title}: {describe(self.refitted)} {verdict}; {gap}"
        units = self.record.training[self.name].units["y"]
        fits = (
            ("archived", self.archived, self.archived_error),
            ("tried", self.refitted, self.refitted_error),
        )
        lines = (
            f"  {role:8}  {quantity(error, units):>12}  {describe(model)}"
            for role, model, error in fits
            if model
        )
        return "\n".join([f"{title}: held-out RMS error", *lines])

    def save(self, folder: Path) -> Path:
        """Save the refitted estimator in a folder outside the archived run, and return its path."""
        if folder.resolve() in (
            self.record.path.parent.resolve(),
            self.record.path.parent.resolve() / "models",
        ):
            raise InputError(f"{folder} belongs to the archived run. Name another folder.")
        path = folder / f"{self.record.path.stem}.{re.sub(r'[^A-Za-z0-9_#-]', '_', self.name)}.h5"
        with _REFITTED.replacing(path) as spare, open_for_writing(spare) as file:
            self.refitted.save(file)
            file.attrs["written_by"] = _REFITTED.mark
        return path


def replay_run(
    run: Run, names: Sequence[str] = (), learner: Any = None, settings: Mapping[str, Any] | None = None
) -> Iterator[Replay]:
    """Refit each archived model, or those of these `names`.

    With a `learner` or `settings`, fit that instead, and judge both on the same held-out fifth of the rows.
    """
    found = [(record, name) for record in run.records for name in record.training]
    for name in set(names) - {name for _, name in found}:
        raise InputError(
            f"{run.folder} has no training data {name!r}{did_you_mean(name, {n for _, n in found})}"
        )
    if learner is not None:
        learner = configured(learner, settings or {})
    reasons = set()
    for record, name in found:
        if not names or name in names:
            replay = _replay(record, name, learner, settings or {})
            reasons.add(replay.skipped)
            yield replay
    if all(reasons):
        raise InputError(
            f"nothing in {run.folder} could be refitted: {'; '.join(sorted(reasons)) or 'it has no training data'}"
        )


@one_blas_thread()
def _replay(record: Record, name: str, learner: Any, settings: Mapping[str, Any]) -> Replay:
    data = record.training[name]
    if not {"X", "y"} <= set(data):
        return Replay(record, name, skipped="it has no X and y")
    archived = record.model(name) if name in record.saved_models else None
    if learner is None and archived is None:
        return Replay(
            record, name, skipped="its model is not one of bench.learn's; name a learner to try one"
        )
    try:
        tried = configured(archived, settings) if learner is None else learner
        refitted = fitted(tried, data["X"], data["y"], data.get("sample_weight"))
        if learner is None and not settings:
            gap = np.abs(refitted.predict(data["X"]) - archived.predict(data["X"])).max()  # type: ignore[union-attr]
            return Replay(record, name, archived, refitted, float(gap / (data["y"].std() or 1.0)))
        errors = [math.nan if model is None else _held_out_error(model, data) for model in (archived, tried)]
    except InputError as error:
        if learner is None and not settings:
            raise
        return Replay(record, name, skipped=str(error))
    return Replay(record, name, archived, refitted, archived_error=errors[0], refitted_error=errors[1])


def _held_out_error(learner: Any, data: Entry) -> float:
    X, y, weights = data["X"], data["y"], data.get("sample_weight")
    held = held_out_rows(len(X), _BLOCKS)
    model = fitted(learner, X[~held], y[~held], None if weights is None else weights[~held])
    squares = (model.predict(X[held]).reshape(y[held].shape) - y[held]) ** 2
    by_row = squares.reshape(len(squares), -1).sum(axis=1)
    return math.sqrt(np.average(by_row, weights=None if weights is None else weights[held]))
