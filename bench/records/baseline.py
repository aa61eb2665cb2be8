"""Bounds and comparison tolerances from the scatter of repeated runs."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import tomli_w
from scipy.special import stdtrit

from bench.bounds import SUFFIXES, Bound

from ._check import Check, quantity
from ._run import Run

_CONFIDENCE = 0.999
# Repeats within one hour scatter less than nights do.
_LEAST_ROOM = 0.15


def propose_bounds(runs: Sequence[Run], known: Mapping[str, Bound]) -> str:
    """A `[bounds]` table for a rig file. Of the `known` bounds only the side is used, never the value.

    Each limit is the one-sided 99.9 % prediction limit for one more run, and at least 15 % from the mean.
    Figures that are only measured and name no `better` side, such as rankings of methods, are offered as comments.
    So are those of the axis without its feed-forward.
    """
    by_name: dict[str, list[Check]] = defaultdict(list)
    for record in (record for run in runs for record in run.records):
        for name, check in record.checks.items():
            by_name[name.partition("#")[0]].append(check)
    origin = "simulated" if any(run.simulated for run in runs) else "real"
    asserted = [
        f"# From {len(runs)} repeats after a warm-up, on a {origin} rig.",
        "[bounds]  # if the rig file has this table, merge the entries into it",
    ]
    optional = ["", "# Opt-in: rankings of methods and other figures. Remove the # to assert one."]
    for name, checks in by_name.items():
        if checks[0].required or (checks[0].better and not name.startswith("unaided_")):
            asserted.append(_entry(name, checks, known.get(name)))
        elif name in known or checks[0].better:
            optional.append(f"# {_entry(name, checks, known.get(name))}")
    return "\n".join(asserted + (optional if optional[2:] else [])) + "\n"


def _entry(name: str, checks: Sequence[Check], known: Bound | None) -> str:
    values, units = np.array([check.value for check in checks]), checks[0].units
    key = tomli_w.dumps({name: 0}).rpartition(" = ")[0]
    suffixes = {
        suffix: factor for suffix, (unit, factor) in SUFFIXES.items() if unit == units and suffix != "_deg"
    }
    if len(values) < 2 or not suffixes:
        return f"# {key}: no proposal from {len(values)} values in {units!r}; give the limit in the test"
    mean, scatter = float(values.mean()), float(values.std(ddof=1))
    reach = float(stdtrit(len(values) - 1, _CONFIDENCE)) * scatter
    room = max(
        reach * math.sqrt(1 + 1 / len(values)),
        _LEAST_ROOM * abs(mean),
        *(check.resolution or 0 for check in checks),
    )
    suffix = next(
        (s for s, factor in suffixes.items() if (abs(mean) or room) >= 0.1 * factor), list(suffixes)[-1]
    )
    limits = {}
    better = checks[0].better
    if better == "higher" or (not better and known and known.lower is not None):
        # What is always positive scatters by a factor, and a limit below zero could never be missed.
        lowest = min(mean**2 / (mean + room), (1 - _LEAST_ROOM) * mean) if values.min() > 0 else mean - room
        limits[f"lower{suffix}"] = lowest / suffixes[suffix]
    if better == "lower" or (not better and (not known or known.upper is not None)):
        limits[f"upper{suffix}"] = (mean + room) / suffixes[suffix]
    limits["tolerance"] = max(reach * math.sqrt(2) / abs(mean), _LEAST_ROOM) if mean else _LEAST_ROOM
    table = ", ".join(f"{side} = {float(f'{limit:.3g}')}" for side, limit in limits.items())
    return f"{key} = {{ {table} }}  # mean {quantity(mean, units)}, scatter {quantity(scatter, units)}"
