"""How long users wait: each interface, warm and on the very first run."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.records import Recorder
from bench.rig import packaged_experiments

from ._measure import best_time, table

SCRIPTS = Path(sys.executable).parent


def wait_for(folder: str, command: str, repeats: int = 1, **environment: str) -> float:
    program, *words = command.split()
    run = partial(subprocess.run, cwd=folder, env=os.environ | environment, check=True, capture_output=True)
    return best_time(lambda: run([SCRIPTS / program, *words]), repeats)


def commands(folder: str):
    cache = {"NUMBA_CACHE_DIR": str(Path(folder, "compiled"))}
    timed = partial(wait_for, folder, **cache)
    cold, warm = timed("servobench run"), timed("servobench run")
    model = next(Path(folder).glob("records/*/models/feedforward.h5")).relative_to(folder)
    yield "`servobench --help`", timed("servobench --help", 5), 0.3
    yield "`servobench run`", warm, 30
    yield "extra on the first run, compiling", cold - warm, 20
    yield "`pytest hil_tests`", timed(f"pytest {packaged_experiments()} -p no:cacheprovider"), 30
    yield "`servobench run --full`", timed("servobench run --full"), 120
    yield "`servobench verify` of the feed-forward", timed(f"servobench verify --model {model}"), ""
    yield "`servobench doctor`", timed("servobench doctor --rig sim"), ""
    yield "`servobench run --plan`", timed("servobench run --plan"), ""
    Path(folder, "test_other.py").write_text("def test_nothing(): pass")
    alone = timed("pytest test_other.py -p no:servobench", 5)
    yield "extra for other projects' pytest runs", timed("pytest test_other.py", 5) - alone, ""


def recording(folder: str):
    signals = {name: ([0.0] * 6000, "m") for name in "abcde"}
    for trials in (100, 1000):
        record, start = Recorder(Path(folder), "archive"), time.perf_counter()
        for number in range(trials):
            record.trial("move", str(number), signals)
        record.finish("passed")
        yield trials, record.path.stat().st_size / 1e6, (time.perf_counter() - start) / trials * 1e3


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table("Commands, on the simulated rig", ("Command", "Seconds", "Aim"), commands(folder))
        table(
            "Recording, safe against a kill after each trial",
            ("Trials", "MB", "ms a trial"),
            recording(folder),
        )


if __name__ == "__main__":
    main()
