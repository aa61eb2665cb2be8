"""The one stop path."""

from collections.abc import Callable, Collection
from typing import Any

from bench.errors import SafetyStop, StopUnconfirmed, safety_stop_in

from ._claim import POWERED


class StopPath:
    """Devices join before they are started and never leave: a teardown may move one again after a stop."""

    def __init__(self) -> None:
        self.devices: dict[str, Any] = {}
        self.running: set[str] = set()  # started without an error, and not stopped since
        self.cause: SafetyStop | None = None  # the safety stop in force
        self._unconfirmed: set[str] = set()

    @property
    def holds_load(self) -> bool:
        """Whether the drive is all that keeps a load from falling, its brake having failed."""
        return bool(getattr(self.devices.get("drive"), "holding", False))

    def run(self, error: BaseException | None, excused: Collection[str] = ()) -> SafetyStop | None:
        """Stop motion first, then power, trying every device. `error` is why, if something went wrong.

        Returns what `error` does not tell: a stop that was not confirmed, or else a fault that went unnoticed
        or was caught, unless its device is `excused`.
        """
        cause = self.cause or safety_stop_in(error)
        watched = self.running - {*excused, cause.device if cause else ""}
        failures: dict[str, Exception] = {}
        faults: list[Exception] = []
        for name in dict.fromkeys([*POWERED, *self.devices]):
            if name not in self.devices.keys() - self._unconfirmed or (name == "supply" and self.holds_load):
                continue
            caught = "" if cause else getattr(self.devices[name], "tripped", "")
            if caught and name not in excused:
                faults.append(SafetyStop(name, caught))
            # Asking takes time, which is not to be had after a failed stop, or while an arm may be moving.
            if name in watched and not failures and (name == "supply" or (name == "arm" and not error)):
                faults += try_each({name: self.devices[name]}, lambda device: device.check()).values()
            failures |= try_each({name: self.devices[name]}, lambda device: device.stop())
            if caught and name in excused:
                failures.pop(name, None)  # a dead link confirms nothing, and the test has judged that
        self.running.clear()
        self._unconfirmed |= failures.keys()

        news = None
        for fault in (fault for fault in faults if isinstance(fault, SafetyStop)):
            if cause:
                cause.cause += f" ({fault})"
            else:
                cause = news = fault
        if failures:
            cause = news = _unconfirmed(failures, cause)
        if cause:
            self._latch(cause)
        return news

    def _latch(self, cause: SafetyStop) -> None:
        self.cause = cause
        for device in self.devices.values():
            if getattr(device, "tripped", None) == "":
                device.tripped = str(cause)


def try_each(devices: dict[str, Any], step: Callable[[Any], None]) -> dict[str, Exception]:
    failures = {}
    for name, device in devices.items():
        try:
            step(device)
        except Exception as failure:
            failures[name] = failure
    return failures


def _unconfirmed(failures: dict[str, Exception], cause: SafetyStop | None) -> StopUnconfirmed:
    details = "; ".join(getattr(failure, "cause", None) or repr(failure) for failure in failures.values())
    after = f" It was being stopped after: {cause}" if cause else ""
    return StopUnconfirmed(
        ", ".join(failures), f"STOP NOT CONFIRMED, check the machine now: {details}.{after}"
    )
