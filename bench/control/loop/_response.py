"""A loop's frequency responses, and filtering a signal through one."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bench.devices import Axis, Trial
from bench.signals import Array, Signal

from ..motion import RECOVERY_S

Spectrum = NDArray[np.complex128]
Mask = NDArray[np.bool_]

LOWEST_HZ = 2.0  # below, the probe is too short to tell much
_GRID_S = 4.0  # the frequency grid holds an impulse response of at least this length, half of it after time 0
_FORGOTTEN = 0.02  # of its peak: an impulse response below this has died away


def frequency_grid(cycle: float) -> Array:
    """The frequencies, in Hz, at which the responses of a loop with this cycle are kept."""
    return fft.rfftfreq(2 ** math.ceil(math.log2(_GRID_S / cycle)), cycle)


@dataclass(frozen=True)
class Response:
    """The closed loop while the axis slides:  position = T target + G (force offset - loads).

    The responses run from sample to sample, so they hold the drive's filters, delays and own feed-forward.
    """

    cycle: float
    frequency: Array
    target: Spectrum  # T
    position: Spectrum | None  # G; None if the drive takes no force offset
    feedback: (
        Spectrum | None
    )  # from force offset to the loop's own force; None if that is not reported either
    reaction: Spectrum | None  # from target to the loop's force; None if the drive reports no force
    cutoff: float  # Hz; above, the response is too faint or too uncertain to be inverted
    contraction: float  # the share of an error that a correction through these responses may leave
    resolution: float  # the encoder's step, as far as the readings show it

    @property
    def recovery(self) -> float:
        """How long the loop takes to forget a blow."""
        gain = self.target if self.position is None else self.position
        impulse = np.abs(fft.irfft(gain * low_pass(self.frequency, self.cutoff)))
        loud = np.flatnonzero(impulse[: len(impulse) // 2] > _FORGOTTEN * impulse.max())
        return max(RECOVERY_S, 2 * self.cycle * float(loud[-1]))

    def moved_by(self, force: Array, offset: Array) -> Array:
        """G force + T offset: how far a command moves the axis."""
        moved = self.filtered(offset, self.target)
        return moved if self.position is None else moved + self.filtered(force, self.position)

    def unaided(self, trial: Trial) -> Array:
        """The error that the trial would have had without its feed-forward, had the loads been the same."""
        return bridge(trial.error, trial.valid) + self.moved_by(trial.feedforward, trial.offset)

    def filtered(self, signal: Array, gain: NDArray[np.inexact]) -> Array:
        """The signal through a filter that is given at `frequency`. It is taken as steady past its ends."""
        if not signal.any():
            return np.zeros(len(signal))
        taps = fft.fftshift(fft.irfft(gain))
        padded = np.pad(signal, len(taps) // 2, mode="edge")
        size = fft.next_fast_len(len(padded), real=True)
        return fft.irfft(fft.rfft(padded, size) * fft.rfft(taps, size), size)[len(taps) : len(padded)]

    def signals(self, axis: Axis) -> dict[str, Signal]:
        """For a record: `response` is G, and `target_response` T."""
        signals = {"frequency": Signal(self.frequency, "Hz"), "target_response": Signal(self.target, "1")}
        if self.position is not None:
            signals["response"] = Signal(self.position, "rad/(N m)" if axis.rotary else "m/N")
        return signals


def low_pass(frequency: Array, cutoff: float) -> Array:
    """A zero-phase gain: 1 up to half the cutoff, 0 from the cutoff on."""
    return 0.5 + 0.5 * np.cos(np.pi * np.clip(2 * frequency / cutoff - 1, 0, 1))


def bridge(signal: Array, valid: Mask) -> Array:
    """The signal with straight lines across its gaps, so that a filter cannot spread what is in them."""
    index = np.arange(len(signal))
    return np.interp(index, index[valid], signal[valid])
