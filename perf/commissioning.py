"""Commissioning's verdict on force channels that are set up rightly and wrongly. It takes about five minutes."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.errors import SafetyStop

from ._measure import table

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from force_faults import SET_UPS, commissioned

_NAMES = ("motor", "rotary", "hard", "stage", "lagging", "emps", "belt", "screw", "air", "bldc")
PACKAGED = [f"sim-{name}" for name in _NAMES]
# None of these seeds was run while the checks were developed. The air bearing's loop is the stiffest.
FRESH = [*(("sim-air", seed) for seed in range(601, 604)), *range(9000, 9012)]
CYCLES = (0.001, 0.002, 0.004)


def _verdict(result: object, cause: str | None) -> str:
    if isinstance(result, dict):
        return "right" if cause is None else "passed"
    if isinstance(result, SafetyStop):
        return "safety stop"
    return "right" if cause and cause in str(result) else "refused"


def _rows(axes: Sequence[object]) -> Iterator[list[object]]:
    for set_up, (_, cause) in SET_UPS.items():
        right, others = dict.fromkeys(CYCLES, 0), []
        for cycle in CYCLES:
            for axis in axes:
                verdict = _verdict(commissioned(axis, cycle, set_up), cause)
                right[cycle] += verdict == "right"
                others += [f"{axis} at {cycle * 1e3:g} ms: {verdict}"] * (verdict != "right")
        yield [set_up, *right.values(), "; ".join(others)]


def main() -> None:
    axes = [*PACKAGED, *FRESH]
    header = ["Set-up", *(f"{cycle * 1e3:g} ms" for cycle in CYCLES), "The others"]
    table(f"Right verdicts on {len(axes)} axes, with the right key named (simulated)", header, _rows(axes))


if __name__ == "__main__":
    main()
