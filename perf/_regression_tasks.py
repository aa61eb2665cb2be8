"""Regression tasks of the kinds that users bring, in two halves.

The learners' defaults are developed on `DEVELOPMENT`. `HELD_OUT` is run only to report: whoever changes a
default because of one of its tasks must move that task over and write a new one.

A simulated task has noise on its training targets only, so its test error is the distance to the truth.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.io import loadmat
from scipy.signal import lfilter

from bench.learn import mackey_glass
from bench.learn.mackey_glass import Split

from . import _svls_tasks

TEST = 3000


def _split(rng: Generator, X: np.ndarray, y: np.ndarray, noise: float | np.ndarray) -> Split:
    noisy = y + noise * rng.normal(size=len(y))
    return Split(X[:-TEST], noisy[:-TEST], X[-TEST:], y[-TEST:])


def _box(rng: Generator, n: int, *ranges: tuple[float, float]) -> np.ndarray:
    return rng.uniform(*np.transpose(ranges), (n + TEST, len(ranges)))


def _path(rng: Generator, n: int, step: float, hertz: float) -> tuple[np.ndarray, ...]:
    """Position, velocity and acceleration of a sum of sines."""
    rates = 2 * np.pi * hertz * rng.uniform(0.2, 1, 6)
    angles = np.outer(np.arange(n + TEST) * step, rates) + rng.uniform(0, 7, 6)
    return np.sin(angles).mean(axis=1), np.cos(angles) @ rates / 6, -np.sin(angles) @ rates**2 / 6


def _blocks(X: np.ndarray, y: np.ndarray, held: np.ndarray) -> Split:
    return Split(X[~held], y[~held], X[held], y[held])


def cogging_and_friction(rng: Generator) -> Split:
    x, v = (X := _box(rng, 4000, (0, 0.4), (-0.5, 0.5))).T
    cogging = 20 * np.sin(2 * np.pi * x / 0.016) + 5 * np.sin(4 * np.pi * x / 0.016 + 0.7)
    return _split(rng, X, cogging + (28 + 10 * np.sin(14 * x + 0.4)) * np.tanh(v / 0.002) + 20 * v, 0.3)


def bearing_losses(rng: Generator) -> Split:
    """Log-normal load, speed, viscosity and age."""
    load, speed, oil, age = (X := rng.lognormal(0, 1.2, (2500 + TEST, 4))).T
    film = speed * oil / load
    return _split(rng, X, 1 / (1 + 3 * film) + 0.2 * np.log1p(film) + 0.1 * np.tanh(age), 0.02)


def friedman_1(rng: Generator) -> Split:
    a, b, c, d, e = (X := rng.random((1000 + TEST, 10))).T[:5]
    return _split(rng, X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e, 1.0)


def two_link_torque(rng: Generator) -> Split:
    q1, q2, v1, v2, a1, a2 = (X := _box(rng, 3000, *[(-2, 2)] * 4, *[(-5, 5)] * 2)).T
    inertial = (3 + np.cos(q2)) * a1 + (1 + 0.5 * np.cos(q2)) * a2 - 0.5 * np.sin(q2) * v2 * (2 * v1 + v2)
    return _split(rng, X, inertial + 15 * np.cos(q1) + 5 * np.cos(q1 + q2) + 2 * np.tanh(v1 / 0.02), 0.2)


def lens(rng: Generator) -> Split:
    u, v = ((X := _box(rng, 200, (0, 1024), (0, 768))) - [518, 379]).T / 903
    r2 = u**2 + v**2
    return _split(rng, X, 450 * (u * (1 + 0.28 * r2 + 0.1 * r2**2) + 0.3 * v) / (1 + 0.1 * v), 0.03)


def saturating_controller(rng: Generator) -> Split:
    X = rng.normal(size=(3000 + TEST, 5))
    return _split(rng, X, np.clip(X[:, :3] @ [2.0, 1.0, -0.7], -1.5, 1.5) + 0.3 * X[:, 3], 0.05)


def flux_map_with_spikes(rng: Generator) -> Split:
    """One sample in a hundred is off by many times the target's spread."""
    d, q, heat = (X := _box(rng, 2000, (-2, 0), (-2, 2), (20, 120))).T
    task = _split(rng, X, q / np.sqrt(1 + 0.6 * q**2 + 0.3 * (d + 1) ** 2) * (1.1 - 0.002 * heat), 0.02)
    task.y_train[rng.choice(2000, 20, replace=False)] += rng.normal(0, 8, 20)
    return task


def chaotic_series(rng: Generator) -> Split:
    return mackey_glass.split(mackey_glass.delay_equation(rng.uniform(0.8, 1.0)))


def logged_moves(rng: Generator) -> Split:
    """A path in time order, with correlated noise."""
    x, v, a = _path(rng, 6000, 0.01, 0.8)
    y = 12 * a + 9 * np.tanh(v / 0.02) + 6 * v + 4 * np.sin(25 * x) + 5 * x**2
    noise = lfilter([0.3], [1, -0.9], rng.normal(size=6000))
    X = np.column_stack([x, v, a])
    return Split(X[:-TEST], y[:-TEST] + noise, X[-TEST:], y[-TEST:])


def thermal_drift(rng: Generator) -> Split:
    """Twelve thermometers that see three sources of heat."""
    heat = rng.random((400 + TEST, 3))
    X = 20 + 15 * heat @ rng.random((3, 12)) + 0.1 * rng.normal(size=(len(heat), 12))
    return _split(rng, X, 30 * heat[:, 0] - 12 * heat[:, 1] + 10 * heat[:, 0] * heat[:, 2], 1.0)


def stribeck_friction(rng: Generator) -> Split:
    v, load, heat = (X := _box(rng, 4000, (-0.3, 0.3), (0, 400), (15, 70))).T
    dry = (8 + 0.04 * load) * (1 + 0.5 * np.exp(-((v / 0.02) ** 2))) * np.sign(v)
    return _split(rng, X, dry + 90 * v * np.exp(-(heat - 15) / 30), 0.3)


def geared_friction(rng: Generator) -> Split:
    """A gear's friction grows with the load, differs with the direction, and has the ripple of its teeth."""
    angle, speed, load = (X := _box(rng, 3500, (0, 3), (-2, 2), (-20, 20))).T
    dry = (2 + 0.12 * abs(load)) * np.tanh(speed / 0.01) * (1 + 0.15 * np.sin(40 * angle))
    return _split(rng, X, dry + np.where(speed > 0, 1.5, 1.1) * speed, 0.1)


def pump_with_relief_valve(rng: Generator) -> Split:
    """Flow from speed, pressure, temperature and an input that does not matter."""
    speed, pressure, heat, _ = (X := _box(rng, 1200, (500, 3000), (0, 250), (20, 80), (0, 1))).T
    leak = 0.01 * pressure * np.exp((heat - 50) / 25) + 2 * np.sqrt(np.maximum(pressure - 190, 0))
    return _split(rng, X, np.maximum(0.016 * speed - leak, 0), 0.2)


def battery_voltage(rng: Generator) -> Split:
    charge, current, heat = (X := _box(rng, 600, (0.02, 1), (-20, 60), (-10, 45))).T
    open_circuit = 3.4 + 0.7 * charge**2 - 0.5 * np.exp(-20 * charge)
    return _split(rng, X, open_circuit - 0.1 * np.arcsinh(current / 15) * np.exp(-heat / 40), 0.005)


def cable_drag(rng: Generator) -> Split:
    """A cable chain that pulls harder once it touches down, with Coulomb friction. Few, noisy samples."""
    x, v = (X := _box(rng, 300, (0, 1), (-1, 1))).T
    return _split(rng, X, 3 * x + 25 * np.maximum(x - 0.6, 0) + (4 + 2 * x) * np.tanh(v / 0.02), 0.5)


def motor_efficiency(rng: Generator) -> Split:
    """Torque and speed that are mostly small."""
    torque, speed = (X := rng.exponential([2.0, 100.0], (1000 + TEST, 2))).T
    losses = 3 * torque**2 + 0.05 * speed + 2e-4 * speed**2 + 2
    return _split(rng, X, torque * speed / (torque * speed + losses), 0.01)


def tool_sag(rng: Generator) -> Split:
    """How far a three-link arm's tool sinks under a payload."""
    X = _box(rng, 1000, (-1.5, 1.5), (-2, 2), (-2, 2), (0, 5))
    levers = np.cumsum((np.cos(np.cumsum(X[:, :3], axis=1)) * [0.4, 0.35, 0.1])[:, ::-1], axis=1)
    return _split(rng, X, levers**2 @ [4, 1.5, 1] * (2 + X[:, 3]), 0.05)


def pipe_friction(rng: Generator) -> Split:
    """Reynolds number and roughness over several decades, with the jump to turbulence."""
    reynolds, roughness = (X := 10 ** _box(rng, 1500, (2.8, 7), (-5, -1.5))).T
    turbulent = (1.8 * np.log10((roughness / 3.7) ** 1.11 + 6.9 / reynolds)) ** -2
    return _split(rng, X, np.where(reynolds < 2300, 64 / reynolds, turbulent), 0.001)


def circuit_phase(rng: Generator) -> Split:
    """Friedman's third function."""
    r, w, coil, c = (X := _box(rng, 1000, (0, 100), (40 * np.pi, 560 * np.pi), (0, 1), (1, 11))).T
    return _split(rng, X, np.arctan((w * coil - 1 / (w * c)) / r), 0.05)


def reach_of_an_arm(rng: Generator) -> Split:
    X = _box(rng, 4000, *[(-1.2, 1.2)] * 6)
    tip = np.exp(1j * np.cumsum(X, axis=1)) @ [0.4, 0.35, 0.3, 0.2, 0.15, 0.1]
    return _split(rng, X, abs(tip - (0.5 + 0.4j)), 0.01)


def magnet_force(rng: Generator) -> Split:
    current, gap = (X := _box(rng, 120, (0, 4), (0.5, 3))).T
    return _split(rng, X, 50 * np.tanh(0.4 * current / gap) ** 2, 0.2)


def backlash(rng: Generator) -> Split:
    """Torque from the twist between two encoders."""
    motor, twist, speed = _box(rng, 2500, (-1, 1), (-0.3, 0.3), (-5, 5)).T
    torque = 100 * (twist - np.clip(twist, -0.1, 0.1)) + 0.4 * speed + np.sin(3 * motor)
    return _split(rng, np.column_stack([motor, motor - twist, speed]), torque, 0.2)


def ripple_with_dropouts(rng: Generator) -> Split:
    """One reading in a hundred is lost, and logged as zero."""
    angle, current = (X := _box(rng, 3000, (0, 2 * np.pi), (2, 10))).T
    torque = 3 * np.tanh(current / 8) * (1 + 0.06 * np.sin(6 * angle)) + 0.05 * np.sin(24 * angle + 1)
    task = _split(rng, X, torque, 0.01)
    task.y_train[rng.choice(3000, 30, replace=False)] = 0
    return task


def nonlinear_plant(rng: Generator) -> Split:
    """The next output of Narendra and Parthasarathy's plant, from three outputs and two inputs."""
    u, y = rng.uniform(-1, 1, 1503 + TEST), np.zeros(1503 + TEST)
    for k in range(2, len(y) - 1):
        y[k + 1] = (y[k] * y[k - 1] * y[k - 2] * u[k - 1] * (y[k - 2] - 1) + u[k]) / (
            1 + y[k - 1] ** 2 + y[k - 2] ** 2
        )
    return _split(rng, np.column_stack([y[2:-1], y[1:-2], y[:-3], u[2:-1], u[1:-2]]), y[3:], 0.01)


def screw_error(rng: Generator) -> Split:
    """Position, direction and temperature, with noise that grows along the travel."""
    X = _box(rng, 2000, (0, 300), (-1, 1), (18, 35))
    X[:, 1] = np.sign(X[:, 1])
    x, direction, heat = X.T
    error = 0.011 * x * (heat - 20) + 3 * np.sin(2 * np.pi * x / 10) + direction * (4 + np.cos(x / 50))
    return _split(rng, X, error + 6 * np.sin(x / 70), 0.3 + x / 200)


def many_channels(rng: Generator) -> Split:
    """Four channels of 24 matter."""
    a, b, c, d = (X := rng.normal(size=(1500 + TEST, 24))).T[[2, 7, 11, 19]]
    return _split(rng, X, np.tanh(2 * a) * (2 + 0.5 * b) + abs(c) + 0.5 * np.sin(2 * d), 0.2)


def gear_pump_torque(rng: Generator) -> Split:
    """Pressure and speed that are mostly small, with viscous and dry losses."""
    pressure, speed, heat = (X := rng.gamma([1.5, 2.0, 30.0], [50.0, 400.0, 1.6], (1500 + TEST, 3))).T
    viscous = 0.004 * speed * np.exp(-heat / 45)
    return _split(rng, X, 0.16 * pressure * (1.04 + 0.1 * np.exp(-speed / 300)) + viscous, 0.1)


def resonance(rng: Generator) -> Split:
    """The gain in decibels of a belt axis, whose resonance moves with the position and the payload."""
    hertz, x, payload = (X := _box(rng, 2500, (5, 120), (0.1, 1.0), (0, 4))).T
    ratio = hertz / (70 / np.sqrt((0.5 + x) * (1 + 0.25 * payload)))
    return _split(rng, X, -10 * np.log10((1 - ratio**2) ** 2 + (0.12 * ratio) ** 2), 0.3)


def valve_flow(rng: Generator) -> Split:
    """A spool with overlap, under a pressure drop of either sign."""
    spool, supply, load = (X := _box(rng, 1800, (-1, 1), (80, 200), (-70, 70))).T
    opening = spool - np.clip(spool, -0.08, 0.08)
    return _split(rng, X, 4 * opening * np.sqrt(supply - np.sign(spool) * load), 0.4)


def reluctance_torque(rng: Generator) -> Split:
    """A switched reluctance phase, which saturates as its poles align."""
    angle, current = (X := _box(rng, 700, (0, np.pi / 2), (0, 30))).T
    aligned = (1 - np.cos(8 * angle)) / 2
    return _split(rng, X, 0.03 * current**2 * np.sin(8 * angle) / (1 + 0.08 * current * aligned), 0.1)


def cutting_force(rng: Generator) -> Split:
    """Kienzle's law, from depth, feed, speed and wear, with noise in proportion to the force."""
    depth, feed, speed, wear = (X := _box(rng, 800, (0.2, 5), (0.03, 0.5), (50, 400), (0, 0.4))).T
    force = 1800 * depth * feed**0.75 * (speed / 100) ** -0.12 * (1 + 1.2 * wear)
    return _split(rng, X, force, 0.02 * force)


def tyre_force(rng: Generator) -> Split:
    """A driven wheel's pull, which peaks at a small slip and is shared with the slip to the side."""
    slip, side, load = (X := _box(rng, 2000, (-0.5, 0.5), (-0.2, 0.2), (1, 6))).T
    both = np.hypot(slip, side)
    grip = np.sin(1.6 * np.arctan((14 - load) * both)) * load * (1.1 - 0.03 * load)
    return _split(rng, X, grip * slip / both, 0.05)


def cable_tension(rng: Generator) -> Split:
    """One cable of a hanging platform, which goes slack in a part of the workspace."""
    x, y, ax, ay, mass = (X := _box(rng, 3000, (0.2, 1.8), (0.3, 1.5), (-6, 6), (-4, 4), (1, 4))).T
    pull = mass * np.hypot(x, y) * ((9.81 + ay) * (2 - x) - ax * y) / (2 * y)
    return _split(rng, X, np.maximum(pull, 0), 0.3)


def noisy_plane(rng: Generator) -> Split:
    """A calibration on 30 channels, of which a third matter."""
    X = rng.normal(size=(400 + TEST, 30))
    return _split(rng, X, X @ (rng.normal(size=30) * (rng.random(30) < 0.3)), 1.0)


def faint_curve(rng: Generator) -> Split:
    a, b, c = (X := rng.normal(size=(3000 + TEST, 6))).T[:3]
    return _split(rng, X, np.tanh(a) + 0.5 * b * c, 2.0)


def glitched_inputs(rng: Generator) -> Split:
    """In one sample of a hundred, an input is logged as a spike."""
    a, b, c = (X := rng.normal(size=(2000 + TEST, 3))).T
    task = _split(rng, X, np.sin(2 * a) + b * c, 0.05)
    task.X_train[rng.choice(2000, 20, replace=False), rng.integers(3, size=20)] = rng.normal(0, 100, 20)
    return task


def braking_force(rng: Generator) -> Split:
    """Pacejka's formula, from slip, load and the road's grip."""
    slip, load, grip = (X := _box(rng, 1500, (-1, 1), (1, 6), (0.3, 1.1))).T
    s = 10 / grip * slip
    return _split(rng, X, grip * load * np.sin(1.9 * np.arctan(s - 0.97 * (s - np.arctan(s)))), 0.05)


def hottest_of_five(rng: Generator) -> Split:
    X = rng.normal(size=(3000 + TEST, 5))
    return _split(rng, X, X.max(axis=1), 0.05)


def narrow_peaks(rng: Generator) -> Split:
    """Two resonances, with a handful of samples on each."""
    ratios = (X := _box(rng, 300, (0, 200))) / [60, 140]
    return _split(rng, X, 1 / np.hypot(1 - ratios**2, [0.06, 0.04] * ratios) @ [1, 0.5], 0.1)


def winding_heat(rng: Generator) -> Split:
    """The steady temperature of a motor that cools itself, and whose resistance rises as it warms."""
    current, speed, ambient = (X := _box(rng, 700, (0, 8), (0, 3000), (5, 45))).T
    to_air, copper = 1.2 / (1 + 0.03 * np.sqrt(speed)), 1.1 * current**2
    rise = to_air * (copper * (1 + 0.0039 * (ambient - 20)) + 2e-4 * speed**1.5)
    return _split(rng, X, ambient + rise / (1 - 0.0039 * to_air * copper), 0.7)


def air_muscle(rng: Generator) -> Split:
    """A braided actuator's pull, from pressure, contraction and its rate."""
    pressure, shortening, rate = (X := _box(rng, 1400, (0, 6), (0, 0.28), (-1, 1))).T
    pull = np.maximum(pressure * (420 * (1 - shortening) ** 2 - 190) - 300 * shortening, 0)
    return _split(rng, X, pull * (1 - 0.05 * np.tanh(rate / 0.05)), 4.0)


def _sarcos(folder: Path, joint: int) -> Split:
    table = loadmat(folder / "sarcos" / "sarcos_inv_test.mat")["sarcos_inv_test"]
    return _blocks(table[:, :21], table[:, 20 + joint], np.arange(len(table)) // 100 % 4 == 3)


def sarcos_joint_1(folder: Path) -> Split:
    return _sarcos(folder, 1)


def sarcos_joint_4(folder: Path) -> Split:
    return _sarcos(folder, 4)


def emps_force(folder: Path) -> Split:
    X, y = _svls_tasks.emps(folder / "emps" / "DATA_EMPS.mat")
    return _blocks(X[:, :3], y, np.arange(len(y)) * 23 // len(y) % 5 == 2)


def cogging_lap(folder: Path) -> Split:
    X, y = _svls_tasks.cogging(folder)
    return _blocks(X, y, np.arange(len(y)) * 23 // len(y) % 5 == 2)


Half = tuple[list[Callable[[Generator], Split]], list[Callable[[Path], Split]]]  # simulated, measured

DEVELOPMENT: Half = (
    [
        cogging_and_friction,
        bearing_losses,
        friedman_1,
        two_link_torque,
        lens,
        saturating_controller,
        flux_map_with_spikes,
        chaotic_series,
        logged_moves,
        thermal_drift,
        stribeck_friction,
        geared_friction,
        motor_efficiency,
        reach_of_an_arm,
        resonance,
        noisy_plane,
        faint_curve,
        glitched_inputs,
        braking_force,
        hottest_of_five,
        narrow_peaks,
        battery_voltage,
        gear_pump_torque,
    ],
    [sarcos_joint_1, emps_force, cogging_lap],
)
HELD_OUT: Half = (
    [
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
    ],
    [sarcos_joint_4],
)


def tasks(half: Half, folder: Path | None, seed: int = 0) -> dict[str, Split]:
    """The tasks by name. The measured ones need the `folder` of outside data."""
    simulated, measured = half
    found = {make.__name__: make(np.random.default_rng(seed)) for make in simulated}
    return found | {make.__name__: make(folder) for make in measured if folder}
