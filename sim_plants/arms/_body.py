"""The arm itself, behind either controller: straight moves of the tool, in SI units."""

import math
from collections import deque
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bench.settings import NonNegative, Positive, Settings, Vector3
from bench.signals import Array

from .._server import LoopbackServer
from .._world import Part, World

_EMERGENCY_BRAKING_M_S2 = 10.0


class ArmParameters(Settings):
    """The table `[plant.arm]`."""

    serial: str = "20990001"
    start_m: Vector3 = (0.3, 0.0, 0.5)  # of the flange
    start_rotation_deg: Vector3 = (180.0, 0.0, 0.0)  # intrinsic XYZ
    workspace_min_m: Vector3 = (-0.5, -0.8, 0.1)
    workspace_max_m: Vector3 = (1.1, 0.8, 1.0)
    repeatability_m: NonNegative = 2e-5
    tool_offset_m: Vector3 = (0.0, 0.0, 0.0)
    # To set the arm up wrongly: true over reported travel along each axis, and true over commanded speed.
    travel_scale: Vector3 = (1.0, 1.0, 1.0)
    speed_scale: Positive = 1.0


class _Move(NamedTuple):
    """Speeds up, cruises and brakes along a line. Times count from `began`."""

    began: float
    origin: Sequence[float]
    direction: Sequence[float]
    speed: float
    full_speed_at: float
    brakes_at: float
    duration: float
    rotation: Array
    miss: Sequence[float]  # the repeatability error, which the arm's encoders do not see

    def along(self, time: float) -> tuple[float, float]:
        """The distance covered and the speed."""
        t, speed = min(max(time - self.began, 0.0), self.duration), self.speed
        if t < self.full_speed_at:
            return speed * t * t / (2 * self.full_speed_at), speed * t / self.full_speed_at
        distance = speed * (t - self.full_speed_at / 2)
        if t <= self.brakes_at:
            return distance, speed
        braked = (t - self.brakes_at) / (self.duration - self.brakes_at)
        return distance - speed * (t - self.brakes_at) * braked / 2, speed * (1 - braked)

    def position(self, time: float) -> list[float]:
        distance = self.along(time)[0]
        return [start + distance * step for start, step in zip(self.origin, self.direction, strict=True)]


class SimulatedArm(Part):
    """The motion, the stops and the faults. A subclass adds a controller's protocol."""

    Parameters = ArmParameters
    fault_kinds: ClassVar[tuple[str, ...]] = (
        "protective_stop",
        "emergency_stop",
        "unreachable",
        "split_reply",
        "dropped_link",
        "second_client",
    )

    def __init__(self, world: World, name: str, parameters: ArmParameters) -> None:
        super().__init__(world, name, parameters)
        self.stopped_by = ""  # a stop that stays until somebody resets it
        self._servers: list[LoopbackServer] = []
        self._rng = world.noise(name)
        self._struck: set[tuple[str, float]] = set()
        self._count = 0
        self._fastest = self._hardest = self._longest = 0.0
        rotation = Rotation.from_euler("XYZ", parameters.start_rotation_deg, degrees=True).as_matrix()
        tool = (parameters.start_m + rotation @ parameters.tool_offset_m).tolist()
        self._start = tool
        still = (0.0, 0.0, 0.0)
        self._moves = deque([_Move(0.0, tool, still, 0.0, 0.0, 0.0, 0.0, rotation, still)], maxlen=64)

    @property
    def rest_time(self) -> float:
        """When the last move ends."""
        return self._moves[-1].began + self._moves[-1].duration

    @property
    def rotation(self) -> Array:
        return self._moves[-1].rotation

    def position(self, time: float) -> list[float]:
        """The tool point as the controller believes it to be."""
        return self._moves[-1].position(time)

    def velocity(self, time: float) -> list[float]:
        move = self._moves[-1]
        speed = move.along(time)[1] if time < self.rest_time else 0.0
        return [speed * step for step in move.direction]

    def can_reach(self, target: Sequence[float]) -> bool:
        sides = zip(self.parameters.workspace_min_m, target, self.parameters.workspace_max_m, strict=True)
        return all(low <= x <= high for low, x, high in sides) and not self.faults.active("unreachable")

    def move(self, time: float, target: Sequence[float], rotation: Array, speed: float, accel: float) -> None:
        """Start from rest at `time`."""
        origin = self.position(time)
        length = math.dist(origin, target)
        direction = [(to - at) / (length or 1.0) for at, to in zip(origin, target, strict=True)]
        scale = self.parameters.speed_scale
        accel *= scale**2
        speed = min(speed * scale, math.sqrt(length * accel))
        ramp, brakes_at = speed / accel, length / speed if speed else 0.0
        miss = self._rng.normal(0.0, self.parameters.repeatability_m / math.sqrt(3), 3).tolist()
        self._moves.append(
            _Move(time, origin, direction, speed, ramp, brakes_at, brakes_at + ramp, rotation, miss)
        )
        self._count += 1
        self._fastest, self._hardest = max(self._fastest, speed), max(self._hardest, accel)
        self._longest = max(self._longest, length)

    def brake(self, time: float, deceleration: float = _EMERGENCY_BRAKING_M_S2) -> None:
        """Come to rest on the path, no farther on than the move would have gone."""
        move = self._moves[-1]
        time = max(time, move.began)
        if time < self.rest_time:
            speed = move.along(time)[1]
            duration = min(speed / deceleration, self.rest_time - time)
            origin = move.position(time)
            self._moves.append(_Move(time, origin, move.direction, speed, 0.0, 0.0, duration, *move[-2:]))

    def advance(self, time: float) -> None:
        """Let the controller work up to `time`."""
        raise NotImplementedError

    def strike(self, kind: str, time: float) -> None:
        """Let the controller react to a stop, a dropped link or a second client."""
        raise NotImplementedError

    def catch_up(self) -> None:
        now = self.world.clock.now()
        for fault in sorted(self.faults.scheduled, key=lambda fault: fault.at_s):
            if fault.at_s <= now and fault.kind not in ("unreachable", "split_reply"):
                self._strike_once(fault.kind, fault.at_s)
        self.advance(now)

    def _strike_once(self, kind: str, time: float) -> None:
        if (kind, time) in self._struck:
            return
        self._struck.add((kind, time))
        self.advance(time)
        if kind.endswith("_stop"):
            self.stopped_by = kind
            self.brake(time)
        self.strike(kind, time)

    def _true_position(self, move: _Move, time: float) -> list[float]:
        axes = zip(self._start, move.position(time), self.parameters.travel_scale, move.miss, strict=True)
        return [start + scale * (at - start) + miss for start, at, scale, miss in axes]

    def flange_pose(self, time: float) -> Array:
        """The true 4 x 4 pose of the flange at a recent time."""
        with self.world.lock:
            self.catch_up()
            move = next((move for move in reversed(self._moves) if move.began <= time), self._moves[0])
        pose = np.eye(4)
        pose[:3, :3] = move.rotation
        pose[:3, 3] = self._true_position(move, time) - move.rotation @ self.parameters.tool_offset_m
        return pose

    def observe(self) -> dict[str, float | bool | str]:
        now = self.world.clock.now()
        x, y, z = self._true_position(self._moves[-1], now)
        return {
            "arm_x_travel": x,
            "arm_y_travel": y,
            "arm_z_travel": z,
            "at_rest": now >= self.rest_time,
            "stopped_by": self.stopped_by,
            "moves": self._count,
            "longest_move": self._longest,
            "top_speed": self._fastest,
            "top_acceleration": self._hardest,
        }

    def close(self) -> None:
        for server in self._servers:
            server.close()
