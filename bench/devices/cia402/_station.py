"""A CANopen node on the shared bus: its frames, and the host's watch on each cycle. All is in drive counts."""

import functools
import math
import struct
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import can

from bench.clock import Clock

from ..canbus import Station, frame, ramp
from . import _objects as o
from ._objects import State
from ._settings import Cia402Settings
from ._setup import DriveSetup

# A command is (controlword, target, force offset, velocity offset, position offset, mode).
_COMMAND = {o.CONTROL: 0, o.TARGET: 1, o.SET_POINT: 1, o.FORCE_OFFSET: 2, o.VELOCITY_OFFSET: 3}
_COMMAND |= {o.POSITION_OFFSET: 4, o.MODE: 5}
# A reading is these, without the force if the drive reports none.
_READING = (o.STATUS, o.POSITION, o.FORCE)
STATUS, POSITION, FORCE = range(3)

STANDS_STILL = "the position stands still under force: the axis is blocked or its encoder frozen"
_ANSWER_S = 0.05  # within which a node answers, if it is there
_SECOND_LINE = 1.5  # of the drive's own following-error window, so that the drive trips first
_STALL = 0.1  # of that window: how far the target may go while the position does not change at all
_IDS_TRIED = 16
_OVERLOAD_S = 0.1  # a late cycle or a reversal pushes harder for less long


def _picker(places: Sequence[int]) -> Callable[[Any], Any]:
    return itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))


class Cia402Station(Station):
    """Emergencies and reboots are noted in `alarm` rather than raised, so that a stop can go on."""

    sync = frame(o.SYNC)
    settings: Cia402Settings
    setup: DriveSetup

    def __init__(self, name: str, settings: Cia402Settings, clock: Clock) -> None:
        self.node, self.delay = settings.node_id, settings.delay_cycles
        self.host_id = self.mode = 0
        self.sdo_replies: deque[bytes] = deque(maxlen=64)
        self.runaway = False  # the loop may be pushing the axis away, so only cutting the power stops it
        self.rebooted = False
        self._host_id_taken = False
        self._only_reply = -1  # the id of a PDO that is the whole reading
        self._replies: dict[int, tuple[struct.Struct, list[int]]] = {}
        self._parts: dict[int, int] = {}
        super().__init__(name, settings, clock)

    def nmt(self, command: int) -> None:
        self.send(frame(o.NMT, bytes([command, self.node])))

    def find_host_id(self) -> int:
        """A node id for the bench's heartbeat. Another node with that id would feed the watchdog too."""
        ours = {
            getattr(one, key, 0)
            for one in self.bus.stations
            if one is not self
            for key in ("node", "host_id")
        }
        given = self.settings.host_id
        for candidate in (
            [given] if given else [n for n in range(127, 0, -1) if n not in {self.node, *ours}][:_IDS_TRIED]
        ):
            self.host_id, self._host_id_taken = candidate, False
            self.bus.reroute()
            self.send(frame(o.SDO_REQUEST + candidate, _read_request(o.DEVICE_TYPE.index, 0)))
            if not self.wait(lambda: self._host_id_taken, _ANSWER_S):
                return candidate
        raise self.failure(
            f"node {self.host_id} is on the bus, so the bench cannot take its id; set a free host_id"
        )

    def adopt(self, setup: DriveSetup) -> None:
        """Speak in these PDOs from now on."""
        self.setup = setup
        self._messages = [frame(pdo.identifier, bytes(struct.calcsize(pdo.layout))) for pdo in setup.commands]
        self._packers = [
            (
                functools.partial(struct.Struct(pdo.layout).pack_into, message.data, 0),
                _picker([_COMMAND[e] for e in pdo.entries]),
            )
            for pdo, message in zip(setup.commands, self._messages, strict=True)
        ]
        self._replies = {
            pdo.identifier: (struct.Struct(pdo.layout), [_READING.index(entry) for entry in pdo.entries])
            for pdo in setup.replies
        }
        self._width = 2 + setup.maps(o.FORCE)
        (identifier, (self._layout, places)), *more = self._replies.items()
        self._only_reply = identifier if not more and places == list(range(self._width)) else -1
        self.bus.reroute()

    def hears(self, identifier: int) -> bool:
        own = identifier - self.node in (o.EMCY, o.SDO_REPLY, o.HEARTBEAT) or identifier in self._replies
        return own or identifier - self.host_id in (o.SDO_REPLY, o.HEARTBEAT)

    def frames(self, command: tuple[int, ...]) -> Sequence[can.Message]:
        for pack, pick in self._packers:
            pack(*pick(command))
        return self._messages

    def take(self, message: can.Message) -> tuple[int, ...] | None:
        identifier, data = message.arbitration_id, message.data
        if message.is_extended_id or message.is_remote_frame:
            return None
        if identifier == self._only_reply:
            return self._layout.unpack(data) if len(data) == self._layout.size else None
        if identifier in self._replies:
            return self._assembled(*self._replies[identifier], data)
        kind = identifier - self.node
        if (
            kind == o.SDO_REPLY
            and len(data) == 8
            and data[1:3] == _read_request(o.ERROR_REGISTER.index, 0)[1:3]
        ):
            self.mark = data[3]
        elif kind == o.SDO_REPLY:
            self.sdo_replies.append(bytes(data))
        elif kind == o.EMCY and (code := int.from_bytes(data[:2], "little")):
            self.alarm = self.alarm or f"emergency: {o.error_text(code)}"
        elif kind == o.HEARTBEAT and data == b"\0":
            self.alarm, self.rebooted = self.alarm or "the drive rebooted", True
        elif kind not in (o.EMCY, o.HEARTBEAT) and message.is_rx:  # some adapters echo our own heartbeat
            self._host_id_taken = True
            if self.in_use and self.setup.watchdog == "heartbeat":
                self.alarm = (
                    self.alarm or f"node {self.host_id} has appeared and feeds the watchdog; set host_id"
                )
        return None

    def _assembled(self, layout: struct.Struct, places: list[int], data: bytearray) -> tuple[int, ...] | None:
        """The reading, once all its PDOs are there. A part that comes twice begins the next one."""
        if len(data) != layout.size:
            return None
        if self._parts.keys() >= set(places):
            self._parts.clear()
        self._parts.update(zip(places, layout.unpack(data), strict=True))
        if len(self._parts) < self._width:
            return None
        return tuple(self._parts.pop(place) for place in range(self._width))

    def marker(self, mark: int) -> can.Message:
        """A read of the error register, at a sub-index that it does not have. The refusal repeats that."""
        return frame(o.SDO_REQUEST + self.node, _read_request(o.ERROR_REGISTER.index, mark))

    def at_rest(self, control: int, target: int, offset: int = 0) -> tuple[int, ...]:
        """The command for standing at `target`."""
        return control, target, offset, 0, 0, self.mode

    def guard(self, lower: float, upper: float) -> None:
        """Watch every cycle from now on."""
        settings, setup, (mask, enabled) = self.settings, self.setup, State.OPERATION_ENABLED.value
        following, counts = o.FOLLOWING * settings.reports_following, abs(settings.counts)
        self._mask = mask | following | o.FOLLOWING_ERROR * (self.mode == o.CSP_MODE)
        self._wanted = enabled | following
        # Behind a drive's own window the host's is a second line, which sees what only the wire shows.
        lag, error = settings.axis.speed * settings.cycle_s * (self.delay + 1.5), settings.following_error
        self._window = ((_SECOND_LINE if setup.own.window else 1.0) * error + lag) * counts
        self._stall = (_STALL * error + lag) * counts
        margin = error / 2 * counts if "travel" in setup.host_guards else math.inf
        self._lower, self._upper = lower - margin, upper + margin
        self._still, self._anchor = self.latest[POSITION], self.last_sent[1]
        self.guarded = True

    def judge(self, command: tuple[int, ...], reading: tuple[int, ...]) -> None:
        position, target = reading[1], command[1]
        if reading[0] & self._mask != self._wanted or abs(position - target) > self._window:
            raise self._not_following(reading[STATUS], target - position)
        if position != self._still:
            self._still, self._anchor = position, target
            if not self._lower <= position <= self._upper:
                settings = self.settings
                where = (
                    f"{position / settings.counts + settings.home_offset:.4g} {settings.axis.position_units}"
                )
                raise self.failure(f"the axis has left its travel, and is at {where}")
        elif abs(target - self._anchor) > self._stall:
            self.runaway = True
            raise self.failure(STANDS_STILL)
        if self._most_force:
            self.judge_force(reading)

    def limit_force(self, force: float) -> None:
        """Watch for more than this force, in SI units, if the drive cannot limit it and does report it."""
        setup, self._overloaded = self.setup, 0.0
        self._most_force = force / abs(setup.force_step) if "force limit" in setup.host_guards else 0.0

    def judge_force(self, reading: tuple[int, ...]) -> None:
        pushing = self._most_force and abs(reading[FORCE]) > self._most_force
        self._overloaded = self._overloaded + self.settings.cycle_s if pushing else 0.0
        if self._overloaded > _OVERLOAD_S:
            self.runaway = True
            force = f"{abs(reading[FORCE] * self.setup.force_step):.3g} {self.settings.axis.force_units}"
            raise self.failure(f"the drive pushes with {force}, which is over the force limit")

    def _not_following(self, status: int, error: int) -> Exception:
        what = "the drive stopped following"
        if abs(error) > self._window or status & self._mask & o.FOLLOWING_ERROR:
            what = (
                f"following error of {error / self.settings.counts:.3g} {self.settings.axis.position_units}"
            )
            self.runaway = not self.setup.own.window
        return self.failure(f"{what} {status_text(status)}")

    @property
    def enabled(self) -> bool:
        """Whether the drive was in operation when it last answered."""
        return bool(self.latest) and State.of(self.latest[STATUS]) == State.OPERATION_ENABLED

    def stop_commands(self) -> Iterator[tuple[int, ...]]:
        settings, setup, (control, target, offset, *_) = self.settings, self.setup, self.command
        offset *= settings.gravity
        if self.runaway and not settings.gravity:
            yield self.at_rest(o.DISABLE_VOLTAGE, target)
            return
        steerable = self.enabled and control & o.ENABLE == o.ENABLE and not self.runaway
        if steerable and self.mode == o.HOMING_MODE:
            control = o.ENABLE  # without the start bit the drive ends its search
        elif steerable and "stop ramp" in setup.host_guards:
            step = settings.quick_stop * abs(settings.counts) * settings.cycle_s**2
            per_count = setup.maps(o.VELOCITY_OFFSET) / settings.cycle_s / settings.velocity_unit_counts_s
            for ahead in map(round, ramp(target, self.previous[1], step)):
                yield control, ahead, offset, round((ahead - target) * per_count), 0, self.mode
                target = ahead
        yield self.at_rest(control if steerable and setup.host_holds else o.QUICK_STOP, target, offset)


def status_text(status: int) -> str:
    return f'(state "{State.of(status)}", 0x{status:04X})'


def _read_request(index: int, sub: int) -> bytes:
    return struct.pack("<BHB4x", 0x40, index, sub)
