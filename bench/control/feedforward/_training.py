"""What training leaves behind: its passes, the terms fitted on them, and what was identified on the way."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.devices import Axis
from bench.signals import Array, Signal

from ..loop import Response
from ._model import FeedforwardModel
from ._passes import Pass
from ._region import Region
from ._samples import SOUND, Samples, needed_force, rows_beyond
from ._terms import FRICTION_FIELDS, Terms
from ._waves import pitch_of

_MEMORY = 0.1  # of the friction that turns with the speed: less than this is no memory to speak of
_SLIDING = 0.2  # of the top speed
# All but the mass and what a position offset needs: the terms that the paper leaves to its learner.
LOADS = (
    "damping",
    "constant", "snap", "spring", *FRICTION_FIELDS, "play_widths", "dahl_widths", "turning_speeds",
    "table", "table_cells", "wavenumbers", "waves", "swell", "ripple",
)  # fmt: skip


@dataclass(frozen=True)
class Choice:
    """The outcome of validation on the rig."""

    model: FeedforwardModel
    name: str  # of the candidate
    learner: str  # the `repr` of the learner that was tried
    estimator: Any  # that learner, fitted
    errors: Mapping[
        str, float
    ]  # of each candidate: the geometric mean of its RMS on brisk and on gentle moves


@dataclass(frozen=True)
class Training:
    """The result of `collect_feedforward` or `fit_passes`, which `fit_feedforward` turns into a model.

    `mass` and `delay` are NaN unless they were identified, and `notes` say what the data could not resolve.
    """

    axis: Axis
    response: Response
    passes: Sequence[Pass]
    known: Terms
    classic_terms: Terms
    mass: float
    delay: float  # a command's force acts this long after its position is due
    notes: tuple[str, ...] = ()
    curve: Array = field(default_factory=lambda: np.zeros((0, 2)))  # rig time and RMS error of each pass
    rig_time: float = 0.0
    iterated: Sequence[Array] = ()  # each pass's force, where the paper's iteration has learnt it
    choice: Choice | None = None
    last_start: tuple[Terms, float] | None = None  # the terms and mass from which `known` was refined

    @property
    def pitch(self) -> float:
        """The period of cogging, or NaN if none was found."""
        return pitch_of(self.known)

    @property
    def classic(self) -> FeedforwardModel:
        """The best that a drive's own settings can do."""
        return self.model(self.classic_terms)

    def model(self, terms: Terms) -> FeedforwardModel:
        """These terms alone as a feed-forward for this axis."""
        return FeedforwardModel(terms, self.axis.rotary, self.axis.datum, self.region)

    @cached_property
    def needed(self) -> Sequence[Array]:
        """The whole load along each pass."""
        return self.iterated or [needed_force(self.known, one, self.response) for one in self.passes]

    @cached_property
    def rows(self) -> Samples:
        """The force beyond mass times acceleration at every usable sample, against all three states."""
        base = self.known.without(LOADS if self.known.has_offset else (*LOADS, "viscous"))
        return rows_beyond(base, self.passes, self.needed, self.axis)

    def rows_of(self, chosen: Iterable[int], base: Terms) -> Samples:
        """The force beyond these terms at every usable sample of the chosen passes."""
        passes, needed = zip(*((self.passes[i], self.needed[i]) for i in chosen), strict=True)
        return rows_beyond(base, passes, needed, self.axis)

    def samples(self, inputs: int = 2) -> Samples:
        """The paper's learning task: the force beyond mass times acceleration, averaged in small cells."""
        return self.rows.cells(inputs)

    def remainder(self, inputs: int = 2, passes: slice | NDArray[np.intp] = slice(None)) -> Samples:
        """The same for the force that all the known terms leave, on these of the passes."""
        rows = self.rows_of(np.arange(len(self.passes))[passes], self.known)
        if self.known["play"].sum() + self.known["dahl"].sum() < _MEMORY * abs(self.known["turning"].sum()):
            return rows.cells(inputs)
        # Near rest, what is left depends on how the axis came there, and on no state that a learner sees.
        sliding = np.minimum(np.abs(rows.X[:, 1]) / (_SLIDING * self.known["top_speed"]), 1) ** 2
        return replace(rows, y=rows.y * sliding).cells(inputs)

    @cached_property
    def region(self) -> Region:
        """The positions and velocities that sound samples cover."""
        return Region.around(*self.rows.X[self.rows.weight > SOUND, :2].T)

    def signals(self) -> dict[str, Signal]:
        """The states that were measured, and the raw signals of all passes, end to end."""
        units = self.axis.force_units if self.axis.force_offset else "1"
        tables = [
            one.trial.signals()
            | {
                "pass": Signal(np.full(len(needed), index, np.int16), "1"),
                "needed": Signal(needed, units),
                "usable": Signal(one.usable, "1"),
            }
            for index, (one, needed) in enumerate(zip(self.passes, self.needed, strict=True))
        ]
        length, (position, velocity) = self.axis.position_units, self.samples().X.T
        covered = {"position": Signal(position, length), "velocity": Signal(velocity, f"{length}/s")}
        return covered | {
            f"passes/{name}": Signal(np.concatenate([table[name].values for table in tables]), signal.units)
            for name, signal in tables[0].items()
        }

    def learning_curve(self) -> dict[str, Signal]:
        """Each pass's RMS error against the rig time, for a record."""
        time, error = self.curve.T
        return {"rig_time": Signal(time, "s"), "rms_error": Signal(error, self.axis.position_units)}

    def identified(self) -> dict[str, Signal]:
        """Mass, delay and pitch, as far as the data show them."""
        facts = {
            "moving_mass": Signal(self.mass, "kg m^2" if self.axis.rotary else "kg"),
            "command_delay": Signal(self.delay, "s"),
            "cogging_period": Signal(self.pitch, self.axis.position_units),
        }
        return {name: fact for name, fact in facts.items() if math.isfinite(float(fact.values))}  # type: ignore[arg-type]
