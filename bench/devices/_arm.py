"""All that the arm drivers share: which moves are allowed, and the proof that they were made."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from bench.clock import Clock
from bench.errors import DeviceError, LimitError, RigUnavailable, SafetyStop, StopUnconfirmed
from bench.settings import NonNegative, Vector3

from ._arm_route import attitude, in_mm, permitted, route
from ._device import DeviceSettings, Finding, Identity
from ._duty import Budget
from ._mover import StopLatch
from ._workspace import ArmLimits, Pose, to_euler

_POLL_S = 0.01
_LONGEST_POLL_S = 0.5
_STALL_S = 2.0  # this long without coming closer, and a move is given up
_SLOWEST = 0.02  # the lowest speed override that is waited for
_TOOL_TOLERANCE_M = 1e-4
_TURN_TOLERANCE = math.radians(0.5)
_LEVER_M = 0.1  # a turn counts as progress like the arc at this radius
_PROGRESS_M = 1e-5  # less is the noise of the pose
_TOO_QUICK = 0.7  # of a step's least time, which leaves room for a controller's own profile
_STOP_ATTEMPTS = 3
_CLEAR = "Look at the arm and remove the cause, then run `servobench clear`."


class ArmSettings(DeviceSettings):
    """The keys of `[arm]` that every arm has."""

    role: ClassVar[str] = "arm"

    limits: ArmLimits
    tool_offset_m: Vector3 = (0.0, 0.0, 0.0)
    settle_s: NonNegative = 0.1
    tolerance_m: Annotated[float, Field(gt=0, le=0.01)] = 5e-4

    def new_duty(self) -> Budget:
        """An unspent budget of travel and time."""
        return Budget(self.limits.travel_per_run_m, self.limits.time_per_run_s)


class ArmState(NamedTuple):
    """What a controller reports, read after the question was asked."""

    pose: Pose
    at_rest: bool  # standing still, with nothing under way that would move it again
    arrived: bool  # the controller has finished the last move that it was sent
    trouble: str = ""  # why the arm may not move: a stop, an error, an aborted move


class ArmDriver(ABC):
    """The base of an arm's driver, which owes `open`, `close` and four private methods.

    One that can turn the tool owes `_begin_turn` too.
    They raise a `DeviceError` when the link fails, and never reset or unlock anything.
    """

    Settings: ClassVar[type[DeviceSettings]] = ArmSettings
    holding = False  # an arm has its own brakes

    def __init__(self, name: str, settings: Any, clock: Clock) -> None:
        self.name = name
        self.settings = settings
        self.clock = clock
        self.duty: Budget = settings.new_duty()  # a rig replaces it with one that spans the run
        self._rest: Pose | None = None  # where the arm was last sent; None while it may not move
        self._in_charge = False
        self.tripped = ""  # the safety stop after which it stays still
        self.latch = StopLatch(self)
        self._step_ends = 0.0

    @abstractmethod
    def open(self) -> Identity:
        """Connect and identify, or raise `RigUnavailable`. Nothing is powered, moved or reset."""

    @abstractmethod
    def close(self) -> None:
        """Restore changed settings and disconnect. Repeatable, also when `open` failed."""

    @abstractmethod
    def _state(self) -> ArmState:
        """Ask the controller."""

    @abstractmethod
    def _tool_offset(self) -> ArrayLike:
        """The tool point that the controller uses, in metres from the flange."""

    @abstractmethod
    def _begin_move(self, target: Pose, speed: float) -> ArmState:
        """Start a straight move at `speed` and the rig's acceleration; return the state just after."""

    @abstractmethod
    def _halt(self) -> None:
        """Brake and discard the move under way, over a new link if the old one is down."""

    def _begin_turn(self, target: Pose, speed: float, angular_speed: float, duration: float) -> ArmState:
        """Like `_begin_move`, turning about the tool point too, at `angular_speed` (rad/s) or less.

        `duration` is the least time for the step, for a controller that is given a time instead.
        """
        raise NotImplementedError

    def _step_time(self, length: float, speed: float, angle: float, angular_speed: float) -> float:
        """The least time that the controller takes for one step."""
        return self.limits.move_time(length, speed, angle, angular_speed)

    def _prepare(self) -> None:  # noqa: B027
        """Whatever else the arm needs before it moves. It has been found inside the box."""

    def start(self) -> None:
        """Refuse an arm that shows a stop or an error. Nothing moves."""
        if trouble := self._state().trouble:
            raise RigUnavailable(self.name, f"{trouble}. {_CLEAR}")

    def reset_fault(self) -> None:
        """For `servobench clear`. A stop is reset at the arm, by the person who has looked at it."""
        if trouble := self._state().trouble:
            raise RigUnavailable(self.name, f"{trouble}. Reset it on the controller, then try again.")

    def traffic(self) -> list[str]:
        """The last messages on the wire, one a line, for the record of a failed test."""
        return []

    @property
    def limits(self) -> ArmLimits:
        """The box, the angles and the speeds that the rig file permits."""
        limits: ArmLimits = self.settings.limits
        return limits

    def diagnose(self) -> Iterable[Finding]:
        """What `servobench doctor` says of the open device. Nothing moves."""
        return list(self._inspect())

    def _inspect(self) -> Iterator[Finding]:
        state, limits = self._state(), self.limits
        if state.trouble:
            yield Finding("problem", "safety", state.trouble, _CLEAR)
        elif not state.at_rest:
            yield Finding("problem", "safety", "the arm is moving", "Stop whatever commands it.")
        else:
            yield Finding("ok", "safety", "at rest, with no stop or error")
        used, declared = np.asarray(self._tool_offset()), self.settings.tool_offset_m
        if math.dist(used, declared) <= _TOOL_TOLERANCE_M:
            yield Finding("ok", "tool", f"the tool offset is {in_mm(used)}")
        else:
            text = f"the controller's tool offset is {in_mm(used)}, the rig file's {in_mm(declared)}"
            yield Finding(
                "problem", "tool", text, "Set the tool on the controller, or correct tool_offset_m."
            )
        where = f"the tool is at {in_mm(state.pose.position)}"
        if limits.contains(state.pose.position, self.settings.tolerance_m):
            yield Finding("ok", "box", f"{where}, inside the box")
        else:
            text = f"{where}, outside the box from {in_mm(limits.box_min_m)} to {in_mm(limits.box_max_m)}"
            yield Finding("problem", "box", text, "Jog it into the box, or correct box_min_m and box_max_m.")
        if limits.turns:
            yield self._inspect_turn(state.pose)

    def _inspect_turn(self, pose: Pose) -> Finding:
        if type(self)._begin_turn is ArmDriver._begin_turn:
            text = f"the driver {self.settings.driver!r} cannot turn the tool"
            return Finding("problem", "angles", text, "Remove turn_deg and tilt_deg, or write `_begin_turn`.")
        text = f"the tool is {attitude(self.limits, pose.rotation)}"
        if self.limits.permits(pose.rotation, _TURN_TOLERANCE):
            return Finding("ok", "angles", text)
        now = "[{:.2f}, {:.2f}, {:.2f}]".format(*to_euler(pose.rotation))
        return Finding("problem", "angles", text, f"Jog it back, or correct orientation_deg: it is at {now}.")

    def home(self) -> None:
        """Make the arm ready to move. Refuses an arm outside its limits or with another tool offset."""
        self._refuse_after_stop()
        self._rest = None
        for finding in self._inspect():
            if finding.level == "problem":
                raise RigUnavailable(self.name, f"{finding.text}. {finding.advice}")
        self._in_charge = True
        self._prepare()
        self._rest = self._checked(self._state()).pose

    def pose(self) -> Pose:
        """The measured pose of the tool's tip."""
        if self._rest is None:
            return self._state().pose
        with self._stopping_on_failure():
            return self._checked(self._state()).pose

    def check(self) -> None:
        """Raise `SafetyStop` if a homed arm has been stopped or lost since its last move."""
        if self._rest is not None:
            self.pose()

    def permits(self, target: Pose | ArrayLike) -> bool:
        """Whether `move_to` would find this within the box and the limits of angle. Nothing moves."""
        start = self._rest or self.pose()
        try:
            permitted(self.limits, start, target)
        except LimitError:
            return False
        return True

    def move_to(
        self, position: Pose | ArrayLike, speed: float | None = None, angular_speed: float | None = None
    ) -> Pose:
        """Take the tool's tip to a `Pose`, or to three numbers at its present orientation.

        It goes along a straight line in limited steps, at `speed` (m/s) and `angular_speed` (rad/s) or at
        the limits. Returns the measured pose once settled. A `LimitError` means that nothing has moved.
        """
        self._refuse_after_stop()
        if (start := self._rest) is None:
            raise LimitError(f"{self.name}: call home() before moving")
        try:
            goal = permitted(self.limits, start, position)
            speed, angular_speed = self._speeds(speed, angular_speed, goal.rotation is not start.rotation)
            ends = route(self.limits, start, goal)
            times = [
                self._step_time(math.dist(a.position, b.position), speed, a.angle_to(b), angular_speed)
                for a, b in itertools.pairwise([start, *ends])
            ]
            distance, duration = math.dist(start.position, goal.position), sum(times) + self.settings.settle_s
            self.duty.afford(distance, duration)
        except LimitError as error:
            raise LimitError(f"{self.name}: {error}") from None
        self.duty.spend(distance, duration)
        due = self.clock.now() + duration
        self._rest = None  # an interrupted move leaves the arm nobody knows where
        with self._stopping_on_failure():
            self._verify(start, "was moved by somebody else")
            for end, least_time in zip(ends, times, strict=True):
                self._step(end, speed, angular_speed, least_time)
            self.clock.sleep(self.settings.settle_s)
            reached = self._verify(goal, "did not arrive")
        self.duty.spend(0.0, max(self.clock.now() - due, 0.0))
        self._rest = goal
        return reached

    def _speeds(self, speed: float | None, angular: float | None, turning: bool) -> tuple[float, float]:
        """The speeds for a move. The angular one is 0 if it does not turn."""
        limits = self.limits
        speed = limits.speed_m_s if speed is None else speed
        if not 0 < speed <= limits.speed_m_s:
            raise LimitError(f"{speed:g} m/s is not between 0 and speed_m_s = {limits.speed_m_s:g}")
        angular = limits.angular_speed if angular is None else angular
        if turning and not 0 < angular <= limits.angular_speed:
            cap = f"angular_speed_deg_s = {limits.angular_speed_deg_s:g}, or {limits.angular_speed:.4g} rad/s"
            raise LimitError(f"{angular:g} rad/s is not between 0 and {cap}")
        return speed, angular if turning else 0.0

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            self.latch.trip(self.name, error.cause)
            with suppress(StopUnconfirmed):  # the rig's own stop tries again, and reports it
                self.stop()
            raise SafetyStop(self.name, error.cause) from error

    def _refuse_after_stop(self) -> None:
        if self.tripped:
            raise SafetyStop(self.name, f"not moved after an earlier stop: {self.tripped}")

    def _checked(self, state: ArmState) -> ArmState:
        if state.trouble:
            raise SafetyStop(self.name, state.trouble)
        if not self.limits.contains(state.pose.position, 2 * self.settings.tolerance_m):
            raise SafetyStop(self.name, f"the tool has left the box, and is at {in_mm(state.pose.position)}")
        if self.limits.turns and not self.limits.permits(state.pose.rotation, 2 * _TURN_TOLERANCE):
            raise SafetyStop(self.name, f"the tool is {attitude(self.limits, state.pose.rotation)}")
        return state

    def _verify(self, expected: Pose, otherwise: str) -> Pose:
        """The measured pose, which must be the expected one."""
        pose = self._checked(self._state()).pose
        if not math.dist(pose.position, expected.position) <= self.settings.tolerance_m:
            text = f"it is at {in_mm(pose.position)}, not within tolerance_m of {in_mm(expected.position)}"
            raise SafetyStop(self.name, f"the tool {otherwise}: {text}")
        if not (angle := pose.angle_to(expected)) <= _TURN_TOLERANCE:
            text = f"its orientation is off by {math.degrees(angle):.1f} degrees"
            raise SafetyStop(self.name, f"the tool {otherwise}: {text}")
        return pose

    def _step(self, goal: Pose, speed: float, angular_speed: float, least_time: float) -> None:
        """One step, which does not turn if `angular_speed` is 0."""
        clock = self.clock
        began = progressed = clock.now()
        self._step_ends = due = began + least_time
        if angular_speed:
            state = self._begin_turn(goal, speed, angular_speed, least_time)
        else:
            state = self._begin_move(goal, speed)
        state, closest = self._checked(state), math.inf
        while not state.arrived:
            now = clock.now()
            left, angle = math.dist(state.pose.position, goal.position), state.pose.angle_to(goal)
            if left + _LEVER_M * angle < closest - _PROGRESS_M:
                closest, progressed = left + _LEVER_M * angle, now
            if now - progressed > _STALL_S or now - began > least_time / _SLOWEST + _STALL_S:
                cause = "is the arm held, paused, or its speed override near zero?"
                rest = f"{1000 * left:.1f} mm and {math.degrees(angle):.1f} degrees"
                raise SafetyStop(self.name, f"the move stalled {rest} from its end; {cause}")
            clock.sleep(min(_POLL_S + (due - now if now < due else (now - due) / 4), _LONGEST_POLL_S))
            state = self._checked(self._state())
        if (took := clock.now() - began) < _TOO_QUICK * least_time - _POLL_S:
            text = f"a step took {took:.2f} s, and the limits allow no less than {least_time:.2f} s"
            caps = "speed_m_s and angular_speed_deg_s" if angular_speed else "speed_m_s and acceleration_m_s2"
            raise SafetyStop(self.name, f"the arm moves faster than {caps}: {text}")

    def halt(self) -> None:
        """Brake a move that was interrupted, without waiting for its end."""
        if self._in_charge and self._rest is None and not self.tripped:  # after a fault it has been told
            with suppress(DeviceError):
                self._halt()

    def stop(self) -> None:
        """Brake and confirm standstill. An arm that this driver never homed is left to whoever has it."""
        self._rest = None
        if not self._in_charge:
            return
        clock, cause = self.clock, ""
        patience = self.limits.speed_m_s / self.limits.acceleration_m_s2 + _STALL_S
        # An arm out of reach may go on to the end of its step, so the attempts last at least that long.
        pause = max(self._step_ends - clock.now(), 0.2) / (_STOP_ATTEMPTS - 1)
        for attempt in range(_STOP_ATTEMPTS):
            clock.sleep(pause if attempt else 0.0)
            try:
                self._halt()
                deadline = clock.now() + patience
                while not (at_rest := self._state().at_rest) and clock.now() < deadline:
                    clock.sleep(5 * _POLL_S)
            except DeviceError as error:
                cause = error.cause
                continue
            if at_rest:
                self._in_charge = False
                return
            cause = f"it has not come to rest after {patience:.1f} s"
        raise StopUnconfirmed(self.name, f"the arm did not confirm its stop: {cause}")
