"""What SupportVectorLS does with no arguments: its kernel, its scaling, wild samples and standard errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from bench.learn import SupportVectorLS, load
from bench.learn.kernel._expansion import Expansion, tabulate
from bench.learn.kernel._formula import Factor, FactorKind
from bench.learn.kernel._posterior import Posterior
from bench.learn.kernel._problem import Observations


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def uniform(inputs):
    return lambda rng, n: rng.uniform(-1, 1, (n, inputs))


# Inputs, function, and a bound on the error that the plain Gaussian kernel misses. The noise is 0.02.
KINDS = {
    "ripple and step": (uniform(2), lambda x, v: np.sin(70 * x) + (2 + x) * np.tanh(v / 0.01), 0.1),
    "a ripple that turns over": (
        uniform(2),
        lambda x, v: np.tanh(v / 0.01) * (2 + 0.4 * np.sin(70 * x)),
        0.1,
    ),
    "long tails": (
        lambda rng, n: rng.lognormal(0, 2, (n, 2)),
        lambda a, b: np.tanh(np.log(a * b) / 2),
        0.015,
    ),
    "skewed inputs": (
        lambda rng, n: rng.exponential(size=(n, 2)),
        lambda a, b: a * b / (a * b + 0.05 + 0.1 * a**2),
        0.009,
    ),
    "a curved ridge": (
        lambda rng, n: rng.uniform(0.5, 2, (n, 3)),
        lambda a, b, c: np.exp(-30 * np.log(a * np.sqrt(b * c) / 1.4) ** 2),
        0.012,
    ),
    "a kink across inputs": (uniform(4), lambda a, b, c, d: np.clip(3 * a - 2 * b + c, -1, 1) + d, 0.02),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_what_plain_gaussians_miss_and_keeps_it_in_every_form(kind, tmp_path):
    draw, truth, bound = KINDS[kind]
    rng = np.random.default_rng(0)
    X, Z = draw(rng, 500), draw(rng, 500)
    y = truth(*X.T) + 0.02 * rng.normal(size=500)
    model, plain = (
        SupportVectorLS(max_indicators=80).fit(X, y),
        SupportVectorLS("rbf", max_indicators=80).fit(X, y),
    )
    predicted = model.predict(Z)
    assert rms(predicted - truth(*Z.T)) < bound < rms(plain.predict(Z) - truth(*Z.T))
    assert (model.n_wild_, model.n_indicators_ <= 80) == (0, True)
    assert_allclose([*map(model.compile(), Z[:20])], predicted[:20], atol=1e-7)
    model.save(tmp_path / "model.h5")
    copy = load(tmp_path / "model.h5")
    assert_array_equal(copy.predict(Z, return_std=True), model.predict(Z, return_std=True))
    copy.partial_fit(Z[:100], truth(*Z[:100].T))
    assert copy.kernel_ == model.kernel_
    assert rms(copy.predict(Z) - truth(*Z.T)) < bound


@pytest.mark.parametrize(
    "sizes", [(1, -1, 1), (1e9, 1e3, 0.7)], ids=["spikes", "sentinels that hide a spike"]
)
def test_a_per_cent_of_wild_samples_changes_nothing(sizes):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 2))
    truth = np.column_stack([np.sin(3 * X[:, 0]) * X[:, 1], X[:, 0] ** 2])
    Y = truth + 0.02 * rng.normal(size=(300, 2))
    Y[[7, 100, 250], [0, 1, 0]] += sizes
    model = SupportVectorLS().fit(X, Y)
    assert model.n_wild_ == 3
    assert rms(model.predict(X) - truth) < 0.008
    truth[5] += 50
    assert rms(model.partial_fit(X[:100], truth[:100]).predict(X[6:]) - truth[6:]) < 0.008


@pytest.mark.parametrize(("samples", "seed"), [(400, 1), (400, 2), (400, 3), (2000, 0)])
def test_gaussians_that_could_follow_the_spikes_do_not_hide_them(samples, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (samples, 3))
    truth = X[:, 0] / np.sqrt(1 + 0.6 * X[:, 0] ** 2 + 0.1 * X[:, 1] ** 2)
    y = truth + 0.02 * rng.normal(size=samples)
    y[::100] += rng.normal(0, 8, samples // 100)
    assert rms(SupportVectorLS().fit(X, y).predict(X) - truth) < 0.01


@pytest.mark.parametrize("seed", [0, 3, 6, 7])
def test_of_few_samples_a_fit_through_all_of_them_does_not_win(seed):
    rng = np.random.default_rng(seed)
    X, Z = rng.uniform(-1, 1, (2, 100, 3))
    y, truth = ((2 + P[:, 1]) * np.sign(P[:, 0]) + P[:, 0] * np.exp(P[:, 2]) for P in (X, Z))
    model = SupportVectorLS().fit(X, y + 0.03 * rng.normal(size=100))
    assert model.n_indicators_ < 50
    assert np.median(abs(model.predict(Z) - truth)) < 0.15


def test_samples_beside_a_jump_or_in_strong_noise_are_not_wild():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 400)
    y = 5 * (x > 0.2) + np.where(x < -0.8, 0.5, 0.01) * rng.normal(size=400)
    assert SupportVectorLS(max_indicators=30).fit(x[:, None], y).n_wild_ == 0


def test_a_stream_whose_process_changes_is_followed():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 1))
    model = SupportVectorLS(forgetting=0.9).fit(X[:300], np.sin(X[:300, 0]) + 0.01 * rng.normal(size=300))
    for rows in np.split(X[300:], 4):
        model.partial_fit(rows, np.sin(rows[:, 0]) + 3 + 0.01 * rng.normal(size=25))
    assert model.predict([[0.0]]) == pytest.approx(3, abs=0.1)


def test_known_terms_stay_out_of_the_choice():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 3))
    y = np.clip(3 * X[:, 0] + 3 * X[:, 1], -1, 1) + 37 * X[:, 2] + 0.01 * rng.normal(size=300)
    model = SupportVectorLS(known=[2], max_indicators=40).fit(X, y)
    assert model.known_coef_[2] == pytest.approx(37, abs=0.01)
    assert model.predict([[0.5, 0.5, 100]]) == pytest.approx(3701, abs=1)


@pytest.mark.parametrize("kernel", ["rbf", "spline"])
def test_standard_errors_match_the_errors_and_grow_away_from_the_data(kernel):
    rng, ratios = np.random.default_rng(0), []
    for _ in range(5):
        x = rng.choice([-1, 1], 200) * rng.uniform(1, 3, 200)
        model = SupportVectorLS(kernel).fit(1e3 * x[:, None], 50 * np.sin(2 * x) + 5 * rng.normal(size=200))
        predicted, error = model.predict(1e3 * x[:, None], return_std=True)
        ratios.append(rms((predicted - 50 * np.sin(2 * x)) / error))
    assert 0.5 < np.mean(ratios) < 1.5
    among, gap, near, far = model.predict([[2e3], [0.0], [3.5e3], [6e3]], return_std=True)[1]
    assert 5 * among < min(gap, near) < far / 2


def test_the_least_squares_part_is_the_textbook_one():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20, 2)), rng.uniform(0.5, 2, 20)
    y, A = X @ [1, 2] + rng.normal(size=20), np.column_stack([np.ones(20), X])
    predicted, error = SupportVectorLS("linear").fit(X, y, weights).predict(X, return_std=True)
    covariance = weights @ (y - predicted) ** 2 / 17 * np.linalg.inv(A.T @ (A * weights[:, None]))
    assert_allclose(error, np.sqrt(np.einsum("ij,jk,ik->i", A, covariance, A)), rtol=1e-6)


def test_a_period_bridges_the_gaps_of_a_sweep():
    x = np.linspace(0, 1, 600)
    gap = np.arange(600) // 24 % 5 == 1
    y = np.sin(150 * x) + 0.05 * np.random.default_rng(0).normal(size=600)
    model = SupportVectorLS().fit(x[~gap, None], y[~gap])
    assert rms(model.predict(x[gap, None]) - np.sin(150 * x[gap])) < 0.03


@pytest.mark.parametrize(("samples", "inputs", "noise"), [(200, 8, 2.0), (400, 30, 1.0), (1500, 10, 3.0)])
def test_a_noisy_plane_is_fitted_as_well_as_by_least_squares(samples, inputs, noise):
    rng = np.random.default_rng(0)
    X, Z = rng.normal(size=(2, samples, inputs))
    slopes = rng.normal(size=inputs)
    y = X @ slopes + noise * rng.normal(size=samples)
    ours, plain = (model.fit(X, y).predict(Z) for model in (SupportVectorLS(), LinearRegression()))
    assert rms(ours - Z @ slopes) < 1.1 * rms(plain - Z @ slopes)


@pytest.mark.parametrize("glitch", [(-999, -999), (20, 300)], ids=["sentinels", "spikes"])
def test_a_per_cent_of_wild_inputs_is_left_out_and_backs_no_answer(glitch):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (600, 2))
    truth = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 0]
    logged = X.copy()
    logged[::100, 0] = rng.uniform(*glitch, 6)
    model = SupportVectorLS().fit(logged, truth + 0.02 * rng.normal(size=600))
    assert model.n_wild_ == 6
    assert rms(model.predict(X) - truth) < 0.007
    assert model.outside(logged[::100]).all()


@pytest.mark.parametrize(
    "law", [lambda v: 3 * v + np.sign(v), lambda v: np.exp(-(v**2))], ids=["grows", "fades"]
)
def test_a_rare_move_far_out_is_not_wild(law):
    rng = np.random.default_rng(0)
    v = rng.uniform(-2, 2, 800)
    v[::80] = rng.uniform(20, 30, 10)
    model = SupportVectorLS().fit(v[:, None], law(v) + 0.02 * rng.normal(size=800))
    assert model.n_wild_ == 0
    assert model.predict([[25.0]]) == pytest.approx(law(25.0), abs=0.1)


def test_leverages_hold_under_a_ridge_that_a_gram_matrix_loses():
    """With an indicator on every sample, they are those of the kernel ridge, which needs no Gram matrix."""
    rng, ridge = np.random.default_rng(0), 1e-8
    X = rng.uniform(-1, 1, (150, 2))
    factors = tabulate([tuple(Factor(FactorKind.MATERN, column, 0.02, 0.0, 0.0) for column in range(2))])
    model = Expansion(factors, np.zeros(150, int), X, np.zeros((150, 1)), np.zeros(1), np.zeros((0, 4)))
    basis = Posterior(model, np.array([ridge]), Observations(X, X[:, :1], np.ones(150))).basis
    inverse = np.linalg.inv(model.terms()(X) + ridge * np.eye(150))
    inverse -= np.outer(inverse.sum(axis=1), inverse.sum(axis=0)) / inverse.sum()
    assert_allclose(np.vecdot(basis, basis), 1 - ridge * inverse.diagonal(), atol=0.01)


def test_a_faint_curve_in_strong_noise_gets_a_smooth_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6))
    truth = np.tanh(X[:, 0]) + 0.5 * X[:, 1] * X[:, 2]
    assert rms(SupportVectorLS().fit(X, truth + 2 * rng.normal(size=3000)).predict(X) - truth) < 0.25
