"""The script port: programs go in unacknowledged, and news of them comes out."""

import struct

from .._link import Wire
from ._stream import Stream

HEADER = struct.Struct(">iB")
_PROGRAM = "servobench"
_STATE, _MESSAGE = 16, 20
_VERSION, _ERROR_CODE, _KEY, _EXCEPTION = 3, 6, 7, 10
_READ_ONLY = 210


def _text(data: bytes) -> str:
    return "".join(filter(str.isprintable, data[:200].decode("utf-8", "replace")))


def parse_news(payload: bytes) -> tuple[str, bool]:
    """What a message says that could explain a failed move, and whether it alone ends the move."""
    kind, body = payload[9:10], payload[10:]
    if len(body) < 9:
        return "", False
    if kind[0] == _EXCEPTION:
        return f"the controller says: {_text(body[8:])}", False
    if kind[0] == _ERROR_CODE:
        code, argument = struct.unpack_from(">ii", body)
        return "the script port is read-only" if code == _READ_ONLY else f"error C{code}A{argument}", False
    title, name = body[9 : 9 + body[8]], _text(body[9 + body[8] :])
    if kind[0] == _KEY and title == b"PROGRAM_XXX_STARTED" and name != _PROGRAM:
        return f"another client started the program {name!r}", True
    return "", False


class ScriptPort:
    """Kept open and read, because a controller may drop the script of a client that does neither."""

    def __init__(self, wire: Wire, host: str, port: int) -> None:
        self._wire = wire
        self._stream = Stream(wire, host, port, HEADER)
        self.news: dict[str, bool] = {}  # since the last program was sent

    def open(self) -> str:
        """Connect, wait for the first state, and return the name of the controller's software."""
        self._stream.open()
        deadline, software = self._wire.deadline(), ""
        while (packet := self._stream.read(deadline))[0] != _STATE:
            kind, payload = packet
            if kind == _MESSAGE and len(payload) > 10 and payload[9] == _VERSION:
                software = _text(payload[11 : 11 + payload[10]])
        return software

    def listen(self) -> None:
        for kind, payload in self._stream.drain():
            if kind == _MESSAGE and (news := parse_news(payload))[0]:
                self._wire.note("<", news[0])
                self.news[news[0]] = news[1]

    def run(self, *lines: str) -> None:
        """Send a program, which cancels the one that is running."""
        self.listen()
        if not self._stream.is_open:  # the controller hangs up on a client that has not read for long
            self.open()
        self.news = {}
        program = "\n  ".join([f"def {_PROGRAM}():", *lines]) + "\nend\n"
        self._wire.note(">", program)
        self._stream.send(program.encode("ascii"))

    def close(self) -> None:
        self._stream.close()
