"""Fits hold BLAS to one thread, and share their large loops out without changing the result."""

import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bench.learn import BSplineNetwork, LocalLinearNetwork, SupportVectorLS, _cores


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(
    "model",
    [
        SupportVectorLS("spline", max_indicators=30),
        SupportVectorLS(gamma=2.0, max_indicators=30),
        SupportVectorLS("rbf", max_indicators=30),
        LocalLinearNetwork(8, random_state=0),
        BSplineNetwork(6),
    ],
    ids=repr,
)
def test_the_model_is_the_same_on_any_number_of_cores(model):
    X = np.random.default_rng(0).uniform(-1, 1, (_cores.LARGE + 1, 2))
    y, predictions = np.sin(2 * X[:, 0]) + X[:, 1] ** 2, []
    for cores in (1, 2):
        with threadpool_limits(cores):
            predictions.append(model.fit(X, y).predict(X))
    np.testing.assert_array_equal(*predictions)
    assert np.std(predictions[0] - y) < 0.1


def test_work_is_shared_and_the_setting_comes_back_even_after_an_error():
    both = threading.Barrier(2, timeout=20)

    @_cores.own_threads()
    def fit():
        assert blas_threads() == {1}
        assert sorted(_cores.in_parallel(lambda _: both.wait(), range(2))) == [0, 1]
        raise KeyboardInterrupt

    with threadpool_limits(2):
        with pytest.raises(KeyboardInterrupt):
            fit()
        assert max(blas_threads()) == 2
