"""Regression tasks of any size for the local linear and B-spline benchmarks."""

from collections.abc import Callable

import numpy as np
from sklearn.datasets import make_friedman1, make_friedman3

from bench.learn import mackey_glass
from bench.learn.mackey_glass import Split

TEST_SAMPLES = 5000


def chaos(n: int) -> Split:
    return mackey_glass.split(mackey_glass.delay_equation(length=2 * n + 130), samples=n)


def _noisy(X: np.ndarray, y: np.ndarray, noise: float) -> Split:
    """Noise on the training targets only, so that the test error is the distance to the truth."""
    n = len(X) - TEST_SAMPLES
    return Split(X[:n], y[:n] + noise * np.random.default_rng(1).normal(size=n), X[n:], y[n:])


def waves(n: int) -> Split:
    X = np.random.default_rng(0).uniform(-1, 1, (n + TEST_SAMPLES, 2))
    return _noisy(X, np.sin(4 * X[:, 0]) * np.cos(3 * X[:, 1]), 0.05)


def friction(n: int) -> Split:
    X = np.random.default_rng(0).uniform(-1, 1, (n + TEST_SAMPLES, 2))
    return _noisy(X, 5 * np.sin(12 * X[:, 0]) + 30 * np.tanh(X[:, 1] / 0.02) + 10 * X[:, 1], 0.3)


def friedman(n: int) -> Split:
    return _noisy(*make_friedman1(n + TEST_SAMPLES, random_state=0), 1.0)


def arctangent(n: int) -> Split:
    return _noisy(*make_friedman3(n + TEST_SAMPLES, random_state=0), 0.05)


def irrelevant(n: int) -> Split:
    X = np.random.default_rng(0).uniform(-1, 1, (n + TEST_SAMPLES, 15))
    return _noisy(X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2, 0.05)


def long_tails(n: int) -> Split:
    X = np.random.default_rng(0).standard_t(2, (n + TEST_SAMPLES, 3))
    return _noisy(X, np.tanh(X[:, 0]) + np.tanh(X[:, 1] * X[:, 2]), 0.05)


TASKS: dict[str, Callable[[int], Split]] = {
    "Mackey-Glass, 4 inputs": chaos,
    "Noisy waves, 2 inputs": waves,
    "Friedman 1, 10 inputs": friedman,
    "Ripple plus friction step, 2 inputs": friction,
    "2 relevant inputs of 15": irrelevant,
    "Friedman 3, 4 inputs": arctangent,
    "Long tails (Student's t), 3 inputs": long_tails,
}
