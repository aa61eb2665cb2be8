import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import check_estimator

from bench.learn import SupportVectorLS, load, mackey_glass

KERNELS = ["rbf", "polynomial", "additive", "spline"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def surface(X):
    return np.sin(3 * X[:, 0]) + 0.5 * X[:, 1] ** 2


def lissajous(n):
    t = np.linspace(0, 1, n)
    return np.column_stack([np.sin(40 * t), np.sin(57 * t + 1)])


def autoregression(rng, n, correlation):
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=2 * n))[n:]


@pytest.mark.parametrize(
    ("kernel", "bound"), [("rbf", 0.01), ("polynomial", 0.12), ("additive", 0.02), ("spline", 0.02)]
)
def test_each_kernel_learns_two_outputs_in_any_units(rng, kernel, bound):
    X, Z = rng.uniform(-1, 1, (2, 1000, 2))
    units, scales = np.array([1e-9, 1e9]), np.array([1e6, 1e-6])
    truth, unseen = (np.column_stack([surface(A), surface(A[:, ::-1])]) for A in (X, Z))
    model = SupportVectorLS(kernel).fit(X * units, (truth + 0.03 * rng.normal(size=truth.shape)) * scales)
    assert rms(model.predict(Z * units) / scales - unseen) < bound
    assert model.n_indicators_ < 80


def test_the_spline_kernel_finds_an_interaction_among_many_inputs():
    X, y = make_friedman1(4000, n_features=30, noise=0.1, random_state=0)
    errors = [
        rms(SupportVectorLS(kernel, max_indicators=80).fit(X[:2000], y[:2000]).predict(X[2000:]) - y[2000:])
        for kernel in ("additive", "spline")
    ]
    assert errors[1] < 0.4 < 1.2 < errors[0]


def test_exchange_beats_forward_selection_at_equal_size(rng):
    X = rng.random((3000, 2))
    y = np.sin(60 * X[:, 0]) + (2 + X[:, 0]) * np.tanh((X[:, 1] - 0.5) / 0.01)
    exchange, forward = (
        rms(
            SupportVectorLS("spline", max_indicators=80, significance=None, algorithm=name)
            .fit(X, y)
            .predict(X)
            - y
        )
        for name in ("exchange", "forward")
    )
    assert exchange < 0.9 * forward


def test_a_few_knots_are_recovered_and_no_more(rng):
    x = rng.permutation(np.linspace(0, 1, 101))
    y = np.interp(x, [0, 0.3, 0.7, 1], [0, 2, -1, 0])
    model = SupportVectorLS("additive").fit(x[:, None], y)
    assert_allclose(np.sort(model.expansion_.centres[:, 0]), [0.3, 0.7, 1])
    assert_allclose(model.predict(x[:, None]), y, atol=1e-7)
    assert_allclose(model.predict([[-5.0], [5.0]]), 0, atol=1e-7)  # held beyond the data


@pytest.mark.parametrize(("kernel", "gamma"), [*((kernel, None) for kernel in KERNELS), ("rbf", 1000.0)])
@pytest.mark.parametrize("correlation", [0.0, 0.95])
@pytest.mark.parametrize("inputs", ["sweep", "loops"])
def test_noise_is_not_fitted(rng, kernel, gamma, correlation, inputs):
    X = lissajous(2000) if inputs == "loops" else np.linspace(-1, 1, 2000)[:, None]
    model = SupportVectorLS(kernel, gamma=gamma).fit(X, autoregression(rng, 2000, correlation))
    assert model.predict(X).std() < 0.2


@pytest.mark.parametrize("kernel", ["rbf", "spline"])
def test_signal_is_found_under_smooth_noise(rng, kernel):
    X = lissajous(3000)
    noise = signal.filtfilt(*signal.butter(2, 0.03), rng.normal(size=4000))[500:-500]
    model = SupportVectorLS(kernel).fit(X, surface(X) + 0.2 * noise / noise.std())
    assert rms(model.predict(X) - surface(X)) < 0.13


@pytest.mark.parametrize(("kernel", "bound"), [("rbf", 1e-5), ("spline", 0.03)])
def test_a_clean_sweep_is_not_taken_for_correlated_noise(kernel, bound):
    x = np.linspace(0, 1, 200)
    assert (
        rms(SupportVectorLS(kernel).fit(x[:, None], np.sin(60 * x)).predict(x[:, None]) - np.sin(60 * x))
        < bound
    )


def test_a_ripple_that_the_way_back_repeats_is_signal(rng):
    x = 1 - abs(np.linspace(-1, 1, 20_000))
    y = np.sin(300 * x) + 0.3 * autoregression(rng, len(x), 0.8)
    assert rms(SupportVectorLS("additive").fit(x[:, None], y).predict(x[:, None]) - np.sin(300 * x)) < 0.2


@pytest.mark.parametrize("kernel", ["spline", "rbf"])
def test_known_terms_are_fitted_jointly_and_extrapolate(rng, kernel):
    X = rng.uniform(-1, 1, (1500, 4))
    X[:, 2] += 2 * X[:, 0]  # a fit of the known term alone would be biased
    X[:, 3] = X[:, 2]
    model = SupportVectorLS(kernel, known=[2, 3]).fit(
        X, surface(X) + 37 * X[:, 2] + 0.01 * rng.normal(size=1500)
    )
    assert_allclose(model.known_coef_, [0, 0, 37, 0], atol=0.01)
    assert model.predict([[0, 0, 100, 100]])[0] == pytest.approx(3700, abs=1)


def test_a_periodic_kernel_finds_its_period_and_predicts_beyond_the_data(rng):
    def force(X):
        angle = 2 * np.pi * X[:, 0] / 0.016
        return 20 * np.sin(angle) + 5 * np.sin(2 * angle + 0.7) + 30 * np.tanh(X[:, 1] / 0.01)

    X, Z = rng.uniform([0, -0.5], [0.2, 0.5], (2, 2000, 2))
    Z[:, 0] += 0.2
    model = SupportVectorLS("periodic(0) + additive(1)", max_indicators=60).fit(
        X, force(X) + 0.3 * rng.normal(size=2000)
    )
    assert model.periods_ == pytest.approx([0.016], rel=1e-3)
    assert rms(model.predict(Z) - force(Z)) < 1.0
    assert model.outside(Z).mean() > 0.95


@pytest.mark.parametrize(
    "kernel",
    [
        "periodic(0, period=0.5) * additive(1) * linear(2)",
        "rbf(0, 1) * linear(2)",
        "rbf(0) * polynomial(1, 2)",
    ],
)
def test_products_of_kernels(rng, kernel):
    X, Z = rng.uniform(-1, 1, (2, 800, 3))
    y, unseen = (np.sin(4 * np.pi * A[:, 0]) * A[:, 1] * A[:, 2] for A in (X, Z))
    model = SupportVectorLS(kernel, max_indicators=150).fit(X, y)
    assert rms(model.predict(Z) - unseen) < 0.04
    assert model.compile()(Z[0]) == pytest.approx(model.predict(Z[:1])[0], abs=1e-8)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("gauss", "none of rbf"),
        ("rbf(2)", "from 0 to 1"),
        ("rbf(0, 0)", "distinct"),
        ("rbf - spline", r"with \+ and \*"),
        ("rbf(", "kernel 'rbf"),
        ("rbf(period=1)", "no option 'period'"),
        ("periodic(period=-1)", "period cannot be -1"),
        ("polynomial * polynomial", "only one polynomial"),
        ("rbf(len('x'))", "kernel"),
    ],
)
def test_a_bad_formula_names_its_fault(rng, kernel, message):
    with pytest.raises(ValueError, match=message):
        SupportVectorLS(kernel).fit(rng.random((20, 2)), rng.random(20))


@pytest.mark.parametrize("kernel", ["rbf", "spline"])
def test_weights_decide_between_conflicting_samples(rng, kernel):
    X = rng.uniform(-1, 1, (2000, 2))
    trusted = rng.random(2000) < 0.5
    model = SupportVectorLS(kernel).fit(X, surface(X) + ~trusted, sample_weight=np.where(trusted, 99, 1))
    assert rms(model.predict(X) - surface(X) - 0.01) < 0.02


@pytest.mark.parametrize("kernel", ["rbf", "spline"])
def test_a_stream_in_bounded_memory_averages_over_all_it_saw(rng, kernel):
    model = SupportVectorLS(kernel, memory=500, max_indicators=40)
    for _ in range(20):
        X = rng.uniform(-1, 1, (1000, 2))
        model.partial_fit(X, surface(X) + 0.3 * rng.normal(size=1000))
        assert len(model.memory_.X) <= 500
    assert rms(model.predict(X) - surface(X)) < 0.04  # 500 samples alone leave about 0.07


def test_forgetting_follows_a_change_and_keeps_the_regions_not_visited_since(rng):
    errors = {}
    for forgetting in (1.0, 0.995):
        X = rng.uniform(-1, 1, (3000, 1))
        model = SupportVectorLS("additive", forgetting=forgetting, memory=1000).fit(X, np.sin(3 * X[:, 0]))
        for _ in range(30):
            right = rng.uniform(0, 1, (100, 1))
            changed = np.sin(3 * right[:, 0]) + np.sin(9 * right[:, 0])
            model.partial_fit(right, changed + 0.01 * rng.normal(size=100))
        errors[forgetting] = rms(model.predict(right) - changed)
        assert rms(model.predict(-right) + np.sin(3 * right[:, 0])) < 0.2  # coarser, but not lost
    assert errors[0.995] < 0.02 < 0.1 < errors[1.0]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_stream_may_start_with_one_sample_and_widen(rng, kernel):
    model = SupportVectorLS(kernel)
    for size, reach in ((1, 0.1), (2, 0.1), (50, 0.2), (300, 1), (300, 1)):
        X = rng.uniform(-reach, reach, (size, 2))
        model.partial_fit(X, X[:, 0] ** 2 + X[:, 1])
    assert rms(model.predict(X) - X[:, 0] ** 2 - X[:, 1]) < 0.01


def test_a_loaded_model_goes_on_learning_like_the_original(rng, tmp_path):
    X, Z = rng.uniform(-1, 1, (2, 400, 2))
    model = SupportVectorLS("rbf(0) + additive(1)", forgetting=0.999, max_indicators=30).fit(X, surface(X))
    model.save(tmp_path / "model.h5")
    copy = load(tmp_path / "model.h5").partial_fit(Z, surface(Z))
    assert_allclose(copy.predict(X), model.partial_fit(Z, surface(Z)).predict(X))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("algorithm", ["exchange", "forward", "published"])
@pytest.mark.parametrize("significance", [0.05, None])
def test_degenerate_data_give_finite_models(rng, kernel, algorithm, significance):
    x = rng.random(40)
    for X, y in (
        (np.column_stack([x, x, np.ones(40)]), x**2),
        (np.ones((40, 2)), x),
        (np.column_stack([x, x > 0.5]), np.ones(40)),
        (np.tile(rng.random((3, 2)), (30, 1)), np.tile(x[:3], 30)),
        *((rng.random((n, 2)), x[:n]) for n in (1, 2, 3)),
    ):
        for intercept in (True, False):
            model = SupportVectorLS(
                kernel, algorithm=algorithm, significance=significance, fit_intercept=intercept
            )
            assert rms(model.fit(X, y).predict(X) - y) <= (y.std() if intercept else rms(y)) + 1e-9


def test_the_stepwise_algorithms_refuse_a_basis_that_is_too_large(rng):
    with pytest.raises(ValueError, match="lower max_indicators"):
        SupportVectorLS("additive", algorithm="forward", max_indicators=5000).fit(
            rng.random((90_000, 1)), rng.random(90_000)
        )


@pytest.mark.acceptance
@pytest.mark.parametrize("options", [{"kernel": "spline"}, {"kernel": "additive"}, {"kernel": "polynomial"}])
def test_estimator_checks_with_the_other_kernels(options):
    check_estimator(SupportVectorLS(**options))


@pytest.mark.acceptance
def test_mackey_glass_median():
    splits = [mackey_glass.split(mackey_glass.delay_equation(start)) for start in mackey_glass.STARTS]
    model = SupportVectorLS(max_indicators=132)
    assert np.median([s.rmse(model.fit(s.X_train, s.y_train).predict(s.X_test)) for s in splits]) <= 0.00145


def test_the_customary_mackey_glass_series(external_data):
    series = np.loadtxt(external_data / "mackey_glass" / "mgdata.dat")[:, 1]
    X, y, Z, unseen = mackey_glass.split(series, first=118, samples=500)
    assert rms(SupportVectorLS(max_indicators=132).fit(X, y).predict(Z) - unseen) <= 0.00074
