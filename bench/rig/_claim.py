"""What lasts for a whole run: the locks, the permission to move, the budgets, and any safety stop."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from datetime import UTC, datetime
from typing import Any, Self

from bench.devices import Identity, Operator
from bench.errors import RigUnavailable

from ._interrupts import as_interrupts
from ._lock import locked
from ._rig import Rig
from ._state import StateFile, signature

# In the order in which they are stopped.
POWERED = ("arm", "drive", "supply")


class Claim:
    """A run's hold on a rig, shared by its sessions. `terminal` frees the console for a question."""

    def __init__(
        self, rig: Rig, wait_s: float = 0.0, terminal: Callable[[], AbstractContextManager[Any]] = nullcontext
    ) -> None:
        self.rig = rig
        self.terminal = terminal
        self.stopped_by = ""
        self._wait_s = wait_s
        self._confirmed: bool | None = None
        self._locked: set[str] = set()
        self._duties: dict[str, Any] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(as_interrupts())
        return self

    def __exit__(self, *details: object) -> None:
        self._stack.close()

    def lock(self, files: Iterable[StateFile]) -> None:
        """Take the devices in one fixed order, so that two waiting runs cannot block each other."""
        for file in sorted(files, key=lambda file: file.address):
            if file.address in self._locked:
                continue
            try:
                self._stack.enter_context(locked(file, self._wait_s))
            except RigUnavailable:
                self._wait_s = 0.0  # the run has had its wait
                raise
            self._locked.add(file.address)
            if crashed := file.read().in_use_by:
                with file.edit() as state:
                    state.hold = state.hold or f"a run ended without a confirmed stop ({crashed})"
                    state.in_use_by = ""

    def duty(self, name: str, settings: Any) -> Any:
        """The device's heat and wear budget for this run."""
        if name not in self._duties:
            self._duties[name] = settings.new_duty()
        return self._duties[name]

    def require_permission(self, file: StateFile, operator: Callable[[], Operator]) -> None:
        """Raise unless there is a permit in force or the operator, asked once a run, agrees."""
        until = file.read().permit_until
        if self._confirmed or (until and datetime.now(UTC) < until):
            return
        why = f"its permit expired at {until:%Y-%m-%d %H:%M} UTC" if until else "it has no permit"
        advice = "Run from a terminal and confirm, or grant a permit with `servobench permit`"
        if self._confirmed is None:
            question = (
                f"The rig {self.rig.name!r} is about to move. Is it clear, with the emergency stop in reach?"
            )
            try:
                self._confirmed = operator().confirm("permission_to_move", question)
            except RigUnavailable as error:
                raise RigUnavailable(file.name, f"may not move: {why}, and {error.cause}. {advice}") from None
        if not self._confirmed:
            raise RigUnavailable(file.name, f"may not move: {why}, and the operator said no")

    def latch(self, cause: str, files: Iterable[StateFile]) -> None:
        """Keep the rig still for the rest of this run, and these devices until a person clears them."""
        self.stopped_by = self.stopped_by or cause
        for file in files:
            with file.edit() as state:
                state.hold = state.hold or f"safety stop: {cause} ({signature()})"


def require_no_hold(file: StateFile) -> None:
    if hold := file.read().hold:
        raise RigUnavailable(file.name, f"is on hold: {hold}. Inspect the rig, then run `servobench clear`")


def tied_to(settings: Any, identity: Identity) -> dict[str, Any]:
    """What commissioning vouches for: the device itself, its tuning, and its table in the rig file."""
    table = settings.model_dump(mode="json", exclude=set(settings.address_keys), fallback=str)
    facts = {"model": identity.model, "serial": identity.serial, "firmware": identity.firmware}
    return _flat({**facts, "tuning": dict(identity.tuning), **table})


def require_commissioned(file: StateFile, now: Mapping[str, Any]) -> None:
    advice = "Run `servobench commission` beside the machine"
    if not (commissioning := file.read().commissioning):
        raise RigUnavailable(file.name, f"has not been commissioned. {advice}")
    then = commissioning.tied_to
    if changes := [
        f"{key} was {then[key]!r}, is {now.get(key)!r}" for key in then if then[key] != now.get(key)
    ]:
        raise RigUnavailable(
            file.name, f"has changed since it was commissioned: {'; '.join(changes)}. {advice}"
        )


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif not key.endswith("_file"):  # the same rig is checked out in many folders
            flat[prefix + key] = value
    return flat
