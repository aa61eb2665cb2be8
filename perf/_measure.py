"""Timing, memory and table helpers shared by the benchmarks."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of `repeats` calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _with_peak(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    import resource  # Unix only

    result = work(*args)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def in_fresh_process(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """Call a module-level function in a new process; return its result and that process's peak GB."""
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        return pool.submit(_with_peak, work, *args).result()


def external_data() -> Path | None:
    """The folder of measured data sets, or None (said aloud) where it is not configured."""
    folder = os.environ.get("SERVOBENCH_EXTERNAL_DATA")
    if not folder:
        print("Skipped the measured data: SERVOBENCH_EXTERNAL_DATA is not set.\n")
    return Path(folder) if folder else None


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row, with floats to three significant digits."""
    print(f"### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
