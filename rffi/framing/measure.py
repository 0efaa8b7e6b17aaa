"""What a burst's cuts say about it."""

import numpy as np
from scipy import fft

from rffi.arrays import Floats, Frames
from rffi.framing.bursts import Cuts, burst_mean

_FULL_SCALE = 0.99
_PEAK_SHARE = 0.15
"""Bins below this share of the peak are noise, or the harmonics of clipping, which reach 1/9."""


def clipped_share(cuts: Frames) -> Floats:
    """The share of I and Q values in each cut that sit at full scale. Floats may exceed it unclipped."""
    values = cuts.view(np.float32)
    share = np.zeros(len(cuts))
    loud = np.flatnonzero(np.maximum(values.max(axis=1), -values.min(axis=1)) >= _FULL_SCALE)
    size = np.abs(values[loud])
    share[loud] = np.where(size.max(axis=1) <= 1, (size >= _FULL_SCALE).mean(axis=1), 0)
    return share


def spectral_offset_hz(cuts: Cuts, rate_hz: float) -> Floats:
    """The centre of each burst's spectral peaks: the carrier of OOK, and between the tones of FSK."""
    length = cuts.samples.shape[1]
    size = fft.next_fast_len(2 * length)
    spectra = np.abs(fft.fft(cuts.samples * np.hanning(length).astype(np.float32), size)).astype(np.float64)
    power = burst_mean(cuts.bursts, np.square(spectra))
    peaks = np.maximum(power - _PEAK_SHARE * power.max(axis=1, keepdims=True), 0)
    # On a circle, so that a signal at the edge of the band does not average to its middle.
    centre = np.einsum("ij,j->i", peaks, np.exp(2j * np.pi * np.arange(size) / size))
    return np.angle(centre) / (2 * np.pi) * rate_hz
