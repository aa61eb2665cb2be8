"""Running a frozen feed-forward, to see whether the machine is still the one that it was learnt on."""

import numpy as np
from numpy.polynomial.legendre import legvander

from bench.devices import Trial
from bench.errors import InputError

from ._model import FeedforwardModel
from ._response import Response
from ._samples import BRISK, Pass, Rows


def check_delay(model: FeedforwardModel, trial: Trial, response: Response) -> float:
    """The command delay that a trial under this model shows. Raises `InputError` if it is not the model's.

    A force that comes late leaves an error like its own rate of change. More friction or load does not.
    """
    one = Pass.of(trial, response)
    rows, sent = Rows.of([one]), model(trial.reference)
    position, velocity, acceleration, _ = rows.motion
    rate = np.gradient(sent, trial.reference.cycle)[one.usable]
    smooth = legvander(2 * (position - position.min()) / np.ptp(position) - 1, 6)
    terms = np.column_stack([rate, smooth, smooth * np.sign(velocity)[:, None], velocity, acceleration])
    brisk = np.abs(velocity) > BRISK * np.abs(velocity).max()
    terms, missing = terms[brisk], (rows.needed - model.force(*rows.motion))[brisk]
    weights = np.linalg.lstsq(terms, missing)[0]
    # On a smooth axis the timing hardly shows, and then it does not matter either.
    shows = np.std(weights[0] * terms[:, 0]) > np.std(missing - terms @ weights)
    if shows and abs(weights[0]) > trial.axis.cycle / 2:
        raise InputError(
            f"the feed-forward model is for another rig (delay: {1e3 * model.delay:.2f} ms in the model, about "
            f"{1e3 * (model.delay + weights[0]):.2f} ms here). Learn a new one"
        )
    return model.delay + float(weights[0])
