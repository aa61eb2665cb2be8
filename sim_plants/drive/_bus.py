"""The python-can interface `servobench`: a bus on which sending a frame runs the drive."""

import itertools
import os
from collections import deque
from typing import TYPE_CHECKING, Any

import can

if TYPE_CHECKING:
    from ._drive import SimulatedDrive

_drives: dict[str, "SimulatedDrive"] = {}
_numbers = itertools.count()
_QUEUE_LENGTH = 4096


def plug_in(drive: "SimulatedDrive") -> str:
    """Give the drive a channel of its own."""
    channel = f"sim-{os.getpid()}-{next(_numbers)}"
    _drives[channel] = drive
    return channel


def unplug(channel: str) -> None:
    _drives.pop(channel, None)


class LockStepBus(can.BusABC):
    """For one thread and a virtual clock: waiting for a frame lets simulated time pass."""

    def __init__(self, channel: str, **options: Any) -> None:
        if channel not in _drives:
            raise can.CanInitializationError(f"no simulated drive is on channel {channel!r} in this process")
        self._drive = _drives[channel]
        self._clock: Any = self._drive.world.clock
        self._queue: deque[can.Message] = deque(maxlen=_QUEUE_LENGTH)
        self._drive.listeners.append(self._deliver)
        self.channel_info = f"simulated drive on {channel}"
        super().__init__(channel, **options)

    def _deliver(self, identifier: int, data: bytes) -> None:
        # Positional, which is the quickest: time, id, extended, remote, error, channel, length, data.
        self._queue.append(can.Message(self._clock.time, identifier, False, False, False, None, None, data))

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        drive = self._drive
        if not msg.is_extended_id:
            drive.receive(msg.arbitration_id, bytes(msg.data), self._clock.time, msg.is_remote_frame)
        if drive.queue_full:
            self._clock.sleep(timeout or 0.0)
            raise can.CanOperationError("the send queue is full")

    def recv(self, timeout: float | None = None) -> can.Message | None:
        """Without a timeout, gives up after a simulated minute."""
        queue, clock, drive = self._queue, self._clock, self._drive
        if queue:
            return queue.popleft()
        deadline = clock.time + (60.0 if timeout is None else timeout)
        while drive.next_check <= deadline:
            clock.time = max(clock.time, drive.next_check)
            drive.catch_up()
            if queue:
                return queue.popleft()
        if timeout:
            clock.sleep(deadline - clock.time)
        return None

    def shutdown(self) -> None:
        if self._deliver in self._drive.listeners:
            self._drive.listeners.remove(self._deliver)
        super().shutdown()
