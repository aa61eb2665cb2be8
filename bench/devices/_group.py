"""Energising drives, running their motions and stopping them, for any number at once.

A lone drive is a group of one, so this is the other half of `BaseDrive`, and shares its private names.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

import numpy as np

from bench.errors import DeviceError, LimitError, SafetyStop, StopUnconfirmed
from bench.settings import did_you_mean
from bench.signals import Array

from ._approach import Motion, plan_motion
from ._axis import Axis, Command, Feedforward, JointFeedforward, Law, Readings, Reference, Trial
from ._drive_limits import checked_cycles
from ._naming import short_name

if TYPE_CHECKING:
    from ._drive import BaseDrive

_EVALUATION_S = 20.0  # a feed-forward may have to be compiled on its first call


class DriveGroup:
    """The `Drives` role: drives that are energised, follow and stop as one."""

    def __init__(self, drives: Sequence[BaseDrive]) -> None:
        self._drives = tuple(drives)
        self.clock = drives[0].clock
        self.names = tuple(short_name(drive.name) for drive in drives)

    def __len__(self) -> int:
        return len(self._drives)

    def __iter__(self) -> Iterator[BaseDrive]:
        return iter(self._drives)

    def __getitem__(self, key: int | str) -> BaseDrive:
        if isinstance(key, str) and key not in self.names:
            raise KeyError(f"there is no drive {key!r}{did_you_mean(key, self.names)}")
        return self._drives[self.names.index(key) if isinstance(key, str) else key]

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The limits of each drive, in the order of `names`."""
        return tuple(drive.axis for drive in self)

    @property
    def can_follow(self) -> bool:
        """Whether one loop can send to them all."""
        return len({drive._stream_together for drive in self}) == 1 and (
            len(self) == 1 or self[0].shares_cycle
        )

    def position(self) -> Array:
        """The measured position of each drive."""
        return np.array([drive.position() for drive in self])

    def enabled(self) -> AbstractContextManager[object]:
        """A `with` block in which all are energised. They stop on leaving it, and on any error."""
        for drive in self:
            if not drive._homed and not drive.tripped:
                with self._naming(drive):
                    raise LimitError("the axis is not homed; call home() first")
        if not self.can_follow:
            raise LimitError(
                f"the drivers of {', '.join(self.names)} cannot share a cycle: move one at a time"
            )
        return self.powered(self.axes)

    def follow(
        self,
        references: Sequence[Reference],
        feedforward: JointFeedforward | None = None,
        settle: float | None = None,
    ) -> list[Trial]:
        """`BaseDrive.follow` with one reference for each drive, all equally long; returns a trial for each.

        `feedforward` is a list with an entry for each drive, or a function of all the references that returns
        such a list. Nothing is sent unless every drive passes its limits.
        """
        limits = [drive._limits_in_force() for drive in self]
        self._require_one_each(references, "references")
        if len(lengths := {np.size(reference.position) for reference in references}) > 1:
            raise LimitError(f"the references must be equally long, not {sorted(lengths)} samples")

        def plan() -> list[Motion]:
            with self._pausing(0.0 if feedforward is None else _EVALUATION_S):
                parts = feedforward(references) if callable(feedforward) else feedforward
                parts = [None] * len(self) if parts is None else parts
                self._require_one_each(parts, "feed-forwards")
                motions = []
                for drive, axis, reference, part in zip(self, limits, references, parts, strict=True):
                    wait, ramp = (
                        drive.settings.settle_s if settle is None else settle,
                        drive.settings.quick_stop,
                    )
                    with self._naming(drive):
                        motions.append(plan_motion(drive._stance, reference, _as_law(part), wait, axis, ramp))
            longest = max(len(motion.target) for motion in motions)
            return [m.delayed(drive._stance, longest) for drive, m in zip(self, motions, strict=True)]

        trials, own = [], slice(-lengths.pop(), None)
        for drive, reference, motion, readings in zip(self, references, *self.run(plan, True), strict=True):
            measured, sent, actual, valid, lateness = Readings._make(values[own] for values in readings)
            offset = (motion.target - motion.desired)[own]
            trials.append(
                Trial(drive.axis, reference, measured, sent, actual - sent, valid, lateness, offset)
            )
        return trials

    def hold(self, seconds: float) -> None:
        """Stand still for this long, inside `enabled`."""
        cycles = max(1, *(checked_cycles(seconds, drive._limits_in_force()) for drive in self))
        self.run(lambda: [Motion.still(drive._stance, cycles) for drive in self])

    @contextmanager
    def powered(self, limits: Sequence[Axis]) -> Iterator[object]:
        """Energise within these limits. A drive that an outer block has energised is left to that."""
        off = {drive: axis for drive, axis in zip(self, limits, strict=True) if not drive._allowed}
        if not off:
            yield self
            return
        with self.stopping_on_error():
            for drive, axis in off.items():
                drive._switch_on(axis)
            yield self
            if on := [drive for drive in off if drive._allowed]:  # a fault since the last move must be seen
                on[0]._refuse_if_tripped()
                _stream(on, [Motion.still(drive._stance, 1) for drive in on])
            for drive in reversed(off):
                drive.stop()

    def run(
        self, plan: Callable[[], list[Motion]], settles: bool = False
    ) -> tuple[list[Motion], list[Readings]]:
        """Plan a motion for each drive, check it against the budgets, cool down if that is due, and send it."""
        motions, rest = plan(), 0.0
        for drive, motion in zip(self, motions, strict=True):
            with self._naming(drive):
                rest = max(rest, drive.duty.admit(motion.target, motion.force))
        with self.stopping_on_error():
            if rest:
                self._cool_down(rest)
                motions = plan()  # the axes may have drifted
            all_readings = _stream(self._drives, motions)
            self[0]._expect_pause(0.0)
            overspent = None
            for drive, motion, readings in zip(self, motions, all_readings, strict=True):
                drive._stance = motion.after(drive._stance, drive._stance.settled or settles)
                # Of a drive that reports no force, the feed-forward is all that is known.
                force = np.where(np.isnan(readings.force), motion.force, readings.force)
                try:
                    with self._naming(drive):
                        drive.duty.account(motion.target, force)
                except LimitError as error:  # the others have moved too, and are still booked
                    overspent = overspent or error
            if overspent:
                raise overspent
        return motions, all_readings

    def _cool_down(self, seconds: float) -> None:
        """Whatever is energised rests too: nothing would feed its watchdog."""
        on = {drive: drive._limits_in_force() for drive in self._with_company()}
        for drive in reversed(on):
            drive.stop()
        self.clock.sleep(seconds)
        for drive in on:
            drive.duty.spend(0.0, seconds)
            drive.duty.rest(seconds)
        for drive, axis in on.items():
            drive._switch_on(axis)

    def _with_company(self) -> list[BaseDrive]:
        return list(dict.fromkeys([*self, *self[0]._energised_fellows()]))

    @contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """Any error stops these drives and all others of the rig that are energised."""
        for drive in self:
            drive._refuse_if_tripped()
        try:
            yield
        except BaseException as error:
            given_up = error.device.split(", ") if isinstance(error, StopUnconfirmed) else []
            if isinstance(error, SafetyStop):
                for drive, name in itertools.product(self, given_up or [error.device]):
                    drive.latch.trip(name, error.cause)
            if failures := _stop([drive for drive in self._with_company() if drive.name not in given_up]):
                raise _unconfirmed(error, given_up, failures) from error
            raise

    @contextmanager
    def _pausing(self, seconds: float) -> Iterator[None]:
        self[0]._expect_pause(seconds)
        try:
            yield
        finally:
            self[0]._expect_pause(0.0)

    @contextmanager
    def _naming(self, drive: BaseDrive) -> Iterator[None]:
        """Say which drive a limit belongs to, if it has a name of its own."""
        try:
            yield
        except LimitError as error:
            if short_name(drive.name) == drive.name:
                raise
            raise LimitError(f"{drive.name}: {error}") from None

    def _require_one_each(self, given: object, what: str) -> None:
        count = len(given) if isinstance(given, Sequence | np.ndarray) else 1
        if count != len(self) or isinstance(given, Reference | Command):
            raise LimitError(f"give a list of {len(self)} {what}, one for each of {', '.join(self.names)}")


def _as_law(part: Feedforward | Array | Command | None) -> Feedforward | None:
    return part if part is None or isinstance(part, Law) or callable(part) else lambda _: part


def _stream(drives: Sequence[BaseDrive], motions: Sequence[Motion]) -> list[Readings]:
    if len(drives) == 1:
        return [drives[0]._stream(motions[0].target, motions[0].force)]
    return drives[0]._stream_together(drives, [m.target for m in motions], [m.force for m in motions])


def _stop(drives: Sequence[BaseDrive]) -> dict[str, str]:
    """All brake at once, and then each confirms. Returns the cause for each that did not."""
    for drive in drives:
        drive.halt()
    failures = {}
    for drive in drives:
        try:
            drive.stop()
        except Exception as failure:
            failures[drive.name] = failure.cause if isinstance(failure, DeviceError) else repr(failure)
            drive.latch.trip(drive.name, failures[drive.name])
    return failures


def _unconfirmed(error: BaseException, given_up: list[str], failures: dict[str, str]) -> StopUnconfirmed:
    names = ", ".join([*given_up, *failures])
    causes = [cause if name == names else f"{name}: {cause}" for name, cause in failures.items()]
    if isinstance(error, DeviceError):
        causes.insert(0, error.cause if error.device == names else str(error))
    return StopUnconfirmed(names, "; then ".join(causes))
