"""Settings for this repository's own test runs."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def external_data():
    """The folder of measured data sets, which belong to their authors and are not in the repository."""
    folder = os.environ.get("SERVOBENCH_EXTERNAL_DATA")
    if not folder:
        pytest.skip("SERVOBENCH_EXTERNAL_DATA is not set")
    return Path(folder)
