"""The file of a `ServoModel`. docs/alignment.md lists what it holds."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import h5py
import numpy as np

from bench.errors import RecordError
from bench.learn import load, open_for_writing
from bench.sealing import SEAL, require_sealed, seal

from ._features import Features
from ._references import Steps
from ._space import PoseSpace, pose_matrix

FORMAT_VERSION = 2
KINDS = ("planar_servo", "stereo_servo", "pose_servo")
UNITS = {"input_units": "px", "output_units": "m"}
CAMERAS = ("camera", "second_camera")

Model = TypeVar("Model")


def write_servo(path: str | os.PathLike[str], kind: str, fields: Mapping[str, Any]) -> None:
    """Save the fields of a `ServoModel`."""
    space, features, references = fields["space"], fields["features"], fields["references"]
    arrays = {
        "axes": (space.axes, "1"),
        "start": (space.start[:3, 3], "m"),
        "rotation": (space.start[:3, :3], "1"),
        "pivot": (space.pivot, "m"),
        "approach": (fields["approach"], "m, rad"),
        "pattern": (features.pattern, "px"),
        "basis": (features.basis, "1"),
        "reference_position": (references.poses[..., :3, 3], "m"),
        "reference_rotation": (references.poses[..., :3, :3], "1"),
        "reference_px": (references.pixels, "px"),
    }
    with open_for_writing(path) as file:
        file.attrs.update(UNITS, kind=kind, format_version=FORMAT_VERSION)
        file.attrs.update(max_step_px=fields["max_step_px"], on_tool=space.on_tool)
        for name, imaging in zip(CAMERAS, fields["imaging"], strict=False):
            file.create_group(name).attrs.update(imaging)
        for name, (values, units) in arrays.items():
            file.create_dataset(name, data=values, fletcher32=True).attrs["units"] = units
        fields["estimator"].save(file.create_group("model"))
        seal(file)


def read_servo(path: str | os.PathLike[str], make: Callable[..., Model]) -> Model:
    """Hand the fields in a file of any format to `make`."""
    try:
        with h5py.File(path, "r") as file:
            if (version := file.attrs.get("format_version", 0)) > FORMAT_VERSION:
                raise RecordError(f"{path} has the newer format {version}: upgrade servobench")
            if (kind := file.attrs.get("kind")) not in KINDS:
                raise RecordError(f"{path} is no servo model: kind is {kind!r}")
            for key, value in UNITS.items():
                if (found := file.attrs.get(key)) != value:
                    raise RecordError(f"{path} is no servo model: {key} is {found!r}, not {value!r}")
            if version != 1 or SEAL in file.attrs:  # format 1 has a checksum on its estimator only
                require_sealed(file, str(path))
            estimator = load(file["model"])
            cameras = [file[name].attrs for name in CAMERAS if name in file]
            return make(
                estimator=estimator,
                max_step_px=float(file.attrs["max_step_px"]),
                imaging=[{key: float(value) for key, value in camera.items()} for camera in cameras],
                **(_format_1(file, estimator) if version == 1 else _format_2(file)),
            )
    except RecordError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise RecordError(f"{path} is missing, damaged or not a model file: {error}") from error


def _format_2(file: h5py.File) -> dict[str, Any]:
    start = pose_matrix(file["start"][...], file["rotation"][...])
    poses = pose_matrix(file["reference_position"][...], file["reference_rotation"][...])
    return {
        "space": PoseSpace(
            tuple(file["axes"][...].tolist()), start, file["pivot"][...], bool(file.attrs["on_tool"])
        ),
        "features": Features(file["pattern"][...], file["basis"][...]),
        "approach": file["approach"][...],
        "references": Steps(poses, file["reference_px"][...]),
    }


def _format_1(file: h5py.File, estimator: Any) -> dict[str, Any]:
    """One point in a plane. Its fixed steps are pixels alone, whose poses the estimator knows."""
    axes = tuple("xyz".index(letter) for letter in file.attrs["plane"])
    space = PoseSpace(axes, pose_matrix(file["start"][...], file["rotation"][...]))
    pixels = file["reference_px"][...]
    poses = space.poses(estimator.predict(pixels.reshape(-1, 2))).reshape(-1, 2, 4, 4)
    return {
        "space": space,
        "features": Features(np.zeros((1, 1, 2)), np.eye(2)),
        "approach": np.zeros(6),
        "references": Steps(poses, pixels[:, :, None]),
    }
