"""Commissioning an axis behind the wire, with its force channel set up rightly or wrongly."""

import tempfile
import tomllib
from pathlib import Path

from bench.errors import RigUnavailable, SafetyStop
from bench.records import Recorder
from bench.rig import Session, load_rig, rig_from_tables
from bench.rig._commission_axis import commission_axis
from bench.rig._tables import merge
from sim_plants.motor import draw_axis

_NO_READING, _NO_OFFSET = {"missing": ["6077"]}, {"missing": ["60B2"]}
# Keys of `[plant.drive]`, and what the refusal must say. None is a sound drive, which must pass.
SET_UPS = {
    "sound": ({}, None),
    "sound, no reading": (_NO_READING, None),
    "sound, no offset": (_NO_OFFSET, None),
    "force reversed": ({"reverse_force": True}, "reverse_force"),
    "offset reversed": ({"force_offset_factor": -1.0}, "force_offset_factor"),
    "reading reversed": ({"reverse_force": True, "force_offset_factor": -1.0}, "reverse_force"),
    "force reversed, no reading": (_NO_READING | {"reverse_force": True}, "the wrong way"),
    "force reversed, no offset": (_NO_OFFSET | {"reverse_force": True}, "reverse_force"),
    "unit x 10": ({"force_factor": 10.0}, "force unit"),
    "unit / 10": ({"force_factor": 0.1}, "force unit"),
    "offset x 4": ({"force_offset_factor": 4.0}, "force_offset_factor"),
    "offset / 4": ({"force_offset_factor": 0.25}, "force_offset_factor"),
}


def commissioned(axis, cycle, set_up="sound"):
    """The facts, or the error. `axis` is a packaged rig's name, such a name and a seed, or a seed to draw from."""
    name, seed = axis if isinstance(axis, tuple) else (axis, 0)
    tables = tomllib.loads(load_rig(name).text) if isinstance(name, str) else draw_axis(name)
    own = {
        "drive": {"cycle_s": cycle},
        "operator": {"driver": "console"},
        "plant": {"drive": SET_UPS[set_up][0]},
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        Session(rig_from_tables(merge(tables, own)), seed) as session,
    ):
        session.expects_faults = True
        drive, record = session.device("drive", home=False), Recorder(Path(folder), "commission")
        try:
            return commission_axis(drive, session.device("operator"), record)
        except (RigUnavailable, SafetyStop) as error:
            return error
