"""The bench as users get it, in a new environment and an empty folder. CI runs the wheel with `make wheel-run`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.records import load_run

ROOT = Path(__file__).parents[2]


@pytest.mark.acceptance
def test_installed_from_a_git_url_it_runs_and_starts_a_bench(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    install = ["install", "--quiet", "--constraint", ROOT / "constraints.txt", f"git+{ROOT.as_uri()}"]
    subprocess.run([scripts / "python", "-m", "pip", *install], check=True)
    folder = tmp_path / "Prüfstand"
    folder.mkdir()
    subprocess.run([scripts / "servobench", "run"], cwd=folder, check=True)
    (run,) = map(load_run, (folder / "records").iterdir())
    assert run.passed
    assert {"unseen_move", "planar_steps", "stereo_steps"} <= {name for r in run.records for name in r.trials}
    subprocess.run([scripts / "servobench", "init", "."], cwd=folder, check=True)
    subprocess.run([scripts / "pytest", "--hil-rig=rig.toml"], cwd=folder, check=True)
