"""Confirming an 802.11 preamble, finding its first sample and measuring it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from rffi.dsp import ofdm
from rffi.dsp.arrays import Floats, Frames, Indices, Mask, correlate, mean_power, phasors
from rffi.framing.history import History

_TEMPLATE_STEP_HZ = 20e3
_MIN_MATCH = 0.12
"""The share of the long symbols' power that the strongest path must explain. Noise reaches about 0.05."""


@dataclass
class Preambles:
    """One entry per candidate."""

    confirmed: Mask
    start: Indices
    offset_hz: Floats
    power: Floats
    snr: Floats


class Aligner:
    """Searches round a stretch of short symbols for the long symbols that must follow them."""

    def __init__(self, rate_hz: float, centre_hz: float) -> None:
        self._rate_hz, self._centre_hz = rate_hz, centre_hz
        self.short = round(ofdm.SHORT_PERIOD_S * rate_hz)
        self._long = round(ofdm.LONG_PERIOD_S * rate_hz)
        self.length = ofdm.preamble_samples(rate_hz)
        self._field = self.length // 2
        self.before, self.after = 8 * self.short, 3 * self.short
        """How far before and after a candidate its preamble may start."""
        self._size = fft.next_fast_len(self.before + self.after + self._field + 1)
        self.reach = self._field - self.before + self._size
        """How far past a candidate the search reads."""
        self._templates = _templates(rate_hz, centre_hz, self._size)

    def __call__(self, history: History, candidates: Indices, short_correlation: np.ndarray) -> Preambles:
        """Align on `candidates`, whose samples have `short_correlation` at a lag of one short symbol."""
        coarse_hz = self._residual_hz(short_correlation, self.short, self._centre_hz)
        nearest = np.rint(coarse_hz / _TEMPLATE_STEP_HZ).astype(int) + len(self._templates) // 2
        spectra = fft.fft(history.cut(candidates - self.before + self._field, self._size), overwrite_x=True)
        spectra *= self._templates.take(nearest, axis=0, mode="clip")
        match = np.abs(fft.ifft(spectra, overwrite_x=True)[:, : self.before + self.after + 1])
        start = candidates - self.before + match.argmax(axis=1)

        # The first symbols of each field are spoilt by the gain control and by echoes of what came before.
        frames = history.cut(start, self.length)
        short_part, long_part = (2 * self.short, self._field), (self._field + self.short, self.length - 2)
        short = correlate(frames, *short_part, self._long)
        long = correlate(frames, *long_part, self._long)
        power = mean_power(frames[:, slice(*long_part)])
        coarse_hz = self._residual_hz(correlate(frames, *short_part, self.short), self.short, self._centre_hz)
        offset_hz = coarse_hz + self._residual_hz(short + long, self._long, self._centre_hz + coarse_hz)

        # What does not repeat from one long symbol to the next is noise.
        first, stop = long_part
        paired = (
            mean_power(frames[:, first : stop - self._long]) + mean_power(frames[:, first + self._long : stop])
        ) / 2
        snr = np.abs(long) / np.maximum(paired - np.abs(long), 1e-6 * paired)
        confirmed = np.square(match.max(axis=1)) > _MIN_MATCH * power
        confirmed &= np.abs(short) > 0.4 * mean_power(frames[:, slice(*short_part)])
        return Preambles(confirmed, start, offset_hz, power, snr)

    def _residual_hz(self, correlation: np.ndarray, lag: int, expected_hz: float | Floats) -> Floats:
        """How far from `expected_hz` the frequency lies that turns the phase of `correlation` in `lag` samples."""
        turns = (
            np.arctan2(correlation.imag, correlation.real, dtype=np.float64) / (2 * np.pi)
            - expected_hz * lag / self._rate_hz
        )
        return (turns - np.rint(turns)) * self._rate_hz / lag


@lru_cache(8)
def _templates(rate_hz: float, centre_hz: float, size: int) -> Frames:
    """Matched filters for the long symbols, one per carrier offset. Picking one beats turning each candidate."""
    ideal = ofdm.preamble(rate_hz)
    long = ideal[len(ideal) // 2 :]
    steps = round(0.5 / ofdm.SHORT_PERIOD_S / _TEMPLATE_STEP_HZ)
    offsets_hz = centre_hz + _TEMPLATE_STEP_HZ * np.arange(-steps, steps + 1)
    return (fft.fft(long * phasors(offsets_hz / rate_hz, len(long)), size).conj() / len(long)).astype(np.complex64)
