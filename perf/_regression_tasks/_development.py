"""The tasks on which the learners' defaults are developed."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from bench.learn import mackey_glass
from bench.learn.mackey_glass import Split

from .. import _svls_tasks
from ._samples import TEST, box, held_blocks, noisy_split, sarcos


def _path(rng: Generator, n: int, step: float, hertz: float) -> tuple[np.ndarray, ...]:
    """Position, velocity and acceleration of a sum of sines."""
    rates = 2 * np.pi * hertz * rng.uniform(0.2, 1, 6)
    angles = np.outer(np.arange(n + TEST) * step, rates) + rng.uniform(0, 7, 6)
    return np.sin(angles).mean(axis=1), np.cos(angles) @ rates / 6, -np.sin(angles) @ rates**2 / 6


def cogging_and_friction(rng: Generator) -> Split:
    x, v = (X := box(rng, 4000, (0, 0.4), (-0.5, 0.5))).T
    cogging = 20 * np.sin(2 * np.pi * x / 0.016) + 5 * np.sin(4 * np.pi * x / 0.016 + 0.7)
    return noisy_split(rng, X, cogging + (28 + 10 * np.sin(14 * x + 0.4)) * np.tanh(v / 0.002) + 20 * v, 0.3)


def bearing_losses(rng: Generator) -> Split:
    """Log-normal load, speed, viscosity and age."""
    load, speed, oil, age = (X := rng.lognormal(0, 1.2, (2500 + TEST, 4))).T
    film = speed * oil / load
    return noisy_split(rng, X, 1 / (1 + 3 * film) + 0.2 * np.log1p(film) + 0.1 * np.tanh(age), 0.02)


def friedman_1(rng: Generator) -> Split:
    a, b, c, d, e = (X := rng.random((1000 + TEST, 10))).T[:5]
    return noisy_split(rng, X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e, 1.0)


def two_link_torque(rng: Generator) -> Split:
    q1, q2, v1, v2, a1, a2 = (X := box(rng, 3000, *[(-2, 2)] * 4, *[(-5, 5)] * 2)).T
    inertial = (3 + np.cos(q2)) * a1 + (1 + 0.5 * np.cos(q2)) * a2 - 0.5 * np.sin(q2) * v2 * (2 * v1 + v2)
    return noisy_split(rng, X, inertial + 15 * np.cos(q1) + 5 * np.cos(q1 + q2) + 2 * np.tanh(v1 / 0.02), 0.2)


def lens(rng: Generator) -> Split:
    u, v = ((X := box(rng, 200, (0, 1024), (0, 768))) - [518, 379]).T / 903
    r2 = u**2 + v**2
    return noisy_split(rng, X, 450 * (u * (1 + 0.28 * r2 + 0.1 * r2**2) + 0.3 * v) / (1 + 0.1 * v), 0.03)


def saturating_controller(rng: Generator) -> Split:
    X = rng.normal(size=(3000 + TEST, 5))
    return noisy_split(rng, X, np.clip(X[:, :3] @ [2.0, 1.0, -0.7], -1.5, 1.5) + 0.3 * X[:, 3], 0.05)


def flux_map_with_spikes(rng: Generator) -> Split:
    """One sample in a hundred is off by many times the target's spread."""
    d, q, heat = (X := box(rng, 2000, (-2, 0), (-2, 2), (20, 120))).T
    task = noisy_split(rng, X, q / np.sqrt(1 + 0.6 * q**2 + 0.3 * (d + 1) ** 2) * (1.1 - 0.002 * heat), 0.02)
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
    return noisy_split(rng, X, 30 * heat[:, 0] - 12 * heat[:, 1] + 10 * heat[:, 0] * heat[:, 2], 1.0)


def stribeck_friction(rng: Generator) -> Split:
    v, load, heat = (X := box(rng, 4000, (-0.3, 0.3), (0, 400), (15, 70))).T
    dry = (8 + 0.04 * load) * (1 + 0.5 * np.exp(-((v / 0.02) ** 2))) * np.sign(v)
    return noisy_split(rng, X, dry + 90 * v * np.exp(-(heat - 15) / 30), 0.3)


def geared_friction(rng: Generator) -> Split:
    """A gear's friction grows with the load, differs with the direction, and has the ripple of its teeth."""
    angle, speed, load = (X := box(rng, 3500, (0, 3), (-2, 2), (-20, 20))).T
    dry = (2 + 0.12 * abs(load)) * np.tanh(speed / 0.01) * (1 + 0.15 * np.sin(40 * angle))
    return noisy_split(rng, X, dry + np.where(speed > 0, 1.5, 1.1) * speed, 0.1)


def motor_efficiency(rng: Generator) -> Split:
    """Torque and speed that are mostly small."""
    torque, speed = (X := rng.exponential([2.0, 100.0], (1000 + TEST, 2))).T
    losses = 3 * torque**2 + 0.05 * speed + 2e-4 * speed**2 + 2
    return noisy_split(rng, X, torque * speed / (torque * speed + losses), 0.01)


def reach_of_an_arm(rng: Generator) -> Split:
    X = box(rng, 4000, *[(-1.2, 1.2)] * 6)
    tip = np.exp(1j * np.cumsum(X, axis=1)) @ [0.4, 0.35, 0.3, 0.2, 0.15, 0.1]
    return noisy_split(rng, X, abs(tip - (0.5 + 0.4j)), 0.01)


def resonance(rng: Generator) -> Split:
    """The gain in decibels of a belt axis, whose resonance moves with the position and the payload."""
    hertz, x, payload = (X := box(rng, 2500, (5, 120), (0.1, 1.0), (0, 4))).T
    ratio = hertz / (70 / np.sqrt((0.5 + x) * (1 + 0.25 * payload)))
    return noisy_split(rng, X, -10 * np.log10((1 - ratio**2) ** 2 + (0.12 * ratio) ** 2), 0.3)


def noisy_plane(rng: Generator) -> Split:
    """A calibration on 30 channels, of which a third matter."""
    X = rng.normal(size=(400 + TEST, 30))
    return noisy_split(rng, X, X @ (rng.normal(size=30) * (rng.random(30) < 0.3)), 1.0)


def faint_curve(rng: Generator) -> Split:
    a, b, c = (X := rng.normal(size=(3000 + TEST, 6))).T[:3]
    return noisy_split(rng, X, np.tanh(a) + 0.5 * b * c, 2.0)


def glitched_inputs(rng: Generator) -> Split:
    """In one sample of a hundred, an input is logged as a spike."""
    a, b, c = (X := rng.normal(size=(2000 + TEST, 3))).T
    task = noisy_split(rng, X, np.sin(2 * a) + b * c, 0.05)
    task.X_train[rng.choice(2000, 20, replace=False), rng.integers(3, size=20)] = rng.normal(0, 100, 20)
    return task


def braking_force(rng: Generator) -> Split:
    """Pacejka's formula, from slip, load and the road's grip."""
    slip, load, grip = (X := box(rng, 1500, (-1, 1), (1, 6), (0.3, 1.1))).T
    s = 10 / grip * slip
    return noisy_split(rng, X, grip * load * np.sin(1.9 * np.arctan(s - 0.97 * (s - np.arctan(s)))), 0.05)


def hottest_of_five(rng: Generator) -> Split:
    X = rng.normal(size=(3000 + TEST, 5))
    return noisy_split(rng, X, X.max(axis=1), 0.05)


def narrow_peaks(rng: Generator) -> Split:
    """Two resonances, with a handful of samples on each."""
    ratios = (X := box(rng, 300, (0, 200))) / [60, 140]
    return noisy_split(rng, X, 1 / np.hypot(1 - ratios**2, [0.06, 0.04] * ratios) @ [1, 0.5], 0.1)


def battery_voltage(rng: Generator) -> Split:
    charge, current, heat = (X := box(rng, 600, (0.02, 1), (-20, 60), (-10, 45))).T
    open_circuit = 3.4 + 0.7 * charge**2 - 0.5 * np.exp(-20 * charge)
    return noisy_split(rng, X, open_circuit - 0.1 * np.arcsinh(current / 15) * np.exp(-heat / 40), 0.005)


def gear_pump_torque(rng: Generator) -> Split:
    """Pressure and speed that are mostly small, with viscous and dry losses."""
    pressure, speed, heat = (X := rng.gamma([1.5, 2.0, 30.0], [50.0, 400.0, 1.6], (1500 + TEST, 3))).T
    viscous = 0.004 * speed * np.exp(-heat / 45)
    return noisy_split(rng, X, 0.16 * pressure * (1.04 + 0.1 * np.exp(-speed / 300)) + viscous, 0.1)


def sarcos_joint_1(folder: Path) -> Split:
    return sarcos(folder, 1)


def emps_force(folder: Path) -> Split:
    X, y = _svls_tasks.emps(folder / "emps" / "DATA_EMPS.mat")
    return held_blocks(X[:, :3], y, np.arange(len(y)) * 23 // len(y) % 5 == 2)


def cogging_lap(folder: Path) -> Split:
    X, y = _svls_tasks.cogging(folder)
    return held_blocks(X, y, np.arange(len(y)) * 23 // len(y) % 5 == 2)


SIMULATED = [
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
]
MEASURED = [sarcos_joint_1, emps_force, cogging_lap]
