"""What the motor experiments share."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bench.control import feedforward as ff
from bench.devices import Drive, Feedforward, Reference, Trial
from bench.learn import Learner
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


def archive(name: str, model: ff.FeedforwardModel, samples: ff.Samples, record: Recorder) -> None:
    """Keep a model with the samples that it was fitted on."""
    record.training(name, samples)
    if isinstance(model.estimator, ff.FrictionModel):
        record.data(f"parameters/{name}", model.estimator.signals(samples.axis))
    elif isinstance(model.estimator, Learner):
        record.model(name, model.estimator)


def fit(
    name: str, learner: Any, training: ff.Training, record: Recorder, inputs: int = 2
) -> ff.FeedforwardModel:
    """Fit against the first `inputs` of position, velocity and acceleration, and archive the result."""
    samples = training.samples(inputs)
    model = ff.fit_feedforward(training, learner, samples)
    archive(name, model, samples, record)
    return model


def archive_training(training: ff.Training, model: ff.FeedforwardModel, record: Recorder) -> None:
    """Keep the default method's model and all that led to it."""
    axis = training.axis
    record.training("learned", training.samples().signals() | training.signals())
    record.model("learned", model.estimator)
    record.data("learning_curve", training.learning_curve())
    record.data("frequency_response", training.response.signals(axis), cutoff=training.response.cutoff)
    record.data("force_map", model.force_map(axis))
    record.measure("moving_mass", training.mass, "kg m^2" if axis.rotary else "kg")
    record.measure("command_delay", training.delay, "s")


def rivals(training: ff.Training, size: int, record: Recorder) -> Iterator[tuple[str, ff.FeedforwardModel]]:
    """The baselines and the paper's simpler forms, all on the same data. `size` is the learnt model's."""
    for name, learner, inputs in (
        ("friction", ff.FrictionModel(), 2),
        ("friction_harmonics", ff.FrictionModel(harmonics=3), 2),
        ("position_only", ff.piecewise_linear("additive", size), 1),
        ("additive", ff.piecewise_linear("additive", size), 2),
        ("bspline", ff.tune_bspline(training), 2),
        ("bspline_equal_size", ff.tune_bspline(training, max_weights=size), 2),
        ("working_model", ff.WorkingModel(), 2),
    ):
        yield name, fit(name, learner, training, record, inputs)


def size_of(model: ff.FeedforwardModel, settings: ff.MotorSettings) -> int:
    """The number of weights; for a user's learner that does not tell, the default learner's cap."""
    sizes = (getattr(model.estimator, name, 0) for name in ("n_indicators_", "n_weights_"))
    return max(sizes) or settings.max_indicators


def pooled(errors: list[float]) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
