"""The short-time Fourier transform: Hann windows, end to end."""

import numpy as np
import pyfftw

from rffi.dsp.arrays import Floats, Frames, Samples
from rffi.dsp.compiled import inner, kernel

CELL = 16
"""Spectra that are averaged to find peaks, and to follow the floor."""
_CACHED_SAMPLES = 1 << 15


class Transform:
    """Spectra of `bins` bins, in FFT order. White noise has the same power in each bin as it has per sample."""

    def __init__(self, bins: int) -> None:
        self.bins, self.cells = bins, max(1, _CACHED_SAMPLES // (bins * CELL))
        """The most cells in one call."""
        self.not_finite = 0
        """A count of the samples that were taken as 0."""
        window = np.hanning(bins + 1)[:-1]
        self._window = np.repeat(window / np.linalg.norm(window), 2).astype(np.float32)
        self._windowed, self._spectra = (
            pyfftw.zeros_aligned((self.cells * CELL, bins), np.complex64, n=64) for _ in "io"
        )
        # A measured plan is no faster at these sizes, and would round differently from run to run.
        self._plan = pyfftw.FFTW(self._windowed, self._spectra, flags=("FFTW_ESTIMATE",))
        self._values = self._windowed.view(np.float32)

    def __call__(self, samples: Samples) -> Frames:
        """The spectra of `samples`, valid until the next call."""
        rows = samples.view(np.float32).reshape(-1, 2 * self.bins)
        self.not_finite += _apply_window(rows, self._window, self._values)
        self._plan.execute()
        return self._spectra[: len(rows)]


@kernel
def _apply_window(rows: Floats, window: Floats, out: Floats) -> int:
    broken = 0
    for row in range(len(rows)):
        energy = np.float32(0)
        for k in range(len(window)):
            out[row, k] = rows[row, k] * window[k]
            energy += rows[row, k] * rows[row, k]
        if _is_constant(rows[row]):  # a radio that is starting up, or a gap that was filled in
            for k in range(len(window)):
                out[row, k] = 0
        if not energy < np.inf:
            for k in range(0, len(window), 2):
                if not rows[row, k] * rows[row, k] + rows[row, k + 1] * rows[row, k + 1] < 1e30:
                    out[row, k] = out[row, k + 1] = 0
                    broken += 1
    return broken


@kernel
def fill_powers(spectra: Frames, out: Floats) -> None:
    for row in range(len(out)):
        for k in range(out.shape[1]):
            out[row, k] = power(spectra[row, k])


@inner
def _is_constant(values: Floats) -> bool:
    k = 2
    while k < len(values) and values[k] == values[k - 2]:
        k += 1
    return k == len(values)


@inner
def power(value: np.complex64) -> np.float32:
    return value.real * value.real + value.imag * value.imag


@inner
def around(offset: float, bins: int) -> float:
    """`offset`, in bins, the shorter way round the spectrum. A signal at one edge goes on at the other."""
    return offset - bins * np.rint(offset / bins)
