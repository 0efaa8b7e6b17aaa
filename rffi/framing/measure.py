"""What a burst's cuts say about it."""

from functools import lru_cache

import numpy as np
from scipy import fft

from rffi.arrays import Floats, Frames
from rffi.framing.bursts import Cuts, burst_mean, per_frame

_FULL_SCALE = 0.99
_SMOOTHING = 4
_BITS = 24
_CLIPPING_RIPPLE = 0.07
"""Of the sample rate: how far clipping can make the frequency of a single tone seem to swing."""
_PEAK_SHARE = 0.15
"""Bins below this share of the peak are noise, or the harmonics of clipping, which reach 1/9."""


def clipped_share(cuts: Frames) -> Floats:
    """The share of I and Q values in each cut that sit at full scale. Floats may exceed it unclipped."""
    values = cuts.view(np.float32)
    share = np.zeros(len(cuts))
    if max(values.max(initial=0), -values.min(initial=0)) < _FULL_SCALE:
        return share
    size = np.abs(values)
    peaks = size.max(axis=1)
    rows = (peaks >= _FULL_SCALE) & (peaks <= 1)
    share[rows] = np.count_nonzero(size[rows] >= _FULL_SCALE, axis=1) / values.shape[1]
    return share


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


def keyed_offset_hz(cuts: Cuts, rough_hz: Floats, rate_hz: float) -> Floats:
    """Halfway between each burst's outer tones. For FSK, `rough_hz` leans towards the tone that the payload favours.

    It stays `rough_hz` where one tone prevails.
    """
    bursts, samples = cuts.bursts, cuts.samples
    length = (samples.shape[1] - 1) // _SMOOTHING * _SMOOTHING
    products = samples[:, 1 : 1 + length] * samples[:, :length].conj()
    steps = sum(products[:, k::_SMOOTHING] for k in range(_SMOOTHING))
    size = np.abs(steps)
    peaks = size.max(axis=1)
    on = size > 0.5 * np.maximum(peaks, per_frame(bursts, burst_mean(bursts, peaks)))[:, None]
    turns = (np.angle(steps) / (2 * np.pi) - per_frame(bursts, rough_hz / rate_hz)[:, None])[on]
    owners = np.repeat(per_frame(bursts, np.arange(len(bursts))), on.sum(axis=1))
    turns -= np.rint(turns)
    # One sort serves all bursts, and whole numbers keep it exact whichever bursts share it.
    ordered = np.sort((2 * owners << _BITS) + np.rint((turns + 1) * (1 << _BITS)).astype(np.int64))
    ordered = np.append(ordered % (2 << _BITS) / (1 << _BITS) - 1, 0)
    counts = np.bincount(owners, minlength=len(bursts))
    low, high = (ordered[np.cumsum(counts) - counts + (counts * share).astype(int)] for share in (0.1, 0.9))
    middle = (low + high) / 2
    balanced = np.abs(np.bincount(owners, turns, len(bursts)) - middle * counts) < 0.3 * (high - low) * counts
    balanced &= high - low > _CLIPPING_RIPPLE * (bursts["clipped"] > 0.05)
    offsets = rough_hz / rate_hz + middle * balanced
    return (offsets - np.rint(offsets)) * rate_hz
