"""The heat and wear that one run may cost a machine."""

from dataclasses import dataclass, field

import numpy as np

from bench.errors import LimitError
from bench.signals import Array

from ._axis import Axis


@dataclass
class Budget:
    """The travel and time that a run may take, and what it has taken. One object serves all its tests."""

    travel_limit: float | None
    time_limit: float | None
    unit: str = "m"
    travel: float = 0.0
    time: float = 0.0

    def afford(self, travel: float, duration: float) -> None:
        """Raise `LimitError` if this much more would be too much."""
        if self.travel_limit is not None and self.travel + travel > self.travel_limit:
            raise LimitError(
                f"{travel:.3g} {self.unit} more, after {self.travel:.3g} {self.unit}, would exceed "
                f"travel_per_run_{self.unit} = {self.travel_limit:g}"
            )
        if self.time_limit is not None and self.time + duration > self.time_limit:
            raise LimitError(
                f"{duration:.3g} s more, after {self.time:.3g} s, would exceed "
                f"time_per_run_s = {self.time_limit:g}"
            )

    def spend(self, travel: float, duration: float) -> None:
        self.travel += travel
        self.time += duration

    def renew(self) -> None:
        """Begin the next run."""
        self.travel = self.time = 0.0


@dataclass(kw_only=True)
class Duty(Budget):
    """A budget with an axis's heat in it. Cooling down counts as time."""

    axis: Axis
    rms_force_limit: float | None
    cooldown: float
    cooldown_every: float
    since_rest: float = 0.0
    _overheated: str = ""
    # Normal equations of force against acceleration, direction and one: what the next move will need.
    _normal: Array = field(default_factory=lambda: np.zeros((3, 4)))

    def admit(self, position: Array, feedforward: Array) -> float:
        """Raise `LimitError` if this move would overspend; else return the rest that must come before it."""
        if self._overheated:
            raise LimitError(self._overheated)
        duration = len(position) * self.axis.cycle
        tired = self.since_rest > 0 and self.since_rest + duration > self.cooldown_every
        rest = self.cooldown if tired else 0.0
        self.afford(_path_length(position), duration + rest)
        if self.rms_force_limit is not None:
            load = np.linalg.lstsq(self._normal[:, :3], self._normal[:, 3], rcond=1e-9)[0]
            expected = max(_rms(feedforward), _rms(self._terms(position) @ load))
            if expected > self.rms_force_limit:
                raise LimitError(f"the move would need {self._too_hot(expected)}")
        return rest

    def spend(self, travel: float, duration: float) -> None:
        super().spend(travel, duration)
        self.since_rest += duration

    def rest(self, seconds: float) -> None:
        """Note a time without power."""
        if seconds >= self.cooldown:
            self.since_rest = 0.0

    def account(self, position: Array, force: Array) -> None:
        """Book a finished move. One that took more force than foreseen is the run's last."""
        self.spend(_path_length(position), len(position) * self.axis.cycle)
        if self.rms_force_limit is None:
            return
        terms = self._terms(position)
        self._normal += terms.T @ np.column_stack([terms, force])
        if _rms(force) > self.rms_force_limit:
            self._overheated = f"a move took {self._too_hot(_rms(force))}; this run moves the axis no more"
            raise LimitError(self._overheated)

    def _terms(self, position: Array) -> Array:
        steps = np.diff(np.pad(position, 1, mode="edge"))
        acceleration = np.diff(steps) / (self.axis.cycle**2 * self.axis.acceleration)
        return np.column_stack([acceleration, np.sign(steps[1:]), np.ones(len(position))])

    def _too_hot(self, force: float) -> str:
        key = "rms_torque_nm" if self.axis.rotary else "rms_force_n"
        return f"{force:.3g} {self.axis.force_units} RMS, above {key} = {self.rms_force_limit:g}"


def _path_length(position: Array) -> float:
    return float(np.abs(np.diff(position)).sum())


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
