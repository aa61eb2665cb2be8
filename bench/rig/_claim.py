"""What lasts for a whole run: the locks, the permission to move, the budgets, and any safety stop."""

import functools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from datetime import UTC, datetime
from typing import Any, Self

from bench.devices import ROLES, Identity, Operator, role_of
from bench.errors import RigUnavailable
from bench.threads import one_blas_thread

from ._interrupts import Interrupts
from ._lock import locked
from ._rig import Rig
from ._state import StateFile, signature


class Claim:
    """A run's hold on a rig, shared by its sessions. `terminal` frees the console for a question."""

    def __init__(
        self, rig: Rig, wait_s: float = 0.0, terminal: Callable[[], AbstractContextManager[Any]] = nullcontext
    ) -> None:
        self.rig = rig
        self.terminal = terminal
        self.interrupts = Interrupts()
        self.stopped_by = ""
        self.seen_holds: dict[str, str] = {}  # those that a person is clearing
        self._wait_s = wait_s
        self._confirmed: bool | None = None
        self._locked: set[str] = set()
        self._in_use: dict[str, StateFile] = {}  # by address
        self._duties: dict[str, Any] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(self.interrupts.raised())
        self._stack.enter_context(one_blas_thread())
        return self

    def __exit__(self, *details: object) -> None:
        self._stack.close()

    @functools.cached_property
    def _files(self) -> dict[str, StateFile]:
        rig, files = self.rig, {}
        for name in (name for name in rig.devices if ROLES[role_of(name)].locked):
            settings = rig.devices[name]
            if name not in rig.served:
                try:
                    address = settings.lock_name() or f"{rig.name} {name}"
                    files[name] = StateFile(name, address, settings.unit_name())
                except OSError as error:
                    raise RigUnavailable(name, str(error)) from error
            elif rig.rehearse:
                files[name] = StateFile(name, f"the simulated {name} of {rig.name}")
        return files

    @property
    def files(self) -> dict[str, StateFile]:
        """The state files of the powered devices that outlive a session, or rehearse doing so."""
        return {name: file for name, file in self._files.items() if ROLES[role_of(name)].powered}

    @property
    def shared_files(self) -> list[StateFile]:
        """One of `files` for each address. A hold or a mark of use is on all devices behind it."""
        return list({file.address: file for file in self.files.values()}.values())

    def lock(self) -> None:
        """Take all devices, in one fixed order, so that two waiting runs cannot block each other."""
        for file in sorted(self._files.values(), key=lambda file: file.address):
            if file.address in self._locked:
                continue
            try:
                self._stack.enter_context(locked(file, self._wait_s))
            except RigUnavailable:
                self._wait_s = 0.0  # the run has had its wait
                raise
            self._locked.add(file.address)

    def holds(self) -> dict[str, str]:
        """Lock the rig, and return the reason for each device that is on hold."""
        self.lock()
        holds = {}
        for name, file in self.files.items():
            state = file.read()
            if state.in_use_by and file.address not in self._in_use:
                with file.edit() as state:
                    state.add_hold(f"a run ended without a confirmed stop ({state.in_use_by})")
                    state.in_use_by = ""
            if state.hold:
                holds[name] = state.hold
        return holds

    def require_free(self, name: str) -> None:
        """Raise unless the rig is ours, and neither a safety stop nor a hold forbids powering this device."""
        if self.stopped_by:
            raise RigUnavailable(name, f"is not moved after this run's safety stop ({self.stopped_by})")
        for held, hold in self.holds().items():
            if hold != self.seen_holds.get(held):
                raise RigUnavailable(
                    held, f"is on hold: {hold}. Inspect the rig, then run `servobench clear`"
                )

    def duty(self, name: str, settings: Any) -> Any:
        """The device's heat and wear budget for this run."""
        if name not in self._duties:
            self._duties[name] = settings.new_duty()
        return self._duties[name]

    def next_repeat(self) -> None:
        """Travel and time count from zero again. Heat and safety stops carry over."""
        for duty in self._duties.values():
            duty.renew()

    def next_plant(self) -> None:
        """Another simulated machine takes the place of the last, and inherits nothing from it."""
        self._duties.clear()
        self.stopped_by = ""

    def require_permission(self, name: str, operator: Callable[[], Operator]) -> None:
        """Raise unless there is a permit in force or the operator, asked once a run, agrees."""
        until = self.files[name].standing().permit_until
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
                raise RigUnavailable(name, f"may not move: {why}, and {error.cause}. {advice}") from None
        if not self._confirmed:
            raise RigUnavailable(name, f"may not move: {why}, and the operator said no")

    def mark_in_use(self, name: str) -> None:
        """Note in the device's state file that this process has it, so that a crash leaves a trace."""
        file = self.files[name]
        self._in_use[file.address] = file
        with file.edit() as state:
            state.in_use_by = signature()

    def release(self) -> RigUnavailable | None:
        """After the stop, take the marks back, and leave a hold in their place if there was a safety stop.

        Returns the error if one could not be written. That mark stays, and so becomes a hold.
        """
        failure = None
        while self._in_use:
            try:
                with self._in_use.popitem()[1].edit() as state:
                    state.in_use_by = ""
                    if self.stopped_by:
                        state.add_hold(f"safety stop: {self.stopped_by} ({signature()})")
            except RigUnavailable as error:
                failure = error
        return failure


def tied_to(settings: Any, identity: Identity) -> dict[str, Any]:
    """What commissioning vouches for: the device itself, its tuning, and its table in the rig file."""
    table = settings.model_dump(mode="json", exclude=set(settings.address_keys), fallback=str)
    facts = {"model": identity.model, "serial": identity.serial, "firmware": identity.firmware}
    return _flat({**facts, "tuning": dict(identity.tuning), **table})


def require_commissioned(file: StateFile, now: Mapping[str, Any]) -> None:
    advice = "Run `servobench commission` beside the machine"
    if not (commissioning := file.standing().commissioning):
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
            flat[prefix + key] = "given" if value else None  # so that adding a table is a change too
            flat |= _flat(value, f"{prefix}{key}.")
        elif not key.endswith("_file"):  # the same rig is checked out in many folders
            flat[prefix + key] = value
    return flat
