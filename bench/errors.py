"""Every error the bench raises on purpose. The class decides the exit code and the JUnit category."""

from typing import Any, ClassVar


class BenchError(Exception):
    """A failure whose message is meant for the user."""

    category: ClassVar[str] = "error"


class InputError(BenchError, ValueError):
    """A file or argument cannot be used. Nothing has moved."""

    category = "bad_input"


class RigFileError(InputError):
    """A rig file has an unknown key or an impossible value."""


class RecordError(InputError):
    """A record or model file is damaged, or comes from a newer format."""


class LimitError(BenchError):
    """A motion was refused before it was sent, because it would break a limit of the rig."""

    category = "refused"


class BoundMissed(BenchError, AssertionError):
    """A checked value is outside its bound, or is not a number."""

    category = "missed_bound"


class DeviceError(BenchError):
    """A device misbehaved. The message starts with its name in the rig file."""

    category = "safety_stop"

    def __init__(self, device: str, cause: str) -> None:
        super().__init__(device, cause)
        self.device = device
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.device}: {self.cause}"


class RigUnavailable(DeviceError):
    """A device cannot be reached, is in use, will not do for the job, or may not be moved."""

    category = "rig_unavailable"


class SafetyStop(DeviceError):
    """A device faulted, was stopped or was lost while in use. Nothing moves until a person has looked."""


class StopUnconfirmed(SafetyStop):
    """A device was told to stop and did not confirm it."""


class DetectionError(BenchError):
    """A frame does not show exactly one usable target. The record keeps `frame`."""

    def __init__(self, message: str, frame: Any = None) -> None:
        super().__init__(message)
        self.frame = frame


# Worst first: a run ends with the code of the first category that occurred. 2 to 5 mean what they do in pytest.
EXIT_CODES = {
    "safety_stop": 7,
    "rig_unavailable": 6,
    "interrupted": 2,
    "bad_input": 4,
    "error": 8,
    "refused": 8,
    "missed_bound": 1,
}


def safety_stop_in(error: BaseException | None) -> SafetyStop | None:
    """The safety stop that is, led to, or is grouped in this error."""
    errors, seen = [error], set()  # by identity: some libraries' errors raise when compared
    for one in errors:  # the list grows meanwhile
        if isinstance(one, SafetyStop):
            return one
        # A driver that restates a fault as `RigUnavailable` knows that the device was not yet in use.
        restated = isinstance(one, RigUnavailable) and one.__suppress_context__
        if one is not None and id(one) not in seen and not restated:
            seen.add(id(one))
            grouped = one.exceptions if isinstance(one, BaseExceptionGroup) else ()
            errors += [*grouped, one.__cause__, one.__context__]
    return None


def category_of(error: BaseException) -> str:
    """The key of `EXIT_CODES` for whatever ended a test or a command. No later error hides a safety stop."""
    error = safety_stop_in(error) or error
    if isinstance(error, BenchError):
        return error.category
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    return "missed_bound" if isinstance(error, AssertionError) else "error"
