"""A burst as it was keyed, without its noise. rtl_433 slices sample by sample, so it reads this several dB deeper."""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.framing.decoders.base import Packet

from .keying import Keying

_DEVIATION = 0.12
"""In cycles per sample, whatever the burst's own: 30 kHz at 250 kS/s."""
_SHORTEST, _FASTER = 20, 4
"""rtl_433 smooths over runs of fewer samples than the first, so the rate is then multiplied by the second."""


def regenerated(keying: Keying, count: int, rate_hz: float) -> Packet:
    """The burst of `count` samples at `rate_hz`, of unit size while on. If it is keyed fast, it gets a higher rate."""
    lengths = np.diff(keying.runs.ravel())
    factor = _FASTER if 4 * np.count_nonzero(lengths < _SHORTEST) > len(lengths) else 1
    runs, count = factor * keying.runs, factor * count
    if keying.pulses is None:
        return Packet(_keyed(runs, count, 0, 1).astype(np.complex64), factor * rate_hz)
    angles = (2 * np.pi * (_keyed(runs, count, -_DEVIATION, _DEVIATION).cumsum() % 1)).astype(np.float32)
    sizes = _keyed(factor * keying.pulses, count, 0, 1).astype(np.float32)
    return Packet(sizes * (np.cos(angles) + np.complex64(1j) * np.sin(angles)), factor * rate_hz)


def _keyed(runs: Floats, count: int, off: float, on: float) -> np.ndarray:
    edges = np.maximum.accumulate(np.rint(runs.ravel()).astype(int).clip(0, count))
    return np.resize([off, on], len(edges) + 1).repeat(np.diff(edges, prepend=0, append=count))
