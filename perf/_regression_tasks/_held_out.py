"""The tasks that are run only to report."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from bench.learn.mackey_glass import Split

from ._samples import TEST, box, noisy_split, sarcos


def cable_drag(rng: Generator) -> Split:
    """A cable chain that pulls harder once it touches down, with Coulomb friction. Few, noisy samples."""
    x, v = (X := box(rng, 300, (0, 1), (-1, 1))).T
    return noisy_split(rng, X, 3 * x + 25 * np.maximum(x - 0.6, 0) + (4 + 2 * x) * np.tanh(v / 0.02), 0.5)


def tool_sag(rng: Generator) -> Split:
    """How far a three-link arm's tool sinks under a payload."""
    X = box(rng, 1000, (-1.5, 1.5), (-2, 2), (-2, 2), (0, 5))
    levers = np.cumsum((np.cos(np.cumsum(X[:, :3], axis=1)) * [0.4, 0.35, 0.1])[:, ::-1], axis=1)
    return noisy_split(rng, X, levers**2 @ [4, 1.5, 1] * (2 + X[:, 3]), 0.05)


def pump_with_relief_valve(rng: Generator) -> Split:
    """Flow from speed, pressure, temperature and an input that does not matter."""
    speed, pressure, heat, _ = (X := box(rng, 1200, (500, 3000), (0, 250), (20, 80), (0, 1))).T
    leak = 0.01 * pressure * np.exp((heat - 50) / 25) + 2 * np.sqrt(np.maximum(pressure - 190, 0))
    return noisy_split(rng, X, np.maximum(0.016 * speed - leak, 0), 0.2)


def pipe_friction(rng: Generator) -> Split:
    """Reynolds number and roughness over several decades, with the jump to turbulence."""
    reynolds, roughness = (X := 10 ** box(rng, 1500, (2.8, 7), (-5, -1.5))).T
    turbulent = (1.8 * np.log10((roughness / 3.7) ** 1.11 + 6.9 / reynolds)) ** -2
    return noisy_split(rng, X, np.where(reynolds < 2300, 64 / reynolds, turbulent), 0.001)


def circuit_phase(rng: Generator) -> Split:
    """Friedman's third function."""
    r, w, coil, c = (X := box(rng, 1000, (0, 100), (40 * np.pi, 560 * np.pi), (0, 1), (1, 11))).T
    return noisy_split(rng, X, np.arctan((w * coil - 1 / (w * c)) / r), 0.05)


def magnet_force(rng: Generator) -> Split:
    current, gap = (X := box(rng, 120, (0, 4), (0.5, 3))).T
    return noisy_split(rng, X, 50 * np.tanh(0.4 * current / gap) ** 2, 0.2)


def backlash(rng: Generator) -> Split:
    """Torque from the twist between two encoders."""
    motor, twist, speed = box(rng, 2500, (-1, 1), (-0.3, 0.3), (-5, 5)).T
    torque = 100 * (twist - np.clip(twist, -0.1, 0.1)) + 0.4 * speed + np.sin(3 * motor)
    return noisy_split(rng, np.column_stack([motor, motor - twist, speed]), torque, 0.2)


def ripple_with_dropouts(rng: Generator) -> Split:
    """One reading in a hundred is lost, and logged as zero."""
    angle, current = (X := box(rng, 3000, (0, 2 * np.pi), (2, 10))).T
    torque = 3 * np.tanh(current / 8) * (1 + 0.06 * np.sin(6 * angle)) + 0.05 * np.sin(24 * angle + 1)
    task = noisy_split(rng, X, torque, 0.01)
    task.y_train[rng.choice(3000, 30, replace=False)] = 0
    return task


def nonlinear_plant(rng: Generator) -> Split:
    """The next output of Narendra and Parthasarathy's plant, from three outputs and two inputs."""
    u, y = rng.uniform(-1, 1, 1503 + TEST), np.zeros(1503 + TEST)
    for k in range(2, len(y) - 1):
        y[k + 1] = (y[k] * y[k - 1] * y[k - 2] * u[k - 1] * (y[k - 2] - 1) + u[k]) / (
            1 + y[k - 1] ** 2 + y[k - 2] ** 2
        )
    return noisy_split(rng, np.column_stack([y[2:-1], y[1:-2], y[:-3], u[2:-1], u[1:-2]]), y[3:], 0.01)


def screw_error(rng: Generator) -> Split:
    """Position, direction and temperature, with noise that grows along the travel."""
    X = box(rng, 2000, (0, 300), (-1, 1), (18, 35))
    X[:, 1] = np.sign(X[:, 1])
    x, direction, heat = X.T
    error = 0.011 * x * (heat - 20) + 3 * np.sin(2 * np.pi * x / 10) + direction * (4 + np.cos(x / 50))
    return noisy_split(rng, X, error + 6 * np.sin(x / 70), 0.3 + x / 200)


def many_channels(rng: Generator) -> Split:
    """Four channels of 24 matter."""
    a, b, c, d = (X := rng.normal(size=(1500 + TEST, 24))).T[[2, 7, 11, 19]]
    return noisy_split(rng, X, np.tanh(2 * a) * (2 + 0.5 * b) + abs(c) + 0.5 * np.sin(2 * d), 0.2)


def valve_flow(rng: Generator) -> Split:
    """A spool with overlap, under a pressure drop of either sign."""
    spool, supply, load = (X := box(rng, 1800, (-1, 1), (80, 200), (-70, 70))).T
    opening = spool - np.clip(spool, -0.08, 0.08)
    return noisy_split(rng, X, 4 * opening * np.sqrt(supply - np.sign(spool) * load), 0.4)


def reluctance_torque(rng: Generator) -> Split:
    """A switched reluctance phase, which saturates as its poles align."""
    angle, current = (X := box(rng, 700, (0, np.pi / 2), (0, 30))).T
    aligned = (1 - np.cos(8 * angle)) / 2
    return noisy_split(rng, X, 0.03 * current**2 * np.sin(8 * angle) / (1 + 0.08 * current * aligned), 0.1)


def cutting_force(rng: Generator) -> Split:
    """Kienzle's law, from depth, feed, speed and wear, with noise in proportion to the force."""
    depth, feed, speed, wear = (X := box(rng, 800, (0.2, 5), (0.03, 0.5), (50, 400), (0, 0.4))).T
    force = 1800 * depth * feed**0.75 * (speed / 100) ** -0.12 * (1 + 1.2 * wear)
    return noisy_split(rng, X, force, 0.02 * force)


def tyre_force(rng: Generator) -> Split:
    """A driven wheel's pull, which peaks at a small slip and is shared with the slip to the side."""
    slip, side, load = (X := box(rng, 2000, (-0.5, 0.5), (-0.2, 0.2), (1, 6))).T
    both = np.hypot(slip, side)
    grip = np.sin(1.6 * np.arctan((14 - load) * both)) * load * (1.1 - 0.03 * load)
    return noisy_split(rng, X, grip * slip / both, 0.05)


def cable_tension(rng: Generator) -> Split:
    """One cable of a hanging platform, which goes slack in a part of the workspace."""
    x, y, ax, ay, mass = (X := box(rng, 3000, (0.2, 1.8), (0.3, 1.5), (-6, 6), (-4, 4), (1, 4))).T
    pull = mass * np.hypot(x, y) * ((9.81 + ay) * (2 - x) - ax * y) / (2 * y)
    return noisy_split(rng, X, np.maximum(pull, 0), 0.3)


def winding_heat(rng: Generator) -> Split:
    """The steady temperature of a motor that cools itself, and whose resistance rises as it warms."""
    current, speed, ambient = (X := box(rng, 700, (0, 8), (0, 3000), (5, 45))).T
    to_air, copper = 1.2 / (1 + 0.03 * np.sqrt(speed)), 1.1 * current**2
    rise = to_air * (copper * (1 + 0.0039 * (ambient - 20)) + 2e-4 * speed**1.5)
    return noisy_split(rng, X, ambient + rise / (1 - 0.0039 * to_air * copper), 0.7)


def air_muscle(rng: Generator) -> Split:
    """A braided actuator's pull, from pressure, contraction and its rate."""
    pressure, shortening, rate = (X := box(rng, 1400, (0, 6), (0, 0.28), (-1, 1))).T
    pull = np.maximum(pressure * (420 * (1 - shortening) ** 2 - 190) - 300 * shortening, 0)
    return noisy_split(rng, X, pull * (1 - 0.05 * np.tanh(rate / 0.05)), 4.0)


def sarcos_joint_4(folder: Path) -> Split:
    return sarcos(folder, 4)


SIMULATED = [
    cable_drag,
    tool_sag,
    pump_with_relief_valve,
    pipe_friction,
    circuit_phase,
    magnet_force,
    backlash,
    ripple_with_dropouts,
    nonlinear_plant,
    screw_error,
    many_channels,
    valve_flow,
    reluctance_torque,
    cutting_force,
    tyre_force,
    cable_tension,
    winding_heat,
    air_muscle,
]
MEASURED = [sarcos_joint_4]
