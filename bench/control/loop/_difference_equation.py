"""Frequency responses from a long difference equation, which gaps do not disturb as they do an FFT.

    y[k] = sum_i a[i] y[k - i] + sum_i b[i] force[k - i] + sum_i c[i] offset[k - i] + noise

With enough lags this describes any stable loop and the colour of its noise (Ljung, System Identification,
section 10.4), so nothing is assumed of the controller. Distant lags share one weight in ever longer blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bench.signals import Array
from bench.threads import one_blas_thread

from ..motion import widen_gaps
from ._response import Mask, Spectrum, frequency_grid

_MEMORY_S = 0.25  # long enough to tell an integrator from a soft spring
_SINGLE_LAGS = 24  # the delay and the fast dynamics need every sample
_GROWTH = 1.25  # of each later block over the last


@dataclass(frozen=True)
class Shaken:
    """What a random command changed in a pass: its signals less those of the same move without it."""

    force: Array
    offset: Array
    position: Array
    feedback: Array  # NaN if the drive reports no force
    valid: Mask
    excited: Mask


def _blocks(cycle: float) -> NDArray[np.intp]:
    """Block i holds the lags from `edges[i]` up to `edges[i + 1]`."""
    edges = list(range(_SINGLE_LAGS + 1))
    while edges[-1] * cycle < _MEMORY_S:
        edges.append(round(edges[-1] * _GROWTH))
    return np.array(edges)


def usable_rows(shaken: Shaken, cycle: float) -> Mask:
    """The excited samples whose whole memory is valid."""
    return shaken.excited & widen_gaps(shaken.valid, 0, int(_blocks(cycle)[-1]))


def weight_count(cycle: float) -> int:
    return 3 * (len(_blocks(cycle)) - 1)


def _lagged(signal: Array, edges: NDArray[np.intp]) -> Array:
    """Samples x blocks: the signal's mean over each block of lags. It is zero before its start."""
    total = np.cumsum(np.pad(signal, (edges[-1], 0)))
    return -np.diff(total[np.arange(len(signal))[:, None] + edges[-1] - edges]) / np.diff(edges)


@one_blas_thread()
def fit_responses(
    passes: Sequence[Shaken], cycle: float, output: str = "position"
) -> tuple[Spectrum, Spectrum]:
    """The responses of `output` to the force offset and to the target, on `frequency_grid(cycle)`.

    A held target is reached exactly, so the position's response to it is made 1 at 0 Hz.
    """
    edges, tables = _blocks(cycle), []
    count, steady = len(edges) - 1, float(output == "position")
    for one in passes:
        # Counting every position from the present offset makes  sum a + sum c = 1.
        y, level = getattr(one, output), steady * one.offset[:, None]
        lags = [_lagged(y, edges) - level, _lagged(one.force, edges), _lagged(one.offset, edges) - level]
        tables.append(np.hstack(lags)[usable_rows(one, cycle)])
    table = np.vstack(tables)
    if steady:
        table[:, 2 * count] = 0.0
    scale = np.linalg.norm(table[:, 1:], axis=0)
    scale[scale == 0] = 1.0
    weights = np.append(-1.0, np.linalg.lstsq(table[:, 1:] / scale, table[:, 0])[0] / scale)
    a, b, c = weights.reshape(3, count)
    if steady:
        c[0] = -a.sum() - c.sum()
    points, widths = 2 * (len(frequency_grid(cycle)) - 1), np.diff(edges)
    A, B, C = (fft.rfft(np.repeat(part / widths, widths), points) for part in (-a, b, c))
    responses = np.array([B, C]) / A
    # At 0 Hz a drift in the noise can make this 0 / 0. The real part is even in frequency, so extrapolate it.
    responses[:, 0] = (4 * responses[:, 1].real - responses[:, 2].real) / 3
    if steady:
        responses[1, 0] = 1.0
    return responses[0], responses[1]
