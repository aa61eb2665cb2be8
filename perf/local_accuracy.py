"""The local linear network's errors on the three Mackey-Glass series."""

from collections.abc import Iterator

import numpy as np

from bench.learn import LocalLinearNetwork, mackey_glass

from ._measure import external_data, table


def series() -> Iterator[tuple[str, str, list[mackey_glass.Split]]]:
    splits = [mackey_glass.split(mackey_glass.delay_equation(start)) for start in mackey_glass.STARTS]
    yield "Delay equation, median (range) of 21 starts", "0.0029", splits
    yield "Delay equation, x(0) = 1.2", "", [splits[mackey_glass.STARTS.index(1.2)]]
    yield "Discrete map, x(0) = 1.2", "", [mackey_glass.split(mackey_glass.discrete_map())]
    if folder := external_data():
        customary = np.loadtxt(folder / "mackey_glass" / "mgdata.dat")[:, 1]
        yield "`mgdata.dat`", "0.0021", [mackey_glass.split(customary, first=118, samples=500)]


def summary(values: list[float]) -> str:
    spread = f" ({min(values):.2g} to {max(values):.2g})" if len(values) > 1 else ""
    return f"{np.median(values):.2g}{spread}"


def main() -> None:
    rows = []
    for name, target, splits in series():
        row = [name, target]
        for algorithm in ("published", "refined"):
            nets = [
                LocalLinearNetwork(64, algorithm=algorithm, random_state=0).fit(split.X_train, split.y_train)
                for split in splits
            ]
            row.append(summary([s.rmse(net.predict(s.X_test)) for s, net in zip(splits, nets, strict=True)]))
        rows.append(
            [*row, summary([net.n_models_ for net in nets]), summary([net.largest_jump() for net in nets])]
        )
    header = ["Series", "Target", "As published", "Default", "Its models", "Its largest jump"]
    table("Mackey-Glass test RMSE, at most 64 models", header, rows)


if __name__ == "__main__":
    main()
