"""The local linear network beside cubist, and its compiled step beside scikit-learn's `predict`."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from cubist import Cubist
from sklearn.kernel_ridge import KernelRidge

from bench.learn import BSplineNetwork, LocalLinearNetwork

from ._local_tasks import TASKS, chaos, waves
from ._measure import best_time, table


def fits() -> Iterator[list[object]]:
    for name, task in TASKS.items():
        for n in (1000, 100_000):
            split, times, errors = task(n), [], []
            for model in (LocalLinearNetwork(random_state=0), Cubist(random_state=0)):
                times.append(
                    best_time(partial(model.fit, split.X_train, split.y_train), 15 if n == 1000 else 1)
                )
                errors.append(split.rmse(model.predict(split.X_test)))
            yield [name, f"{n:,}", *times, times[1] / times[0], *errors]


def per_call(function: Any, argument: Any, calls: int) -> float:
    return best_time(lambda: [function(argument) for _ in range(calls)], 5) / calls * 1e6


def steps() -> Iterator[list[object]]:
    for name, model, (X, y, _, _), size in [
        ("64 local models, 4 inputs", LocalLinearNetwork(64), chaos(1000), 64),
        ("400 cubic B-splines, 2 inputs", BSplineNetwork(20), waves(1000), 400),
    ]:
        ours = per_call(model.fit(X, y).compile(), X[0], 20_000)
        theirs = per_call(KernelRidge(kernel="rbf").fit(X[:size], y[:size]).predict, X[:1], 300)
        yield [name, ours, theirs, theirs / ours]


def main() -> None:
    warnings.filterwarnings(
        "ignore", "X does not have valid feature names"
    )  # cubist names the columns itself
    header = ["Task", "Samples", "Fit (s)", "cubist (s)", "Times faster", "RMSE", "cubist RMSE"]
    table("Fitting, default arguments on both sides (target: 2 times faster, lower error)", header, fits())
    header = ["Model", "`compile()` (us)", "`KernelRidge.predict` (us)", "Times faster"]
    table("One sample (target: 25 times faster)", header, steps())


if __name__ == "__main__":
    main()
