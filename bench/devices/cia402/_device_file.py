"""Whether a drive will do, judged from its vendor's EDS or DCF file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from canopen.objectdictionary import INTEGER16, ObjectDictionary, ODVariable
from canopen.objectdictionary.eds import import_eds

from bench.errors import InputError

from . import _objects as o
from ._objects import Entry
from ._setup import NO_RAMP, shortcomings

_LARGEST_MB = 20


@dataclass(frozen=True)
class Verdict:
    """`lacks` rules the drive out. `notes` says what the rig file must add, and what to check."""

    product: str
    lacks: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def will_do(self) -> bool:
        return not self.lacks

    def __str__(self) -> str:
        lines = [f"{self.product} {'will do' if self.will_do else 'will not do'}", *self.lacks, *self.notes]
        return "\n- ".join(lines)


def judge_device_file(path: str | Path) -> Verdict:
    """Read a device file, or raise `InputError`. The limits in such files are often wrong and are ignored."""
    dictionary = _load(Path(path))
    about = dictionary.device_information
    modes = _value(dictionary, o.MODES)
    lacks = [
        *shortcomings(lambda entry: _find(dictionary, entry) is not None, modes),
        *_unmappable(dictionary),
    ]
    product = " ".join(filter(None, (about.vendor_name, about.product_name))) or Path(path).name
    return Verdict(product, tuple(lacks), () if lacks else tuple(_notes(dictionary)))


def _load(path: Path) -> ObjectDictionary:
    try:
        if path.stat().st_size > _LARGEST_MB * 1e6:
            raise ValueError(f"it is larger than {_LARGEST_MB} MB")
        # Vendors' comments come in any code page; nothing that counts is outside ASCII.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            dictionary = import_eds(file, 1)
    except Exception as error:  # canopen passes on whatever its parsers raise
        cause = (
            "it is UTF-16; save it as UTF-8" if "\\x00" in str(error) else " ".join(str(error).split())[:200]
        )
        raise InputError(f"{path} is not a readable EDS or DCF file: {cause}") from error
    if o.DEVICE_TYPE.index not in dictionary:
        raise InputError(f"{path} is not a whole EDS or DCF file: it has no {o.DEVICE_TYPE}")
    return dictionary


def _find(dictionary: ObjectDictionary, entry: Entry) -> ODVariable | None:
    return dictionary.get_variable(entry.index, entry.sub)


def _value(dictionary: ObjectDictionary, entry: Entry) -> Any:
    """The configured value, else the default, else None."""
    variable = _find(dictionary, entry)
    if variable is None:
        return None
    return variable.default if variable.value is None else variable.value


def _unmappable(dictionary: ObjectDictionary) -> Iterator[str]:
    for entry in (*o.COMMAND_MAP, *o.REPLY_MAP):
        if (variable := _find(dictionary, entry)) is None:
            continue
        if not variable.pdo_mappable:
            yield f"{entry} cannot be mapped into a PDO"
        elif entry.code == "h" and variable.data_type != INTEGER16:
            yield f"{entry} is not 16 bits wide, so a cycle does not fit into one frame"
    for index in (0x1600, 0x1A00):
        slot = _find(dictionary, Entry(index, 3))
        if slot is None or not slot.writable:
            yield f"no free mapping of three objects in 0x{index:X}"


def _notes(dictionary: ObjectDictionary) -> Iterator[str]:
    def lacks(entry: Entry) -> bool:
        return _find(dictionary, entry) is None

    if _value(dictionary, o.MODES) is None:
        yield f"the file gives no value for {o.MODES}; `servobench doctor` asks the drive itself"
    consumer = _find(dictionary, o.HEARTBEAT_CONSUMER)
    if consumer is None:
        remedy = 'accept having no watchdog with watchdog = "none"'
        yield f"no {o.HEARTBEAT_CONSUMER}; " + (
            remedy if lacks(o.GUARD_TIME) else 'set watchdog = "guarding"'
        )
    elif consumer.max is not None and consumer.max < o.HOST_ID << 16:
        yield f"the file's limit on {o.HEARTBEAT_CONSUMER} allows no watchdog; the drive itself decides"
    if lacks(o.QUICK_STOP_RAMP):
        yield NO_RAMP
    if lacks(o.FORCE_LIMIT):
        yield f"no {o.FORCE_LIMIT}; limit the current with the vendor's tool"
    if rated := _value(dictionary, o.RATED_FORCE):
        yield f"{o.RATED_FORCE} is {rated}; unless that is in mN or mN m, set rated_force_unit_n or its twin"
    else:
        yield f"the file gives no {o.RATED_FORCE}; if the drive gives none, set rated_force_n or its twin"
