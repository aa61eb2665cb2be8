"""Cameras through OpenCV's `VideoCapture`: local devices and network streams."""

import math
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Literal

import cv2
from pydantic import Field, field_validator

from bench.clock import Clock
from bench.errors import RigFileError, RigUnavailable
from bench.settings import NonNegative, Positive

from ._camera import BaseCamera, CameraSettings, FramesDropped, FramesFrozen, FramesResized, FramesStale
from ._device import Finding, Identity
from ._roles import Frame

__all__ = ["FramesDropped", "FramesFrozen", "FramesResized", "FramesStale", "OpenCvCamera", "OpenCvSettings"]

# Each key of the rig file that sets a control: the control, and the automatic mode that would override it.
_CONTROLS = {
    "exposure": (cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_EXPOSURE),
    "gain": (cv2.CAP_PROP_GAIN, None),
    "focus": (cv2.CAP_PROP_FOCUS, cv2.CAP_PROP_AUTOFOCUS),
    "white_balance_k": (cv2.CAP_PROP_WB_TEMPERATURE, cv2.CAP_PROP_AUTO_WB),
}
_STREAM_LATENCY_S = 0.5
_TIMED_FRAMES = 8
_SETTLE_S = 0.3  # the first frames come in a burst, and are not timed
_FASTEST, _SLOWEST = 0.7, 1.4  # of the period asked for: halfway, in ratio, to twice and half the rate
_WAITED = 0.4  # of a frame period: a grab that takes longer found the queue empty


class OpenCvSettings(CameraSettings):
    """The table `[cameras.NAME]` with `driver = "opencv"`.

    Controls are in the back end's units, and are left alone unless given.
    """

    address_keys = ("source",)

    # An index, a device path or a URL.
    source: str = ""
    backend: Literal["any", "v4l2", "dshow", "msmf", "avfoundation", "ffmpeg", "gstreamer"] = "any"
    frame_rate_hz: Positive | None = Field(None, strict=True)
    exposure: float | None = Field(None, strict=True)
    gain: float | None = Field(None, strict=True)
    focus: float | None = Field(None, strict=True)
    white_balance_k: Positive | None = Field(None, strict=True)
    queued_frames: int = Field(4, ge=0, le=1000)
    # From the end of an exposure to its frame's arrival, beyond one frame period.
    latency_s: NonNegative | None = None
    # Takes the place of `cv2.VideoCapture`. Only Python code can set it.
    capture: Callable[..., Any] | None = Field(None, exclude=True, repr=False)

    @field_validator("source", mode="before")
    @classmethod
    def _index_as_text(cls, source: Any) -> Any:
        if type(source) is int and source < 0:
            raise ValueError("an index must not be negative")
        return str(source) if type(source) is int else source

    @property
    def is_stream(self) -> bool:
        return "://" in self.source

    @property
    def public_source(self) -> str:
        """The source without the password and query that a URL may hold."""
        return re.sub(r"(?<=://).*@|\?.*", "", self.source)

    def lock_name(self) -> str:
        if self.is_stream:
            return self.public_source
        return os.path.realpath(f"/dev/video{self.source}" if self.source.isdecimal() else self.source)


class OpenCvCamera(BaseCamera):
    """Gives only frames exposed after they were asked for, whatever waits in the queues before them."""

    Settings = OpenCvSettings

    def __init__(self, name: str, settings: OpenCvSettings, clock: Clock) -> None:
        super().__init__(name, settings, clock)
        self._capture: Any = None
        self._backend = ""
        self._undecoded = False
        self._period = math.nan
        self._former: dict[int, float] = {}

    def _optics(self) -> dict[str, float]:
        return {
            key: value for key in ("exposure", "focus") if (value := getattr(self.settings, key)) is not None
        }

    def _require_backend(self) -> None:
        """OpenCV would only say that it cannot open the source."""
        s = self.settings
        name = "gstreamer" if s.backend == "any" and " ! " in s.source else s.backend
        if name == "any" or s.capture or cv2.videoio_registry.hasBackend(getattr(cv2, f"CAP_{name.upper()}")):
            return
        wheels = (
            ", as in all wheels. Use a build with it" if name == "gstreamer" else ". Choose another backend"
        )
        raise RigFileError(
            f"{self.name}: {name} is missing from this OpenCV{wheels}, or a source that needs none"
        )

    def open(self) -> Identity:
        s = self.settings
        if not s.source:
            raise RigUnavailable(self.name, "no source: give the camera's index, device path or URL")
        self._require_backend()
        backend, options = getattr(cv2, f"CAP_{s.backend.upper()}"), []
        if s.is_stream:
            # Other back ends would wait without bound, and each decoding thread holds a frame back.
            backend, wait_ms = backend or cv2.CAP_FFMPEG, math.ceil(1000 * s.timeout_s)
            options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5 * wait_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, wait_ms]
            options += [cv2.CAP_PROP_N_THREADS, 1] if backend == cv2.CAP_FFMPEG else []
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(math.ceil(s.timeout_s)))
        source = int(s.source) if s.source.isdecimal() else s.source
        self._capture = (s.capture or cv2.VideoCapture)(source, backend, options)
        if not self._capture.isOpened():
            raise RigUnavailable(
                self.name, f"cannot open {s.public_source}: is it connected, and not in use?"
            )
        if self._capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0 and not s.is_stream:
            raise RigUnavailable(self.name, f"{s.public_source} is a recording, not a live camera")
        # FFmpeg hides a change of size by scaling or garbling the frames. JPEGs can be decoded here instead,
        # which also spares decoding the stale ones.
        codec = (int(self._capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
        jpeg = s.is_stream and codec.upper().startswith(b"MJP")
        self._undecoded = jpeg and self._capture.set(cv2.CAP_PROP_FORMAT, -1)
        self._backend = self._capture.getBackendName()
        self._note(f"opened through {self._backend}")
        return Identity(f"{self._backend} camera", stand_in="servobench-stand-in" in s.source)

    def _configure(self) -> None:
        s = self.settings
        if not s.is_stream:
            wanted = {
                cv2.CAP_PROP_FRAME_WIDTH: s.width_px,
                cv2.CAP_PROP_FRAME_HEIGHT: s.height_px,
                cv2.CAP_PROP_FPS: s.frame_rate_hz,
            }
            for control, value in wanted.items():
                if value is not None:
                    self._capture.set(control, value)
        for key in _CONTROLS:
            if (value := getattr(s, key)) is not None:
                (self._fix_unseen if self._backend == "MSMF" else self._fix)(key, value)
        self._period = self._time_frames()
        self._note(f"a frame every {1000 * self._period:.0f} ms")
        if s.frame_rate_hz and not _FASTEST < s.frame_rate_hz * self._period < _SLOWEST:
            raise RigUnavailable(
                self.name,
                f"frame_rate_hz is {s.frame_rate_hz:g}, but {1 / self._period:.1f} frames a second arrive",
            )

    def _fix(self, key: str, value: float) -> None:
        """Switch a control to manual, set it and read it back."""
        control, automatic = _CONTROLS[key]
        v4l2 = self._backend == "V4L2"
        if automatic is not None:
            manual = 1 if v4l2 and key == "exposure" else 0
            mode = self._change(automatic, manual)
            if v4l2 and mode not in (manual, -1):  # -1: it has no automatic mode. Others do not tell.
                raise RigUnavailable(
                    self.name, f"{key} is given, but the camera keeps setting it automatically"
                )
        actual = self._change(control, value)
        self._note(f"set {key} to {value:g}, read back {actual:g}")
        if not math.isclose(actual, value, rel_tol=0.02):
            advice = (
                "set it in the camera itself and remove the key" if self.settings.is_stream else "try another"
            )
            raise RigUnavailable(self.name, f"{key} was set to {value:g} but reads {actual:g}: {advice}")

    def _fix_unseen(self, key: str, value: float) -> None:
        """MSMF reads a control as its default whatever it is, so the camera's acceptance has to do.

        Setting one makes it manual. What it was cannot be known: `close` leaves it automatic, at its default.
        """
        control, automatic = (cv2.CAP_PROP_TEMPERATURE, None) if key == "white_balance_k" else _CONTROLS[key]
        if automatic is not None:
            self._former.setdefault(automatic, 1.0)
        self._former.setdefault(control, self._capture.get(control))
        if value != int(value) or not self._capture.set(control, value):
            raise RigUnavailable(
                self.name, f"the camera does not take {key} = {value:g}: try another whole number"
            )
        self._note(f"set {key} to {value:g}")

    def _change(self, control: int, value: float) -> float:
        """Set a control until `close`, and return what it reads then."""
        self._former.setdefault(control, self._capture.get(control))
        self._capture.set(control, value)
        return float(self._capture.get(control))

    def _time_frames(self) -> float:
        """The frame period. Streams and cameras in poor light do not report the true one."""
        backlog = self._unread_for() if self.settings.is_stream else 0.0
        settled = self._grab() + _SETTLE_S + backlog
        for _ in range(self.settings.queued_frames):
            self._grab()
        while self._grab() < settled:
            pass
        begun = self.clock.now()
        arrivals = [self._grab() for _ in range(_TIMED_FRAMES)]
        return max(arrivals[-1] - begun, 1e-3) / _TIMED_FRAMES

    def _flush(self) -> Frame:
        """Grab until the next frame is a fresh one, and return the last old one.

        No back end says that its queue is empty, but a grab that has to wait does. A network also makes
        one wait now and then in the middle of a backlog, so a stream must do so in three grabs of five.
        """
        s, begun = self.settings, self.clock.now()
        latency = _STREAM_LATENCY_S * s.is_stream if s.latency_s is None else s.latency_s
        # The next frame comes a period later, and its exposure began up to two periods before that.
        fresh = begun + latency + self._period
        deadline = fresh + s.timeout_s + self._unread_for() + (s.queued_frames + 5) * self._period
        waited: deque[bool] = deque(maxlen=5 if s.is_stream else 1)
        count, now = 0, begun
        while count <= s.queued_frames or now < fresh or not waited[-1] or sum(waited) <= 2 * s.is_stream:
            if now > deadline:
                raise self._failed(
                    FramesStale,
                    f"still behind after {count} old frames: lower the frame rate or the resolution",
                )
            before, busy = now, time.thread_time()
            now = self._grab()
            decoding = time.thread_time() - busy if s.is_stream else 0.0
            waited.append(now - before - decoding > _WAITED * self._period)
            count += 1
        self._note(f"discarded {count} frames")
        return self._retrieve()

    def _take(self) -> Frame:
        self._grab()
        return self._retrieve()

    def _grab(self) -> float:
        """Take the next frame off the queue, and return the time."""
        begun = self.clock.now()
        # DirectShow's grab does nothing: there it is the retrieval that waits.
        if not (self._capture.read()[0] if self._backend == "DSHOW" else self._capture.grab()):
            raise self._failed(
                FramesDropped,
                f"frames are dropped: none came in {self.clock.now() - begun:.1f} s; check the link",
            )
        return self.clock.now()

    def _retrieve(self) -> Frame:
        _, frame = self._capture.retrieve()
        if self._undecoded and frame is not None:
            frame = cv2.imdecode(frame, cv2.IMREAD_ANYCOLOR)
        if frame is None:
            raise self._failed(FramesDropped, "a frame was dropped because it could not be decoded")
        return frame

    def _unread_for(self) -> float:
        """How long frames have been piling up. Reading them takes no longer than that."""
        return self.clock.now() - self._log[-1][0]

    def close(self) -> None:
        capture, self._capture, self._last = self._capture, None, None
        if capture is None:
            return
        try:
            while self._former:
                capture.set(*self._former.popitem())
        finally:
            capture.release()

    def _remarks(self) -> Iterator[Finding]:
        s = self.settings
        yield Finding("ok", "frames", f"live, {1 / self._period:.1f} a second")
        if s.is_stream and s.latency_s is None:
            advice = "Film a clock to measure the delay, and set latency_s above it."
            yield Finding("warning", "latency", f"assumed to be at most {_STREAM_LATENCY_S} s", advice)
        if s.is_stream and not self._undecoded:
            text = "a change in mid-run goes unnoticed with this codec"
            yield Finding("warning", "resolution", text, "Use the camera's MJPEG stream.")
        unseen = self._backend == "MSMF"
        if unseen and (given := [key for key in _CONTROLS if getattr(s, key) is not None]):
            text = f"{', '.join(given)}: accepted by the camera, but MSMF cannot read them back"
            yield Finding("warning", "controls", text, 'To have them checked, set backend = "dshow".')
        if s.exposure is not None:
            yield Finding("ok", "exposure", f"fixed at {s.exposure:g}")
        elif not s.is_stream:
            yield Finding("warning", "exposure", "is left to the camera", f"Set exposure in [{self.name}].")
        get = self._capture.get
        if s.focus is None and (get(cv2.CAP_PROP_FOCUS) >= 0 if unseen else get(cv2.CAP_PROP_AUTOFOCUS) > 0):
            yield Finding(
                "warning", "focus", "autofocus changes the image's scale", f"Set focus in [{self.name}]."
            )
