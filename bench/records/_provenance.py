"""Which code made a run."""

import functools
import json
import platform
import subprocess
from importlib import metadata

_PACKAGES = (
    "servobench",
    "numpy",
    "scipy",
    "numba",
    "scikit-learn",
    "h5py",
    "pytest",
    "python-can",
    "canopen",
    "pyvisa",
    "pyvisa-py",
    "opencv-python-headless",
)


@functools.cache
def provenance() -> dict[str, str]:
    """Root attributes of a record: package versions as JSON, and the working folder's git commit."""
    versions = {"python": platform.python_version()}
    versions |= {name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)}
    return {"package_versions": json.dumps(versions), "git_commit": _git_commit()}


def _git_commit() -> str:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=False).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""
