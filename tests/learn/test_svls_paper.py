"""The small examples of de Kruif and de Vries."""

import numpy as np
import pytest

from bench.learn import SupportVectorLS


def test_the_sinc_example_first_picks_0_17():
    x = np.linspace(-2, 2, 25)
    model = SupportVectorLS(gamma=1.0, max_indicators=1, algorithm="published", fit_intercept=False)
    model.fit(x[:, None], np.sin(x - 0.25) / (x - 0.25))
    assert model.expansion_.centres[0, 0] == pytest.approx(0.17, abs=0.005)


@pytest.mark.parametrize("algorithm", ["published", "forward", "exchange"])
@pytest.mark.parametrize("variance_given", [True, False])
def test_noisier_data_stops_earlier(algorithm, variance_given):
    x = np.linspace(0, 2 * np.pi, 200)

    def size(variance, seed):
        y = np.sin(x) + np.sqrt(variance) * np.random.default_rng(seed).normal(size=200)
        model = SupportVectorLS(
            "additive", algorithm=algorithm, noise_variance=variance if variance_given else None
        )
        return model.fit(x[:, None], y).n_indicators_

    assert (
        0
        < np.mean([size(0.1, seed) for seed in range(8)])
        < np.mean([size(0.001, seed) for seed in range(8)])
    )


@pytest.mark.parametrize(("gain", "chance"), [(1.0, 0.0455), (2.0, 0.004678)])
def test_the_chi_squared_example(gain, chance):
    """The paper's S = 1 gives 4.6 %. S = 2 tells the right p = S / sigma^2 from the printed S^2 / sigma^2."""
    X = np.array([[0.0], [0.0], [1.0], [1.0]])
    y = np.sqrt(gain) * X[:, 0] + np.sqrt(2.5) * np.array([1, -1, 1, -1])  # the error falls from 10 + S to 10
    for significance, size in ((1.01 * chance, 1), (0.99 * chance, 0)):
        model = SupportVectorLS(
            "additive", algorithm="published", noise_variance=0.25, significance=significance
        )
        assert model.fit(X, y).n_indicators_ == size


@pytest.mark.parametrize("algorithm", ["published", "forward", "exchange"])
@pytest.mark.parametrize("significance", [None, 0.05])
def test_it_stops_once_the_error_is_small_enough(algorithm, significance):
    X = np.random.default_rng(0).uniform(0, 6, (1000, 1))
    y, sizes = 100 * np.sin(X[:, 0]), []
    for tolerance in (10.0, 2.0):
        model = SupportVectorLS(
            "rbf", gamma=4.0, tolerance=tolerance, algorithm=algorithm, significance=significance
        )
        assert 0.1 * tolerance < np.std(y - model.fit(X, y).predict(X)) <= tolerance
        sizes.append(model.n_indicators_)
    assert sizes[0] < sizes[1]
