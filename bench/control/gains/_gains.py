"""The settings of a drive's own feed-forward, and the command that they give."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from bench.devices import Axis, Command, Reference
from bench.errors import InputError
from bench.signals import Array

from ._cogging import CoggingTable, Harmonics

# Each setting's unit, as powers of force, length and time.
SETTINGS = {
    "mass": (1, -1, 2),
    "viscous": (1, -1, 1),
    "coulomb": (1, 0, 0),
    "acceleration_feedforward": (1, -1, 2),
    "viscous_feedforward": (1, -1, 1),
    "turning_speed": (0, 1, -1),
    "constant": (1, 0, 0),
    "velocity_feedforward": (0, 0, 1),
    "acceleration_offset": (0, 0, 2),
    "look_ahead": (0, 0, 1),
    "cogging_period": (0, 1, 0),
}
FORCE_SETTINGS = tuple(name for name, (force, _, _) in SETTINGS.items() if force)
ENTRIES = 1024
_ENTRIES_A_PITCH = 16  # a table over the travel with fewer loses the ripple's harmonics
_WITHIN_A_CYCLE = (np.arange(8) + 0.5) / 8 - 0.5


@dataclass(frozen=True)
class Gains:
    """With x, v and a the desired motion, the force's taken `look_ahead` later:

        force  = acceleration_feedforward a + viscous_feedforward v + coulomb tanh(v / turning_speed)
             + constant + cogging(x)
        offset = velocity_feedforward v + acceleration_offset a,  added to the target position

    `mass`, `viscous` and `cogging_period` describe the axis, and are not commanded. The two feed-forwards
    differ from them by what the drive's own loop already pushes. A setting that is missing from `values` is not used,
    and `unseen` may say why. `errors` are standard errors. `curve` is the cogging before it was tabulated.
    """

    rotary: bool
    force_units: str  # N or N m, unless a log had another
    values: Mapping[str, float]
    errors: Mapping[str, float] = field(default_factory=dict)
    unseen: Mapping[str, str] = field(default_factory=dict)
    cogging: CoggingTable | Harmonics | None = None
    curve: CoggingTable | None = None
    datum: str = ""  # as `Axis.datum`; "" if it is not known
    force_offset: bool = True  # if not, the forces are for information too
    clamp: float = math.inf

    @property
    def position_units(self) -> str:
        """m or rad."""
        return "rad" if self.rotary else "m"

    @property
    def sends_force(self) -> bool:
        """Whether the settings command a force, and not only an offset on the target."""
        used = self.cogging is not None or any(self.values.get(name) for name in FORCE_SETTINGS[2:])
        return used and self.force_offset

    def units(self, name: str) -> str:
        """Those of a setting."""
        force, _, time = SETTINGS[name]
        if (force, time) == (1, 2) and self.force_units in ("N", "N m"):
            return "kg m^2" if self.rotary else "kg"
        return unit_text(SETTINGS[name], self.force_units, self.position_units)

    def described(self) -> list[tuple[str, str, str]]:
        """Each setting's name, its value with uncertainty and unit, and why it has none."""
        rows = []
        for name in SETTINGS:
            if name in self.values:
                number = with_error(self.values[name], self.errors.get(name, 0.0))
                rows.append((name, f"{number} {self.units(name)}", ""))
            elif name in self.unseen:
                rows.append((name, "", self.unseen[name]))
        return rows

    def period(self, over: str | float | None, entries: int) -> float | None:
        """The length of a table over "turn", "pitch" or a number; None for "travel". None chooses."""
        if self.curve is None:
            raise InputError(
                f"there is no cogging to tabulate: {self.unseen.get('cogging', 'none was found')}"
            )
        pitch, travel = self.values.get("cogging_period"), abs(self.curve.length)
        if over is None:
            over = "turn" if self.rotary and travel >= 0.99 * 2 * math.pi else "travel"
            covered = 2 * math.pi if over == "turn" else travel
            over = "pitch" if pitch and entries < _ENTRIES_A_PITCH * covered / pitch else over
        if over == "turn" and not self.rotary:
            raise InputError(
                "a linear axis has no turn. For a screw, give its lead in m as the table's length"
            )
        if over == "pitch" and not pitch:
            raise InputError("no pitch was found in the cogging. Give the table's length, or take the travel")
        if isinstance(over, str):
            if over not in ("travel", "pitch", "turn"):
                raise InputError(f"a table is over the travel, a pitch, a turn or a length, not {over!r}")
            return {"travel": None, "pitch": pitch, "turn": 2 * math.pi}[over]
        if not 0 < over < math.inf:
            raise InputError(f"a table's length must be positive, not {over:g}")
        return over

    def tabulated(self, entries: int = ENTRIES, over: str | float | None = None) -> "Gains":
        """With a cogging table of so many entries, if there is cogging."""
        if self.curve is None:
            return self
        return replace(self, cogging=self.curve.resampled(entries, self.period(over, entries)))

    def command(self, reference: Reference, turns: ArrayLike = ()) -> Command:
        """Both offsets for each sample. The settings have no memory, so `turns` do not matter."""
        terms = self.terms(reference)
        offset = sum(self.values.get(name, 0.0) * terms[name] for name in terms if name not in FORCE_SETTINGS)
        if not self.sends_force:
            return Command(np.zeros(len(reference.position)), np.asarray(offset))
        force = sum(self.values.get(name, 0.0) * terms[name] for name in terms if name in FORCE_SETTINGS)
        return Command(
            np.clip(force + self.cogging_force(reference), -self.clamp, self.clamp), np.asarray(offset)
        )

    def terms(self, reference: Reference) -> dict[str, Array]:
        """What each gain multiplies."""
        _, speed, acceleration = self._ahead(reference)
        turning = self.values.get("turning_speed")
        return {
            "acceleration_feedforward": acceleration,
            "viscous_feedforward": speed,
            "coulomb": np.tanh(speed / turning) if turning else np.sign(speed),
            "constant": np.ones(len(speed)),
            "velocity_feedforward": reference.velocity,
            "acceleration_offset": reference.acceleration,
        }

    def cogging_force(self, reference: Reference) -> Array:
        """A drive looks its table up many times a cycle. One force a cycle can only be their mean."""
        position, speed, _ = self._ahead(reference)
        if (cogging := self.cogging) is None:
            return np.zeros(len(position))
        return np.mean(
            [cogging(position + speed * reference.cycle * share) for share in _WITHIN_A_CYCLE], axis=0
        )

    def _ahead(self, reference: Reference) -> list[Array]:
        time, ahead = reference.time, self.values.get("look_ahead", 0.0)
        motion = (reference.position, reference.velocity, reference.acceleration)
        return [np.interp(time + ahead, time, part) for part in motion]

    def for_axis(self, axis: Axis, clamp: float) -> "Gains":
        """The settings with their force limited to `clamp`. Raises `InputError` if they are for another axis."""
        if self.rotary != axis.rotary:
            problem = f"they are in {self.position_units}, and the rig in {axis.position_units}"
        elif self.cogging and self.datum not in ("", axis.datum):
            problem = f"their table has the homing datum {self.datum!r}, and the rig {axis.datum!r}"
        elif self.sends_force and not axis.force_offset:
            problem = "they command a force, and the rig has force_offset = false"
        elif self.sends_force and self.force_units != axis.force_units:
            problem = f"their forces are in {self.force_units}. Tune with --force-constant or --rated-force"
        else:
            return replace(self, clamp=clamp)
        raise InputError(f"the settings cannot run on this rig: {problem}")


def with_error(value: float, error: float) -> str:
    """A value to the second digit of its standard error, as "7.37 +- 0.12"; without one, to five digits."""
    if not 0 < error < math.inf:
        return f"{value:.5g}"
    places = 1 - math.floor(math.log10(error))
    return f"{round(value, places) + 0.0:.7g} +- {round(error, places):g}"


def unit_text(powers: tuple[int, int, int], force: str, length: str) -> str:
    """The unit with these powers of force, length and time, as "N s/m"."""
    factors = list(zip((force, length, "s"), powers, strict=True))
    above = " ".join(name + "^2" * (power == 2) for name, power in factors if power > 0)
    return above + "".join(f"/{name}" for name, power in factors if power < 0)
