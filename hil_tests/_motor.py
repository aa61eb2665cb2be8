"""What the motor experiments share."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bench.control import feedforward as ff
from bench.devices import Drive, Feedforward, Reference, Trial
from bench.progress import steps
from bench.records import Recorder


def compare(
    experiment: str,
    methods: Mapping[str, Feedforward],
    move: Reference,
    drive: Drive,
    settings: ff.MotorSettings,
    record: Recorder,
) -> dict[str, Trial]:
    """Run the move once under each feed-forward, and archive the trials."""
    trials = {}
    for name in steps(methods, experiment):
        trials[name] = trial = ff.run_trial(drive, move, methods[name], settings)
        record.trial(experiment, name, trial, rms_error=trial.rms_error, peak_error=trial.peak_error)
    return trials


def fit(
    name: str, learner: Any, samples: ff.Samples, training: ff.Training, record: Recorder
) -> ff.FeedforwardModel:
    """Fit a feed-forward, and archive it with the samples that it was fitted on."""
    model = ff.fit_feedforward(training, learner, samples)
    record.training(name, samples)
    if isinstance(model.estimator, ff.FrictionModel):
        record.data(f"parameters/{name}", model.estimator.signals(samples.axis))
    else:
        record.model(name, model.estimator)
    return model


def archive_training(training: ff.Training, model: ff.FeedforwardModel, record: Recorder) -> None:
    """Keep the default method's model and all that led to it."""
    axis = training.axis
    record.training("learned", ff.learning_samples(training).signals() | training.signals())
    record.model("learned", model.estimator)
    record.data("learning_curve", training.learning_curve())
    record.data("frequency_response", training.response.signals(axis), cutoff=training.response.cutoff)
    record.data("force_map", model.force_map(axis))
    record.measure("moving_mass", training.mass, "kg m^2" if axis.rotary else "kg")
    record.measure("friction_force", model.friction(), axis.force_units)
    record.measure("command_delay", training.delay, "s")


def rivals(training: ff.Training, size: int, record: Recorder) -> Iterator[tuple[str, ff.FeedforwardModel]]:
    """The baselines and the paper's simpler forms, all on the same data. `size` is the learnt model's."""
    plane = training.samples()
    for name, (learner, samples) in {
        "friction": (ff.FrictionModel(), plane),
        "friction_harmonics": (ff.FrictionModel(harmonics=3), plane),
        "position_only": (ff.piecewise_linear("additive", size), training.samples(inputs=1)),
        "additive": (ff.piecewise_linear("additive", size), plane),
        "svls_unfilled": (ff.piecewise_linear("spline", size), plane),
        "bspline": ff.tune_bspline(training),
        "bspline_equal_size": ff.tune_bspline(training, max_weights=size),
        "working_model": (ff.WorkingModel(), plane),
    }.items():
        yield name, fit(name, learner, samples, training, record)


def size_of(model: ff.FeedforwardModel, settings: ff.MotorSettings) -> int:
    """The number of weights; for a user's learner that does not tell, the default learner's cap."""
    sizes = (getattr(model.estimator, name, 0) for name in ("n_indicators_", "n_weights_"))
    return max(sizes) or settings.max_indicators


def pooled(errors: list[float]) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
