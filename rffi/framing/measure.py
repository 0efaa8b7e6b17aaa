"""A burst's carrier, from the spectra of its cuts."""

from functools import lru_cache

import numpy as np
from scipy import fft

from rffi.dsp.arrays import Floats, Frames, peak_offset
from rffi.framing.bursts import Cuts, burst_mean

_OVERSAMPLING = 8
_PEAK_SHARE = 0.15
"""Bins below this share of the peak are noise, or the harmonics of clipping, which reach 1/9."""


def strongest_lines(frames: Frames) -> tuple[Floats, Floats]:
    """The frequency of that in each, in cycles per sample, and its height."""
    spectra = np.abs(fft.fft(frames, fft.next_fast_len(_OVERSAMPLING * frames.shape[1])))
    peaks, size = spectra.argmax(axis=1), spectra.shape[1]
    below, top, above = (spectra[np.arange(len(frames)), (peaks + k) % size].astype(np.float64) for k in (-1, 0, 1))
    turns = (peaks + peak_offset(below, top, above)) / size
    return turns - np.rint(turns), top


def spectral_offset_hz(cuts: Cuts, rate_hz: float) -> Floats:
    """The centre of each burst's spectral peaks: a carrier, if it has just one."""
    window, circle = _window_and_circle(cuts.samples.shape[1])
    spectra = np.abs(fft.fft(cuts.samples * window, len(circle)))
    power = burst_mean(cuts.bursts, np.square(spectra, dtype=np.float64))
    peaks = np.maximum(power - _PEAK_SHARE * power.max(axis=1, keepdims=True), 0)
    # On a circle, so that a signal at the edge of the band does not average to its middle.
    return np.angle(np.einsum("ij,j->i", peaks, circle)) / (2 * np.pi) * rate_hz


@lru_cache(8)
def _window_and_circle(length: int) -> tuple[np.ndarray, np.ndarray]:
    """A window for cuts of `length`, and the place on the unit circle of each bin of their spectrum."""
    size = fft.next_fast_len(2 * length)
    return np.hanning(length).astype(np.complex64), np.exp(2j * np.pi * np.arange(size) / size)
