"""Files of named arrays: MAT, NPZ, NPY, and HDF5, which records and MAT 7.3 files are."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bench.errors import InputError

from ._table import Column, Table
from ._units import split_heading

_MAX_CHANNELS = 1000  # a matrix wider than this in both directions is a picture or a map
_Arrays = Iterator[tuple[str, np.ndarray, str]]


def _mat(path: Path) -> _Arrays:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        variables = loadmat(path, simplify_cells=True)
    except (MatReadError, IndexError, TypeError) as error:
        raise ValueError(error) from error
    yield from _walk({name: item for name, item in variables.items() if not name.startswith("__")}, "")


def _numpy(path: Path) -> _Arrays:
    with path.open("rb") as stream:
        content = np.load(stream, allow_pickle=False)
        if isinstance(content, np.ndarray):
            yield from _walk(content, "" if content.dtype.names else "data")
            return
        for name in content:
            try:
                yield from _walk(content[name], name)
            except ValueError as error:
                if "allow_pickle" not in str(error):  # pickled notes beside the signals are left alone
                    raise


def _hdf5(path: Path) -> _Arrays:
    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            item = file[name]
            if isinstance(item, h5py.Dataset) and not name.startswith(("models/", "frames/", "#")):
                for field, values, _ in _walk(item[()], name):
                    yield field, values, str(item.attrs.get("units", ""))


def _walk(item: Any, name: str) -> _Arrays:
    """The numeric arrays in nested structures, each under its dotted name."""
    if isinstance(item, list):
        for index, inner in enumerate(item):
            yield from _walk(inner, f"{name}[{index}]")
    elif fields := (
        item if isinstance(item, Mapping) else getattr(getattr(item, "dtype", None), "names", None)
    ):
        for field in fields:
            yield from _walk(item[field], f"{name}.{field}" if name else field)
    elif np.asarray(item).dtype.kind in "biuf":
        yield name, np.asarray(item), ""


_READERS: dict[str, Callable[[Path], _Arrays]] = {".mat": _mat, ".npz": _numpy, ".npy": _numpy}


def read_arrays(path: Path) -> Table:
    reader = _hdf5 if h5py.is_hdf5(path) else _READERS.get(path.suffix.lower(), _hdf5)
    try:
        columns = [column for array in reader(path) for column in _columns(*array)]
    except (OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or is not a {path.suffix} file: {error}") from error
    if not columns:
        raise InputError(f"{path} holds no arrays of numbers")
    clocks = {_group(column): column for column in columns if column.is_time}
    if len(clocks) > 1:
        columns = [replace(column, clock=clocks.get(_group(column))) for column in columns]
    return Table(str(path), columns)


def _columns(heading: str, values: np.ndarray, units: str) -> Iterator[Column]:
    """A vector or a scalar as one column; a matrix as `name[0]`, `name[1]` and so on, along its long side."""
    values = np.atleast_1d(values.squeeze())
    if values.ndim == 1 and values.size:
        group, slash, last = heading.rpartition("/")
        name, units = (last, units) if units else split_heading(last)
        yield Column(heading, group + slash + name, units, values.copy)
    elif values.ndim == 2 and min(values.shape) <= _MAX_CHANNELS:
        channels = values.T if len(values) >= values.shape[1] else values
        each = [part.strip() for part in units.split(",")]
        for index, channel in enumerate(channels):
            name = f"{heading}[{index}]"
            yield Column(
                name, name, each[index] if len(each) == len(channels) else units, partial(np.array, channel)
            )


def _group(column: Column) -> str:
    return column.heading[: max(column.heading.rfind("/"), column.heading.rfind("."), 0)]
