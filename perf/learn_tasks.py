"""SupportVectorLS() beside three tuned peers on 45 tasks, and how far each learner overshoots inside its range.

python -m perf.learn_tasks [--half development|held-out] [--peers FILE]
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning

from bench.learn import LSSVM, BSplineNetwork, LocalLinearNetwork, SupportVectorLS
from bench.learn.mackey_glass import Split

from ._measure import external_data, table
from ._regression_peers import PEERS
from ._regression_tasks import DEVELOPMENT, HELD_OUT, tasks

HALVES = {"held-out": HELD_OUT, "development": DEVELOPMENT}
LSSVM_ROWS = 1500


def measured(fit: Callable, task: Split) -> tuple[float, float]:
    """The test RMSE, and the seconds of fitting, by the wall clock."""
    start = time.perf_counter()
    predict = fit(task.X_train, task.y_train)
    seconds = time.perf_counter() - start
    return task.rmse(predict(task.X_test)), seconds


def overshoot(model: object, task: Split) -> float:
    """The furthest beyond the training outputs, in their ranges, at test and random inputs that `outside` accepts."""
    X, y = task.X_train, task.y_train
    shuffled = np.random.default_rng(0).permuted(np.tile(X, (3, 1)), axis=0)
    Z = np.vstack(
        [
            task.X_test,
            shuffled,
            np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), shuffled.shape),
        ]
    )
    predicted = model.predict(Z[~model.outside(Z)])
    return max(0.0, predicted.max() - y.max(), y.min() - predicted.min()) / np.ptp(y)


def compare(name: str, half: dict[str, Split], cache: Path | None) -> None:
    peers = json.loads(cache.read_text()) if cache and cache.exists() else {}
    results, worst = [], {}

    def rows() -> Iterator[tuple]:
        for label, task in half.items():
            model = SupportVectorLS()
            ours = measured(lambda X, y, model=model: model.fit(X, y).predict, task)
            if label not in peers:
                peers[label] = {peer: measured(fit, task) for peer, fit in PEERS.items()}
                if cache:
                    cache.write_text(json.dumps(peers))
            results.append([ours, *(peers[label][peer] for peer in PEERS)])
            errors = [error for error, _ in results[-1]]
            shape = "{:,} x {}".format(*task.X_train.shape)
            yield label.replace("_", " "), shape, *errors, errors[0] / min(errors[1:]), ours[1]

            X, y = task.X_train, task.y_train
            others = LocalLinearNetwork(random_state=0).fit(X, y), BSplineNetwork().fit(X, y)
            stride = len(X) // LSSVM_ROWS + 1
            for each in (model, LSSVM().fit(X[::stride], y[::stride]), *others):
                kind = type(each).__name__
                worst[kind] = max(worst.get(kind, 0.0), overshoot(each, task))

    table(f"Test RMSE, {name} half", ["Task", "Samples", "SVLS", *PEERS, "Over the best", "Fit (s)"], rows())
    errors, seconds = gmean(results).T
    means = zip(["SVLS", *PEERS], errors / errors[0], seconds, seconds / seconds[0], strict=True)
    table("Geometric means", ["Learner", "Error over SVLS's", "Fit (s)", "Time over SVLS's"], means)
    table("Inside the range", ["Learner", "Largest overshoot (ranges)"], worst.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES)
    parser.add_argument("--peers", type=Path, help="keep the peers' results in this file, and reuse them")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    folder, warm = external_data(), np.random.default_rng(0).random((100, 2))
    SupportVectorLS().fit(warm, warm[:, 0] * warm[:, 1])  # loads the compiled loops
    for name in [arguments.half] if arguments.half else HALVES:
        compare(name, tasks(HALVES[name], folder), arguments.peers)


if __name__ == "__main__":
    main()
