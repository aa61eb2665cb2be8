import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from bench.learn import BSplineNetwork


def uniform(n, inputs, seed=0):
    return np.random.default_rng(seed).uniform(size=(n, inputs))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=3), st.integers(0, 99))
def test_without_smoothing_it_is_weighted_least_squares_on_scipys_basis(axes, seed):
    rng = np.random.default_rng(seed)
    X, y, w = rng.uniform(size=(1500, len(axes))), rng.normal(size=1500), rng.uniform(0.5, 2, 1500)
    knots = [np.linspace(0, 1, inner + 2) ** 1.2 for _, inner in axes]
    design = np.ones((1500, 1))
    for x, points, (degree, _) in zip(X.T, knots, axes, strict=True):
        splines = BSpline.design_matrix(x, np.pad(points, degree, mode="edge"), degree).toarray()
        design = (design[:, :, None] * splines[:, None, :]).reshape(1500, -1)
    net = BSplineNetwork(knots, [degree for degree, _ in axes], smoothing=0).fit(X, y, w)
    assert net.n_weights_ == design.shape[1]
    expected = design @ np.linalg.lstsq(design * np.sqrt(w)[:, None], y * np.sqrt(w))[0]
    np.testing.assert_allclose(net.predict(X), expected, atol=1e-3)


def test_dense_knots_catch_a_sharp_feature():
    x = 2 * uniform(4000, 1) - 1
    y = np.tanh(x[:, 0] / 0.01)
    even, dense = (
        BSplineNetwork([knots], smoothing=1e-4).fit(x, y)
        for knots in (30, np.sinh(np.linspace(-6, 6, 28)) / 201)
    )
    assert even.n_weights_ == dense.n_weights_ == 30
    assert np.std(dense.predict(x) - y) < 0.02 * np.std(even.predict(x) - y)


def test_smoothing_bridges_a_gap_on_uneven_knots():
    x = np.r_[np.linspace(0, 0.3, 100), np.linspace(0.7, 1, 100)][:, None]
    net = BSplineNetwork([np.linspace(0, 1, 30) ** 2], smoothing=1e-3).fit(x, 3 * x[:, 0] + 1)
    assert net.predict([[0.45]]) == pytest.approx(2.35, abs=1e-3)


def test_smoothing_acts_on_its_own_input():
    X = uniform(3000, 2)
    waves = np.sin(18 * X)
    net = BSplineNetwork([20, 25], smoothing=[1e-4, 1e5]).fit(X, waves.sum(axis=1))
    assert np.std(net.predict(X) - waves[:, 0]) < 0.35 * waves[:, 1].std()


def test_beyond_the_knots_it_keeps_the_edge_value():
    X = uniform(200, 1)
    net = BSplineNetwork().fit(X, X[:, 0] ** 2)
    np.testing.assert_allclose(net.predict([[-9], [9]]), [X.min() ** 2, X.max() ** 2], atol=1e-5)


def test_noisier_data_get_more_smoothing():
    X = uniform(500, 1)
    noise = np.random.default_rng(1).normal(size=500)
    nets = [BSplineNetwork().fit(X, np.sin(9 * X[:, 0]) + size * noise) for size in (0.001, 0.3)]
    assert nets[0].smoothing_ < nets[1].smoothing_
    assert np.std(nets[1].predict(X) - np.sin(9 * X[:, 0])) < 0.08


@pytest.mark.parametrize(("inputs", "groups"), [(3, None), (5, None), (20, [[0, 1], [2]])])
def test_many_inputs(inputs, groups):
    def target(X):
        return X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2])

    X, Z = uniform(600, inputs), uniform(200, inputs, seed=1)
    assert np.std(BSplineNetwork(groups=groups).fit(X, target(X)).predict(Z) - target(Z)) < 0.01


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"knots": 3}, "degree 3 needs"),
        ({"knots": [5]}, "1 entries"),
        ({"knots": [5, [0, 1, 1]]}, "input 1 .* rising"),
        ({"knots": "even"}, "knots"),
        ({"knots": 5000}, "limit"),
        ({"degree": -1}, "degree"),
        ({"smoothing": -1}, "smoothing"),
        ({"groups": [[0, 2]]}, "groups"),
    ],
)
def test_a_wrong_parameter_is_named(wrong, message):
    with pytest.raises(ValueError, match=message):
        BSplineNetwork(**wrong).fit(uniform(20, 2), np.arange(20))
