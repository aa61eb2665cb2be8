"""A training pass, and the error that a set of terms leaves of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from bench.devices import Reference, Trial
from bench.signals import Array

from ..loop import Mask, Response, Spectrum, bridge, low_pass
from ..motion import RECOVERY_S, jerk_of, widen_gaps
from . import _law
from ._terms import Terms

_FILTER_REACH_S = 0.04  # how far a zero-phase filter spreads a gap or an end
_DOUBT_S = 0.2  # the stretch over which an error casts doubt on a sample
_LONG_DWELL_S = 0.4
_NOISE = 2  # times the best pass's RMS error, or the encoder's step, covers most of the noise
_WORKS = 1 / 3  # of the first pass's error, which has no feed-forward
# The responses misjudge a share of any error. So a sample's weight is halved at this many times the best pass's
# error, or at half as many times a typical later pass's if that is more.
_TOLERATED = 8


@dataclass(frozen=True)
class Pass:
    """One training trial, with what every fit needs of it."""

    trial: Trial
    turns: Array  # where the axis had reversed before it
    desired: Array  # rows of position, velocity, acceleration and jerk
    error: Array  # bridged over gaps
    slower: Array  # the error's rate, within the learning band
    unaided: Array  # the error plus what the command moved
    usable: Mask
    doubt: Array  # the RMS error around each sample
    ignored: float = 0.0  # so much of the error is taken for noise, and not for where the loads acted

    @classmethod
    def of(cls, trial: Trial, response: Response, turns: Array | None = None) -> "Pass":
        """Without `turns`, friction is taken to start from rest."""
        cycle = response.cycle
        # As the drive has the model see it.
        reference = Reference.through(trial.reference.position, cycle)
        desired = np.array(
            [reference.position, reference.velocity, reference.acceleration, jerk_of(reference)]
        )
        reach = round(_FILTER_REACH_S / cycle)
        usable = widen_gaps(np.pad(trial.valid, 1), reach, reach)[1:-1]
        usable[: round(RECOVERY_S / cycle)] = False  # the loop's state at the start is not known
        error = bridge(trial.error, trial.valid)
        slower = np.gradient(response.filtered(error, low_pass(response.frequency, response.cutoff)), cycle)
        doubt = np.sqrt(np.abs(uniform_filter1d(error**2, round(_DOUBT_S / cycle))))
        turns = reference.position[:1] if turns is None else turns
        return cls(trial, turns, desired, error, slower, response.unaided(trial), usable, doubt)

    @property
    def aided(self) -> bool:
        """Whether it ran under a feed-forward."""
        return bool(self.trial.feedforward.any() or self.trial.offset.any())

    @property
    def dwells(self) -> bool:
        """Whether the axis rests for long, and then moves on."""
        gaps = np.diff(np.flatnonzero(self.desired[1]))
        return bool(gaps.max(initial=0) * self.trial.reference.cycle > _LONG_DWELL_S)

    def measured(self, delay: float) -> Array:
        """`desired`, and two rows more: how far behind and how much slower the axis was, `delay` later.

        Loads act where the axis is. Near rest, where friction is steep, that is not where it should be.
        """
        cycle, (position, v, a, j) = self.trial.reference.cycle, self.desired
        index, behind = (
            np.arange(len(position)),
            self.error - np.clip(self.error, -self.ignored, self.ignored),
        )
        slower = self.slower * (np.minimum(self.doubt / self.ignored, 1) ** 2 if self.ignored else 1)
        there, slower = (np.interp(index + delay / cycle, index, s) for s in (position - behind, slower))
        # Between two samples a path bulges by  share (1 - share) a cycle^2 / 2  from the straight line.
        share = delay / cycle % 1
        there -= share * (1 - share) * a * cycle**2 / 2
        return np.vstack([self.desired, _law.ahead(position, v, a, j, delay)[0] - there, slower])

    def trace(
        self, terms: Terms, columns: NDArray[np.intp] | None = None
    ) -> tuple[Array, NDArray[np.float32]]:
        """The law's parts along the measured motion, and the load's derivatives by the weights at `columns`."""
        # Unsigned, which spares the compiled loop a test for negative indices.
        places = np.array(() if columns is None else columns, np.uintp)
        both, state = _law.start(terms.record, self.turns)
        derivatives = np.zeros((len(places), len(self.error)), np.float32)
        motion = self.measured(terms["delay"])
        return _law.trace(both, state, motion, both[1:].view(float), places, derivatives), derivatives

    def left(self, parts: Array, response: Response) -> Array:
        """The error that a command of these parts would have left."""
        return self.unaided - response.moved_by(parts[_law.LOAD], parts[_law.OFFSET])


def _errors(passes: Sequence[Pass]) -> list[float]:
    return [float(np.sqrt(np.mean(one.error[one.usable] ** 2))) for one in passes if one.usable.any()]


def steadied(passes: Sequence[Pass], unexplained: float, resolution: float) -> list[Pass]:
    """Once a feed-forward works, the passes with their small errors ignored. `unexplained` is a fit's RMS residual.

    Stiff friction times the encoder's noise is a large force that never acted, and would bias the fit.
    """
    first, best = _errors(passes)[0], min(_errors(passes))
    works = best < _WORKS * first and any(one.aided for one in passes)
    ignored = _NOISE * max(min(best, 2 * unexplained), resolution) if works else 0.0
    return [replace(one, ignored=ignored) for one in passes]


def weights(passes: Sequence[Pass]) -> list[Array]:
    """Of each sample: 0 if it is not usable, and less than 1 where the error was large."""
    errors = _errors(passes)
    halving = max(_TOLERATED * min(errors), _TOLERATED / 2 * float(np.median(errors[len(errors) // 2 :])))
    return [one.usable / (1 + (one.doubt / (halving + 1e-300)) ** 2) for one in passes]


def load_path(terms: Terms, response: Response) -> Spectrum:
    """The response from the law's load to the position: G, or else T times the lags that turn it into an offset."""
    if response.position is not None:
        return response.position
    return response.target * (terms["lag_load"] @ lag_responses(terms, response))


def lag_responses(terms: Terms, response: Response) -> Spectrum:
    """Of  y += lag (u - y),  for each lag."""
    lags, earlier = terms["lags"][:, None], np.exp(-2j * np.pi * response.frequency * response.cycle)
    return lags / (1 - (1 - lags) * earlier)
