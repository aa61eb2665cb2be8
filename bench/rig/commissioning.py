"""The attended first moves, and the record that lets hardware run the suite."""

from pathlib import Path
from typing import Any

from bench.devices import BaseDrive, Operator, role_of, short_name
from bench.errors import InputError, RigUnavailable
from bench.records import Recorder, run_name

from ._claim import Claim
from ._commission_arm import commission_arm
from ._commission_axis import AxisSteps
from ._recorded import RecordedSession
from ._rig import Rig
from ._session import Session
from ._state import Commissioning, signature


def commission_rig(rig: Rig, records: Path, seed: int = 0, wait_s: float = 0.0) -> Recorder:
    """Commission every powered device. Once moving has begun, only success leaves the rig commissioned."""
    if not rig.powered:
        raise InputError(f"{rig.name} has no drive, supply or arm to commission")
    with Claim(rig, wait_s) as claim:
        session = Session(rig, seed, claim, attended=True)
        with RecordedSession(session, records / run_name(), "commission") as work:
            claim.require_free(rig.powered[0])
            operator = session.operator()
            question = f"{rig.name!r} will move for the first time. Is it clear, with your hand on the emergency stop?"
            if not operator.confirm("permission_to_move", question):
                raise RigUnavailable("operator", "did not allow the rig to move")
            _remember(claim, dict.fromkeys(rig.powered))
            facts = first_moves(work, operator, rig.powered)
            path = str(work.record.path.absolute())
            done: dict[str, Commissioning | None] = {
                name: Commissioning(
                    by=signature(), record=path, tied_to=session.tied_to(name), facts=facts[name]
                )
                for name in rig.powered
            }
            session.stop()
            _remember(claim, done)
    return work.record


def first_moves(work: RecordedSession, operator: Operator, names: list[str]) -> dict[str, dict[str, float]]:
    """Take each of these devices through the steps of its role; returns what was measured on each."""
    facts: dict[str, dict[str, float]] = {name: {} for name in names}
    devices, axes = {name: work.device(name, home=False) for name in names}, {}
    for name, device in devices.items():
        person, record = _about(name, operator, work.record)
        if role_of(name) == "arm":
            facts[name] = commission_arm(device, person, record)
        elif role_of(name) == "drive":
            axes[name] = AxisSteps(device, person, record)
            axes[name].first_moves()
    # A joint that hung limp would be flung about by its neighbour, so all hold while one goes fast.
    together = len(axes) > 1 and all(isinstance(devices[name], BaseDrive) for name in axes)
    group = work.session.drives(home=False) if together else None
    for name, steps in axes.items():
        facts[name] = steps.whole_travel((group if group and group.can_follow else devices[name]).enabled)
    return facts


def _about(name: str, operator: Operator, record: Recorder) -> tuple[Any, Any]:
    """The operator and the record, as the steps for one of several devices use them."""
    if short_name(name) == name:
        return operator, record
    return _AskingAbout(operator, name), _RecordingAs(record, short_name(name))


class _AskingAbout:
    """Names the device in every question, and in the topic of a measurement."""

    def __init__(self, operator: Operator, device: str) -> None:
        self._operator, self._device = operator, device

    def confirm(self, topic: str, question: str) -> bool:
        return self._operator.confirm(topic, f"{self._device}: {question}")

    def measure(self, topic: str, question: str) -> float:
        return self._operator.measure(f"{self._device}/{topic}", f"{self._device}: {question}")

    def request(self, topic: str, instruction: str) -> None:
        self._operator.request(topic, f"{self._device}: {instruction}")


class _RecordingAs:
    """Puts a prefix before the name that each of a recorder's methods takes first."""

    def __init__(self, record: Recorder, prefix: str) -> None:
        self._record, self._prefix = record, prefix

    def note(self, text: str) -> None:
        self._record.note(text)

    def __getattr__(self, method: str) -> Any:
        return lambda name, *rest, **keys: getattr(self._record, method)(
            f"{self._prefix}_{name}", *rest, **keys
        )


def _remember(claim: Claim, results: dict[str, Commissioning | None]) -> None:
    for name, file in claim.files.items():
        with file.edit() as state:
            state.of(file.unit).commissioning = results[name]
