"""A conftest.py for `perf.commands`: writes the longest set-up of each fixture to fixture-times.json."""

import json
import time
from pathlib import Path

import pytest

_longest: dict[str, tuple[float, float]] = {}
# For each set-up under way, the wall and CPU time of those that it has asked for itself.
_nested = [[0.0, 0.0]]


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    wall, cpu = time.perf_counter(), time.process_time()
    _nested.append([0.0, 0.0])
    try:
        value = yield
    finally:
        wall, cpu, inner = time.perf_counter() - wall, time.process_time() - cpu, _nested.pop()
        _nested[-1][0] += wall
        _nested[-1][1] += cpu
    own = wall - inner[0], cpu - inner[1]
    _longest[fixturedef.argname] = max(own, _longest.get(fixturedef.argname, own))
    return value


def pytest_sessionfinish():
    Path("fixture-times.json").write_text(json.dumps(_longest))
