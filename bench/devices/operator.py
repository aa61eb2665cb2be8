"""The person at the rig: at the terminal, or a script behind a loopback socket."""

import json
import math
import socket
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, ClassVar

from pydantic import Field

from bench.clock import Clock
from bench.errors import RigUnavailable

from ._device import DeviceSettings, Finding, Identity


class _Person:
    """A person needs no starting or stopping."""

    def __init__(self, name: str, settings: Any, clock: Clock) -> None:
        self.name = name
        self.settings = settings
        self.clock = clock

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def close(self) -> None:
        pass

    def diagnose(self) -> Iterable[Finding]:
        return ()

    def traffic(self) -> list[str]:
        return []


class ConsoleOperator(_Person):
    """Asks at the terminal. Piped input is nobody, so a script cannot answer for a person."""

    Settings: ClassVar[type[DeviceSettings]] = DeviceSettings
    terminal: Callable[[], AbstractContextManager[Any]] = nullcontext

    def open(self) -> Identity:
        return Identity("console")

    def confirm(self, topic: str, question: str) -> bool:
        """Ask a question; True for yes."""
        while (answer := self._ask(f"{question} [yes/no] ").lower()) not in ("y", "yes", "n", "no"):
            pass
        return answer.startswith("y")

    def measure(self, topic: str, question: str) -> float:
        """Ask until a number is typed."""
        prompt = f"{question} "
        while True:
            try:
                if math.isfinite(number := float(self._ask(prompt))):
                    return number
            except ValueError:
                pass
            prompt = "Type only a number, with a decimal point, such as -0.005: "

    def request(self, topic: str, instruction: str) -> None:
        """Show the instruction, and wait until the operator has carried it out."""
        self._ask(f"{instruction} Then press Enter. ")

    def _ask(self, prompt: str) -> str:
        with self.terminal():
            try:
                if sys.stdin and sys.stdin.isatty():
                    return input(f"\n{prompt}").strip()
            except EOFError:
                pass
        raise RigUnavailable(self.name, "nobody is at the terminal")


class ScriptedSettings(DeviceSettings):
    """Where the simulator's scripted person listens. The simulator fills it in."""

    address_keys = ("port",)

    port: int | None = Field(None, ge=1, le=65535)


class ScriptedOperator(_Person):
    """Asks the simulator's scripted person, on this computer."""

    Settings: ClassVar[type[DeviceSettings]] = ScriptedSettings

    def __init__(self, name: str, settings: ScriptedSettings, clock: Clock) -> None:
        super().__init__(name, settings, clock)
        self._stack = ExitStack()

    def open(self) -> Identity:
        try:
            link = self._stack.enter_context(socket.create_connection(("127.0.0.1", self.settings.port), 10))
        except OSError as error:
            raise RigUnavailable(self.name, f"cannot reach port {self.settings.port}: {error}") from error
        self._stream = self._stack.enter_context(link.makefile("rw"))
        return Identity("scripted operator", stand_in=True)

    def close(self) -> None:
        self._stack.close()

    def confirm(self, topic: str, question: str) -> bool:
        return bool(self._ask("confirm", topic))

    def measure(self, topic: str, question: str) -> float:
        return float(self._ask("measure", topic))

    def request(self, topic: str, instruction: str) -> None:
        self._ask("request", topic, text=instruction)

    def _ask(self, kind: str, topic: str, **more: str) -> Any:
        try:
            print(json.dumps({"kind": kind, "topic": topic, **more}), file=self._stream, flush=True)
            answer = json.loads(self._stream.readline())
        except (OSError, ValueError) as error:
            raise RigUnavailable(self.name, f"gave no answer to {topic!r}") from error
        if answer is None:
            raise RigUnavailable(
                self.name, f"its script does not cover {topic!r}: see [plant.operator.actions]"
            )
        return answer
