"""What a rig file may say about the motor, and what the seed decides."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from bench.settings import NonNegative, Positive, Settings
from bench.signals import Array


class MotorParameters(Settings):
    """The table `[plant.motor]`. A key that defaults to None is decided by the seed."""

    mass_kg: Annotated[float, Field(ge=5)] | None = None
    pitch_m: Positive | None = None
    start_m: float | None = None
    end_stops_m: tuple[float, float] = (-0.07, 0.47)
    rated_force_n: Positive = 500.0
    peak_force_n: Positive = 1000.0
    encoder_m: Positive = 1e-7
    force_noise_n: NonNegative = 0.3
    bandwidth_hz: Positive = 25.0
    integrator_hz: NonNegative = 0.0

    # What may change in service. The drive's gains do not follow.
    payload_kg: NonNegative = 0.0
    friction_factor: NonNegative = 1.0
    cogging_factor: NonNegative = 1.0

    gravity_n: float = 0.0  # pulls towards the lower end
    cable_n_per_m: NonNegative = 0.0  # pulls towards mid-travel
    force_ripple: Annotated[float, Field(ge=0, lt=0.5)] = 0.0  # of the force constant, twice a pitch
    presliding_m: NonNegative = 0.0  # above zero: LuGre friction, whose bristles bend this far

    # The same motor bent into a ring. Keys stay measured along the ring; the drive sees angle and torque.
    rotary: bool = False
    radius_m: Positive = 0.08
    counts_per_turn: Annotated[int, Field(gt=0)] = 2**22

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        lower, upper = self.end_stops_m
        if lower >= upper:
            raise ValueError("end_stops_m must rise")
        if self.start_m is not None and not lower <= self.start_m <= upper:
            raise ValueError("start_m must lie between end_stops_m")
        return self


@dataclass(frozen=True)
class Build:
    """One specimen of the motor."""

    mass: float
    pitch: float
    cogging: Array  # amplitudes of three harmonics
    phases: Array
    friction: Array  # Coulomb level, its variation along the track, Stribeck peak, viscous
    friction_phase: float
    modes: Array  # Hz
    magnets: Array  # relative strengths
    start: float  # fraction of the way between the end stops


def draw_build(rng: np.random.Generator, reference: bool, magnets: int) -> Build:
    """The reference motor, or one drawn around it."""
    strengths = 1 + rng.uniform(-0.15, 0.15, magnets)
    start = rng.uniform(0.15, 0.85)
    cogging, friction = np.array([20.0, 5.0, 2.0]), np.array([28.0, 10.0, 8.0, 20.0])
    modes = np.array([140.0, 310.0, 520.0])
    if reference:
        return Build(37.0, 0.016, cogging, np.array([0.0, 0.7, 1.9]), friction, 0.4, modes, strengths, start)
    # The Coulomb level and its variation share a factor, so that friction never drives the carriage.
    friction *= rng.uniform(0.5, 1.5, 3)[[0, 0, 1, 2]]
    return Build(
        mass=rng.uniform(15, 60),
        pitch=rng.uniform(0.012, 0.032),
        cogging=cogging * rng.uniform(0.5, 1.5, 3),
        phases=rng.uniform(0, 2 * np.pi, 3),
        friction=friction,
        friction_phase=rng.uniform(0, 2 * np.pi),
        modes=modes * rng.uniform(0.8, 1.2, 3),
        magnets=strengths,
        start=start,
    )
