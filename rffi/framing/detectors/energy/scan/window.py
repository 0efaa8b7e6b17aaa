"""The Hann window, applied to spectra: each bin less half of its two neighbours.

It is scaled so that white noise has the same power in each bin as it has per sample.
"""

import numpy as np

from rffi.dsp.arrays import Floats, Frames
from rffi.dsp.compiled import inner, kernel

from .spectra import power

DC_BINS = [0, 1, -1]


@kernel
def fill_windowed(spectra: Frames, ones: Floats, powers: Floats, middle: Frames) -> None:
    """Both of the next two, from Python."""
    fill_middle(spectra, middle)
    fill_powers(spectra, ones, powers)


@inner
def fill_middle(spectra: Frames, out: Frames) -> None:
    """The `DC_BINS` of each spectrum."""
    gain = np.float32(np.sqrt(2 / 3 / spectra.shape[1]))
    for row in range(len(out)):
        for k in (0, 1, -1):
            out[row, k] = gain * _hann(spectra[row, k - 1], spectra[row, k], spectra[row, k + 1])


@inner
def fill_powers(spectra: Frames, factors: Floats, out: Floats) -> None:
    """The power in the other bins, times their `factors`."""
    gain, own = np.float32(2 / 3 / spectra.shape[1]), factors[2:]
    for row in range(len(out)):
        below, bins, above, powers = spectra[row, 1:], spectra[row, 2:], spectra[row, 3:], out[row, 2:-1]
        for k in range(len(powers)):
            powers[k] = gain * own[k] * power(_hann(below[k], bins[k], above[k]))


@inner
def _hann(below: np.complex64, value: np.complex64, above: np.complex64) -> np.complex64:
    half = np.float32(0.5)
    real, imaginary = value.real - half * (below.real + above.real), value.imag - half * (below.imag + above.imag)
    return np.complex64(complex(real, imaginary))
