"""Running the packaged motor experiments for the feed-forward benchmarks."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from bench.records import Run, load_run

DEFAULT = "test_unseen_move"
TARGETS = f"{DEFAULT} or short_training or self_tuning"
EVERYTHING = (
    f"{DEFAULT} or training_method or self_tuning or test_random_moves or test_dimension or test_lssvm"
)


@contextmanager
def motor_run(tables: dict[str, Any], selection: str, *words: str) -> Iterator[Run]:
    """`servobench run` on a rig file with these tables. The records last as long as the block."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rig.toml").write_text(tomli_w.dumps(tables))
        command = [
            sys.executable,
            "-m",
            "bench.cli",
            "run",
            "--rig=rig.toml",
            "--records=runs",
            "-k",
            selection,
        ]
        subprocess.run([*command, *words], cwd=folder, stdout=subprocess.DEVNULL, check=False)
        yield load_run(next(Path(folder, "runs").iterdir()))


def checks(run: Run) -> dict[str, float]:
    """Each check's value, with metres and radians in millionths."""
    found = (check for record in run.records for check in record.checks.values())
    return {check.name: check.value * (1e6 if check.units in ("m", "rad") else 1) for check in found}
