"""The power of one band in each spectrum of a cell, or 0 where it is no more than noise."""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import inner

from .components import TICK_SPECTRA, half_width
from .floor import noise_limit
from .pedestal import SEGMENT
from .spectra import CELL

_NARROW_BINS = 12
_SIDE_BINS = 4
_OVER_SIDES, _OVER_PEDESTAL = 4.0, 1.5
_BROAD_OVER_PEDESTAL = 3.0
"""A broad peak needs this much more, or it is only the uneven top of a wide signal."""


@inner
def measure_narrow(
    cell: Floats, floor: Floats, lifts: Floats, centre: float, variance: float, least: float, run: int, out: Floats
) -> int:
    """The band is on at `least` times its noise, which is the floor times the pedestal, and no less than its sides.

    Less will do in a run of spectra that is too long to be a tick. It takes and returns the length of that `run`.
    """
    mask, reach = len(floor) - 1, min(half_width(variance), len(floor) / 2 - 1)
    low, high = int(np.rint(centre - reach + 0.25)), int(np.rint(centre + reach - 0.25))
    count, lift = high - low + 1, lifts[(int(np.rint(centre)) & mask) // SEGMENT]
    limit = max(least, noise_limit(np.float64(count))) * lift[CELL]
    for row in range(CELL):
        level = excess = left = right = np.float32(0)
        for k in range(low, high + 1):
            level += cell[row, k & mask]
            excess += (cell[row, k & mask] - np.float32(1)) * floor[k & mask]
        level /= np.float32(count)
        pedestal = lift[row] * (_BROAD_OVER_PEDESTAL if count > _NARROW_BINS and lift[row] > 1 else 1.0)
        stands_out = level > limit * pedestal
        if stands_out and count <= _NARROW_BINS:
            for k in range(2, 2 + _SIDE_BINS):
                left, right = left + cell[row, (low - k) & mask], right + cell[row, (high + k) & mask]
        run = run + 1 if level > max(least * lift[CELL], _OVER_PEDESTAL * pedestal) else min(run, 0)
        is_on = run > TICK_SPECTRA or (stands_out and level > _OVER_SIDES / _SIDE_BINS * min(left, right))
        out[row] = excess if is_on and excess > 0 else 0
    return run


@inner
def measure_wide(
    floors: Floats, lifts: Floats, centre: float, variance: float, least: float, run: int, out: Floats
) -> int:
    """The same for a peak of the pedestal. `floors` are those of the segments. Only runs count, never ticks."""
    reach = min(half_width(variance) / SEGMENT, len(lifts) / 2)
    low = int(np.rint(centre / SEGMENT - reach))
    high = min(max(int(np.rint(centre / SEGMENT + reach)), low + 1), low + len(lifts))
    for row in range(CELL):
        level = excess = 0.0
        for segment in range(low, high):
            level += lifts[segment % len(lifts), row] / (high - low)
            excess += (lifts[segment % len(lifts), row] - 1) * floors[segment % len(lifts)] * SEGMENT
        run = run + 1 if level > least else 0
        out[row] = excess if run else 0.0
        if row and not run and out[row - 1]:
            _drop_tick(out, row - 1)
    return run


@inner
def _drop_tick(envelope: Floats, last: int) -> None:
    """Clear the run that ends at `last` if it is that short, and began within the cell."""
    first = last
    while first and envelope[first - 1]:
        first -= 1
    if first and last - first < TICK_SPECTRA:
        for row in range(first, last + 1):
            envelope[row] = 0


@inner
def is_tick(envelope: Floats, variance: float) -> bool:
    """Whether a peak with this `envelope` is both wide and brief, or was never on at all."""
    run = longest = 0
    for value in envelope:
        run = run + 1 if value > 0 else 0
        longest = max(longest, run)
    return longest <= (TICK_SPECTRA if 2 * half_width(variance) > _NARROW_BINS else 0)
