"""The `servobench` command, in this process or in one of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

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


@contextmanager
def at_a_terminal(command, folder):
    """Start a command on a pseudo-terminal. Yields the process, and `answer(prompt, text)`."""
    import pty

    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shown_or_ended(prompt=None):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return (prompt and prompt.encode() in screen) or process.poll() is not None

    def answer(prompt, text):
        until(lambda: shown_or_ended(prompt), f"the prompt {prompt!r}")
        assert prompt in screen.decode()
        screen.clear()
        os.write(ours, f"{text}\n".encode())

    with subprocess.Popen(command, cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            yield process, answer
            until(shown_or_ended, "the command ended")
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
