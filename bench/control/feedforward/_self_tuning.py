"""A feed-forward that follows a changing machine, on moves that never repeat."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bench.devices import Command, Reference, Trial
from bench.signals import Array

from ..loop import Response
from ._change import adjustable, effects, load_changes
from ._model import FeedforwardModel

_CHANGE = 0.1  # of the clamp: the prior spread of each load's change
_CORRELATED_S = 0.1  # errors this close in time count as one measurement


class SelfTuning:
    """Use it as a feed-forward, and `update` it with each trial. `model` is the present `FeedforwardModel`.

    Cogging does not change in service, so it stays as trained. Mass, dry and viscous friction and a constant
    load follow by recursive least squares on the error, in which each update multiplies the weight of all
    earlier moves by `forgetting`.
    """

    def __init__(self, model: FeedforwardModel, response: Response, forgetting: float = 0.6) -> None:
        self.model, self._trained = model, adjustable(model)
        self._response, self._forgetting = response, forgetting
        self._changed = load_changes(self._trained.terms)
        self._moments = np.zeros((len(self._changed) + 1,) * 2)  # of the effects and the error
        self._count = 0.0

    def __call__(self, reference: Reference) -> Array:
        return self.model(reference)

    def command(self, reference: Reference, turns: ArrayLike = ()) -> Command:
        """The present model's force and offset. `turns` are where the axis has reversed so far."""
        return self.model.command(reference, turns)

    def update(self, trial: Trial) -> None:
        """Learn from a move that ran under `command`, by least squares that forget older moves."""
        table, terms, axis = np.column_stack(self._effects(trial)), self._trained.terms, trial.axis
        if not len(table):
            return
        self._moments = self._forgetting * self._moments + table.T @ table
        self._count = self._forgetting * self._count + len(table) * axis.cycle / _CORRELATED_S
        matrix, vector, squares = self._moments[:-1, :-1], self._moments[:-1, -1], self._moments[-1, -1]
        # The prior keeps what the error cannot show, such as a constant behind an integrator, as it was.
        spread = _CHANGE * terms["clamp"] / np.array([1, axis.speed, axis.acceleration, 1])
        noise = max(squares - vector @ np.linalg.lstsq(matrix, vector)[0], 1e-9 * squares) / self._count
        shares = np.linalg.lstsq(matrix + np.diag(noise / spread**2), vector)[0]
        values = terms.flat + shares @ np.array([one.flat - terms.flat for one in self._changed])
        self.model = replace(self._trained, terms=terms.with_values(np.arange(len(values)), values))

    def _effects(self, trial: Trial) -> tuple[Array, Array]:
        return effects(self._trained, self._changed, trial, self._response)
