"""Finding rig files and merging them along `extends`."""

import re
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from bench.errors import RigFileError
from bench.settings import did_you_mean

Table = dict[str, Any]

_LARGEST_FILE = 1_000_000
MOST_FILES = 100  # that one rig reads through `extends`; a file counts each time that it is extended
DEEPEST = 32  # levels of tables and arrays
# tomllib takes quadratic time over a key of very many parts, so those are found first.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){100}""")


def data_folder() -> Path:
    """Where the packaged rigs and the starter files are."""
    return Path(str(resources.files("bench.data")))


def packaged_experiments() -> Path:
    """The folder of the experiments that `servobench run` runs."""
    return Path(str(resources.files("bench.hil_tests")))


def packaged_rigs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(data_folder().glob("*.toml"))}


def locate(name: str | Path, folder: Path = Path()) -> Path:
    """A packaged rig's name wins over a file, so `sim` never means hardware."""
    packaged = packaged_rigs()
    if isinstance(name, str) and name in packaged:
        return packaged[name]
    path = folder / str(name).replace("\\", "/")
    if not path.is_file():
        hint = "" if path.suffix else f", and no packaged rig of that name{did_you_mean(str(name), packaged)}"
        raise RigFileError(f"there is no rig file {path}{hint}")
    return path.resolve()


def read_tables(path: Path) -> Table:
    """The file's tables, laid over those of the files that it extends."""
    reads = 0

    def read(file: Path, children: tuple[Path, ...]) -> Table:
        nonlocal reads
        if file in children:
            raise RigFileError(f"extends: {file} extends itself")
        if (reads := reads + 1) > MOST_FILES:
            raise RigFileError(f"extends: {path} draws on too many files: the limit is {MOST_FILES}")
        own = _own_tables(file)
        parents = own.pop("extends", [])
        inherited: Table = {}
        for parent in parents if isinstance(parents, list) else [parents]:
            inherited = merge(inherited, read(locate(str(parent), file.parent), (*children, file)))
        inherited.pop("name", None)
        if _simulated(inherited) and not _simulated(merge(inherited, own)):
            inherited.pop("bounds", None)  # a simulator's bounds say nothing about a machine
        return merge(inherited, own)

    return read(path, ())


def _own_tables(path: Path) -> Table:
    too_deep = RigFileError(f"{path} nests its tables or arrays too deeply: the limit is {DEEPEST} levels")
    if path.stat().st_size > _LARGEST_FILE:
        raise RigFileError(f"{path} is too large for a rig file: the limit is 1 MB")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _LONG_KEY.search(text):
            raise too_deep
        own = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except UnicodeDecodeError:
        raise RigFileError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise RigFileError(f"cannot read {path}: {error}") from None
    except tomllib.TOMLDecodeError as error:
        escapes = any(word in str(error) for word in ("\\", "hex value", "Unicode"))
        hint = ". Put a Windows path in single quotes" if escapes else ""
        if not hint and "\N{NO-BREAK SPACE}" in text:
            hint = ". It holds a no-break space, as text pasted from a web page can"
        raise RigFileError(f"cannot read {path}: {error}{hint}") from None
    if _deeper_than(DEEPEST, own):
        raise too_deep
    return {key: _anchored(value, path.parent, key) for key, value in own.items()}


def _deeper_than(levels: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels < 0 or any(_deeper_than(levels - 1, item) for item in items)


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> Table:
    """Tables merge key by key, and `false` removes one. A bound is replaced whole."""
    merged = dict(base)
    for key, value in over.items():
        old = merged.get(key)
        if isinstance(old, dict) and value is False:
            del merged[key]
        elif not (isinstance(old, dict) and isinstance(value, dict)):
            merged[key] = value
        elif key == "bounds":
            merged[key] = {name: bound for name, bound in (old | value).items() if bound is not False}
        else:
            merged[key] = merge(old, value)
    return merged


def _simulated(tables: Table) -> bool:
    return "plant" in tables or tables.get("simulated") is True


def _anchored(value: Any, folder: Path, key: str) -> Any:
    """Make paths, whose keys end in `_file` or `_files`, relative to the file that gives them."""
    if isinstance(value, dict):
        return {name: _anchored(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, folder, key) for item in value]
    if isinstance(value, str) and value and key.endswith(("_file", "_files")):
        if any(character < " " for character in value):
            raise RigFileError(
                f"{key}: {value!r} holds a control character. Put a Windows path in single quotes"
            )
        return str(folder / value.replace("\\", "/"))
    return value
