import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bench.learn._coverage import MAX_BOXES, Coverage

rng = np.random.default_rng(0)


@given(arrays(np.float64, (150, 2), elements=st.floats(-1e9, 1e9)), st.integers(1, 149))
def test_training_samples_are_never_outside(X, cut):
    assert not Coverage.of(X).outside(X).any()
    assert not Coverage.of(X[:cut]).extended(X[cut:]).outside(X).any()


def test_gaps_are_outside():
    angle = np.linspace(0, 2 * np.pi, 500)
    assert Coverage.of(np.c_[np.cos(angle), np.sin(angle)]).outside(np.zeros((1, 2))).all()
    assert Coverage.of(np.c_[angle, angle]).outside(np.array([[1.0, 5.0]])).all()
    assert Coverage.of(np.c_[np.r_[angle, angle + 10]]).outside(np.array([[8.0]])).all()


def test_fresh_samples_are_rarely_outside():
    for inputs in (1, 2, 4, 20):
        for draw in (rng.uniform, rng.normal):
            assert Coverage.of(draw(size=(2000, inputs))).outside(draw(size=(2000, inputs))).mean() < 0.06


def test_a_long_stream_keeps_few_boxes():
    coverage = Coverage.of(rng.normal(size=(50, 2)))
    for shift in range(100):
        coverage = coverage.extended(rng.normal(shift, 1, (50, 2)))
    assert len(coverage.lower) <= MAX_BOXES
    assert coverage.outside(np.array([[50.0, 50.0], [10.0, 90.0]])).tolist() == [False, True]
