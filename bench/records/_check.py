"""A measured value with its limits and verdict."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bench.bounds import Bound
from bench.units import prefix_for


@dataclass(frozen=True)
class Check:
    """`required` tells a check, which fails without a bound, from a figure that is only measured.

    `better` is "lower" or "higher" for a figure whose good side is known without a bound. A change of
    less than `resolution` means nothing. `condition` says how the figure is stated, such as its window.
    """

    name: str
    value: float
    units: str
    passed: bool
    lower: float | None = None
    upper: float | None = None
    tolerance: float | None = None
    required: bool = True
    better: str | None = None
    resolution: float | None = None
    condition: str | None = None

    @property
    def bounded(self) -> bool:
        """Whether it has a limit on either side."""
        return self.lower is not None or self.upper is not None

    @property
    def margin(self) -> float | None:
        """The distance to the nearer limit, as a fraction of that limit. Negative outside; None if unbounded."""
        gaps = [
            sign * (limit - self.value) / (abs(limit) or 1.0)
            for sign, limit in ((-1, self.lower), (1, self.upper))
            if limit is not None
        ]
        return min(gaps, default=None)

    @property
    def value_text(self) -> str:
        """The value with its unit, such as "0.35 um"."""
        return self._text(self.value)

    @property
    def bound_text(self) -> str:
        """The limits, such as "<= 1.5 um"; empty without any."""
        limits = ((">=", self.lower), ("<=", self.upper))
        return ", ".join(f"{sign} {self._text(limit)}" for sign, limit in limits if limit is not None)

    def _text(self, value: float) -> str:
        """A phase is shown in degrees, and a zero in the unit of the figure's resolution."""
        if self.units == "rad" and self.name.partition("#")[0].endswith("phase_margin"):
            return quantity(math.degrees(value), "deg")
        if value == 0 and self.resolution:
            return " ".join(["0", *quantity(self.resolution, self.units).split()[1:]])
        return quantity(value, self.units)


def quantity(value: float, units: str) -> str:
    """A value as an engineer would write it: 3.5e-07 m is "0.35 um"."""
    factor, prefix = 1.0, ""
    if units in ("m", "rad", "s") and value and math.isfinite(value):
        factor, prefix = prefix_for(10 * abs(value))
    number = f"{float(f'{value / factor:.4g}'):g}"
    return number if units == "1" else f"{number} {prefix}{units}"


def explain_misses(checks: Iterable[Check]) -> str:
    """Why these checks failed; empty if none did."""
    return "; ".join(_explain(check) for check in checks if not check.passed)


def _explain(check: Check) -> str:
    if not math.isfinite(check.value):
        return f"{check.name} has no finite value"
    if not check.bounded:
        advice = "add one under [bounds]; `servobench baseline` proposes it"
        return f"{check.name} is {check.value_text}, but the rig file gives it no bound: {advice}"
    return f"{check.name} is {check.value_text}, outside its bound ({check.bound_text})"


def judge(name: str, values: ArrayLike | None, bound: Bound, required: bool) -> Check:
    """Hold every value against the bound and keep the worst. NaN, infinity and no values at all fail."""
    flat: np.ndarray = np.ma.filled(
        np.ma.asarray(np.nan if values is None else values, dtype=float), np.nan
    ).ravel()
    lower = -math.inf if bound.lower is None else bound.lower
    upper = math.inf if bound.upper is None else bound.upper
    if not flat.size:
        value = math.nan
    elif not np.isfinite(flat).all():
        value = float(flat[~np.isfinite(flat)][0])
    elif bound.lower is None:
        value = float(flat.max())
    else:
        value = float(flat[np.argmin(np.minimum(flat - lower, upper - flat))])
    bounded = bound.lower is not None or bound.upper is not None
    passed = math.isfinite(value) and lower <= value <= upper and (bounded or not required)
    return Check(name, value, bound.units, passed, bound.lower, bound.upper, bound.tolerance, required)
