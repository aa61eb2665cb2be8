import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from bench.learn import LSSVM


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (150, 2))
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + 0.02 * rng.normal(size=150)


def equation_8(K, y, C):
    """The inverse of the bordered system, and its solution: the bias, then the multipliers."""
    system = np.pad(K + np.eye(len(K)) / C, (1, 0), constant_values=1)
    system[0, 0] = 0
    inverse = np.linalg.inv(system)
    return inverse, inverse[:, 1:] @ y


@pytest.mark.parametrize(("name", "kernel"), [("rbf", rbf_kernel), ("polynomial", polynomial_kernel)])
def test_it_solves_equation_8_with_weights(data, name, kernel):
    X, y = data
    weights = np.linspace(0.5, 2, len(y))
    solution = equation_8(kernel(X, gamma=2.0), y, 50 * weights)[1]
    model = LSSVM(name, gamma=2.0, C=50.0).fit(X, y, weights)
    assert_allclose(model.predict(-X), solution[0] + kernel(-X, X, gamma=2.0) @ solution[1:], atol=1e-7)


@pytest.mark.parametrize("pruning", ["smallest", "min_error"])
def test_pruning_equals_refitting_after_each_removal(data, pruning):
    X, y = data
    kept = np.arange(len(y))
    while len(kept) > 20:
        inverse, solution = equation_8(rbf_kernel(X[kept], gamma=2.0), y[kept], 100)
        cost = abs(solution / (inverse.diagonal() if pruning == "min_error" else 1))
        kept = np.delete(kept, np.argmin(cost[1:]))
    model = LSSVM(gamma=2.0, C=100.0, max_support=20, pruning=pruning).fit(X, y)
    assert model.n_support_ == 20
    assert_allclose(model.support_vectors_, X[kept])


@pytest.mark.parametrize(
    ("kernel", "bound"), [("rbf", 0.015), ("spline", 0.05), ("rbf(0) * linear(1)", 0.01)]
)
def test_defaults_generalise(data, kernel, bound):
    X, y = data
    Z = 0.9 * X[:, ::-1]
    assert np.std(LSSVM(kernel).fit(X, y).predict(Z) - np.sin(3 * Z[:, 0]) * Z[:, 1]) < bound


def test_a_linear_term_is_free_of_the_ridge(data):
    X, _ = data
    model = LSSVM("rbf(0)", known=[1], C=0.01).fit(X, np.column_stack([5 * X[:, 1], 1 - 2 * X[:, 1]]))
    assert_allclose(model.known_coef_, [[0, 5], [0, -2]], atol=1e-9)


def test_too_many_samples_are_refused():
    with pytest.raises(ValueError, match="at most 10,000 samples, got 10,001"):
        LSSVM().fit(np.arange(10_001.0)[:, None], np.zeros(10_001))
