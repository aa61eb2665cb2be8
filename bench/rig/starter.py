"""The files of a new bench."""

import shutil
from pathlib import Path

from bench.errors import InputError

from ._tables import data_folder


def write_starter(folder: Path) -> list[Path]:
    """Copy the starter and the hardware examples into `folder`. If any would overwrite a file, none is written."""
    sources = {folder / path.name: path for path in (data_folder() / "starter").iterdir() if path.is_file()}
    sources |= {folder / "examples" / path.name: path for path in (data_folder() / "examples").iterdir()}
    if taken := [str(path) for path in sources if path.exists()]:
        raise InputError(f"nothing was written, because these exist: {', '.join(taken)}")
    for target, source in sources.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return sorted(sources)
