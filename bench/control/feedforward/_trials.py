"""Running one reference, and keeping what a late cycle spoilt out of the result."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from bench.devices import Drive, Feedforward, Reference, Trial
from bench.errors import RigUnavailable
from bench.signals import Array

from ._profiles import hold, join
from ._settings import MotorSettings

RECOVERY_S = 0.2  # how long a gap disturbs a loop that has not been measured


def widen_gaps(valid: NDArray[np.bool_], before: int, after: int) -> NDArray[np.bool_]:
    """Also rule out this many samples before and after each gap."""
    size = before + after + 1
    return minimum_filter1d(valid, size, mode="constant", cval=True, origin=after - size // 2)


def _slipped(trial: Trial) -> NDArray[np.bool_]:
    """Where the drive lost or gained a cycle that the host sent on time.

    The error then jumps by most of a cycle's travel from one sample to the next, as no force could make it.
    """
    axis, speed = trial.axis, np.abs(trial.reference.velocity)
    brisk = speed > 0.1 * axis.speed
    if not brisk.any():
        return brisk
    jump = np.abs(np.diff(np.pad(trial.error, 1, mode="edge"), 2))
    usual = axis.acceleration * axis.cycle**2 + 4 * np.quantile(jump[brisk], 0.75)
    return brisk & (jump > 0.3 * speed * axis.cycle + usual)


def run_pass(
    drive: Drive,
    reference: Reference,
    force: Array | None,
    settings: MotorSettings,
    recovery: float = RECOVERY_S,
    last_start: float = math.inf,
) -> Trial:
    """Follow the reference under this feed-forward force, again if gaps spoil too much of it.

    After the clock time `last_start` nothing is repeated, and the trial is returned as it is.
    """
    for _ in range(settings.repeats + 1):
        with drive.enabled():
            trial = drive.follow(reference, None if force is None else lambda _: force)
        valid = widen_gaps(trial.valid & ~_slipped(trial), 1, math.ceil(recovery / reference.cycle))
        if valid.mean() >= settings.valid_fraction or drive.clock.now() > last_start:
            return replace(trial, valid=valid)
    raise RigUnavailable(
        drive.name,
        f"late cycles spoilt {settings.repeats + 1} passes in a row: {valid.mean():.0%} of the last was "
        f"usable, and motor.valid_fraction asks for {settings.valid_fraction:.0%}. "
        "Lengthen the drive's cycle or quieten the host",
    )


def run_trial(
    drive: Drive, reference: Reference, feedforward: Feedforward | None, settings: MotorSettings
) -> Trial:
    """Settle at the start under the feed-forward, then follow. The settling is no part of the trial."""
    settling = hold(reference.position[0], settings.settle_s, reference.cycle)
    whole = join([settling, reference])
    trial = run_pass(drive, whole, feedforward(whole) if feedforward else None, settings)
    first = len(settling.position) - 1
    kept: dict[str, Any] = {
        name: value[first:] for name, value in vars(trial).items() if isinstance(value, np.ndarray)
    }
    return replace(trial, reference=reference, **kept)
