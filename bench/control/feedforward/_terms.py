"""The known terms of a feed-forward: their names, sizes and units. `_law.py` says what each does."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench.signals import Array

PLAYS, DAHLS, TURNS = 24, 12, 12  # friction elements of each kind
SPEED_CELLS = 16
CELLS = 32  # of the splines for what varies slowly along the travel
TABLE_CELLS = 512  # at most
WAVES, SWELLING = 12, 3  # waves of cogging, and how many of them may vary along the travel
LAGS = 11  # first-order filters that shape the position offset

# Each field's shape and units. L is the unit of position, and F that of force.
FIELDS: dict[str, tuple[tuple[int, ...], str]] = {
    "cycle": ((), "s"),
    "delay": ((), "s"),
    "clamp": ((), "F"),
    "largest_offset": ((), "L"),
    "sends_force": ((), "1"),
    "top_speed": ((), "L/s"),
    "span": ((2,), "L"),
    "wrap": ((), "L"),
    "constant": ((), "F"),
    "viscous": ((), "F s/L"),
    "mass": ((), "F s^2/L"),
    "jerk": ((), "F s^3/L"),
    "snap": ((2,), "F s^3/L"),
    "spring_frequency": ((), "rad/s"),
    "spring_damping": ((), "1"),
    "spring": ((2,), "F s^2/L"),
    "play_widths": ((PLAYS,), "L"),
    "play": ((PLAYS,), "F"),
    "dahl_widths": ((DAHLS,), "L"),
    "dahl": ((DAHLS,), "F"),
    "dither": ((), "L/s"),
    "damping": ((DAHLS,), "F s/L"),
    "turning_speeds": ((TURNS,), "L/s"),
    "turning": ((TURNS,), "F"),
    "stribeck": ((TURNS,), "F"),
    "over_speed": ((SPEED_CELLS + 1,), "1"),
    "over_travel": ((CELLS + 3,), "1"),
    "table_cells": ((), "1"),
    "table": ((TABLE_CELLS + 3,), "F"),
    "wavenumbers": ((WAVES,), "rad/L"),
    "waves": ((WAVES, 2), "F"),
    "swell": ((SWELLING, CELLS + 3, 2), "F"),
    "ripple": ((WAVES, 4), "1"),
    "lags": ((LAGS,), "1"),
    "lag_velocity": ((LAGS,), "s"),
    "lag_acceleration": ((LAGS,), "s^2"),
    "lag_jerk": ((LAGS,), "s^3"),
    "lag_load": ((LAGS,), "L/F"),
}
RECORD = np.dtype([(name, float, shape) for name, (shape, _) in FIELDS.items()])
OFFSET_FIELDS = ("lag_velocity", "lag_acceleration", "lag_jerk", "lag_load")
FRICTION_FIELDS = ("play", "dahl", "turning", "stribeck")


class Terms:
    """The numbers of a feed-forward's known terms, read by name. Whatever is not given is zero, and unused."""

    def __init__(self, **values: ArrayLike) -> None:
        self.record = np.zeros(1, RECORD)
        for name, value in values.items():
            self.record[name] = value

    def __getitem__(self, name: str) -> Any:
        value = self.record[name][0]
        return value.copy() if value.ndim else float(value)

    def __or__(self, values: dict[str, Any]) -> "Terms":
        """A copy with these fields replaced."""
        changed = Terms()
        changed.flat[:] = self.flat
        for name, value in values.items():
            changed.record[name] = value
        return changed

    def without(self, names: Iterable[str]) -> "Terms":
        """A copy with these fields set to zero."""
        return self | dict.fromkeys(names, 0.0)

    @property
    def flat(self) -> Array:
        """All numbers in one row, which `indices` points into."""
        return self.record.view(float)

    def with_values(self, where: NDArray[np.intp], values: Array) -> "Terms":
        """A copy with these values at these places of `flat`."""
        changed = self | {}
        changed.flat[where] = values
        return changed

    @property
    def has_offset(self) -> bool:
        """Whether it commands a position offset."""
        return any(self[name].any() for name in OFFSET_FIELDS)

    @property
    def has_memory(self) -> bool:
        """Whether the force depends on the motion so far."""
        return any(self[name].any() for name in ("play", "dahl", "damping", "spring"))


def indices(name: str) -> NDArray[np.intp]:
    """Where a field stands in `Terms.flat`, in the field's own shape."""
    shape, start = FIELDS[name][0], RECORD.fields[name][1] // 8  # type: ignore[index]
    return start + np.arange(int(np.prod(shape))).reshape(shape or 1)
