"""One drive's end of a shared bus."""

import itertools
import math
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import can
import numpy as np

from bench.clock import Clock, WallClock
from bench.errors import DeviceError, RigUnavailable

from .._device import Finding
from ._bus import BUS_ERRORS, SEND_TIMEOUT_S, BusMember, Numbers, SharedBus
from ._loop import LATE_REPLY, LATE_SYNC, DeadlineLoop
from ._priority import no_collections, real_time_priority
from ._settings import FULL_LOAD

_REHEARSAL_S = 1.0
_MOST_LATE = 0.01


def ramp(last: float, previous: float, step: float) -> Iterator[float]:
    """The targets after `previous` and `last`, each advance `step` less than the one before, down to rest."""
    advance = last - previous
    while abs(advance) > step:
        advance -= math.copysign(step, advance)
        last += advance
        yield last
    yield last


class Station(BusMember):
    """A driver's protocol: how a command becomes frames, and frames a reading. Both are tuples of numbers.

    Making one opens the bus, or joins the stations that are on it. From `begin` to `end` it is in every cycle.
    All waiting must go through `wait` and `sleep`, which keep the cycles of all drives going.
    """

    def __init__(self, name: str, settings: Any, clock: Clock) -> None:
        super().__init__(name, settings, clock)
        self._planned: deque[Numbers] = deque()
        self.loop = DeadlineLoop.of(clock)
        if missing := settings.missing_address():
            raise RigUnavailable(name, f"the rig file gives no {' and '.join(missing)}")
        with self.loop.lock:
            try:
                self._address = settings.lock_name()
                self.bus = self.loop.buses.get(self._address) or SharedBus(settings, clock)
            except Exception as error:  # each back end has its own, and some lack their vendor's library
                cause = f"cannot open the CAN bus {settings.bus_name(settings.host)}: {error}"
                raise RigUnavailable(name, cause) from error
            self.loop.buses[self._address] = self.bus
            for earlier in self.bus.stations:  # a node has one master, and that is the newest
                if earlier.settings.unit_name() == settings.unit_name():
                    earlier.end()
            self.bus.stations.append(self)
            self.bus.reroute()

    @abstractmethod
    def stop_commands(self) -> Iterable[Numbers]:
        """What brings the axis to rest after `previous` and `command`, one a cycle. The last is repeated."""

    @property
    def command(self) -> Numbers:
        """What the next cycle sends, unless a script runs. Setting it ends the commands of a `halt`."""
        with self.loop.lock:
            return self._planned[0] if self._planned else self.last_sent

    @command.setter
    def command(self, command: Numbers) -> None:
        self.play([command])

    def play(self, commands: Iterable[Numbers]) -> None:
        """Send these in the next cycles, and then repeat the last."""
        with self.loop.lock:
            self._planned = deque(commands)

    @property
    def playing(self) -> bool:
        """Whether commands from `play` or `halt` are still to go."""
        return bool(self._planned)

    def next_command(self) -> Numbers:
        """Take the command for this cycle: the next planned one, or else the last again."""
        return self._planned.popleft() if self._planned else self.last_sent

    @property
    def cycling(self) -> bool:
        """Whether the loop sends to this drive in every cycle."""
        return self in self.loop.cycling

    def reserve(self, bits: float) -> None:
        """Refuse a cycle that will not fit, if the drive turns out to need more frames than its settings foresaw."""
        settings = self.settings
        self.bits = max(bits, settings.cycle_bits)
        load = (
            (sum(one.bits for one in self.bus.stations) + settings.sync_bits)
            / settings.cycle_s
            / settings.bitrate_hz
        )
        if bits > settings.cycle_bits and load > FULL_LOAD:
            raise self.failure(
                f"with this drive's frames the cycle needs {load:.0%} of the bus; raise cycle_s"
            )

    def begin(self, command: Numbers) -> None:
        """Be in every cycle from now on, with this command."""
        loop = self.loop
        with loop.lock:
            others = [station for station in loop.cycling if station is not self]
            if others and loop.period != self.settings.cycle_s:
                cause = (
                    f"cycle_s differs from that of [{others[0].name}], which is energised; make them equal"
                )
                raise RigUnavailable(self.name, cause)
            self.drain()
            self.last_sent = self.previous = command
            self.play(())
            self.reading, self.latest, self.owed, self.losses = None, (), 0, 0
            self.trouble, self.guarded, self.halted = "", False, False
            loop.period = self.settings.cycle_s
            loop.take_part([*others, self])

    def tick(self, strict: bool = True) -> Numbers | None:
        """Run one cycle of all drives; returns this one's reading. Unless `strict`, no fault is raised."""
        with self.loop.lock:
            self.loop.tick(strict)
            return self.reading

    def halt(self) -> None:
        """Send `stop_commands` from the next cycle on."""
        with self.loop.lock:
            if self.cycling and not self.halted:
                self.play(())
                self.play(self.stop_commands())
                self.halted, self.guarded = True, False

    def end(self) -> None:
        """Leave the cycle. Nothing feeds the drive's watchdog any more."""
        with self.loop.lock:
            self.guarded = False
            if self.cycling:
                self.loop.take_part(station for station in self.loop.cycling if station is not self)

    def close(self) -> None:
        """Leave the bus. The last station closes it."""
        with self.loop.lock:
            self.end()
            if self in self.bus.stations:
                self.bus.stations.remove(self)
                self.bus.reroute()
                if not self.bus.stations:
                    self.loop.buses.pop(self._address).close()

    @contextmanager
    def _on_the_bus(self) -> Iterator[None]:
        try:
            yield
        except BUS_ERRORS as error:
            raise self.failure(f"the CAN interface failed: {error}") from error

    def send(self, message: can.Message) -> None:
        """Send a frame that is no part of a cycle. The log keeps the object, so do not change it afterwards."""
        with self.loop.lock, self._on_the_bus():
            self.log.append((self.clock.now(), message, "sent"))
            self.bus.send(message, SEND_TIMEOUT_S)

    def offer(self, message: can.Message) -> None:
        """Like `send`, but a broken bus is passed over."""
        with suppress(DeviceError):
            self.send(message)

    def drain(self) -> None:
        """Take in the frames that have arrived."""
        self.wait(lambda: False, 0.0)

    def wait(self, done: Callable[[], object], timeout: float) -> bool:
        """Take in frames until `done()`; returns False if that takes over `timeout` seconds."""
        with self._on_the_bus():
            return self.loop.wait(self.bus, done, timeout)

    def sleep(self, seconds: float) -> None:
        """Let time pass. It works on a broken bus too."""
        end = self.clock.now() + seconds
        while self.loop.cycling and self.clock.now() + self.loop.spare_time() < end:
            self.loop.tick(strict=False)
        self.clock.sleep(end - self.clock.now())

    def last_readings(self, count: int) -> list[Numbers]:
        """Up to this many, the oldest first."""
        with self.loop.lock:
            found = (row[2] for row in reversed(self.log) if len(row) > 2 and isinstance(row[2], tuple))
            return list(itertools.islice(found, count))[::-1]

    def traffic(self) -> list[str]:
        """The last seconds on the wire, one frame a line."""
        lines = []
        with self.loop.lock:
            for time, what, *kind in self.log:
                way = "<" if kind and kind != ["sent"] else ">"
                for message in [what] if kind else filter(None, (*self.frames(what), self.sync)):
                    text = f"{'!' if message.is_error_frame else way} {message.arbitration_id:03X}"
                    lines.append(f"{time:11.6f} {text} {message.data.hex(' ')}".rstrip())
        return lines

    @contextmanager
    def punctual(self) -> Iterator[bool]:
        """Be on time as during a move, for steps that run cycle by cycle. Yields whether priority was granted."""
        asks = self.real_time and isinstance(self.clock, WallClock)
        with no_collections(), real_time_priority() if asks else nullcontext(False) as granted:
            yield granted

    def timing(self, probe: Callable[[], object]) -> Finding:
        """Rehearse the cycle with `probe`, a request that takes about as long and commands nothing."""
        clock, cycle = self.clock, self.settings.cycle_s
        woke, answered = [], []
        asks = self.real_time and isinstance(clock, WallClock)
        end = clock.now() + _REHEARSAL_S
        with self.punctual() as granted:
            while (due := clock.now() + cycle) < end:
                clock.sleep_until(due)
                woke.append(clock.now() - due)
                probe()
                answered.append(clock.now() - due)
        late = np.mean((np.array(woke) > LATE_SYNC * cycle) | (np.array(answered) > LATE_REPLY * cycle))
        text = (
            f"{late:.1%} of {len(woke)} cycles late; woke up to {max(woke) * 1e3:.2f} ms late, "
            f"answered in {np.median(answered) * 1e3:.2f} ms"
        )
        text += f"; {'with' if granted else 'the system grants no'} real-time priority" * asks
        if late <= _MOST_LATE:
            return Finding("ok", "host timing", text)
        advice = "raise cycle_s, or close other programs"
        return Finding("problem" if late > 0.5 else "warning", "host timing", text, advice)
