"""Settings for this repository's own test runs."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

if find_spec("hypothesis"):  # `make run` loads this file too, without the development tools
    from hypothesis import HealthCheck, settings

    slow = [HealthCheck.too_slow]
    settings.register_profile(
        "quick", derandomize=True, deadline=None, max_examples=40, suppress_health_check=slow
    )
    settings.load_profile("quick")


@pytest.fixture(scope="session")
def external_data():
    """The folder of measured data sets, which belong to their authors and are not in the repository."""
    folder = os.environ.get("SERVOBENCH_EXTERNAL_DATA")
    if not folder:
        pytest.skip("SERVOBENCH_EXTERNAL_DATA is not set")
    return Path(folder)
