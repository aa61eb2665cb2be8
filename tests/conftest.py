"""Fixtures that several areas of the tests share."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from logbook import Bench

from bench.rig import _plugins


@pytest.fixture(scope="module", autouse=True)
def _settled_heap():
    """Each inner pytest run collects garbage twice, which takes a second if it searches all that came before."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_device_state(tmp_path_factory, monkeypatch):
    """Never touch this computer's real locks, holds and permits."""
    monkeypatch.setenv("SERVOBENCH_STATE", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def _third_party_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("third-party")
    source = shutil.copytree(Path(__file__).parent / "third_party", folder / "source")
    install = [
        "install",
        "--quiet",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        folder / "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, source], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def logbook(_third_party_site, tmp_path, monkeypatch):
    """Make-believe hardware, whose driver is installed from a package of its own."""
    monkeypatch.syspath_prepend(_third_party_site)
    monkeypatch.setenv("PYTHONPATH", str(_third_party_site), prepend=os.pathsep)
    _plugins._installed.cache_clear()
    yield Bench(tmp_path, monkeypatch)
    _plugins._installed.cache_clear()
