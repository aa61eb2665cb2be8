"""The motor experiments' shared schedule: the methods that are compared, and the moves that they are run on."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from bench.devices import Axis, Reference
from bench.learn import LSSVM

from ..motion import MotorSettings, random_moves
from ._baselines import FrictionModel
from ._bspline_tuning import tune_bspline
from ._fit import paper_samples, piecewise_linear
from ._samples import Samples
from ._schedule import least_rig_time, rig_time
from ._training import Training
from ._working import WorkingModel

# From a training and the most weights allowed, a learner and its samples. Of the loads, each knows only the mass.
Rival = Callable[[Training, int], tuple[Any, Samples]]

DEFAULT_RUNS = ("learned", "learned_again", "classic", "mass_only")  # of the unseen and the production moves
# De Kruif and de Vries's: SVLS with the spline kernel, on all of the force beyond the mass's.
PAPER_METHOD: Rival = lambda training, size: (piecewise_linear("spline", size), paper_samples(training))  # noqa: E731
RIVALS: dict[str, Rival] = {
    "friction": lambda training, _: (FrictionModel(), training.samples()),
    "friction_harmonics": lambda training, _: (FrictionModel(harmonics=3), training.samples()),
    "position_only": lambda training, size: (piecewise_linear("additive", size), training.samples(inputs=1)),
    "additive": lambda training, size: (piecewise_linear("additive", size), training.samples()),
    "svls_unfilled": lambda training, size: (piecewise_linear("spline", size), training.samples()),
    "bspline": lambda training, _: tune_bspline(training),
    "bspline_equal_size": lambda training, size: tune_bspline(training, max_weights=size),
    "working_model": lambda training, _: (WorkingModel(), training.samples()),
}
THREE_INPUTS: dict[str, Rival] = {
    "svls_3d": lambda training, size: (piecewise_linear("spline", size), paper_samples(training, inputs=3)),
    "bspline_3d": lambda training, _: tune_bspline(training, inputs=3),
    "bspline_3d_equal_size": lambda training, size: tune_bspline(training, inputs=3, max_weights=size),
}
_PRUNED_SIZE = 300
PRUNED = {
    "svls_1000": piecewise_linear("spline", _PRUNED_SIZE),
    "lssvm_smallest": LSSVM("spline", max_support=_PRUNED_SIZE, pruning="smallest"),
    "lssvm_min_error": LSSVM("spline", max_support=_PRUNED_SIZE, pruning="min_error"),
}

_SHORT_TRAINING_S, _ITERATIVE_TRAINING = 60.0, 2.5  # seconds, and times the usual rig time
_RANDOM_MOVES = 10
MOVES_BEFORE_CHANGE, _MOVES_AFTER_CHANGE = 5, 20


def short_training(axis: Axis, settings: MotorSettings) -> MotorSettings:
    """Single passes for a minute, or for as long as this axis needs to be covered once."""
    return _allowing(axis, settings.model_copy(update={"learning": "single_pass"}), _SHORT_TRAINING_S)


def iterative_training(axis: Axis, settings: MotorSettings) -> MotorSettings:
    """The paper's way. Its repeats cover less, so it gets more time, unless the rig file sets that."""
    seconds = settings.rig_time_s or _ITERATIVE_TRAINING * rig_time(axis, settings)
    return _allowing(axis, settings.model_copy(update={"learning": "iterative"}), seconds)


def _allowing(axis: Axis, settings: MotorSettings, seconds: float) -> MotorSettings:
    return settings.model_copy(update={"rig_time_s": max(seconds, least_rig_time(axis, settings))})


def study_moves(axis: Axis, settings: MotorSettings, seed: int) -> list[Reference]:
    """Those of the experiment on random moves."""
    return list(islice(random_moves(axis, settings, seed), _RANDOM_MOVES))


def service_moves(axis: Axis, settings: MotorSettings, seed: int) -> list[Reference]:
    """Those of the experiment on self-tuning, before and after the change."""
    return list(
        islice(random_moves(axis, settings, seed, points=1), MOVES_BEFORE_CHANGE + _MOVES_AFTER_CHANGE)
    )
