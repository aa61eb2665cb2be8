"""Each learner with all of the computer's cores, beside itself on one. It needs a quiet computer."""

from collections.abc import Iterator
from functools import partial

from threadpoolctl import threadpool_limits

from bench.learn import LSSVM, BSplineNetwork, LocalLinearNetwork, SupportVectorLS

from ._local_tasks import chaos, friedman, waves
from ._measure import best_time, table
from ._svls_tasks import motor

LARGE = 100_000
CASES = [  # name, model, task, samples, repeats
    ("SVLS, 64 Gaussians", SupportVectorLS(gamma=5.0, max_indicators=64, significance=None), chaos, 1000, 30),
    ("SVLS, 200 splines", SupportVectorLS("spline", max_indicators=200), motor, 5000, 20),
    ("SVLS, no arguments", SupportVectorLS(), friedman, 1000, 2),
    ("LSSVM", LSSVM(), friedman, 3000, 2),
    ("Local linear", LocalLinearNetwork(random_state=0), waves, 1000, 30),
    ("B-splines", BSplineNetwork(), waves, 1000, 3),
    ("SVLS, 200 splines", SupportVectorLS("spline", max_indicators=200), motor, LARGE, 10),
    ("SVLS, tuned Gaussians", SupportVectorLS("rbf"), waves, LARGE, 2),
    ("SVLS, no arguments", SupportVectorLS(), friedman, LARGE, 1),
    ("Local linear", LocalLinearNetwork(random_state=0), waves, LARGE, 10),
    ("B-splines", BSplineNetwork(), waves, LARGE, 10),
]


def rows() -> Iterator[tuple]:
    for name, model, task, n, repeats in CASES:
        X, y, _, _ = task(n)
        model.fit(X[:100], y[:100])  # loads the compiled loops
        with threadpool_limits(1):
            one = best_time(partial(model.fit, X, y), repeats)
        every = best_time(partial(model.fit, X, y), repeats)
        yield name, f"{n:,}", one, every, one / every


def main() -> None:
    header = ["Learner", "Samples", "One core (s)", "Default (s)", "Times faster"]
    table("Cores (targets: never slower; 1.5 times faster at 100,000 samples)", header, rows())


if __name__ == "__main__":
    main()
