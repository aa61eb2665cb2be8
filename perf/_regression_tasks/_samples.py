"""Drawing inputs, and splitting samples into training and test rows."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.io import loadmat

from bench.learn.mackey_glass import Split

TEST = 3000


def noisy_split(rng: Generator, X: np.ndarray, y: np.ndarray, noise: float | np.ndarray) -> Split:
    noisy = y + noise * rng.normal(size=len(y))
    return Split(X[:-TEST], noisy[:-TEST], X[-TEST:], y[-TEST:])


def box(rng: Generator, n: int, *ranges: tuple[float, float]) -> np.ndarray:
    return rng.uniform(*np.transpose(ranges), (n + TEST, len(ranges)))


def held_blocks(X: np.ndarray, y: np.ndarray, held: np.ndarray) -> Split:
    return Split(X[~held], y[~held], X[held], y[held])


def sarcos(folder: Path, joint: int) -> Split:
    table = loadmat(folder / "sarcos" / "sarcos_inv_test.mat")["sarcos_inv_test"]
    return held_blocks(table[:, :21], table[:, 20 + joint], np.arange(len(table)) // 100 % 4 == 3)
