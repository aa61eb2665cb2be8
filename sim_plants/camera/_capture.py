"""A local camera as `cv2.VideoCapture` shows it through V4L2, on the world's clock."""

import math
from collections import deque
from typing import TYPE_CHECKING

import cv2

from ._render import Image

if TYPE_CHECKING:
    from ._camera import SimulatedCamera

_TIMEOUT_S = 2.0
_LARGEST_CONTROL = 10_000


class LockStepCapture:
    """A frame arrives one period after its exposure. While the queue is full, newer frames are lost."""

    def __init__(self, camera: "SimulatedCamera") -> None:
        self._camera = camera
        self._clock = camera.world.clock
        self._next = self._clock.now()
        self._queue: deque[float] = deque()
        self._grabbed: float | None = None
        self._open = True

    def isOpened(self) -> bool:
        return self._open

    def getBackendName(self) -> str:
        return "V4L2"

    def release(self) -> None:
        self._open = False

    def get(self, key: int) -> float:
        p = self._camera.parameters
        fixed = {
            cv2.CAP_PROP_FRAME_WIDTH: p.width_px,
            cv2.CAP_PROP_FRAME_HEIGHT: p.height_px,
            cv2.CAP_PROP_FPS: p.frame_rate_hz,
            cv2.CAP_PROP_BUFFERSIZE: p.queued_frames,
        }
        return float((fixed | self._camera.controls).get(key, -1))

    def set(self, key: int, value: float) -> bool:
        """Like a real camera, it accepts what it cannot do and substitutes what it can."""
        if key in self._camera.controls:
            self._camera.controls[key] = float(min(max(round(value), 0), _LARGEST_CONTROL))
        return self.get(key) >= 0

    def grab(self) -> bool:
        p, clock = self._camera.parameters, self._clock
        period = 1 / p.frame_rate_hz
        deadline = clock.now() + _TIMEOUT_S
        self._grabbed = None
        while self._open and clock.now() < deadline:
            arrived = math.floor((clock.now() - self._next) / period + 1e-6)
            if not self._camera.faults.active("dropped"):
                room = p.queued_frames - len(self._queue)
                self._queue.extend(self._next + i * period for i in range(min(arrived, room)))
            self._next += arrived * period
            if self._queue:
                self._grabbed = self._queue.popleft()
                return True
            clock.sleep(self._next + period - clock.now())
        return False

    def retrieve(self) -> tuple[bool, Image | None]:
        return (False, None) if self._grabbed is None else (True, self._camera.expose(self._grabbed))

    def read(self) -> tuple[bool, Image | None]:
        self.grab()
        return self.retrieve()
