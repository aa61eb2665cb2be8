"""An HDF5 file that is whole at every moment, whenever the process dies."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from bench.errors import BenchError


class RecordNotWritten(BenchError):
    """The disk refused a record. What was written before is intact."""


class Store:
    """Writes go to a spare file, which then changes places with the published one.

    The new spare lacks only the last entry and copies it before the next, so the work stays in
    proportion to the data, however many entries there are.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._spare = path.with_suffix(".part")
        self._swap = path.with_suffix(".swap")
        self._lacking: str | None = None

    @contextmanager
    def add(self, name: str | None, attrs: Mapping[str, Any]) -> Iterator[h5py.Group]:
        """Yield the new group `name` to be filled, then publish it along with the root's `attrs`."""
        try:
            with self._open_spare() as file:
                file.attrs.update(attrs)
                yield file.create_group(name, track_order=True) if name else file
            self._publish()
        except BaseException as error:
            self.discard_spare()
            if isinstance(error, OSError | RuntimeError):
                raise RecordNotWritten(f"cannot write {self.path}: {error}") from error
            raise
        self._lacking = name

    @contextmanager
    def _open_spare(self) -> Iterator[h5py.File]:
        if not self._spare.exists() and self.path.exists():
            shutil.copyfile(self.path, self._spare)
            self._lacking = None
        # Unlocked, so that somebody looking at the record cannot stop the run.
        with h5py.File(self._spare, "a", locking=False) as file:
            if self._lacking:
                with h5py.File(self.path, "r", locking=False) as published:
                    parent, _, leaf = self._lacking.rpartition("/")
                    published.copy(self._lacking, file.require_group(parent or "/"), leaf)
            yield file

    def _publish(self) -> None:
        with suppress(OSError):  # nothing published yet, or no hard links here: the next spare is a copy
            self._swap.hardlink_to(self.path)
        self._spare.replace(self.path)
        if self._swap.exists():
            self._swap.replace(self._spare)

    def discard_spare(self) -> None:
        self._spare.unlink(missing_ok=True)
        self._swap.unlink(missing_ok=True)

    def close(self) -> None:
        """Make the file outlast a power cut too."""
        self.discard_spare()
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())
