"""Data for the SupportVectorLS benchmarks and tests."""

from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import loadmat

from bench.learn.mackey_glass import Split


def motor(n: int, seed: int = 0) -> Split:
    """Simulated cogging and friction (N) over position and velocity; only the training targets are noisy."""
    rng = np.random.default_rng(seed)
    X = rng.uniform([0, -0.5], [0.4, 0.5], (n + 5000, 2))
    x, v = X.T
    cogging = 20 * np.sin(2 * np.pi * x / 0.016) + 5 * np.sin(4 * np.pi * x / 0.016 + 0.7)
    force = cogging + (28 + 10 * np.sin(2 * np.pi * x / 0.45 + 0.4)) * np.tanh(v / 0.002) + 20 * v
    return Split(X[:n], force[:n] + 0.3 * rng.normal(size=n), X[n:], force[n:])


def emps(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Position, velocity, acceleration and direction, and the force, processed as the data's authors do.

    They drop the filter's transient at the start. This also drops the one at the end.
    """
    data = loadmat(path)
    position = signal.filtfilt(*signal.butter(4, 100, fs=1000), data["qm"].ravel())
    velocity = np.gradient(position, 1e-3)
    columns = position, velocity, np.gradient(velocity, 1e-3), np.sign(velocity), data["gtau"] * data["vir"]
    table = signal.decimate(np.column_stack(columns)[49:-49], 10, axis=0)
    return table[:, :4], table[:, 4]


def sarcos(folder: Path) -> Split:
    """Joint 1's torque, with every fourth block of 100 rows held out."""
    table = loadmat(folder / "sarcos" / "sarcos_inv_test.mat")["sarcos_inv_test"]
    held = np.arange(len(table)) // 100 % 4 == 3
    return Split(table[~held, :21], table[~held, 21], table[held, :21], table[held, 21])


def cogging(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Position (rad) and direction of travel, and the holding current (A), in time order."""
    table = np.loadtxt(folder / "cogging" / "stopped_data.txt", delimiter=",", skiprows=1)
    direction = np.where(np.arange(len(table)) <= np.argmax(table[:, 1]), 1.0, -1.0)
    return np.column_stack([table[:, 1], direction]), table[:, 3]
