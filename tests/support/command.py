"""The `servobench` command, in this process or in one of its own."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from bench.cli import main

COMMAND = [sys.executable, "-m", "bench.cli"]


def servobench(*words):
    """Run the command in this process, and return its exit code."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ending:  # noqa: PT012
        patch.setattr(sys, "argv", ["servobench", *map(str, words)])
        main()
    return ending.value.code


def until(condition, what, patience=120.0):
    """Poll until the condition gives something true. The patience only ends a hang; it times nothing."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"never happened: {what}")
        time.sleep(0.02)
    return result


@contextmanager
def served(folder, rig, *words):
    """`servobench sim` in another process. Yields the rig file that reaches it, and a look at the truth."""
    out, status = folder / "served.toml", folder / "status.json"
    command = [*COMMAND, "sim", "--rig", rig, "--out", out, "--status", status, *words]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            until(lambda: status.exists() or server.poll() is not None, "the simulator started")
            assert server.poll() is None
            yield out, lambda: json.loads(status.read_text())
        finally:
            server.terminate()
