"""A scripted person at the simulated rig, asked over a loopback socket in lines of JSON."""

import json
import socket
from collections.abc import Mapping
from typing import Any

from bench.settings import Settings

from ._server import LoopbackServer
from ._world import Part


class OperatorScript(Settings):
    """The table `[plant.operator]`."""

    # Questions that get a no. All others get a yes.
    declines: tuple[str, ...] = ()
    # For each request, the parts that it changes and their new parameters.
    actions: dict[str, dict[str, dict[str, Any]]] = {}  # noqa: RUF012


class SimulatedOperator(Part):
    """Measures what the parts let one observe. Topics ending in `_travel` count from the last "mark"."""

    Parameters = OperatorScript
    _server: LoopbackServer | None = None
    _marks: Mapping[str, Any] = {}

    def connect(self, device: Mapping[str, Any]) -> dict[str, Any]:
        for action in self.parameters.actions.values():
            for name in action.keys() & self.world.parts.keys():
                self.world.changed(name, action[name])
        self._server = LoopbackServer(self._serve)
        return {"driver": "scripted", "port": self._server.port}

    def _serve(self, connection: socket.socket) -> None:
        with connection.makefile("rw") as stream:
            for line in stream:
                print(json.dumps(self._answer(**json.loads(line))), file=stream, flush=True)

    def _answer(self, kind: str, topic: str) -> float | bool | None:
        """None says that the script does not cover it."""
        seen: dict[str, Any] = {k: v for part in self.world.observe().values() for k, v in part.items()}
        if kind == "confirm":
            return topic not in self.parameters.declines
        if kind == "measure":
            return seen[topic] - self._marks.get(topic, 0.0) if topic in seen else None
        if topic == "mark":
            self._marks = {key: value for key, value in seen.items() if key.endswith("_travel")}
        elif topic not in self.parameters.actions:
            return None
        for name, values in self.parameters.actions.get(topic, {}).items():
            self.world.change(name, **values)
        return True

    def close(self) -> None:
        if self._server:
            self._server.close()
