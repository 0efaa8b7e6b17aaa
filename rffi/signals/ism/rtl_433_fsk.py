"""FSK as it was keyed, without its noise. rtl_433 slices sample by sample, so it reads this several dB deeper."""

import numpy as np

from rffi.dsp.arrays import Floats, Samples, unit_phasors
from rffi.framing.decoders.base import Packet

_DEVIATION = 0.12
"""In cycles per sample, whatever the burst's own: 30 kHz at 250 kS/s."""
_SHORTEST, FASTER = 20, 4
"""rtl_433 smooths over runs of fewer samples than the first, so the rate is then multiplied by the second."""


def regenerated(highs: Floats, pulses: Floats, count: int, rate_hz: float) -> Packet:
    """`count` samples at `rate_hz`, of unit size in `pulses`, and at the upper tone in `highs`.

    If it is keyed fast, it gets a higher rate.
    """
    lengths = np.diff(highs.ravel())
    factor = FASTER if 4 * np.count_nonzero(lengths < _SHORTEST) > len(lengths) else 1
    turns = _keyed(factor * highs, factor * count, -_DEVIATION, _DEVIATION).cumsum()
    sizes = _keyed(factor * pulses, factor * count, 0, 1).astype(np.float32)
    return Packet(sizes * unit_phasors(2 * np.pi * (turns - np.rint(turns))), factor * rate_hz)


def interpolated(samples: Samples) -> Samples:
    """At the higher rate, and at any level: for FSK that is too fast to be regenerated."""
    bins = np.fft.fft(samples)
    return np.fft.ifft(np.insert(bins, len(bins) // 2, np.zeros((FASTER - 1) * len(bins)))).astype(np.complex64)


def _keyed(runs: Floats, count: int, off: float, on: float) -> np.ndarray:
    edges = np.maximum.accumulate(np.rint(runs.ravel()).astype(int).clip(0, count))
    return np.resize([off, on], len(edges) + 1).repeat(np.diff(edges, prepend=0, append=count))
