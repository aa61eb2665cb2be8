"""The drive's process data objects: the rules for changing them, and their packing."""

import struct
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from ._dictionary import BAD_VALUE, MAPPABLE, PDO_OFF, UNSUPPORTED, Abort, Dictionary

RECEIVE, TRANSMIT = 0x1400, 0x1800
EVENT_DRIVEN = 254


class Pdo:
    """One enabled PDO."""

    def __init__(self, dictionary: Dictionary, record: int) -> None:
        values, mapping = dictionary.values, record + 0x200 << 8
        self.identifier: int = values[record << 8 | 1] & 0x7FF
        self.type: int = values[record << 8 | 2]
        self.keys = [values[mapping + slot] >> 8 for slot in range(1, values[mapping] + 1)]
        self.layout = struct.Struct("<" + "".join(dictionary.kinds[key].code for key in self.keys))
        get = itemgetter(*self.keys)
        self.get: Callable[[dict[int, Any]], Any] = get if len(self.keys) > 1 else lambda v: (get(v),)
        self.last = b""  # sent, or received and waiting for a SYNC
        self.syncs = 0


def enabled_pdos(dictionary: Dictionary, first: int) -> list[Pdo]:
    values = dictionary.values
    return [
        Pdo(dictionary, record)
        for record in range(first, first + 4)
        if not values[record << 8 | 1] & PDO_OFF and values[record + 0x200 << 8]
    ]


def check_change(dictionary: Dictionary, key: int, value: int) -> None:
    """Abort a write to a PDO's settings that comes out of order or maps the wrong thing."""
    values, index, sub = dictionary.values, key >> 8, key & 0xFF
    identifier = values[(index & ~0x200) << 8 | 1]
    if not index & 0x200:
        changed = (value ^ identifier) & ~PDO_OFF
        if sub == 1 and (changed & 1 << 30 or (changed and not identifier & PDO_OFF)):
            raise Abort(BAD_VALUE)
        if sub == 2 and 240 < value < EVENT_DRIVEN:
            raise Abort(BAD_VALUE)
    elif not identifier & PDO_OFF or (sub and values[index << 8]):
        raise Abort(UNSUPPORTED)
    elif sub and value:
        _check_entry(dictionary, value, index < TRANSMIT)
    elif not sub:
        entries = [values[key + slot] for slot in range(1, min(value, 8) + 1)]
        if value > 8 or sum(entry & 0xFF for entry in entries) > 64:
            raise Abort(0x06040042)
        for entry in entries:
            _check_entry(dictionary, entry, index < TRANSMIT)


def _check_entry(dictionary: Dictionary, entry: int, received: bool) -> None:
    kind = dictionary.kind(entry >> 8)
    fits = entry >> 16 in MAPPABLE and entry & 0xFF == 8 * struct.calcsize(kind.code)
    if not fits or (received and not kind.writable):
        raise Abort(0x06040041)
