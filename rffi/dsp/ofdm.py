"""The legacy preamble that starts every 802.11a/g/n packet: 8 µs of short symbols, then 8 µs of long ones."""

import numpy as np

from rffi.dsp.arrays import Samples

RATE_HZ = 20e6
SPACING_HZ = RATE_HZ / 64
SHORT_PERIOD_S = 0.8e-6
LONG_PERIOD_S = 3.2e-6
FIELD_S = 8e-6

SUBCARRIERS = np.arange(-26, 27)


def _signs(text: str) -> np.ndarray:
    return np.array([{"+": 1, "-": -1, "0": 0}[sign] for sign in text])


SHORT = np.sqrt(13 / 6) * (1 + 1j) * _signs("00+000-000+000-000-000+0000000-000-000+000+000+000+00")
LONG = _signs("++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++")


def preamble_samples(rate_hz: float) -> int:
    return round(2 * FIELD_S * rate_hz)


def tones(values: np.ndarray, times_s: np.ndarray) -> Samples:
    """The OFDM symbol with `values` on `SUBCARRIERS`, at `times_s`. Values of unit size give unit power."""
    carriers = np.exp(2j * np.pi * SPACING_HZ * np.outer(SUBCARRIERS, times_s))
    return (values @ carriers / np.sqrt(52)).astype(np.complex64)


def preamble(rate_hz: float) -> Samples:
    """The ideal preamble, at any rate."""
    times_s = np.arange(preamble_samples(rate_hz)) / rate_hz
    long_guard_s = LONG_PERIOD_S / 2
    is_short = np.arange(len(times_s)) < len(times_s) // 2
    return np.where(is_short, tones(SHORT, times_s), tones(LONG, times_s - FIELD_S - long_guard_s))
