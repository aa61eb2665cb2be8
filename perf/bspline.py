"""The B-spline network beside scipy's FITPACK, on the same cubic least-squares problem."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.interpolate import LSQBivariateSpline

from bench.learn import BSplineNetwork

from ._local_tasks import waves
from ._measure import best_time, table


def rows() -> Iterator[list[object]]:
    for n, shape in [(1000, (10, 10)), (200_000, (20, 10)), (200_000, (600, 22))]:
        split, knots = waves(n), [np.linspace(-1, 1, count - 2) for count in shape]
        net = BSplineNetwork(knots, smoothing=0)
        inner = [points[1:-1] for points in knots]
        fitpack = partial(LSQBivariateSpline, *split.X_train.T, split.y_train, *inner, bbox=[-1, 1, -1, 1])
        ours, theirs = best_time(partial(net.fit, split.X_train, split.y_train), 5), best_time(fitpack, 2)
        errors = split.rmse(net.predict(split.X_test)), split.rmse(fitpack().ev(*split.X_test.T))
        yield [f"{n:,}", "{} x {}".format(*shape), ours, theirs, theirs / ours, *errors]


def main() -> None:
    header = ["Samples", "B-splines", "Fit (s)", "FITPACK (s)", "Times faster", "RMSE", "FITPACK RMSE"]
    table("B-spline fit without smoothing", header, rows())


if __name__ == "__main__":
    main()
