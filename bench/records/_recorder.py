"""Writing one test's record."""

import json
import re
import secrets
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import h5py
import numpy as np
from numpy.typing import ArrayLike

from bench.bounds import Bound
from bench.errors import BenchError, BoundMissed, InputError, category_of
from bench.signals import HasSignals, Signal

from ._check import Check, explain_misses, judge
from ._provenance import provenance
from ._store import Store

FORMAT_VERSION = 1

Signals = HasSignals | Mapping[str, Signal]

# How the methods that a run is about begin. The others are baselines, whose errors are meant to be large.
OWN_METHODS = ("learned", "frozen")


class _Disturbance(NamedTuple):
    method: str
    stalls: int
    raw_peak_error: float
    units: str


class Recorder:
    """The `record` fixture. Each call is on disk when it returns. A repeated name gets "#2", "#3", ...

    With `asserting` off, as under `servobench baseline`, values are stored and no bound is applied.
    """

    def __init__(
        self,
        folder: Path,
        test: str,
        *,
        rig: str = "",
        rig_name: str = "",
        simulated: bool = False,
        seed: int = 0,
        bounds: Mapping[str, Bound] | None = None,
        asserting: bool = True,
    ) -> None:
        self.checks: list[Check] = []
        self.shipped: list[Path] = []
        self._bounds = bounds or {}
        self._asserting = asserting
        self._deferring = False
        self._disturbances: list[_Disturbance] = []
        self._used: Counter[str] = Counter()
        self._attrs: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "test": test,
            "outcome": "running",
            "simulated": simulated,
            "seed": seed,
            "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "rig": rig,
            "rig_name": rig_name,
            "device_identities": "{}",
            **provenance(),
        }
        self.path = _unused_path(folder, test)
        self._store = Store(self.path)
        self._update()
        self.path.with_suffix(".new").unlink()

    def trial(
        self,
        experiment: str,
        method: str,
        trial: Signals,
        *,
        derived: Mapping[str, Signal] | None = None,
        **attrs: Any,
    ) -> None:
        """Store one method's signals. A drive's `Trial` also counts towards `stalls` and `raw_peak_error`.

        `derived` are more signals, worked out from the trial's.
        """
        moved: Any = trial
        if hasattr(trial, "stalls"):
            attrs = {"stalls": moved.stalls, "raw_peak_error": moved.raw_peak_error} | attrs
            units = moved.axis.position_units
            self._disturbances.append(_Disturbance(method, moved.stalls, moved.raw_peak_error, units))
        self._signals(
            f"trials/{_plain(experiment)}/{_plain(method)}", {**_signals_of(trial), **(derived or {})}, attrs
        )

    def training(self, name: str, samples: Signals, **attrs: Any) -> None:
        """`X` and `y` as the model of the same name was fitted on them, and the raw signals behind them."""
        self._signals(f"training/{_plain(name)}", samples, attrs)

    def data(self, path: str, signals: Signals, **attrs: Any) -> None:
        """Archive any signals under `data/PATH`. Slashes in `path` make groups."""
        self._signals("/".join(["data", *map(_plain, path.split("/"))]), signals, attrs)

    def frame(self, name: str, image: ArrayLike, **attrs: Any) -> None:
        """Archive a camera frame, compressed without loss."""
        with self._add(f"frames/{_plain(name)}") as group:
            group.create_dataset("image", data=image, compression=1).attrs["units"] = "1"
            group.attrs.update(attrs)

    def model(self, name: str, estimator: Any) -> None:
        """Store a fitted estimator. Of one without `save` only the description is kept: records hold no pickle."""
        with self._add(f"models/{_plain(name)}") as group:
            if hasattr(estimator, "save"):
                estimator.save(group)
            else:
                group.attrs["description"] = repr(estimator)

    def ship(self, name: str, model: Any) -> Path:
        """Save a model for use elsewhere, as `models/<name>.h5` in the run's folder."""
        path = _unused_path(self.path.parent / "models", name)
        try:
            model.save(path)
        finally:
            path.with_suffix(".new").unlink()
        self.shipped.append(path)
        return path

    def bound(self, name: str) -> Bound | None:
        """The rig file's bound of this name, if it is being applied."""
        return self._bounds.get(name) if self._asserting else None

    def check(
        self,
        name: str,
        value: ArrayLike,
        units: str | None = None,
        lower: float | None = None,
        upper: float | None = None,
    ) -> None:
        """Store a value, in SI units or pixels, and fail unless it is within its bound.

        A limit given here holds on every rig, and the rig file can only tighten it. Of an array, the worst
        element counts.
        """
        __tracebackhide__ = True
        bound = self._from_rig(name, units)
        lowers, uppers = (
            [x for x in pair if x is not None] for pair in ((lower, bound.lower), (upper, bound.upper))
        )
        bound = replace(bound, lower=max(lowers, default=None), upper=min(uppers, default=None))
        # A baseline proposes bounds for the required checks, and one with a limit of its own needs none.
        self._judge(name, value, bound, required=self._asserting or (lower is None and upper is None))

    def measure(
        self,
        name: str,
        value: ArrayLike,
        units: str | None = None,
        better: Literal["lower", "higher"] | None = None,
        resolution: float | None = None,
        condition: str | None = None,
    ) -> None:
        """Like `check`, but a finite value passes where the rig file gives no bound.

        If `better` says which way is good, `servobench baseline` proposes a bound for it, which leaves
        `resolution` of room at least. `condition` is shown beside the value.
        """
        __tracebackhide__ = True
        self._judge(
            name,
            value,
            self._from_rig(name, units),
            False,
            better=better,
            resolution=resolution,
            condition=condition,
        )

    def note(self, text: str) -> None:
        """Say something in the summary, the report and JUnit, such as what could not be checked."""
        notes = json.loads(self._attrs.get("notes", "[]"))
        self._update(notes=json.dumps(list(dict.fromkeys([*notes, _storable(text)]))))

    def annotate(self, **attrs: Any) -> None:
        """Add attributes to the record's root. They reach the disk with its next entry."""
        self._attrs |= attrs

    def conclude(self) -> None:
        """Judge `stalls` and `raw_peak_error`, and raise `BoundMissed` if any check so far was missed."""
        __tracebackhide__ = True
        self._measure_disturbances()
        self._fail_on(self.checks)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Store every check in the block before failing on any."""
        __tracebackhide__ = True
        first, outer = len(self.checks), self._deferring
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = outer
        self._fail_on(self.checks[first:])

    def devices(self, identities: Mapping[str, Any], simulated: bool) -> None:
        """Note the identities of the devices opened so far."""
        described = json.dumps({name: asdict(identity) for name, identity in identities.items()}, default=str)
        self._update(device_identities=described, simulated=simulated)

    def traffic(self, device: str, lines: Sequence[str]) -> None:
        """Archive a device's last messages."""
        text = np.array([_storable(line) for line in lines], dtype=h5py.string_dtype())
        self._signals(f"traffic/{device}", {"lines": Signal(text, "1")}, {})

    def finish(self, outcome: str, error: BaseException | None = None, expected: bool = False) -> None:
        """Close the record as "passed", "failed", "skipped" or "interrupted".

        After a missed check it is neither passed nor skipped, unless the failure was `expected`, as under xfail.
        """
        with suppress(BenchError) if error else nullcontext():  # the first error is the cause
            self._measure_disturbances()
        if outcome in ("passed", "skipped") and not expected and (missed := explain_misses(self.checks)):
            outcome, error = "failed", BoundMissed(missed)
        attrs = {"outcome": outcome, "finished": datetime.now(UTC).isoformat(timespec="milliseconds")}
        if error:
            notes = "".join(f"\n{note}" for note in getattr(error, "__notes__", ()))
            attrs["error"] = _storable(f"{type(error).__name__}: {error}{notes}")
        if error and outcome != "skipped":
            attrs["category"] = category_of(error)
            attrs["traceback"] = _storable(_traceback(error))
        self._update(**attrs)
        self._store.close()

    def _measure_disturbances(self) -> None:
        trials, self._disturbances = self._disturbances, []
        if trials:
            own = [trial for trial in trials if trial.method.startswith(OWN_METHODS)] or trials
            with suppress(BoundMissed), self.together():
                self.measure("stalls", sum(trial.stalls for trial in trials), "1")
                self.measure("raw_peak_error", [trial.raw_peak_error for trial in own], own[0].units)

    def _from_rig(self, name: str, units: str | None) -> Bound:
        bound = self._bounds.get(name, Bound(units or "1"))
        if units and bound.units != units:
            raise InputError(f"bounds.{name} is in {bound.units!r}, but the test measures it in {units!r}")
        return bound

    def _judge(self, name: str, value: ArrayLike, bound: Bound, required: bool, **details: Any) -> None:
        __tracebackhide__ = True
        if self._asserting:
            check = judge(name, value, bound, required)
        else:
            worst = judge(name, value, bound, required).value
            check = replace(judge(name, worst, Bound(bound.units), False), required=required)
        check = replace(check, **details)
        with self._add(f"checks/{_plain(name)}") as group:
            group.attrs.update({k: v for k, v in asdict(check).items() if v is not None and k != "name"})
        self.checks.append(check)
        self._fail_on([check])

    def _fail_on(self, checks: Sequence[Check]) -> None:
        __tracebackhide__ = True
        if not self._deferring and (missed := explain_misses(checks)):
            raise BoundMissed(missed)

    def _signals(self, name: str, thing: Signals, attrs: Mapping[str, Any]) -> None:
        signals = _signals_of(thing)
        for key, signal in signals.items():
            if not (isinstance(signal, tuple) and len(signal) == 2 and isinstance(signal[1], str)):
                raise InputError(f"{name}: give {key!r} with its units, as (values, units)")
        with self._add(name) as group:
            group.attrs.update(attrs)
            for key, (values, units) in signals.items():
                group.create_dataset(key, data=values).attrs["units"] = units

    @contextmanager
    def _add(self, name: str) -> Iterator[h5py.Group]:
        number = self._used[name] + 1
        with self._store.add(name if number == 1 else f"{name}#{number}", self._attrs) as group:
            yield group
        self._used[name] = number

    def _update(self, **attrs: Any) -> None:
        self._attrs |= attrs
        with self._store.add(None, self._attrs):
            pass


def run_name(started: float | None = None, run_id: str | None = None) -> str:
    """The name of a run's folder: by default the present UTC time and a fresh id."""
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(started))}-{run_id or secrets.token_hex(4)}"


def _signals_of(thing: Signals) -> Mapping[str, Signal]:
    return thing.signals() if isinstance(thing, HasSignals) else thing


def _plain(name: str) -> str:
    if name in ("", ".") or "/" in name or "#" in name:
        raise InputError(f"{name!r} cannot name an entry of a record: it is empty or holds '/' or '#'")
    return name


def _traceback(error: BaseException) -> str:
    """Without the test runner's own frames."""
    summary = traceback.TracebackException.from_exception(error)
    runner = {"_pytest", "pluggy"}
    summary.stack[:] = [frame for frame in summary.stack if runner.isdisjoint(Path(frame.filename).parts)]
    return "".join(summary.format())


def _storable(text: str) -> str:
    """HDF5 strings end at a NUL."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def _unused_path(folder: Path, name: str) -> Path:
    """Reserve a file name, against parallel workers too, by an empty `.new` file that the caller removes."""
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "_", name.rpartition("::")[2])[:80].strip("_") or "test"
    for number in count(1):
        path = folder / (f"{stem}.h5" if number == 1 else f"{stem}-{number}.h5")
        try:
            path.with_suffix(".new").touch(exist_ok=False)
        except FileExistsError:
            continue
        if not path.exists():
            break
        path.with_suffix(".new").unlink()
    return path
