"""The kernels and the matrix-free products, against dense formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bench.learn import SupportVectorLS, find_period
from bench.learn.kernel._candidates import Candidates
from bench.learn.kernel._evidence import Evidence
from bench.learn.kernel._expansion import KernelTerms, tabulate
from bench.learn.kernel._formula import Factor, FactorKind, parse, scaled
from bench.learn.kernel._pool import Pool

seeds = st.integers(0, 2**32 - 1)


def kernel_for(formula, X, gamma=None):
    return scaled(parse(formula, X.shape[1], [], gamma, 3), X, X.mean(axis=0), X.std(axis=0))


def offer(formula, X, gamma=None, ridge=0.0):
    products = kernel_for(formula, X, gamma)
    return Candidates(products, np.full(len(products), ridge), X, np.ones((len(X), 1)), len(X))


@given(seeds, st.integers(3, 60), st.sampled_from([3, 10, 10**6]), st.integers(1, 3))
def test_sweeps_equal_the_dense_products_ties_included(seed, n, levels, inputs):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n, inputs)) / levels
    X[0], X[1] = 0, 1
    candidates = offer("spline", X)
    ramps = [np.minimum.outer(x, x) for x in X.T]
    dense = ramps + [ramps[i] * ramps[j] for i in range(inputs) for j in range(i + 1, inputs)]
    vectors, weights = rng.normal(size=(n, 3)), rng.random(n)
    for p, matrix in enumerate(dense):
        swept = candidates.ramps(p)
        for power in (1, 2):
            assert_allclose(
                swept.correlate_all(vectors, power)[swept.first.rank], matrix**power @ vectors, atol=1e-11
            )
    ids = np.unique(rng.integers(candidates.count, size=20))
    K = np.hstack([np.ones((n, 1)), np.hstack(dense)[:, ids]])
    gram, products = candidates.normal_equations(ids, weights, vectors)
    assert_allclose(gram, K.T @ (K * weights[:, None]), atol=1e-11)
    assert_allclose(products, K.T @ vectors, atol=1e-11)
    coefficients = rng.normal(size=(K.shape[1], 2))
    assert_allclose(candidates.values(ids, coefficients), K @ coefficients, atol=1e-11)


@given(seeds)
def test_a_product_of_every_kind_follows_its_formula(seed):
    rng = np.random.default_rng(seed)
    X, C = rng.uniform(-3, 3, (2, 40, 2))
    product = (
        Factor(FactorKind.RAMP, 0, 0.5, -3.0),
        Factor(FactorKind.LINEAR, 1, 2.0, 0.3),
        Factor(FactorKind.GAUSS, 0, 1.3),
        Factor(FactorKind.PERIODIC, 1, 1.7, shape=0.37),
        Factor(FactorKind.DOT, 0, 0.4, 0.1, 3),
        Factor(FactorKind.DOT, 1, 0.2, 0.0, 3),
        Factor(FactorKind.MATERN, 0, 0.7),
        Factor(FactorKind.MATERN, 1, 0.2),
    )
    (x, v), (a, b) = X.T[:, :, None], C.T
    expected = 0.5 * (np.minimum(x, a) + 3) * 2 * (v - 0.3) * np.exp(-((1.3 * (x - a)) ** 2))
    expected *= np.exp(-((1.7 * np.sin(np.pi * (v - b) / 0.37)) ** 2))
    expected *= (1 + 0.16 * (x - 0.1) * (a - 0.1) + 0.04 * v * b) ** 3
    r = np.hypot(0.7 * (x - a), 0.2 * (v - b))
    expected *= (1 + r) * np.exp(-r)
    assert_allclose(KernelTerms(tabulate([product]), np.zeros(40), C)(X), expected, rtol=1e-11, atol=1e-14)


def squared_error(K, y):
    K = np.column_stack([np.ones(len(y)), K])
    return np.square(y - K @ np.linalg.lstsq(K, y)[0]).sum()


@pytest.mark.parametrize("ridge", [0.0, 1e-12])  # the Gram matrix, and the QR decomposition
def test_a_pool_adds_the_best_and_drops_the_least_useful(ridge):
    rng = np.random.default_rng(0)
    X, y = rng.random((40, 2)), rng.normal(size=40)
    candidates, ids = offer("rbf", X, 20.0, ridge), np.arange(40)
    K, pool = candidates.terms(ids)(X), Pool(candidates, ids, np.ones(40), y[:, None], 1)
    pool.use(ids[:0])
    pool.add(8, 0.0)
    chosen = []
    for _ in range(8):
        chosen.append(min(ids, key=lambda j: squared_error(K[:, [*chosen, j]], y)))
    assert pool.chosen.tolist() == chosen
    for place, loss in zip(*pool.weakest(4), strict=True):
        before = squared_error(K[:, chosen], y)
        weakest = min(chosen, key=lambda j: squared_error(K[:, [c for c in chosen if c != j]], y))
        chosen.remove(weakest)
        assert pool.chosen[place - 1] == weakest
        assert loss == pytest.approx(squared_error(K[:, chosen], y) - before)


@pytest.mark.parametrize("kernel", ["spline", "additive", "rbf", "polynomial"])
@pytest.mark.parametrize("algorithm", ["forward", "published"])
def test_one_at_a_time_equals_brute_force(kernel, algorithm):
    rng = np.random.default_rng(1)
    X = rng.random((50, 2))
    y = np.sin(6 * X[:, 0]) * X[:, 1]
    candidates = offer(kernel, X, 4.0)
    K, chosen = candidates.terms(np.arange(candidates.count))(X), []
    for _ in range(6):
        basis = np.linalg.qr(np.column_stack([np.ones(50), K[:, chosen]]))[0]
        residual = y - basis @ (basis.T @ y)
        lengths = np.linalg.norm(K if algorithm == "published" else K - basis @ (basis.T @ K), axis=0)
        chosen.append(np.argmax(abs(residual @ K) / (lengths + 1e-9)))
    model = SupportVectorLS(kernel, gamma=4.0, max_indicators=6, significance=None, algorithm=algorithm).fit(
        X, y
    )
    assert np.square(y - model.predict(X)).sum() == pytest.approx(squared_error(K[:, chosen], y))


@pytest.mark.parametrize("shape", ["rbf", "matern"])
def test_the_likelihood_gradient_and_information_match_differences(shape):
    rng = np.random.default_rng(0)
    X, Y = rng.random((60, 3)), rng.normal(size=(60, 2))
    products = kernel_for(f"{shape}(0, 1) * periodic(2, period=0.4) + additive(1)", X)
    evidence = Evidence(
        products, X, Y, rng.uniform(0.5, 2, 60), np.ones((60, 1)), np.arange(60), X.std(axis=0), 0.5
    )
    theta = rng.normal(size=7)
    slopes = [
        (evidence.at(theta + step).value - evidence.at(theta - step).value) / 2e-6
        for step in 1e-6 * np.eye(7)
    ]
    assert_allclose(evidence.derivatives(evidence.at(theta))[0], slopes, rtol=1e-4, atol=1e-5)

    def covariance(theta):
        return sum(evidence.at(theta).parts) + np.diag(evidence.noise)

    inverse = np.linalg.inv(covariance(theta))
    P = inverse - np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    u = P @ Y * np.sqrt(59 / np.vdot(Y, P @ Y))
    q = np.array([(covariance(theta + h) - covariance(theta - h)) / 2e-6 @ u for h in 1e-6 * np.eye(7)])
    along = np.einsum("io,kio->k", u, q)
    information = 2 * (np.einsum("kio,ij,ljo->kl", q, P, q) - np.outer(along, along) / 59 + evidence.prior)
    assert_allclose(evidence.derivatives(evidence.at(theta))[1], information, rtol=1e-4, atol=1e-5)


@given(seeds, st.floats(3, 80), st.sampled_from([(1, 0, 0), (1, 0.3, 0.1), (0.4, 1, 0.2), (0.5, 0.2, 1)]))
def test_the_period_is_the_fundamental_whichever_harmonic_is_strongest(seed, cycles, amplitudes):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 0.4, 1500)
    waves = np.sin(2 * np.pi * cycles / 0.4 * np.outer(x, [1, 2, 3]) + rng.uniform(0, 6, 3))
    y = waves @ amplitudes + 20 * x + 0.1 * rng.normal(size=1500)
    assert 0.4 / find_period(x, y) == pytest.approx(cycles, abs=0.02)
