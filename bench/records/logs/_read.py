"""Opening a log of any kind."""

import os
from pathlib import Path

from bench.errors import InputError

from ._table import Table

MAX_BYTES = 2_000_000_000
_ARRAY_FILES = {".mat", ".npz", ".npy", ".h5", ".hdf5"}


def read_table(path: str | os.PathLike[str], decimal: str | None = None) -> Table:
    """The columns of a delimited text file, a MAT, NPZ or NPY file, or a record.

    `decimal`, "." or ",", settles text in which a number such as 1,234 could be read in two ways.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name one file in it.")
    try:
        size = path.stat().st_size
        if not 0 < size <= MAX_BYTES:
            raise InputError(f"{path} is {f'over the limit of {MAX_BYTES / 1e9:g} GB' if size else 'empty'}")
        # Each reader brings its own heavy imports.
        if path.suffix.lower() in _ARRAY_FILES:
            from ._arrays import read_arrays

            return read_arrays(path)
        from ._text import read_text

        return read_text(path, decimal)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
