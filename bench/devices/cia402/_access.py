"""Reading and writing a drive's objects, wherever they are: behind SDO, or in a vendor's file."""

import struct
from abc import ABC, abstractmethod
from contextlib import suppress

from bench.errors import DeviceError

from ._objects import DriveObject

# SDO abort codes.
NO_OBJECT, NO_SUB_INDEX, READ_ONLY, NOT_MAPPABLE = 0x06020000, 0x06090011, 0x06010002, 0x06040041
BAD_VALUE, TOO_HIGH, WRONG_LENGTH = 0x06090030, 0x06090031, 0x06070010
_WRONG_LENGTHS = (WRONG_LENGTH, 0x06070012, 0x06070013)
WRITE_ONLY = 0x06010001
_HARDWARE_FAILURE = 0x06060000


class Refused(Exception):
    """The drive has answered, and said no."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


class ObjectAccess(ABC):
    """A setting is read back, and `restore` undoes it. Failures are raised as `failure(cause)`."""

    def __init__(self) -> None:
        self.undo: list[tuple[DriveObject, bytes]] = []

    @abstractmethod
    def upload(self, entry: DriveObject) -> bytes:
        """The entry's bytes, or `Refused`."""

    @abstractmethod
    def download(self, entry: DriveObject, data: bytes) -> None:
        """Write these bytes, or raise `Refused`."""

    @abstractmethod
    def failure(self, cause: str) -> DeviceError: ...

    def read_bytes(self, entry: DriveObject) -> bytes | None:
        """None if the drive has no such object, and empty if it can only be written."""
        try:
            return self.upload(entry)
        except Refused as refusal:
            if refusal.code in (NO_OBJECT, NO_SUB_INDEX):
                return None
            if refusal.code == WRITE_ONLY:
                return b""
            raise self.failure(f"cannot read {entry}: {refusal}") from refusal

    def find(self, entry: DriveObject) -> int | None:
        """None if the drive has no such object. Some drives answer with four bytes, whatever the type."""
        if (data := self.read_bytes(entry)) is None:
            return None
        return int.from_bytes(data[: entry.size], "little", signed=entry.code.islower())

    def has(self, entry: DriveObject) -> bool:
        return self.read_bytes(entry) is not None

    def read(self, entry: DriveObject) -> int:
        if (value := self.find(entry)) is None:
            raise self.failure(f"the drive has no {entry}")
        return value

    def command(self, entry: DriveObject, value: int) -> None:
        """Write something that is no setting: it is neither read back nor restored."""
        try:
            self.download(entry, _packed(entry, value))
        except Refused as refusal:
            raise self.failure(f"cannot set {entry} to {value}: {refusal}") from refusal

    def write(self, entry: DriveObject, value: int) -> None:
        """Make sure that the entry has this value."""
        try:
            self._set(entry, value, even_if_equal=False)
        except Refused as refusal:
            raise self.failure(f"cannot set {entry} to {value}: {refusal}") from refusal

    def write_if_present(self, entry: DriveObject, value: int) -> None:
        if self.has(entry):
            self.write(entry, value)

    def try_write(self, entry: DriveObject, value: int) -> bool:
        """Whether the drive has the entry, lets it be written, and keeps this value."""
        try:
            self._set(entry, value, even_if_equal=True)
        except Refused as refusal:
            if refusal.code == _HARDWARE_FAILURE:
                raise self.failure(f"cannot set {entry} to {value}: {refusal}") from refusal
            return False
        return True

    def write_nearest(self, entry: DriveObject, value: int) -> int | None:
        """Go as far from zero towards `value` as the entry's type and range allow; return what it then holds."""
        if not self.has(entry):
            return None
        bits = 8 * entry.size - entry.code.islower()
        taken, refused = 0, min(max(value, -(1 << bits)), (1 << bits) - 1)
        if not self.try_write(entry, refused):
            while abs(refused - taken) > 1:
                middle = (taken + refused) // 2
                taken, refused = (middle, refused) if self.try_write(entry, middle) else (taken, middle)
            self.try_write(entry, taken)  # a drive that clamps has kept the last attempt
        return self.find(entry)

    def _set(self, entry: DriveObject, value: int, even_if_equal: bool) -> None:
        data, before = _packed(entry, value), self.read_bytes(entry)
        if before is None:
            raise Refused(NO_OBJECT, "the drive has no such object")
        if not before:  # write-only, as the mode and the target are on some older drives
            self.download(entry, data)
            return
        if before[: len(data)] == data and not even_if_equal:
            return
        # A PDO accepts its changes only in order, so each step is undone. Otherwise the first value will do.
        first = 0x1400 <= entry.index < 0x1C00 or all(old[:2] != entry[:2] for old, _ in self.undo)
        noted = first and before[: len(data)] != data
        self.undo += [(entry, before)] * noted  # ahead of the write, which may be interrupted
        try:
            self._download_fitted(entry, data, len(before))
        except Refused:
            del self.undo[len(self.undo) - noted :]
            raise
        if (after := self.find(entry)) != value:
            raise Refused(BAD_VALUE, f"read back {after}")

    def _download_fitted(self, entry: DriveObject, data: bytes, their_size: int) -> None:
        """In the standard's size, or else in the drive's own."""
        try:
            self.download(entry, data[: entry.size])
        except Refused as refusal:
            if refusal.code not in _WRONG_LENGTHS or their_size == entry.size:
                raise
            sign = b"\xff" if entry.code.islower() and data[-1] & 0x80 else b"\0"
            self.download(entry, data.ljust(their_size, sign)[:their_size])

    def restore(self) -> list[DriveObject]:
        """Undo every setting, last first; return those that the drive would not take back."""
        refused = []
        with suppress(DeviceError):  # a drive that has lost its power has lost the settings too
            while self.undo:
                entry, data = self.undo.pop()
                try:
                    self._download_fitted(entry, data, len(data))
                except Refused:
                    refused.append(entry)
        return refused


def _packed(entry: DriveObject, value: int) -> bytes:
    try:
        return struct.pack(f"<{entry.code}", value)
    except struct.error:
        raise Refused(TOO_HIGH, "it does not fit; check the drive's units") from None
