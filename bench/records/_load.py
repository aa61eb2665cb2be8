"""Reading records as typed objects."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bench.errors import RecordError

from ._check import Check, explain_misses
from ._recorder import FORMAT_VERSION

_CHECK_ATTRS = {field.name for field in fields(Check)}


@dataclass(frozen=True)
class Entry(Mapping[str, NDArray[Any]]):
    """The datasets of a trial, training set or frame, by name, with their units and attributes."""

    arrays: dict[str, NDArray[Any]]
    units: dict[str, str]
    attrs: dict[str, Any]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


@dataclass(frozen=True)
class Record:
    """One test. Its datasets are read when first asked for."""

    path: Path
    test: str
    outcome: str
    simulated: bool
    seed: int
    started: datetime
    rig: str
    checks: dict[str, Check]
    attrs: dict[str, Any]

    @property
    def name(self) -> str:
        """The test without its file, whose path depends on where the run was started."""
        return self.test.partition("::")[2] or self.test

    @property
    def category(self) -> str:
        """Why it did not pass; empty if it did."""
        return str(self.attrs.get("category", "unfinished" if self.outcome == "running" else ""))

    @property
    def error(self) -> str:
        """What ended the test; empty if nothing did."""
        return str(self.attrs.get("error", ""))

    @property
    def notes(self) -> list[str]:
        """What the test had to say beside its checks."""
        return list(json.loads(self.attrs.get("notes", "[]")))

    @property
    def inapplicable(self) -> bool:
        """Whether this is a packaged experiment for which the rig has no devices."""
        return self.outcome == "skipped" and "packaged" in self.attrs and "the rig declares no" in self.error

    @property
    def device_identities(self) -> dict[str, dict[str, Any]]:
        """By device, what it said of itself when it was opened."""
        return dict(json.loads(self.attrs["device_identities"]))

    @cached_property
    def trials(self) -> dict[str, dict[str, Entry]]:
        """By experiment, then by method."""
        with _opened(self.path) as file:
            return {name: _entries(group) for name, group in file.get("trials", {}).items()}

    @cached_property
    def training(self) -> dict[str, Entry]:
        """By model, the samples that it was fitted on."""
        return self._section("training")

    @cached_property
    def frames(self) -> dict[str, Entry]:
        """By name, the archived camera frames, each with its pixels as `image`."""
        return self._section("frames")

    @cached_property
    def data(self) -> dict[str, Entry]:
        """By the first part of the path given to `record.data`; the rest leads the datasets' names."""
        return self._section("data")

    @cached_property
    def traffic(self) -> dict[str, list[str]]:
        """By device, its last messages."""
        return {name: [line.decode() for line in e["lines"]] for name, e in self._section("traffic").items()}

    @cached_property
    def model_names(self) -> list[str]:
        with _opened(self.path) as file:
            return list(file.get("models", ()))

    @cached_property
    def saved_models(self) -> list[str]:
        """Those of `model_names` that `model` can load. Of a foreign estimator only the description is kept."""
        with _opened(self.path) as file:
            return [
                name for name, group in file.get("models", {}).items() if "description" not in group.attrs
            ]

    def model(self, name: str) -> Any:
        """The fitted estimator stored under this name."""
        from bench.learn import load

        with _opened(self.path) as file:
            if name not in file.get("models", ()):
                raise RecordError(f"{self.path} has no model {name!r}; it has {self.model_names}")
            return load(file["models"][name])

    def _section(self, name: str) -> dict[str, Entry]:
        with _opened(self.path) as file:
            return _entries(file.get(name, {}))


def load_record(path: str | Path) -> Record:
    """Read one `.h5` record, or raise `RecordError`."""
    with _opened(Path(path)) as file:
        attrs = _attrs(file)
        if "test" not in attrs or "format_version" not in attrs:
            raise RecordError(f"{path} is not a servobench record")
        if attrs["format_version"] > FORMAT_VERSION:
            raise RecordError(
                f"{path} has format {attrs['format_version']}; this servobench reads up to {FORMAT_VERSION}. Upgrade it"
            )
        checks = {
            name: Check(name, **{key: value for key, value in _attrs(group).items() if key in _CHECK_ATTRS})
            for name, group in file.get("checks", {}).items()
        }
        # The first release let a test pass, or skip itself, after it had caught a missed check.
        hidden = attrs["outcome"] == "passed" or str(attrs.get("error")).startswith("Skipped")
        if hidden and (missed := explain_misses(checks.values())):
            attrs |= {"outcome": "failed", "category": "missed_bound", "error": f"BoundMissed: {missed}"}
        plain = {key: attrs[key] for key in ("test", "outcome", "simulated", "seed", "rig")}
        started = datetime.fromisoformat(attrs["started"])
        return Record(Path(path), started=started, checks=checks, attrs=attrs, **plain)


def model_kind(path: Path) -> str:
    """What a shipped model is for, such as "feedforward". An exported table or gains.json is one."""
    if path.suffix.lower() in (".csv", ".json") and path.is_file():
        return "feedforward"
    with _opened(path) as file:
        if "kind" not in file.attrs:
            raise RecordError(f"{path} is not a shipped model: take one from the `models` folder of a run")
        return str(file.attrs["kind"])


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except RecordError:
        raise
    except FileNotFoundError:
        raise RecordError(f"{path} does not exist") from None
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise RecordError(f"{path} is damaged or is not a record: {error}") from error


def _attrs(node: h5py.HLObject) -> dict[str, Any]:
    return {
        key: value.item() if isinstance(value, np.generic) else value for key, value in node.attrs.items()
    }


def _entries(groups: Mapping[str, h5py.Group]) -> dict[str, Entry]:
    return {name: _entry(group) for name, group in groups.items()}


def _entry(group: h5py.Group) -> Entry:
    entry = Entry({}, {}, _attrs(group))

    def read(name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset):
            entry.arrays[name], entry.units[name] = node[()], node.attrs["units"]
        else:
            entry.attrs.update({f"{name}/{key}": value for key, value in _attrs(node).items()})

    group.visititems(read)
    return entry
