"""Installing servobench changes nothing for those who do not use it."""

import subprocess
import sys

THEIR_TEST = """
import signal, sys, pytest
import bench

@pytest.fixture
def record(): return "theirs"

@pytest.fixture
def seed(): return 7

@pytest.mark.full
def test_theirs(record, seed):
    assert (bench.OWNER, record, seed) == ("they", "theirs", 7)
    assert not {"numpy", "h5py", "pydantic", "numba", "cv2", "can", "sim_plants"} & sys.modules.keys()
    assert "@py_builtins" not in vars(bench), "their asserts were rewritten"
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
"""


def test_a_project_with_the_same_names_is_left_alone(tmp_path):
    (tmp_path / "bench.py").write_text("OWNER = 'they'")
    (tmp_path / "test_theirs.py").write_text(THEIR_TEST)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
    assert "1 passed" in result.stdout
    assert "servobench" not in result.stdout
    assert not (tmp_path / "records").exists()


def test_a_package_that_hides_ours_is_named(tmp_path):
    (tmp_path / "bench.py").touch()
    command = [sys.executable, "-m", "pytest", "--hil-rig=sim"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 4
    assert "bench.py'> hides servobench's package" in result.stderr
