import h5py
import numpy as np
import pytest

from bench.errors import RecordError
from bench.learn import BSplineNetwork, LocalLinearNetwork, _storage, load

X = np.random.default_rng(0).uniform(size=(80, 2))


@pytest.fixture
def model():
    return BSplineNetwork([5, np.array([0.0, 0.2, 1.0])], degree=(2, 1), smoothing=0.1).fit(
        X, X[:, 0] * X[:, 1]
    )


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "modèle.h5")
    return tmp_path / "modèle.h5"


def test_nested_parameters_survive_in_a_group(model, tmp_path):
    with h5py.File(tmp_path / "record.h5", "w") as file:
        model.save(file.create_group("models/learned"))
        loaded = load(file["models/learned"])
        with pytest.raises(RecordError, match="no saved estimator"):
            load(file)
    assert (loaded.knots[0], loaded.knots[1].tolist(), loaded.degree) == (5, [0.0, 0.2, 1.0], (2, 1))


def test_a_newer_format_is_refused(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(RecordError, match="newer"):
        load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file["learnt/weights_"].write_direct(np.zeros(file["learnt/weights_"].shape)),
        lambda file: file["learnt"].pop("basis_"),
        lambda file: file.pop("parameters"),
        lambda file: file.attrs.update(estimator="Popen"),
        lambda file: file.attrs.update(format_version="one"),
    ],
)
def test_changed_contents_are_refused(path, damage):
    with h5py.File(path, "r+") as file:
        damage(file)
    with pytest.raises(RecordError, match="damaged"):
        load(path)


def test_truncated_and_missing_files(path):
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(RecordError, match="damaged"):
        load(path)
    with pytest.raises(RecordError, match="no such"):
        load(path.with_name("other.h5"))


def test_a_failed_save_leaves_the_old_file(model, path, monkeypatch):
    def disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(_storage, "_write", disk_full)
    with pytest.raises(OSError, match="No space"):
        LocalLinearNetwork().fit(X, X[:, 0]).save(path)
    assert list(path.parent.iterdir()) == [path]
    np.testing.assert_array_equal(load(path).predict(X), model.predict(X))
