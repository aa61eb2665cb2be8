"""What the arm experiments share: training that is done once a run, and the way results are archived."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bench.control.servoing import (
    FittedServo,
    HandEye,
    Samples,
    Scatter,
    Servo,
    StepTrial,
    explore,
    fit_servos,
    grid,
    measure_scatter,
)
from bench.errors import RigFileError
from bench.records import Recorder
from bench.signals import Signal

Shared = Callable[[str, Callable[[], Any]], Any]


def still_scene(hand_eye: HandEye, shared: Shared) -> Scatter:
    return shared(f"scatter {hand_eye.axes} {hand_eye.settings!r}", lambda: measure_scatter(hand_eye))


def trained(hand_eye: HandEye, shared: Shared, learner: Any, full: bool) -> tuple[Samples, dict[str, Servo]]:
    """The run's one exploration, and every method fitted on it."""
    key = f"{hand_eye.axes} {hand_eye.settings!r}"
    samples = shared(f"servo samples {key}", lambda: explore(hand_eye))
    methods = hand_eye.settings.methods(full)
    key += f" {type(learner)} {learner.get_params()}"
    return samples, shared(f"servos {key}", lambda: fit_servos(samples, hand_eye.settings, methods, learner))


def require_above_noise(record: Recorder, scatter: Scatter, name: str) -> None:
    """Refuse a pixel bound that a perfect model would miss."""
    bound, floor = record.bound(name), scatter.floor_px
    if bound and bound.upper is not None and bound.upper < floor:
        raise RigFileError(
            f"bounds.{name}: {bound.upper:g} px is below the {floor:.2g} px that the detector's scatter alone "
            "causes. Raise the bound or servo.frames, or steady the light and the camera"
        )


def named(method: str, name: str) -> str:
    return name if method == "learned" else f"{method}_{name}"


def judge(record: Recorder, method: str, name: str, value: Any, units: str) -> None:
    """`learned` must have a bound. A baseline is asserted only if it has one."""
    __tracebackhide__ = True
    (record.check if method == "learned" else record.measure)(named(method, name), value, units)


def archive_training(record: Recorder, name: str, samples: Samples, servos: Mapping[str, Servo]) -> None:
    record.data("exploration", samples)
    for method, servo in servos.items():
        if isinstance(servo, FittedServo):
            record.training(f"{name}_{method}", servo.signals() | samples.signals())
            record.model(f"{name}_{method}", servo.estimator)


def archive_domains(record: Recorder, samples: Samples, servo: Any) -> None:
    """Which of `local_linear`'s models is in charge where in the image."""
    size = samples.image_sizes[0]
    pixels = grid(np.zeros(2), size - 1, size[0] / 160)
    u, v = np.unique(pixels[:, 0]), np.unique(pixels[:, 1])
    domain = servo.domains(pixels).reshape(len(u), len(v)).T.astype(np.int16)
    signals = {"u": Signal(u, "px"), "v": Signal(v, "px"), "samples_px": Signal(samples.X, "px")}
    record.data("domains", signals | {"domain": Signal(domain, "1")})


def archive_trials(record: Recorder, experiment: str, hand_eye: HandEye, trials: Mapping[str, Any]) -> None:
    width, height = hand_eye.cameras[0].size
    for method, trial in trials.items():
        lost = {"lost_steps": trial.lost_steps} if isinstance(trial, StepTrial) else {}
        record.trial(experiment, method, trial, image_width=width, image_height=height, **lost)


def judge_steps(record: Recorder, name: str, trials: Mapping[str, StepTrial]) -> None:
    """Pixel and position errors of each method, and how many times `learned` is below each baseline."""
    __tracebackhide__ = True
    with record.together():
        for method, trial in trials.items():
            judge(record, method, f"{name}_error", trial.rms_px, "px")
            judge(record, method, f"{name}_position_error", trial.rms_m, "m")
            if method != "learned":
                record.measure(f"{name}_gain_over_{method}", trial.rms_px / trials["learned"].rms_px, "1")
