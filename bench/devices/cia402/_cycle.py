"""The cyclic exchange: a command and a SYNC out, a reply back, on a fixed grid of deadlines."""

import math
import threading
from array import array
from collections.abc import Callable, Iterable

import can
import numpy as np

from bench.errors import DeviceError
from bench.signals import Array

from . import _objects as o
from ._link import BUS_ERRORS, PDO, SEND_TIMEOUT_S, Link, frame
from ._settings import Cia402Settings

# The columns of a row. A cycle without a reply has a status of -1.
SENT, ANSWERED, DUE, CONTROL, TARGET, OFFSET, STATUS, POSITION, FORCE = range(9)

LATE_SYNC = 0.5  # of a cycle: a SYNC that cannot go out by then waits for the next deadline
LATE_REPLY = 0.9  # of a cycle, from the deadline
_MOST_LOST = 3  # lost or surplus replies while energised
_STOP_REPLY_S = 0.05


class Cycle:
    """Everything here is in the drive's counts. The loop that sends the commands feeds the watchdog."""

    def __init__(self, link: Link, settings: Cia402Settings) -> None:
        self._link = link
        self._period = settings.cycle_s
        self._watchdog_s = settings.watchdog_s
        self._command, self._sync = frame(o.COMMAND + link.node, bytes(PDO.size)), frame(o.SYNC)
        self._deadline = link.clock.now()
        self._next_feed = math.inf
        self._feed: can.Message | None = None
        self._lost = 0
        self.target = self.offset = self.position = 0
        self.status = -1
        self.late = 0.0  # seconds, summed over late cycles in a row
        self.stalled = False

    def begin(self, feed: can.Message | None) -> None:
        """Start afresh, with this frame as the watchdog's food."""
        self._link.drain()
        self._feed, self._next_feed = feed, -math.inf if feed else math.inf
        self._lost = self._link.stray_replies = self.offset = 0
        self.late, self.stalled = 0.0, False

    def tick(self, control: int, strict: bool = True) -> int:
        """One cycle that repeats the last target; returns the statusword."""
        self.run(control, (self.target,), (self.offset,), strict=strict)
        return self.status

    def run(
        self,
        control: int,
        targets: Iterable[int],
        offsets: Iterable[int],
        expect: tuple[int, int] = (0, 0),
        window: float = math.inf,
        stall: float = math.inf,
        strict: bool = True,
    ) -> Array:
        """Exchange one cycle for each target; return a row for each.

        Ends early once the statusword, masked by `expect[0]`, is not `expect[1]`, the position is outside
        `window` around the target, or the target has gone on by `stall` while the position has not changed.
        Unless `strict`, as during a stop, alarms and lost replies are passed over.
        """
        link, period = self._link, self._period
        now, sleep_until, send, recv = link.clock.now, link.clock.sleep_until, link.bus.send, link.bus.recv
        command, sync, data, reply_id = self._command, self._sync, self._command.data, o.REPLY + link.node
        pack, unpack, log, rows = PDO.pack_into, PDO.unpack, link.log.append, array("d")
        slack, reply_slack, (mask, wanted) = LATE_SYNC * period, LATE_REPLY * period, expect
        patience = self._watchdog_s / 2 if strict else _STOP_REPLY_S
        target, offset, status, position, force = self.target, self.offset, -1, self.position, 0
        deadline, late, still, anchor = self._deadline, self.late, position, target
        deadline += period * max(0, math.ceil((now() - deadline) / period - 1.001))  # a pause is no gap
        try:
            for target, offset in zip(targets, offsets, strict=True):
                due = deadline + period
                sleep_until(due)
                deadline, sent = due, now()
                if sent - due > slack:
                    deadline, sent = self._next_slot(due, sent)
                if (reply := recv(0.0)) is not None:
                    link.note(reply)
                    link.drain()
                if strict and (link.alarm or link.stray_replies):
                    self._judge_strays()
                    due = sent - period  # the reply may be paired with the wrong SYNC: mark a gap
                if sent >= self._next_feed and self._feed:
                    link.send(self._feed)
                    self._next_feed = sent + self._watchdog_s / 10

                pack(data, 0, control, target, offset)
                send(command, SEND_TIMEOUT_S)
                send(sync, SEND_TIMEOUT_S)
                reply = recv(patience)
                if not (reply is not None and reply.arbitration_id == reply_id and _whole(reply)):
                    reply = self._await_reply(reply, sent + patience)
                if reply is None:
                    status = -1
                else:
                    status, position, force = unpack(reply.data)
                answered = now()
                row = (sent, answered, due, control, target, offset, status, position, force)
                log(row)
                rows.extend(row)

                if reply is None:
                    if strict:
                        self._count_loss("replies are lost, or the bus is silent")
                    late = 0.0
                    continue
                if status & mask != wanted or abs(position - target) > window:
                    break
                if position != still:
                    still, anchor = position, target
                elif abs(target - anchor) > stall:
                    self.stalled = True
                    break
                late = late + answered - due if answered - due > reply_slack else 0.0
                if late > 2 * self._watchdog_s and strict:
                    raise link.failure(
                        f"every cycle is late, the last by {(answered - due) * 1e3:.1f} ms; "
                        "the host or the bus cannot keep cycle_s"
                    )
        except BUS_ERRORS as error:
            raise link.bus_failure(error) from error
        finally:
            self._deadline, self.target, self.offset = deadline, target, offset
            self.status, self.position, self.late = status, position, late
        return np.frombuffer(rows).reshape(-1, FORCE + 1)

    def _next_slot(self, deadline: float, now: float) -> tuple[float, float]:
        """Let the missed deadlines go and wait for one that can be kept."""
        for _ in range(3):
            deadline += self._period * math.ceil((now - deadline) / self._period)
            self._link.clock.sleep_until(deadline)
            if (now := self._link.clock.now()) - deadline <= LATE_SYNC * self._period:
                return deadline, now
        return now, now

    def _await_reply(self, message: can.Message | None, deadline: float) -> can.Message | None:
        link = self._link
        while message is not None:
            if message.arbitration_id == o.REPLY + link.node and _whole(message):
                break
            known = link.alarm
            link.note(message)
            if link.alarm != known or link.clock.now() > deadline + self._watchdog_s:
                deadline = -math.inf  # a drive in trouble may never answer
            message = link.bus.recv(max(deadline - link.clock.now(), 0.0))
        return message

    def _judge_strays(self) -> None:
        link = self._link
        strays, link.stray_replies = link.stray_replies, 0
        self._count_loss("replies are duplicated, garbled, or answer another master's SYNC", strays)

    def _count_loss(self, cause: str, count: int = 1) -> None:
        self._lost += count
        if self._link.alarm:
            raise self._link.failure()
        if self._lost > _MOST_LOST:
            raise self._link.failure(cause)


def _whole(message: can.Message) -> bool:
    return len(message.data) == PDO.size and not (message.is_error_frame or message.is_extended_id)


class Keeper:
    """On the wall clock, repeats a holding cycle while the caller computes, but only for a limited time."""

    def __init__(self, hold: Callable[[], None], now: Callable[[], float]) -> None:
        self._hold, self._now = hold, now
        self._until = 0.0
        self._thread: threading.Thread | None = None
        self._error: DeviceError | None = None

    def keep(self, seconds: float) -> None:
        self._until = self._now() + seconds
        if self._error is None and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._run, name="servobench drive hold", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            while self._now() < self._until:
                self._hold()
        except DeviceError as error:
            self._error = error

    def release(self) -> DeviceError | None:
        """Hand the bus back, with the fault that ended the holding, if any."""
        self._until = -math.inf
        if self._thread and self._thread.is_alive():
            self._thread.join()
        error, self._error = self._error, None
        return error
