"""A text link to an instrument over pyvisa, with the log and the errors that every link shares."""

import socket
import time
from collections import deque
from contextlib import suppress
from typing import Annotated, Any

import pyvisa
from pydantic import Field
from pyvisa.constants import StatusCode

from bench.clock import Clock
from bench.errors import DeviceError, RigUnavailable

# A name or an IPv4 address, and nothing that could change a VISA resource name around it.
Host = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]*$")]
Port = Annotated[int, Field(ge=1, le=65535, strict=True)]

_LONGEST_MESSAGE = 65536


class Wire:
    """What the links of one device share: its name, its timeout, and a log of recent messages."""

    def __init__(self, device: str, timeout: float, clock: Clock) -> None:
        self.device = device
        self.timeout = timeout
        # A driver makes this `SafetyStop` once the device is in use.
        self.failure: type[DeviceError] = RigUnavailable
        self._clock = clock
        self._log: deque[tuple[float, str, object]] = deque(maxlen=500)

    def error(self, cause: str) -> DeviceError:
        self.note("!", cause)
        return self.failure(self.device, cause)

    def why_lost(self, address: str, error: Exception, unfinished: str | bytes) -> str:
        """The cause to report for an error on a link, which had `unfinished` in its buffer."""
        if isinstance(error, ConnectionRefusedError):
            return f"{address} refuses the connection; check the address and the port"
        if isinstance(error, ValueError):
            return str(error)
        visa_timeout = getattr(error, "error_code", None) == StatusCode.error_timeout
        if not (isinstance(error, TimeoutError) or visa_timeout):
            return f"the link to {address} was dropped ({error})"
        if unfinished:
            return f"a reply broke off in mid-message, after {unfinished[:40]!r}"
        return f"no reply from {address} within {self.timeout:g} s"

    def note(self, direction: str, message: object) -> None:
        self._log.append((self._clock.now(), direction, message))

    def traffic(self) -> list[str]:
        return [f"{when:.3f} {direction} {message!r}" for when, direction, message in self._log]

    def deadline(self) -> float:
        """When a reply asked for now is too late. A link's silence is always timed on the wall clock."""
        return time.monotonic() + self.timeout


def receive(connection: socket.socket, deadline: float, flags: int = 0) -> bytes:
    """The next bytes on a socket. Raises `TimeoutError` past the deadline, even while bytes keep coming."""
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    connection.settimeout(left)
    if not (data := connection.recv(4096, flags)):
        raise ConnectionResetError("closed by the device")
    return data


class TextLink:
    """Messages that end in one terminator. Any failure closes the link, so no late reply is ever read.

    A refused port opens without complaint: only the first reply shows that the link is up.
    """

    def __init__(self, wire: Wire, resource: str, terminator: str) -> None:
        self._wire = wire
        self._name = resource
        self._terminator = terminator
        self._resource: Any = None
        self._socket: socket.socket | None = None
        self._buffer = ""

    @property
    def is_open(self) -> bool:
        return self._resource is not None

    def open(self) -> None:
        """Connect afresh. pyvisa's `clear()` is no way to recover: it never returns from a closed peer."""
        self.close()
        milliseconds = max(1, round(1000 * self._wire.timeout))
        try:
            manager = pyvisa.ResourceManager("@py")
            self._resource = manager.open_resource(self._name, open_timeout=milliseconds)
            self._resource.timeout = milliseconds
            backend = manager.visalib.sessions[self._resource.session].interface  # type: ignore[attr-defined]
            if isinstance(backend, socket.socket):
                # The VISA attribute for this is broken, and without it a second write waits 44 ms.
                backend.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._socket = backend
            else:
                self._resource.read_termination = self._terminator
        except Exception as error:  # pyvisa-py raises the bare class
            raise self.fail(f"cannot connect to {self._name}: {error}") from error

    def send(self, *messages: str) -> None:
        """Send the messages in one write. Each is answered soon, so the send buffer never fills."""
        if not self.is_open:
            raise self._wire.error(f"the link to {self._name} is down")
        self._wire.note(">", messages)
        try:
            self._resource.write_raw((self._terminator.join(messages) + self._terminator).encode("ascii"))
        except (OSError, pyvisa.Error) as error:
            raise self._lost(error) from error

    def read(self, deadline: float) -> str:
        """The next whole message, however it was split on the way."""
        while self._terminator not in self._buffer:
            if len(self._buffer) > _LONGEST_MESSAGE:
                raise self.fail(f"a reply never ends: {self._buffer[:40]!r}...")
            try:
                self._buffer += self._more(deadline).decode("latin-1")
            except (OSError, pyvisa.Error) as error:
                raise self._lost(error) from error
        message, _, self._buffer = self._buffer.partition(self._terminator)
        self._wire.note("<", message)
        return message

    def _more(self, deadline: float) -> bytes:
        # pyvisa-py spins on a closed peer and drops half a message when it times out. So it is asked
        # only for bytes that have arrived.
        count = len(receive(self._socket, deadline, socket.MSG_PEEK)) if self._socket else 4096
        if time.monotonic() > deadline and not self._socket:
            raise TimeoutError
        resource = self._resource
        with resource.ignore_warning(StatusCode.success_max_count_read):
            return bytes(resource.visalib.read(resource.session, count)[0])

    def _lost(self, error: Exception) -> DeviceError:
        return self.fail(self._wire.why_lost(self._name, error, self._buffer))

    def fail(self, cause: str) -> DeviceError:
        """Close the link, which can no longer be trusted, and return the error to raise."""
        self.close()
        return self._wire.error(cause)

    def close(self) -> None:
        resource, self._resource, self._socket, self._buffer = self._resource, None, None, ""
        if resource is not None:
            with suppress(OSError, pyvisa.Error):
                resource.close()
