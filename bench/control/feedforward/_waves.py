"""Finding the periods of cogging in the error that the other terms leave."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from bench.signals import Array

from ..loop import Response, Spectrum
from . import _law
from ._passes import Pass, load_path, weights
from ._terms import CELLS, SWELLING, TABLE_CELLS, Terms

MOST_PERIODS = 8000  # along the trained travel
_BINS = 4 * MOST_PERIODS
_PADDING = 8
_FEWEST_PERIODS = 2.5  # slower changes are the table's
_FEWEST_STEPS = 4  # of the encoder in one period
# Shares of the top speed. Each band is searched up to half the cycle's rate.
_SPEEDS = np.geomspace(1 / 128, 1, 15)
_FLOOR = 1 / 300  # of the response's peak: at one frequency, even so faint an answer stands out of the noise
_NEIGHBOURHOOD = 40  # periods, on either side
_STANDS_OUT = 30  # times its neighbourhood's median: noise does so once in 2^30 tries
_WORTHWHILE = 0.004  # of the squared error
_STRONG, _FELT = 0.1, 5e-4  # of the strongest wave; and of the clamp, about one step of a force offset
_SAMPLES_A_PERIOD = 4  # twice what tells a wave from its aliases
_FINE = 32  # parts of a period along the travel, to which a peak is placed
# In periods along the travel. A Hann window's peak is flat over the first, and ends at the second.
_SAME_WAVE, _MADE_UP = 0.5, 2.0
_AT_ONCE = 4
_SIDE_LOBE = 0.05  # weaker peaks, relative to the first, wait until that is gone: they may be its echoes


def find_waves(terms: Terms, passes: Sequence[Pass], response: Response) -> list[float]:
    """The wavenumbers of new waves that would remove a significant share of the error, the best first.

    The error is turned into force and averaged along the travel, where one FFT shows each wave's amplitude A.
    At the speed v such a wave leaves the mean square error  A^2 |G(k v)|^2 / 2.
    """
    path, (first, last) = load_path(terms, response), terms["span"]
    power = np.abs(path) ** 2
    # The table is left out, since it would hide a slow wave.
    inverse, columns = path.conj() / (power + _FLOOR**2 * power.max()), []
    for one, weight in zip(passes, weights(passes), strict=True):
        left = one.left(one.trace(terms.without(["table"]))[0], response)
        force = response.filtered(left * one.usable, inverse)
        columns.append([one.desired[0] - one.error, np.abs(one.desired[1]), force, weight, weight * left**2])
    position, speed, force, weight, squares = np.hstack(columns)

    periods = np.arange(MOST_PERIODS * _PADDING) / _PADDING
    cell = np.clip((position - first) / (last - first) * _BINS, 0, _BINS - 1).astype(int)
    band = np.searchsorted(_SPEEDS, speed / speed.max())
    total, (seen, felt) = np.zeros(len(periods), complex), np.zeros((2, MOST_PERIODS))
    # Bands that the cycle follows up to the finest period need no cut, so they share one FFT.
    uncut = np.zeros(_BINS)
    for number in np.unique(band):
        own, hertz = band == number, periods / (last - first) * _SPEEDS[number] * speed.max()
        # Each stretch of the travel counts alike, however slowly it was crossed.
        binned = np.bincount(cell[own], (weight * speed * force)[own], _BINS)
        if hertz[-1] < response.frequency[-1]:
            uncut += binned
        else:
            total += (hertz < response.frequency[-1]) * _spectrum(binned)
        gain = np.interp(hertz[::_PADDING] * _SPEEDS[-2] ** 0.5, response.frequency, power)
        gain *= hertz[::_PADDING] < response.frequency[-1]
        seen += (weight * speed)[own].sum() * gain / (gain + _FLOOR**2 * power.max())
        felt += weight[own].sum() * gain
    overlap = np.abs(total + _spectrum(uncut))
    removed = 2 * overlap**2 * np.repeat(felt / (seen + 1e-3 * seen.max()) ** 2, _PADDING)

    usual = np.repeat(ndimage.median_filter(overlap[::_PADDING], 2 * _NEIGHBOURHOOD + 1), _PADDING)
    open_ = (overlap**2 > _STANDS_OUT * usual**2) & (removed > _WORTHWHILE * squares.sum())
    open_ &= (periods >= _FEWEST_PERIODS) & (periods * _FEWEST_STEPS * response.resolution < last - first)
    open_ &= overlap == ndimage.maximum_filter1d(overlap, 2 * _PADDING + 1)
    for slot, known in enumerate(terms["wavenumbers"] * (last - first) / (2 * np.pi)):
        # Near a wave that swells, a further one is that swell's business.
        reach = max(min(CELLS / 4, known / 3), 1.0) if slot < SWELLING and not terms["wrap"] else 1.0
        open_ &= ~((known > 0) & (np.abs(periods - known) < reach))
    return [2 * np.pi * count / (last - first) for count in _peaks(periods, removed * open_)]


def _spectrum(binned: ArrayLike) -> Spectrum:
    """Of a force along the travel, at every `_PADDING`th part of a period up to `MOST_PERIODS`."""
    return fft.rfft(binned, _BINS * _PADDING)[: MOST_PERIODS * _PADDING]


def _peaks(periods: Array, removed: Array) -> list[float]:
    found, least = list[float](), _SIDE_LOBE * removed.max()
    while len(found) < _AT_ONCE and removed.max() > least:
        found.append(float(periods[np.argmax(removed)]))
        removed = removed * (np.abs(periods - found[-1]) > min(CELLS / 4, found[-1] / 3))
    return found


def strong_waves(terms: Terms) -> Array:
    """The wavenumbers that are worth a word, the strongest first."""
    numbers, sizes = _as_commanded(terms)
    order = np.argsort(-sizes)
    return numbers[order[sizes[order] > max(_STRONG * sizes.max(), _FELT * terms["clamp"])]]


def _as_commanded(terms: Terms) -> tuple[Array, Array]:
    """Each wave's number k and amplitude  2 |mean of f exp(-i k x)|  in the whole cogging force f at rest.

    A wave's own weights do not tell: its swell or a fine table can carry it, and can make up for a k that is a period
    or so off. It then counts at the spectrum's peak nearby.
    """
    numbers, (first, last) = terms["wavenumbers"], terms["span"]
    unit = 2 * np.pi / (last - first)
    fitted = numbers / unit  # in periods along the travel
    x = np.linspace(first, last, _SAMPLES_A_PERIOD * int(fitted.max() + TABLE_CELLS), endpoint=False)
    force, window = _law.cogging_at_rest(terms.without(["ripple"]).record, x), np.hanning(len(x))
    force = (force - np.average(force, weights=window)) * window / window.sum()
    spectrum = 2 * np.abs(fft.rfft(force, _FINE * len(x)))
    sizes = spectrum[np.rint(fitted * _FINE).astype(int)] * (fitted > 0)
    peaks = np.flatnonzero(spectrum == ndimage.maximum_filter1d(spectrum, _FINE + 1))
    for peak in peaks[(peaks >= _FEWEST_PERIODS * _FINE) & (spectrum[peaks] > _STRONG * sizes.max())]:
        distance = np.where(fitted > 0, np.abs(fitted - peak / _FINE), np.inf)
        slot = distance.argmin()
        if _SAME_WAVE < distance[slot] < _MADE_UP and spectrum[peak] > sizes[slot]:
            numbers[slot], sizes[slot] = unit * peak / _FINE, spectrum[peak]
    return numbers, sizes


def pitch_of(terms: Terms) -> float:
    """The period of the strongest wave, or of a longer one of which it is a harmonic. NaN without waves."""
    if not len(numbers := strong_waves(terms)):
        return np.nan
    orders = numbers[0] / numbers
    whole = orders[(np.abs(orders - np.round(orders)) < 0.01) & (orders > 0.5)]
    return float(2 * np.pi * whole.max() / numbers[0])
