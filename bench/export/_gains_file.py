"""gains.json and its tables: settings in SI, exactly as they are rounded for the drive that loads them."""

import io
import json
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.control.gains import ENTRIES, FORCE_SETTINGS, SETTINGS, CoggingTable, Gains, Harmonics, unit_text
from bench.errors import InputError
from bench.files import Output

from ._units import DriveUnits

KIND, FORMAT_VERSION = "gains", 1
GAINS = Output("gains")
GAINS_FILE, TABLE_FILE, CURVE_FILE, MOTEUS_FILE = (
    "gains.json",
    "cogging.csv",
    "cogging-curve.csv",
    "moteus.cfg",
)
GAINS_FILES = (GAINS_FILE, TABLE_FILE, CURVE_FILE, MOTEUS_FILE)
_MOTEUS_ENTRIES, _MOTEUS_LARGEST = 1024, 127
_DIGITS = 5  # a loop's lag must be cancelled to a ten-thousandth
_PERIOD_DIGITS = 9  # thousands of periods later, the phase must still hold
_EXACT_DIGITS = 14  # all but the dust that a change of units leaves


def write_gains(
    gains: Gains,
    folder: str | os.PathLike[str],
    *,
    entries: int | None = None,
    over: str | float | None = None,
    harmonics: int | None = None,
    origin: float | None = None,
    units: DriveUnits | None = None,
    moteus: bool = False,
    force_constant: float | None = None,
    facts: dict[str, Any] | None = None,
) -> list[Path]:
    """Write gains.json and, if there is cogging, cogging.csv and the curve that it was taken from.

    The table has `entries` (1,024) `over` "travel", "pitch", "turn" or a length, from `origin` on; or it is a list
    of `harmonics`. With `units`, cogging.csv is in whole thousandths over whole counts, and gains.json has a section in
    those units. `moteus` adds that controller's commands, in amperes by `force_constant`. `facts` join the JSON.
    """
    if harmonics is not None and (entries is not None or moteus):
        raise InputError("harmonics take the place of a table: leave out the entries, and moteus")
    if moteus and (units or entries not in (None, _MOTEUS_ENTRIES) or over not in (None, "turn")):
        raise InputError(f"moteus takes {_MOTEUS_ENTRIES} entries over a turn, in amperes, and nothing else")
    if units and gains.force_units not in ("N", "N m"):
        raise InputError(
            f"the forces are in {gains.force_units}, so the drive's units need --force-constant or "
            "--rated-force in tune"
        )
    start = origin if origin is not None else units.origin if units else 0.0
    if not math.isfinite(start):
        raise InputError("the origin must be a finite number")
    texts: dict[str, str] = {}
    if moteus or (gains.curve and (entries or over or harmonics or origin or units or not gains.cogging)):
        gains = _shaped(gains, entries, "turn" if moteus else over, harmonics, start, units)
    if moteus:
        gains, texts[MOTEUS_FILE] = _for_moteus(gains, force_constant)
    else:
        gains = _rounded(gains, units)
    texts[GAINS_FILE] = json.dumps(_document(gains, units) | (facts or {}), indent=2, allow_nan=False) + "\n"
    for name, cogging, scale in ((TABLE_FILE, gains.cogging, units), (CURVE_FILE, gains.curve, None)):
        if cogging:
            texts[name] = _csv(cogging, gains, scale)
    paths = {Path(folder) / name: text for name, text in texts.items()}
    stale = [path for name in GAINS_FILES if (path := Path(folder) / name) not in paths]
    GAINS.check(*paths, *stale)
    for path in stale:  # ours, and would pass for a part of the new settings
        path.unlink(missing_ok=True)
    return [GAINS.write(path, text) for path, text in paths.items()]


def _shaped(
    gains: Gains,
    entries: int | None,
    over: Any,
    harmonics: int | None,
    start: float,
    units: DriveUnits | None,
) -> Gains:
    period = gains.period(over, (entries or ENTRIES) if harmonics is None else 8 * harmonics)
    curve: Any = gains.curve
    if units and units.counts < 0:  # the entries follow the drive's counts
        period, curve = (
            period and -period,
            CoggingTable(curve.positions[-1], -curve.step, curve.values[::-1], False),
        )
    if harmonics is not None:
        return replace(gains, cogging=curve.harmonics(harmonics, period, start))
    if units:
        return replace(gains, cogging=_on_counts(curve, entries, period, start, units))
    return replace(gains, cogging=curve.resampled(ENTRIES if entries is None else entries, period, start))


def _on_counts(
    curve: CoggingTable, entries: int | None, period: float | None, start: float, units: DriveUnits
) -> CoggingTable:
    """The table from a whole count on, with at most one entry a count.

    Over the travel its step is whole too, so it may reach past the curve's end. A table that repeats keeps its
    period: a step that was rounded would put it further out of phase with each one.
    """
    most = math.floor(round(abs((period or curve.length) * units.counts), 6)) + (not period)
    entries = min(ENTRIES, most) if entries is None else entries
    if entries > most:
        raise InputError(f"the table would have more entries than encoder counts: take at most {most:,}")
    first = round(((start if period else curve.start) - units.origin) * units.counts)
    start = units.origin + first / units.counts
    if not period and entries > 1:
        length = math.ceil((most - 1) / (entries - 1)) * (entries - 1) / units.counts
        positions, step = np.linspace(start, start + length, len(curve.values), retstep=True)
        curve = CoggingTable(start, float(step), curve(positions), False)
    return curve.resampled(entries, period, start)


def _significant(value: float, digits: int = _DIGITS) -> float:
    return float(f"{value:.{digits}g}") + 0.0


def _to_drive(name: str, units: DriveUnits) -> float:
    """The factor from SI. Friction opposes the drive's own speed, whichever way that counts."""
    force, length, _ = SETTINGS[name]
    factor = units.permille**force * units.counts**length
    return (
        factor * math.copysign(1, units.counts)
        if name in ("coulomb", "turning_speed", "cogging_period")
        else factor
    )


def _rounded_forces(values: Any, units: DriveUnits | None) -> Any:
    if units:
        return np.round(values * units.permille) / units.permille + 0.0
    return np.round(values, 3 - math.floor(math.log10(np.abs(values).max() or 1.0))) + 0.0


def _rounded(gains: Gains, units: DriveUnits | None) -> Gains:
    values = {}
    for name, value in gains.values.items():
        factor = _to_drive(name, units) if units else 1.0
        whole = units and SETTINGS[name] == (1, 0, 0)
        digits = _PERIOD_DIGITS if name == "cogging_period" else _DIGITS
        held = round(value * factor) if whole else _significant(value * factor, digits)
        values[name] = _significant(held / factor, _EXACT_DIGITS)
    cogging = gains.cogging
    if isinstance(cogging, CoggingTable):
        cogging = replace(cogging, values=_rounded_forces(cogging.values, units))
    elif cogging:
        sizes, phases = _rounded_forces(cogging.amplitudes, units), np.round(cogging.phases, 4)
        cogging = replace(cogging, amplitudes=sizes, phases=phases)
    return replace(gains, values=values, cogging=cogging)


def _for_moteus(gains: Gains, force_constant: float | None) -> tuple[Gains, str]:
    """Signed bytes times one scale in amperes, as lines for the controller's console."""
    per_ampere = 1.0 if gains.force_units == "A" else force_constant
    if gains.force_units not in ("A", "N m") or not per_ampere or not math.isfinite(per_ampere):
        raise InputError("moteus takes amperes: give --force-constant in N m/A, or tune from a current")
    table: Any = gains.cogging
    scale = _significant(np.abs(table.values / per_ampere).max() / _MOTEUS_LARGEST) or 1.0
    steps = np.round(table.values / per_ampere / scale).astype(int)
    lines = [f"conf set motor.cogging_dq_comp.{index} {step}\n" for index, step in enumerate(steps)]
    loaded = replace(_rounded(gains, None), cogging=replace(table, values=steps * scale * per_ampere))
    return loaded, "".join([f"conf set motor.cogging_dq_scale {scale!r}\n", *lines])


def _document(gains: Gains, units: DriveUnits | None) -> dict[str, Any]:
    foreign = [
        name for name in FORCE_SETTINGS if gains.force_units not in ("N", "N m") and name in gains.values
    ]
    values = {name: None if name in foreign else gains.values.get(name) for name in SETTINGS}
    document: dict[str, Any] = {
        "written_by": GAINS.mark,
        "kind": KIND,
        "format_version": FORMAT_VERSION,
        **values,
    }
    document |= {
        "uncertainty": {name: _significant(error, 2) for name, error in gains.errors.items()},
        "units": {name: gains.units(name) for name in SETTINGS if name in gains.values},
        "not_shown": dict(gains.unseen)
        | dict.fromkeys(foreign, f"the force is in {gains.force_units}: see in_logged_units"),
        "position_units": gains.position_units,
        "force_units": gains.force_units,
        "datum": gains.datum,
        "force_offset": gains.force_offset,
    }
    if foreign:
        document["in_logged_units"] = {name: gains.values[name] for name in foreign}
    if units:
        document["in_drive_units"] = {
            name: {
                "value": _significant(value * _to_drive(name, units), _PERIOD_DIGITS),
                "uncertainty": _significant(abs(gains.errors[name] * _to_drive(name, units)), 2)
                if name in gains.errors
                else None,
                "units": unit_text(SETTINGS[name], "permille", "counts"),
            }
            for name, value in gains.values.items()
        } | {
            name: {"value": value, "uncertainty": None, "units": "counts"}
            for name, value in _table_place(gains.cogging, units).items()
        }
    if gains.cogging:
        document["cogging"] = {
            name: np.asarray(value).tolist() for name, value in vars(gains.cogging).items()
        }
    return document


def _table_place(cogging: CoggingTable | Harmonics | None, units: DriveUnits | None) -> dict[str, float]:
    """Where the table starts, and after how far it repeats or else how far its entries are apart."""
    if cogging is None:
        return {}
    origin, scale = (units.origin, units.counts) if units else (0.0, 1.0)
    if isinstance(cogging, Harmonics):
        name, size = "table_period", cogging.period
    else:
        name, size = ("table_period", cogging.length) if cogging.periodic else ("table_step", cogging.step)
    place = {"table_start": (cogging.start - origin) * scale, name: size * scale}
    return {name: round(value, 4 if units else 12) + 0.0 for name, value in place.items()}


def describe_gains(gains: Gains, units: DriveUnits | None = None) -> str:
    """What to enter in the drive, as lines: the settings that are commanded, and where the table lies."""
    rows = {
        name: f"{value * _to_drive(name, units) + 0.0:.{_DIGITS}g} {unit_text(SETTINGS[name], 'permille', 'counts')}"
        if units
        else f"{value:.{_DIGITS}g} {gains.units(name)}"
        for name, value in gains.values.items()
        if name not in ("mass", "viscous", "cogging_period")
    }
    if isinstance(gains.cogging, CoggingTable):
        rows["table_entries"] = str(len(gains.cogging.values))
    for name, value in _table_place(gains.cogging, units).items():
        rows[name] = f"{value:.12g} {'counts' if units else gains.position_units}"
    return "\n".join(f"  {name:26}{text}" for name, text in rows.items())


def _csv(cogging: CoggingTable | Harmonics, gains: Gains, units: DriveUnits | None) -> str:
    force, scale = ("permille", units.permille) if units else (gains.force_units, 1.0)
    if isinstance(cogging, Harmonics):
        header = f"order,amplitude [{force}],phase [rad]"
        columns = [cogging.orders, cogging.amplitudes * scale, cogging.phases]
    else:
        header = f"position [{'counts' if units else gains.position_units}],force [{force}]"
        positions = (
            np.round((cogging.positions - units.origin) * units.counts) if units else cogging.positions
        )
        columns = [positions, cogging.values * scale]
    text = io.StringIO()
    np.savetxt(
        text,
        np.column_stack(columns) + 0.0,
        ["%.12g"] + ["%.6g"] * (len(columns) - 1),
        ",",
        header=header,
        comments="",
    )
    return text.getvalue()
