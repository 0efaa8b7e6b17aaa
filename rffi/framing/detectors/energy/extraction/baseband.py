"""One burst alone: shifted, filtered and resampled, all in one transform of its whole length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from rffi.dsp.arrays import Floats, Samples

_EDGE = 0.02
"""Of the model's rate: how wide a filter's edge is."""
_LINE_BINS = 8
_PADDING = 64


class Band(NamedTuple):
    centre_hz: float
    width_hz: float


class Line(NamedTuple):
    """A steady carrier of about `power`, somewhere in `band`."""

    band: Band
    power: float


class Spectrum:
    """The transform of `samples` at `rate_hz`, from which bands are taken at `out_hz`. Frequencies may be aliases."""

    def __init__(self, samples: Samples, rate_hz: float, out_hz: float) -> None:
        self._length, self.count = len(samples), round(len(samples) * out_hz / rate_hz)
        """Of the samples that come out."""
        size, self._out_size = _sizes(len(samples) + _PADDING, rate_hz / out_hz)
        self._bins = fft.fft(samples, size)
        self._step_hz, self._out_hz = rate_hz / size, out_hz

    def remove_line(self, line: Line) -> None:
        """Notch it so narrowly that a burst on top of it loses next to nothing. What is left lies at the two ends."""
        places = self._places(line.band)
        sizes = np.abs(self._bins[places])
        if sizes.max() < 2 * np.sqrt(line.power) * self._length:  # or else that is the burst's own carrier
            self._bins[(places[sizes.argmax()] + np.arange(-_LINE_BINS, _LINE_BINS + 1)) % len(self._bins)] = 0

    def quantiles_hz(self, band: Band, noise: float, shares: Sequence[float]) -> Floats:
        """Below where in `band` those `shares` of its power lie, less white `noise` of that power per sample."""
        power = np.square(np.abs(self._bins[self._places(band)]), dtype=np.float64) - noise * self._length
        below = np.maximum.accumulate(np.cumsum(power))
        return band.centre_hz + (np.searchsorted(below, below[-1] * np.array(shares)) - len(power) // 2) * self._step_hz

    def baseband(self, band: Band, notches: Sequence[Band]) -> tuple[Samples, float]:
        """What lies in `band` and in none of `notches`, and the frequency, near its centre, that is now at 0 Hz."""
        middle, size = round(band.centre_hz / self._step_hz), self._out_size
        reach = min(int((band.width_hz + _EDGE * self._out_hz) / 2 / self._step_hz), min(size, len(self._bins)) // 2)
        offsets = np.arange(-reach, min(reach + 1, min(size, len(self._bins)) - reach))
        offsets_hz = offsets.astype(np.float32) * np.float32(self._step_hz)
        gains = self._inside(offsets_hz, band.width_hz) * np.float32(size / len(self._bins))
        for notch in notches:
            gains *= 1 - self._inside(offsets_hz - np.float32(notch.centre_hz - band.centre_hz), notch.width_hz)
        bins = np.zeros(size, np.complex64)
        bins[offsets] = self._bins.take(middle + offsets, mode="wrap") * gains
        return fft.ifft(bins, overwrite_x=True)[: self.count], middle * self._step_hz

    def _inside(self, offsets_hz: Floats, width_hz: float) -> Floats:
        return np.clip((width_hz / 2 - np.abs(offsets_hz)) / (_EDGE * self._out_hz) + 0.5, 0, 1).astype(np.float32)

    def _places(self, band: Band) -> np.ndarray:
        middle, reach = round(band.centre_hz / self._step_hz), int(band.width_hz / 2 / self._step_hz)
        return np.arange(middle - reach, middle + reach + 1) % len(self._bins)


def _sizes(least: int, ratio: float) -> tuple[int, int]:
    """Lengths of a transform and its inverse that resample by `ratio`, to within half a sample over all."""
    out_size = fft.next_fast_len(int(least / ratio) + 1)
    return round(out_size * ratio), out_size
