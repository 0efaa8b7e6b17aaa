"""One burst alone: shifted, filtered and resampled, all in one transform of its whole length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from rffi.dsp.arrays import Floats, Samples
from rffi.dsp.compiled import inner, kernel

_EDGE = 0.02
"""Of the model's rate: how wide a filter's edge is."""
_PADDING = 64


class Band(NamedTuple):
    centre_hz: float
    width_hz: float


class Spectrum:
    """The transform of `samples` at `rate_hz`, from which bands are taken at `out_hz`. Frequencies may be aliases."""

    def __init__(self, samples: Samples, rate_hz: float, out_hz: float) -> None:
        self._length, self._count = len(samples), round(len(samples) * out_hz / rate_hz)
        self._out_size = _fast_size(self._count + _PADDING)
        size = round(self._out_size * rate_hz / out_hz)  # which resamples to within half a sample over all
        self._bins = fft.fft(samples, size)
        self._step_hz, self._edge = rate_hz / size, _EDGE * self._out_size

    def baseband(self, band: Band, notches: Sequence[Band]) -> tuple[Samples, float]:
        """What lies in `band` and in none of `notches`, and the frequency, near its centre, that is now at 0 Hz."""
        middle = round(band.centre_hz / self._step_hz)
        bands = np.array([self._in_bins(entry) for entry in (band, *notches)]) - (middle, 0)
        bins = np.zeros(self._out_size, np.complex64)
        _filter(self._bins, middle, bands, self._edge, bins)
        return fft.ifft(bins, overwrite_x=True)[: self._count], middle * self._step_hz

    def quantiles_hz(self, band: Band, density: float) -> Floats:
        """Below where in `band` 5, 25, 75 and 95% of its power lie, less noise of `density` per hertz."""
        (middle, reach), places = self._in_bins(band), np.array([0.05, 0.25, 0.75, 0.95])
        noise = density * self._step_hz * len(self._bins) * self._length
        _quantiles(self._bins, round(middle - reach), min(round(2 * reach) + 1, len(self._bins)), noise, places)
        return places * self._step_hz

    def _in_bins(self, band: Band) -> tuple[float, float]:
        return band.centre_hz / self._step_hz, band.width_hz / 2 / self._step_hz


def _fast_size(least: int) -> int:
    return fft.next_fast_len(least, real=True)  # only factors up to 5


@kernel
def _filter(bins: Samples, middle: int, bands: Floats, edge: float, out: Samples) -> None:
    """Copy the `bins` round `middle` that lie in the first of `bands` (centre, reach) and in none of the others."""
    size = min(len(bins), len(out))
    reach = min(int(bands[0, 1] + edge / 2) + 1, size // 2)
    source = (middle - reach) % len(bins)
    for k in range(-reach, min(reach + 1, size - reach)):
        gain = _inside(k, bands[0, 0], bands[0, 1], edge)
        for notch in range(1, len(bands)):
            gain *= 1 - _inside(k, bands[notch, 0], bands[notch, 1], edge)
        out[k] = bins[source] * np.float32(gain * len(out) / len(bins))
        source = source + 1 if source + 1 < len(bins) else 0


@kernel
def _quantiles(bins: Samples, first: int, count: int, noise: float, shares: Floats) -> None:
    """Replace `shares` of the power in `count` of `bins`, less the `noise` in each, by the places that they reach."""
    start, total, below, index = first % len(bins) - len(bins), 0.0, 0.0, 0
    for k in range(start, start + count):
        total += bins[k].real ** 2 + bins[k].imag ** 2 - noise
    for k in range(start, start + count):
        below += bins[k].real ** 2 + bins[k].imag ** 2 - noise
        while index < len(shares) and (below >= shares[index] * total or k == start + count - 1):
            shares[index], index = first + k - start, index + 1


@inner
def _inside(place: int, centre: float, reach: float, edge: float) -> float:
    return min(max((reach - abs(place - centre)) / edge + 0.5, 0.0), 1.0)
