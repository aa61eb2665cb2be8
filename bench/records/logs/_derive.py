"""Velocity, acceleration and direction from a logged position, with no phase lag."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import Akima1DInterpolator
from scipy.signal import butter, sosfiltfilt, welch

from bench.errors import InputError

_LEAST_SAMPLES = 20
_CUTOFF_RANGE = (0.01, 0.45)  # of the sample rate


@dataclass(frozen=True)
class Motion:
    """One value a row. NaN near the ends of each stretch, where the filter has too little to go on."""

    velocity: np.ndarray
    acceleration: np.ndarray
    cutoff: float  # Hz
    stretches: int


def derive_motion(time: np.ndarray, position: np.ndarray, cutoff: float | None = None) -> Motion:
    """Resample evenly, filter both ways, and take differences; each unbroken stretch of the log by itself.

    Without a `cutoff` in Hz, the filter ends where the position's spectrum meets its noise floor.
    """
    rows = np.flatnonzero(np.isfinite(time) & np.isfinite(position))
    stretches = [part for part in np.split(rows, _breaks(time[rows], position[rows])) if _long(time[part])]
    if not stretches:
        raise InputError(f"derivatives need at least {_LEAST_SAMPLES} rows in a row in which the time rises")
    steps = np.concatenate([np.diff(np.unique(time[part])) for part in stretches])
    step = max(float(np.median(steps)), float(steps.mean()) / 4)
    even = [_resample(time[part], position[part], step) for part in stretches]
    if cutoff is None:
        cutoff = _noise_edge(max((values for _, values in even), key=len)) / step
    elif not 0 < cutoff < 0.5 / step:
        raise InputError(f"the cutoff must lie between 0 and {0.5 / step:.4g} Hz, half the log's sample rate")
    lowpass = butter(4, cutoff * step, fs=1, output="sos")
    edge = round(1 / (cutoff * step))
    velocity, acceleration = np.full((2, len(time)), np.nan)
    for part, (grid, values) in zip(stretches, even, strict=True):
        if len(grid) <= 2 * edge + 2:
            continue
        chord = np.linspace(values[0], values[-1], len(values))  # left in, it would make the filter ring
        smooth = chord + sosfiltfilt(lowpass, values - chord, padlen=min(8 * edge + 100, len(grid) - 1))
        slope, curve = (smooth[2:] - smooth[:-2]) / (2 * step), np.diff(smooth, 2) / step**2
        inner = slice(edge, -edge)
        for result, derived in ((velocity, slope), (acceleration, curve)):
            result[part] = np.interp(time[part], grid[1:-1][inner], derived[inner], np.nan, np.nan)
    return Motion(velocity, acceleration, cutoff, len(stretches))


def direction(position: np.ndarray) -> np.ndarray:
    """1 or -1: the way that the axis last moved by more than its jitter. It holds while the axis rests."""
    rows = np.flatnonzero(np.isfinite(position))
    values = position[rows]
    steps = np.diff(values)
    moves = steps[steps != 0]
    runs = (
        np.abs(np.add.reduceat(moves, np.flatnonzero(np.diff(np.sign(moves), prepend=0))))
        if moves.size
        else [0]
    )
    jitter = min(10 * float(np.median(runs)), 0.01 * float(np.ptp(values))) if rows.size else 0.0
    signs, sign, extreme = [], 0, values[0] if rows.size else 0.0
    for value in values.tolist():
        if sign * (value - extreme) > 0:
            extreme = value
        elif abs(value - extreme) > jitter:
            sign, extreme = 1 if value > extreme else -1, value
        signs.append(sign)
    result = np.full(len(position), np.nan)
    result[rows] = signs
    result[result == 0] = next((sign for sign in signs if sign), 0)
    return result


def _long(time: np.ndarray) -> bool:
    return len(np.unique(time)) >= _LEAST_SAMPLES


def _breaks(time: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The rows at which time starts again or has paused, or the position has wrapped round."""
    steps, moves = np.diff(time), np.abs(np.diff(position))
    if not (steps > 0).any():
        return np.arange(1, len(time))
    median, long = np.percentile(steps[steps > 0], [50, 99], method="lower")
    wrapped = moves > max(0.5 * np.ptp(position), 10 * np.percentile(moves, 90))
    return np.flatnonzero((steps < 0) | (steps > max(5 * median, 2 * long)) | wrapped) + 1


def _resample(time: np.ndarray, position: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows that share a time stamp are averaged."""
    stamps, owner, counts = np.unique(time, return_inverse=True, return_counts=True)
    means = np.bincount(owner, position) / counts
    grid = stamps[0] + step * np.arange(round((stamps[-1] - stamps[0]) / step) + 1)
    return grid, Akima1DInterpolator(stamps, means, method="makima", extrapolate=True)(grid)


def _noise_edge(position: np.ndarray) -> float:
    """As a share of the sample rate: a little above where the spectrum sinks into the noise.

    A peak beyond that counts only if it is too strong to be a tone of the encoder's steps at a steady speed.
    """
    # The spectrum of the second difference, divided back: that of the position itself would leak.
    length = int(np.clip(len(position) // 8, 8, 512))
    frequency, power = (values[1:] for values in welch(np.diff(position, 2), nperseg=length, detrend=False))
    power = power / np.sin(np.pi * frequency) ** 4
    floor = np.median(power[len(power) // 2 :])
    edge = max(frequency[np.argmax(power <= 4 * floor)], frequency[power > 1000 * floor].max(initial=0.0))
    return float(np.clip(1.5 * edge, max(_CUTOFF_RANGE[0], 10 / len(position)), _CUTOFF_RANGE[1]))
