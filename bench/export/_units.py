"""A drive's own units, and a feed-forward restated in them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bench.control.feedforward import FeedforwardModel, Region, plain_terms
from bench.errors import InputError
from bench.signals import Array


@dataclass(frozen=True)
class DriveUnits:
    """Encoder counts, counts per second, and thousandths of the rated force, as in CiA 402."""

    counts: float  # per m or rad; negative if the drive counts the other way
    rated_force: float  # N or N m; negative if the drive's positive force points the other way
    origin: float = 0.0  # the rig's position at zero counts

    def __post_init__(self) -> None:
        if not (self.counts and self.rated_force and math.isfinite(sum(vars(self).values()))):
            raise InputError(f"counts and rated force must be finite and not zero: {self}")

    @classmethod
    def of(cls, drive: Any, model: Any, rated_force: float | None = None) -> Self:
        """From a rig file's drive settings, which must be those that `model` was learnt under."""
        if drive is None or drive.driver != "cia402":
            raise InputError("the rig has no CiA 402 drive to take units from")
        if isinstance(model, FeedforwardModel) and model.datum != drive.axis.datum:
            raise InputError(f"the model's datum is {model.datum!r}, but the rig's is {drive.axis.datum!r}")
        rated_force = drive.value("rated_force_n") if rated_force is None else rated_force
        if rated_force is None or not rated_force > 0:
            raise InputError(
                "the drive's units need its rated force (object 0x6076), as a positive number: give "
                f"--rated-force, or set drive.{drive.key('rated_force_n')}"
            )
        return cls(
            drive.counts, rated_force * (-1 if drive.reverse != drive.reverse_force else 1), drive.home_offset
        )

    @property
    def permille(self) -> float:
        """Force units in one N or N m."""
        return 1000 / self.rated_force

    def from_si(self, model: FeedforwardModel) -> FeedforwardModel:
        """A table's feed-forward, restated in counts and thousandths."""
        return _rescaled(model, self.origin, self.counts, self.permille)

    def to_si(self, model: FeedforwardModel) -> FeedforwardModel:
        """The reverse of `from_si`."""
        return _rescaled(model, -self.origin * self.counts, 1 / self.counts, 1 / self.permille)


def unit_names(rotary: bool, units: DriveUnits | None) -> tuple[str, str]:
    """The units of position and of force."""
    return ("counts", "permille") if units else ("rad", "N m") if rotary else ("m", "N")


@dataclass(frozen=True)
class _Rescaled:
    """An estimator whose inputs and output are in other units."""

    estimator: Any
    origin: Array
    length: float
    force: float

    @property
    def n_features_in_(self) -> int:
        return len(self.origin)

    @property
    def input_range_(self) -> Array:
        return np.sort((self.estimator.input_range_ - self.origin) * self.length, axis=0)

    def predict(self, X: Array) -> Array:
        return np.asarray(self.estimator.predict(X / self.length + self.origin)) * self.force


def _rescaled(model: FeedforwardModel, origin: float, length: float, force: float) -> FeedforwardModel:
    """The same table's feed-forward with positions counted from `origin`, and lengths and forces multiplied."""
    old, rising = model.region, slice(None, None, 1 if length > 0 else -1)
    lowest, highest = np.sort([old.lowest[rising] * length, old.highest[rising] * length], axis=0)
    fades = old.position_fade * abs(length), old.velocity_fade * abs(length)
    shift = np.array([origin, 0.0, 0.0][: model.estimator.n_features_in_])
    region = Region((old.position[rising] - origin) * length, lowest, highest, *fades)
    terms = plain_terms(
        region, model.mass * force / length, model.delay, model.clamp * abs(force), model.cycle
    )
    return replace(
        model, terms=terms, estimator=_Rescaled(model.estimator, shift, length, force), region=region
    )
