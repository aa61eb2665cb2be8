"""A feed-forward that follows a changing machine, on moves that never repeat."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.devices import Reference, Trial
from bench.learn import SupportVectorLS
from bench.signals import Array

from ._model import FeedforwardModel
from ._response import Response
from ._samples import Pass, Rows

_ROWS = 200  # that each move is averaged down to, so that all moves count alike


class _Corrected:
    """A frozen estimator plus a small learner for what has changed since."""

    n_features_in_ = 3

    def __init__(self, frozen: Any, change: Any) -> None:
        self.frozen, self.change = frozen, change

    def split(self, X: Array) -> tuple[Array, Array]:
        """The frozen force, and the learner's inputs: the state, and the friction in that force."""
        force, at_rest = (np.ravel(self.frozen.predict(X[:, :2] * scale)) for scale in (1, (1, 0)))
        return force, np.column_stack([X, force - at_rest])

    def predict(self, X: Array) -> Array:
        force, inputs = self.split(X)
        return force + self.change.predict(inputs)


class SelfTuning:
    """Call it as a feed-forward, and `update` it with each trial.

    Cogging does not change and takes hundreds of indicators, so the trained model stays. A second SVLS
    learns the difference through `partial_fit`, with acceleration and the trained friction as known terms.
    """

    def __init__(self, model: FeedforwardModel, response: Response, forgetting: float = 0.6) -> None:
        """Each update multiplies the weight of all earlier moves by `forgetting`."""
        self.model, self._response = model, response
        change = SupportVectorLS(
            "additive",
            known=[2, 3],
            max_indicators=20,
            forgetting=forgetting ** (1 / _ROWS),
            memory=5 * _ROWS,
        )
        self._corrected = _Corrected(model.estimator, change)

    def __call__(self, reference: Reference) -> Array:
        return self.model(reference)

    def update(self, trial: Trial) -> None:
        rows = Rows.of([Pass.of(trial, self._response)])
        states = rows.states(self.model.delay)
        force, inputs = self._corrected.split(states)
        changed = rows.needed - self.model.mass * states[:, 2] - force
        blocks = np.array_split(np.column_stack([inputs, changed]), min(_ROWS, len(changed)))
        means = np.array([block.mean(axis=0) for block in blocks])
        self._corrected.change.partial_fit(means[:, :-1], means[:, -1])
        self.model = replace(self.model, estimator=self._corrected)
