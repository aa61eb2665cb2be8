import pickle

import numpy as np
import pytest

from bench.learn import LocalLinearNetwork, load, mackey_glass

GRID = np.linspace(0, 1, 4001)[:, None]


def uniform(n, inputs=1, seed=0):
    return np.random.default_rng(seed).uniform(size=(n, inputs))


def noise(n, size, seed=1):
    return size * np.random.default_rng(seed).normal(size=n)


def boundaries(net):
    return GRID[1:, 0][np.diff(net.domain(GRID)) != 0]


def curve_with_jump(x):
    """Straight up to 0.5, with a jump at 0.3, and bending after."""
    return x + (x > 0.3) + np.where(x > 0.5, np.sin(20 * (x - 0.5)) / 2, 0)


@pytest.mark.parametrize(("algorithm", "near"), [("published", 0.02), ("refined", 0.004)])
def test_a_jump_gets_a_boundary_and_bends_get_more_models(algorithm, near):
    X = uniform(1000)
    net = LocalLinearNetwork(20, algorithm=algorithm, random_state=0).fit(X, curve_with_jump(X[:, 0]))
    found = boundaries(net)
    assert np.abs(found - 0.3).min() < near
    assert (found > 0.75).sum() >= 3 * max(1, (found < 0.25).sum())


def test_published_is_the_nearest_centre_and_plain_least_squares():
    X = uniform(600, 2) * [1, 3]
    y = np.sin(3 * X[:, 0]) * X[:, 1]
    net = LocalLinearNetwork(9, algorithm="published", children=3, random_state=0).fit(X, y)
    nearest = np.linalg.norm(X[:, None] - net.centres_, axis=2).argmin(axis=1)
    assert net.n_models_ == 9
    np.testing.assert_array_equal(net.domain(X), nearest)
    for k in range(9):
        expected = np.linalg.lstsq(np.c_[X, np.ones(600)][nearest == k], y[nearest == k])[0]
        np.testing.assert_allclose(np.r_[net.coef_[k, 0], net.intercept_[k]], expected, atol=1e-8)


def test_emphasis_draws_centres_to_the_error():
    X = uniform(2000)
    y = np.maximum(X[:, 0] - 0.9, 0)
    plain, drawn = (
        LocalLinearNetwork(2, algorithm="published", emphasis=e, random_state=0).fit(X, y) for e in (0, 20)
    )
    assert boundaries(plain) == pytest.approx(0.5, abs=0.03)
    assert drawn.centres_.max() > plain.centres_.max() + 0.1


@pytest.mark.parametrize("algorithm", ["published", "refined"])
def test_threshold_and_min_samples_stop_the_splitting(algorithm):
    X = uniform(1000)
    y = 50 * np.sin(6 * X[:, 0])
    net = LocalLinearNetwork(algorithm=algorithm, threshold=100.0, random_state=0).fit(X, y)
    assert 4 < net.n_models_ < 25
    assert np.bincount(net.domain(X), (net.predict(X) - y) ** 2).max() < 130
    assert LocalLinearNetwork(algorithm=algorithm, min_samples=1001).fit(X, y).n_models_ == 1


def test_boundaries_move_to_the_kink_and_spare_models_go():
    X = uniform(1000)
    net = LocalLinearNetwork().fit(X, np.abs(X[:, 0] - 0.8) + noise(1000, 0.005))
    assert net.n_models_ <= 3
    assert np.abs(boundaries(net) - 0.8).min() < 0.01


def test_a_plane_needs_one_model():
    X = uniform(300, 3)
    net = LocalLinearNetwork().fit(X, X @ [1.0, -2.0, 3.0] + 4)
    assert net.n_models_ == 1
    np.testing.assert_allclose(np.r_[net.coef_[0, 0], net.intercept_[0]], [1, -2, 3, 4], atol=1e-8)


def test_noisier_data_get_fewer_models():
    X = uniform(2000)
    sizes = [
        LocalLinearNetwork().fit(X, np.sin(9 * X[:, 0]) + noise(2000, s)).n_models_
        for s in (0.001, 0.03, 0.5)
    ]
    assert sizes[0] > sizes[1] > sizes[2] > 1


def test_irrelevant_inputs_do_not_shape_the_domains():
    X, Z = uniform(2000, 6), uniform(1000, 6, seed=2)
    net = LocalLinearNetwork(16).fit(X, np.sin(6 * X[:, 0]))
    assert np.std(net.predict(Z) - np.sin(6 * Z[:, 0])) < 0.03


def test_separate_gating_and_regression_without_intercept():
    def move(X):
        return np.c_[(1 + X[:, 0] ** 2) * X[:, 2], X[:, 1] * X[:, 2] - X[:, 3]]

    X, Z = (uniform(2000, 4, seed) - [0, 0, 0.5, 0.5] for seed in (0, 1))
    net = LocalLinearNetwork(gate_columns=[0, 1], regression_columns=[2, 3], fit_intercept=False).fit(
        X, move(X)
    )
    assert net.coef_.shape == (net.n_models_, 2, 2)
    assert np.std(net.predict(Z) - move(Z)) < 0.016
    assert not net.predict(Z * [1, 1, 0, 0]).any()
    np.testing.assert_array_equal(net.domain(Z), net.domain(Z * [1, 1, 9, -9]))
    np.testing.assert_allclose(net.compile()(Z[0]), net.coef_[net.domain(Z)[0]] @ Z[0, 2:])


def test_no_regressors_give_steps():
    X = uniform(500)
    net = LocalLinearNetwork(regression_columns=[]).fit(X, 2.0 * (X[:, 0] > 0.4))
    assert net.predict([[0.1], [0.38], [0.42]]) == pytest.approx([0, 0, 2], abs=1e-6)


def test_weights_decide_between_conflicting_samples():
    X = uniform(400)
    heavy = np.arange(400) % 2 == 0
    net = LocalLinearNetwork().fit(X, np.where(heavy, X[:, 0], 5.0), np.where(heavy, 1.0, 1e-6))
    assert net.predict([[0.5]]) == pytest.approx(0.5, abs=1e-3)


def test_largest_jump_matches_a_scan():
    X = uniform(1000)
    net = LocalLinearNetwork(12).fit(X, curve_with_jump(X[:, 0]))
    assert net.largest_jump() == pytest.approx(np.abs(np.diff(net.predict(GRID))).max(), abs=0.01)
    assert LocalLinearNetwork(1).fit(X, X[:, 0]).largest_jump() == 0

    X = uniform(3000, 2) * [1e-3, 1e3]
    net = LocalLinearNetwork(12).fit(X, np.sin(4e3 * X[:, 0]) * X[:, 1] / 1e3)
    grid = np.stack(np.meshgrid(GRID[::5] * 1e-3, GRID[::5] * 1e3), axis=-1)
    surface = net.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    assert net.largest_jump() == pytest.approx(
        max(np.abs(np.diff(surface, axis=a)).max() for a in (0, 1)), rel=0.2
    )


@pytest.mark.parametrize("order", ["shuffled", "sweep"])
def test_a_stream_is_learnt_in_bounded_memory(order):
    X = uniform(20_000) if order == "shuffled" else np.sort(uniform(20_000), axis=0)
    y = np.sin(9 * X[:, 0]) + noise(20_000, 0.02)
    net, sizes = LocalLinearNetwork(32, memory=1000, random_state=0), []
    for rows in np.split(np.arange(20_000), 100):
        sizes.append(len(pickle.dumps(net.partial_fit(X[rows], y[rows]))))
    assert np.std(net.predict(GRID) - np.sin(9 * GRID[:, 0])) < 0.012
    assert max(sizes) < 1.2 * sizes[10]
    assert not net.outside(GRID).any()


def test_a_forgetting_stream_splits_and_then_merges():
    net, sizes = LocalLinearNetwork(forgetting=0.998, random_state=0), []
    for phase, target in enumerate([np.negative, lambda x: np.sin(12 * x), np.positive]):
        for batch in range(25):
            X = uniform(100, seed=100 * phase + batch)
            net.partial_fit(X, target(X[:, 0]) + noise(100, 0.02, seed=batch + 1000 * phase))
        sizes.append(net.n_models_)
        assert np.abs(net.predict(GRID) - target(GRID[:, 0])).mean() < 0.02
    assert sizes[0] <= 2
    assert sizes[1] > 8
    assert sizes[2] <= 2


def test_one_sample_at_a_time():
    net = LocalLinearNetwork(random_state=0)
    for x in uniform(200):
        net.partial_fit([x], x**2)
    assert np.abs(net.predict(GRID) - GRID[:, 0] ** 2).max() < 0.01


def test_a_stream_goes_on_after_loading_and_keeps_a_large_fit(tmp_path):
    X = uniform(12_000)
    y = np.sin(9 * X[:, 0]) + noise(12_000, 0.3)
    net = LocalLinearNetwork(memory=300, random_state=0).fit(X[:11_000], y[:11_000])
    net.save(tmp_path / "net.h5")
    loaded = load(tmp_path / "net.h5")
    for model in (net, loaded):
        model.partial_fit(X[11_000:], y[11_000:])
    np.testing.assert_array_equal(loaded.predict(GRID), net.predict(GRID))
    assert np.std(net.predict(GRID) - np.sin(9 * GRID[:, 0])) < 0.04


@pytest.mark.parametrize(
    "wrong",
    [
        {"max_models": 0},
        {"algorithm": "best"},
        {"gate_columns": [2]},
        {"regression_columns": [0.5]},
        {"regression_columns": [], "fit_intercept": False},
        {"forgetting": 0},
    ],
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        LocalLinearNetwork(**wrong).fit(uniform(20, 2), np.arange(20))


def mackey_glass_error(split):
    net = LocalLinearNetwork(max_models=64, random_state=0).fit(split.X_train, split.y_train)
    assert net.n_models_ <= 64
    return split.rmse(net.predict(split.X_test))


def test_mackey_glass():
    splits = [mackey_glass.split(mackey_glass.delay_equation(start)) for start in mackey_glass.STARTS]
    assert np.median([mackey_glass_error(split) for split in splits]) < 0.0029


def test_customary_mackey_glass_series(external_data):
    series = np.loadtxt(external_data / "mackey_glass" / "mgdata.dat")[:, 1]
    assert mackey_glass_error(mackey_glass.split(series, first=118, samples=500)) < 0.0021


@pytest.mark.parametrize(("rows", "step"), [(100_000, 1e-3), (30_000, 1e-3), (10_000, 1e-3), (5000, 1e-2)])
def test_unseen_stretches_of_a_smooth_path_are_predicted_better_than_by_one_model(rows, step):
    omega, size = np.array([0.9, 2.3, 7.1]), np.array([0.12, 0.05, 0.01])
    phase = step * np.arange(rows)[:, None] * omega
    x, v, a = np.sin(phase) @ size, np.cos(phase) @ (size * omega), -np.sin(phase) @ (size * omega**2)
    X, y = np.c_[x, v, a], 20 * a + 25 * np.tanh(v / 0.02) + 30 * v + 8 * np.sin(x / 0.01) + noise(rows, 0.5)
    held = np.arange(rows) * 25 // rows % 5 == 2
    many, one = (
        np.std(LocalLinearNetwork(cap, random_state=0).fit(X[~held], y[~held]).predict(X[held]) - y[held])
        for cap in (None, 1)
    )
    assert many < (one if rows * step < 20 else 0.6 * one)  # half of the shortest path's queries are outside


@pytest.mark.parametrize("inputs", [1, 2])
def test_a_single_sweep_keeps_detail_that_held_out_blocks_cannot_confirm(inputs):
    X = uniform(4000, inputs)
    X = X[X[:, 0].argsort()]
    net = LocalLinearNetwork().fit(X, np.sin(40 * X[:, 0]) + noise(4000, 0.02))
    assert np.std(net.predict(X) - np.sin(40 * X[:, 0])) < 0.03


def test_a_step_and_a_ripple_along_different_inputs():
    def force(X):
        return 8 * np.sin(40 * X[:, 0]) + 25 * np.sign(X[:, 1] - 0.4) + 40 * X[:, 2]

    X, Z = uniform(1500, 3), uniform(2000, 3, seed=2)
    net = LocalLinearNetwork().fit(X, force(X) + noise(1500, 0.5))
    assert np.quantile(np.abs(net.predict(Z) - force(Z)), 0.95) < 1.5


def test_two_inputs_among_fifteen():
    X, Z = uniform(1000, 15), uniform(2000, 15, seed=2)
    y, truth = (np.sin(6 * A[:, 0]) + 4 * A[:, 1] ** 2 for A in (X, Z))
    net = LocalLinearNetwork().fit(X, y + noise(1000, 0.05))
    assert np.std(net.predict(Z) - truth) < 0.07
    assert net.coef_[:, 0, 2:].std(axis=0).mean() < 0.01  # noise alone would give about 0.03


@pytest.mark.parametrize("cap", [2, 3, 7, 20])
def test_a_grid_keeps_to_the_cap_and_the_threshold(cap):
    X = uniform(1000, 2)
    y = np.floor(5 * X[:, 0]) ** 2 + np.floor(5 * X[:, 1]) ** 2
    assert 1 < LocalLinearNetwork(cap).fit(X, y).n_models_ <= cap
    assert LocalLinearNetwork(cap, threshold=1e6).fit(X, y).n_models_ == 1
