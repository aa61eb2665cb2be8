"""Reading gains.json, which a user may have edited, and the curve beside it."""

import json
import math
import os
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bench.control.gains import SETTINGS, CoggingTable, Gains, Harmonics
from bench.errors import RecordError

from ._gains_file import CURVE_FILE, GAINS_FILE

_MOST_BYTES = 20_000_000


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, strict=True)


class _SavedTable(_Strict):
    start: float
    step: float
    values: Annotated[list[float], Field(min_length=2)]
    periodic: bool


class _SavedHarmonics(_Strict):
    start: float
    period: float
    orders: list[int]
    amplitudes: list[float]
    phases: list[float]


class _SavedGains(_Strict):
    model_config = ConfigDict(extra="allow")

    kind: Literal["gains"]
    format_version: Literal[1]
    position_units: Literal["m", "rad"]
    force_units: str
    datum: str = ""
    force_offset: bool = True
    uncertainty: dict[str, float] = {}
    not_shown: dict[str, str] = {}
    in_logged_units: dict[str, float] = {}
    cogging: _SavedTable | _SavedHarmonics | None = None


def load_gains(path: str | os.PathLike[str]) -> Gains:
    """The settings in a gains.json, as they stand there: they are the user's to edit. Raises `RecordError`."""
    path = Path(path) / GAINS_FILE if Path(path).is_dir() else Path(path)
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        raise RecordError(f"{path}: no such file, or one too large to be a {GAINS_FILE}")
    try:
        saved = _SavedGains.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        raise RecordError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise RecordError(f"{path} is not JSON: {error}") from None
    given = (saved.model_extra or {}) | saved.in_logged_units
    if absent := [name for name in SETTINGS if name not in given]:
        raise RecordError(f"{path}: {absent[0]} is missing. Write null for a setting that is not used")
    values = {name: given[name] for name in SETTINGS if given[name] is not None}
    for name, value in values.items():
        if (
            type(value) not in (int, float)
            or not math.isfinite(value)
            or (name == "turning_speed" and value < 0)
        ):
            raise RecordError(f"{path}: {name} cannot be {value!r}")
    unseen = {name: why for name, why in saved.not_shown.items() if name not in values}
    cogging, curve = _cogging(saved.cogging, path), _curve(path.with_name(CURVE_FILE))
    rotary = saved.position_units == "rad"
    return Gains(
        rotary,
        saved.force_units,
        values,
        saved.uncertainty,
        unseen,
        cogging,
        curve,
        saved.datum,
        saved.force_offset,
    )


def _cogging(saved: _SavedTable | _SavedHarmonics | None, path: Path) -> CoggingTable | Harmonics | None:
    if isinstance(saved, _SavedTable) and saved.step:
        return CoggingTable(saved.start, saved.step, np.array(saved.values), saved.periodic)
    if isinstance(saved, _SavedHarmonics) and saved.period:
        lists = saved.orders, saved.amplitudes, saved.phases
        if len(saved.orders) == len(saved.amplitudes) == len(saved.phases):
            return Harmonics(saved.start, saved.period, *(np.array(one) for one in lists))
    if saved:
        raise RecordError(f"{path}: the cogging has a length of zero, or lists of unequal length")
    return None


def _curve(path: Path) -> CoggingTable | None:
    if not path.is_file():
        return None
    from bench.records.logs import read_table

    table = read_table(path)
    position, force = table.column("position").values, table.column("force").values
    step = (position[-1] - position[0]) / max(len(position) - 1, 1)
    if not (step and np.isfinite(force).all() and np.allclose(np.diff(position), step, rtol=0.01, atol=0)):
        raise RecordError(
            f"{path} has been changed: its positions are not evenly spaced, or a force is missing"
        )
    return CoggingTable(float(position[0]), float(step), force, False)
