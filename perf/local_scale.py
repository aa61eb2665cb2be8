"""Time and memory of the local linear and B-spline networks up to a million samples, and on a stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from bench.learn import BSplineNetwork, LocalLinearNetwork

from ._local_tasks import waves
from ._measure import best_time, in_fresh_process, table

LEARNERS = {
    "Local linear, at most 200 models": LocalLinearNetwork(200, random_state=0),
    "The same, as published": LocalLinearNetwork(200, algorithm="published", random_state=0),
    "The same, `partial_fit` on 1,000 at a time": LocalLinearNetwork(200, random_state=0),
    "B-splines, 20 x 10, smoothing chosen": BSplineNetwork([20, 10]),
    "B-splines, 600 x 22, smoothing given": BSplineNetwork([600, 22], smoothing=0.01),
}


def fit(name: str, n: int) -> tuple[float, float]:
    split, model = waves(n), clone(LEARNERS[name])
    clone(model).fit(split.X_train[:500], split.y_train[:500])  # loads the compiled loops

    def stream() -> Any:
        for X, y in zip(np.split(split.X_train, n // 1000), np.split(split.y_train, n // 1000), strict=True):
            model.partial_fit(X, y)

    seconds = best_time(
        stream if "partial_fit" in name else lambda: model.fit(split.X_train, split.y_train), 1
    )
    return seconds, split.rmse(model.predict(split.X_test))


def rows() -> Iterator[list[object]]:
    for name in LEARNERS:
        (small, _), ((large, error), peak) = fit(name, 100_000), in_fresh_process(fit, name, 1_000_000)
        yield [name, small, large, large / small, peak, error]


def main() -> None:
    header = ["Learner", "100,000 (s)", "1,000,000 (s)", "Ratio", "Peak (GB)", "RMSE"]
    table("A million samples of 2 inputs (target: a ratio of 15 or less, under 4 GB)", header, rows())


if __name__ == "__main__":
    main()
