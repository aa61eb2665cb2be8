"""The drive's object dictionary and its SDO server. A key is index * 256 + sub-index."""

import struct
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Abort(Exception):
    """Refuses an SDO request with the abort code in `args[0]`."""


class Kind(NamedTuple):
    code: str  # for `struct`; "s" is text
    writable: bool
    default: Any = 0


BAD_VALUE, WRONG_STATE, UNSUPPORTED = 0x06090030, 0x08000022, 0x06010000
PDO_OFF = 1 << 31
MAPPABLE = {0x603F, 0x6040, 0x6041, 0x6060, 0x6061, 0x6064, 0x606C, 0x6077, 0x607A, 0x60B2, 0x60F4, 0x60FD}
_HEADER = struct.Struct("<BHB")


def _kinds(node: int) -> dict[int, Kind]:
    def ro(code: str, default: Any = 0) -> Kind:
        return Kind(code, False, default)

    def rw(code: str, default: Any = 0) -> Kind:
        return Kind(code, True, default)

    objects: dict[int, Kind | list[Kind]] = {
        0x1000: ro("I", 0x00020192),
        0x1001: ro("B"),
        0x1005: rw("I", 0x80),
        0x1006: rw("I"),
        0x1008: ro("s", b"servobench simulated drive"),
        0x100A: ro("s", b"1.0"),
        0x100C: rw("H"),
        0x100D: rw("B"),
        0x1010: [rw("I", 1)],
        0x1014: ro("I", 0x80 + node),
        0x1016: [rw("I")],
        0x1017: rw("H"),
        0x1018: [ro("I"), ro("I", 402), ro("I", 1), ro("I")],
        0x6007: rw("h", 1),
        0x603F: ro("H"),
        0x6040: rw("H"),
        0x6041: ro("H"),
        0x605A: rw("h", 2),
        0x6060: rw("b"),
        0x6061: ro("b"),
        0x6064: ro("i"),
        0x6065: rw("I", 0xFFFFFFFF),
        0x6066: rw("H"),
        0x606C: ro("i"),
        0x6072: rw("H", 2000),
        0x6076: ro("I"),
        0x6077: ro("h"),
        0x607A: rw("i"),
        0x607C: rw("i"),
        0x607D: [rw("i", -(2**31)), rw("i", 2**31 - 1)],
        0x6085: rw("I", 10_000_000),
        0x6098: rw("b", 37),
        0x6099: [rw("I", 100_000), rw("I", 20_000)],
        0x609A: rw("I", 5_000_000),
        0x60B2: rw("h"),
        0x60C2: [rw("B", 2), rw("b", -3)],
        0x60F4: ro("i"),
        0x60FB: [ro("f"), ro("f"), ro("f")],
        0x60FD: ro("I"),
        0x60FE: [rw("I", 1)],
        0x6502: ro("I"),
    }
    kinds = {}
    for n in range(4):
        for record, identifier, word in ((0x1400, 0x200, 0x60400010), (0x1800, 0x180, 0x60410010)):
            first = identifier + 0x100 * n + node | 1 << 30 | (PDO_OFF if n > 1 else 0)
            objects[record + n] = [rw("I", first), rw("B", 255)]
            objects[record + 0x200 + n] = [rw("I", word)] + [rw("I")] * 7
            kinds[record + 0x200 + n << 8] = rw("B", 1)
    for index, kind in objects.items():
        members = [ro("B", len(kind)), *kind] if isinstance(kind, list) else [kind]
        for sub, member in enumerate(members):
            kinds.setdefault(index << 8 | sub, member)
    return kinds


class Dictionary:
    """`values` holds every object; those that the drive is said to lack are hidden from the bus."""

    def __init__(self, node: int, missing: Iterable[int], write: Callable[[int, int], None]) -> None:
        self.kinds = _kinds(node)
        self.values: dict[int, Any] = {}
        self._missing = set(missing)
        self._write = write
        self._segments: tuple[bytes, int] | None = None  # what is left to upload, and the next toggle

    def load_defaults(self, below: int = 0x10000) -> None:
        self.values.update({key: kind.default for key, kind in self.kinds.items() if key >> 8 < below})

    def kind(self, key: int) -> Kind:
        if key & ~0xFF not in self.kinds or key >> 8 in self._missing:
            raise Abort(0x06020000)
        if key not in self.kinds:
            raise Abort(0x06090011)
        return self.kinds[key]

    def answer(self, request: bytes) -> bytes | None:
        """The reply to an SDO request."""
        if len(request) != 8:
            return None
        command, index, sub = _HEADER.unpack_from(request)
        segments, self._segments = self._segments, None
        try:
            match command >> 5:
                case 1:
                    self._download(command, index << 8 | sub, request[4:])
                    reply = _HEADER.pack(0x60, index, sub)
                case 2:
                    reply = self._upload(index, sub)
                case 3 if segments:
                    reply = self._segment(*segments, command & 0x10)
                case 4:
                    return None
                case _:
                    raise Abort(0x05040001)
        except Abort as abort:
            return refusal(request, abort.args[0])
        return reply.ljust(8, b"\0")

    def _upload(self, index: int, sub: int) -> bytes:
        code, value = self.kind(index << 8 | sub).code, self.values[index << 8 | sub]
        data = value if code == "s" else struct.pack(f"<{code}", value)
        if len(data) <= 4:
            return _HEADER.pack(0x43 | 4 - len(data) << 2, index, sub) + data
        self._segments = data, 0
        return _HEADER.pack(0x41, index, sub) + struct.pack("<I", len(data))

    def _segment(self, left: bytes, toggle: int, asked: int) -> bytes:
        if asked != toggle:
            raise Abort(0x05030000)
        if left[7:]:
            self._segments = left[7:], toggle ^ 0x10
        return bytes([toggle | 7 - len(left[:7]) << 1 | (not left[7:])]) + left[:7]

    def _download(self, command: int, key: int, data: bytes) -> None:
        kind = self.kind(key)
        if not kind.writable:
            raise Abort(0x06010002)
        if not command & 2:  # nothing writable is long enough to need segments
            raise Abort(UNSUPPORTED)
        if command & 1 and 4 - (command >> 2 & 3) != struct.calcsize(kind.code):
            raise Abort(0x06070010)
        self._write(key, struct.unpack_from(f"<{kind.code}", data)[0])


def refusal(request: bytes, code: int) -> bytes:
    return b"\x80" + request[1:4] + struct.pack("<I", code)
