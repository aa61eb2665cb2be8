"""Records after a kill or a full disk, on real processes."""

import subprocess
import sys
import time

import numpy as np
import pytest

from bench.records import load_record, load_run

WRITER = """
import sys, pathlib, numpy as np
from bench.records import Recorder
folder = pathlib.Path(sys.argv[1])
Recorder(folder, "done").finish("passed")
record = Recorder(folder, "running")
{prepare}
for k in range(10_000):
    record.trial("move", str(k), {{"x": (np.full(20_000, k), "m")}})
    print(k, flush=True)
"""


def assert_whole(folder, reported):
    run = load_run(folder)
    assert not run.damaged
    assert not run.passed
    assert {record.test: record.outcome for record in run.records} == {"done": "passed", "running": "running"}
    trials = load_record(folder / "running.h5").trials["move"]
    assert len(trials) in (reported, reported + 1)
    for k in range(len(trials)):
        np.testing.assert_array_equal(trials[str(k)]["x"], np.full(20_000, k))


@pytest.mark.parametrize(
    "moment", [0, 1, 2, *(pytest.param(n, marks=pytest.mark.acceptance) for n in range(3, 40))]
)
def test_every_finished_trial_survives_a_kill(tmp_path, moment):
    command = [sys.executable, "-c", WRITER.format(prepare=""), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(np.random.default_rng(moment).uniform(0, 0.05))
        process.kill()
        reported = 1 + len(process.stdout.readlines())
    assert_whole(tmp_path, reported)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("room", [500_000, 810_000, 1_134_000])
def test_a_full_disk_is_named_and_loses_only_the_last_trial(tmp_path, room):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    result = subprocess.run(
        [sys.executable, "-c", WRITER.format(prepare=limit), tmp_path], capture_output=True
    )
    assert result.returncode == 1
    assert b"RecordNotWritten: cannot write" in result.stderr
    assert_whole(tmp_path, len(result.stdout.split()))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["done.h5", "running.h5"]
