"""How much of a burst an overdriven converter has cut off.

A converter confines I and Q to a square. A signal that only touches its sides does so with one magnitude, or with the
few of a constellation. One that is cut off slides along them.
"""

import numpy as np

from rffi.dsp.arrays import Floats, Frames
from rffi.dsp.compiled import inner, kernel

_FULL_SCALE = np.float32(0.99)
_STEPS = 1 << 15
_NARROW_RAILS = np.array([1 << 9, 1 << 11, 1 << 13]) - 0.5
"""Of 10, 12 and 14 bits in 16, in steps. The rails lie half a step above and below: 2047 and -2048."""
_MIN_HITS = 4
_MIN_POWER_SPREAD = 1.05
_MAX_LEVEL = 15
"""256-QAM has the levels 1, 3, ... 15."""


def clipped_share(cuts: Frames) -> Floats:
    """The share of I and Q values in each cut that sit at a converter's rails."""
    values, shares = np.require(cuts, np.complex64, ["C", "W"]).view(np.float32), np.zeros(len(cuts))
    _fill_shares(values, values.max(axis=1, initial=0), values.min(axis=1, initial=0), shares)
    return shares


@kernel
def _fill_shares(values: Floats, highest: Floats, lowest: Floats, out: Floats) -> None:
    for row in range(len(out)):
        own, peak = values[row], max(highest[row], -lowest[row])
        high, low = _rail(own, highest[row], peak), _rail(own, lowest[row], peak)
        if np.isnan(high) and np.isnan(low):
            continue
        hits, most, least, unit = 0, 0.0, 2.0, peak
        for k in range(0, len(own), 2):
            i, q = own[k], own[k + 1]
            count, power = (i == high) + (i == low) + (q == high) + (q == low), i * i + q * q
            most, least = max(most, power * (count > 0)), min(least, power + 2 * (count == 0))
            hits, unit = hits + count, min(unit, abs(i), abs(q))
        if hits >= _MIN_HITS and most > _MIN_POWER_SPREAD * least and not _are_steps(own, max(unit, peak / _MAX_LEVEL)):
            out[row] = hits / len(own)


@inner
def _rail(values: Floats, extreme: float, peak: float) -> float:
    """`extreme` if a converter has a rail there, or else NaN."""
    if abs(extreme) >= _FULL_SCALE and peak <= 1:  # floats may exceed full scale unclipped
        return extreme
    for rail in _NARROW_RAILS:
        if abs(abs(extreme) * _STEPS - rail) < 1 and peak - abs(extreme) < 2 / _STEPS:
            return np.nan if _are_steps(values, 1 / 128) else extreme  # with 8 bits, it is a level like any other
    return np.nan


@inner
def _are_steps(values: Floats, step: float) -> bool:
    for value in values:  # noqa: SIM110
        if not abs(value / step - np.rint(value / step)) < 1e-4:
            return False
    return True
