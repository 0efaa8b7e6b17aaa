"""Frames out of a burst's baseband."""

import math

import numpy as np

from rffi.dsp.arrays import Frames, Indices, Samples
from rffi.dsp.compiled import inner, kernel


def cut(samples: Samples, starts: Indices, length: int, turns: float = 0.0) -> Frames | None:
    """`length` samples from each of `starts`, moved up by `turns` per sample; or None if one of them is silent.

    There are zeros where `samples` has none.
    """
    cuts = np.zeros((len(starts) + 1, length), np.complex64)
    return cuts[1:] if _copy(samples, starts, turns, cuts) > 1e-30 * length else None


@inner
def fill_phasors(turns: float, out: Samples) -> None:
    phasor, step = 1 + 0j, complex(math.cos(2 * math.pi * turns), math.sin(2 * math.pi * turns))
    for k in range(len(out)):
        out[k], phasor = phasor, phasor * step


@kernel
def _copy(samples: Samples, starts: Indices, turns: float, out: Frames) -> float:
    """The first row of `out` is room for the phasors. Returns the least energy of a cut."""
    least = np.inf
    fill_phasors(turns, out[0])
    for row in range(len(starts)):
        start, energy = starts[row], np.float32(0)
        source = samples[max(start, 0) : max(start + out.shape[1], 0)]
        target, phasors = out[row + 1, max(-start, 0) :], out[0, max(-start, 0) :]
        for k in range(len(source)):
            target[k] = source[k] * phasors[k]
            energy += source[k].real * source[k].real + source[k].imag * source[k].imag
        least = min(least, float(energy))
    return least
