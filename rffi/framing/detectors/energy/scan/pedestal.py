"""The pedestal: whatever lifts the floor over a wide stretch of the band, measured anew in each spectrum.

Ticks, the splatter of a pulse's edges, noisy neighbours, a step in gain and wide signals all do. Narrow signals must
stand out of it. It is the median over a window of bins, and is kept as a factor for each segment of half a window.
Loops here take their lengths from the arrays, since the compiler unrolls a fixed one and then does not vectorise it.
"""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import inner

from .floor import STANDS_OUT
from .spectra import CELL

SEGMENT = 32
_WINDOW = 2 * SEGMENT
_LIFTED = 2.0
"""The median of a window of noise is this far up in one spectrum of a million."""
_RESTLESS = 1.15
_MEDIAN_OF_NOISE = np.float32(np.log(2))


@inner
def mean_levels(cell: Floats, levels: Floats) -> int:
    """Set `levels` to each bin's mean in `cell`. Returns how many stand out."""
    count = np.int32(0)
    for k in range(len(levels)):
        total = np.float32(0)
        for row in range(CELL):
            total += cell[row, k]
        levels[k] = total * np.float32(1 / CELL)
        count += np.int32(levels[k] > STANDS_OUT)
    return int(count)


@inner
def measure_lifts(cell: Floats, levels: Floats, lifts: Floats, scratch: Floats) -> None:
    """Set `lifts` ([segments, CELL + 1]), and take them out of `levels`.

    A lift is 1 unless it is plainly more. The last is what remains in the whole cell: too little for one spectrum.
    """
    segments = len(lifts)
    for segment in range(segments):
        for row in range(CELL + 1):
            lifts[segment, row] = 1
    for window in range(segments if segments > 2 else 1):
        _gather(levels, window, scratch)
        if _is_restless(scratch):
            for row in range(CELL):
                _gather(cell[row], window, scratch)
                _lift(lifts, window, row, _median_above(scratch, _LIFTED * _MEDIAN_OF_NOISE) / _MEDIAN_OF_NOISE)
    for segment in range(segments):
        if lifted_count(lifts, segment):
            _weighted_levels(cell, segment * SEGMENT, lifts[segment], levels[segment * SEGMENT :][:SEGMENT])
    for window in range(segments if segments > 2 else 1):
        _gather(levels, window, scratch)
        if _is_restless(scratch):
            _lift(lifts, window, CELL, _median_above(scratch, _RESTLESS))


@inner
def lifted_count(lifts: Floats, segment: int) -> int:
    """In how many spectra of the cell that segment is lifted."""
    count = 0
    for row in range(CELL):
        count += lifts[segment, row] > 1
    return count


@inner
def _weighted_levels(cell: Floats, first: int, lifts: Floats, levels: Floats) -> None:
    for k in range(len(levels)):
        levels[k] = 0
    for row in range(CELL):
        spectrum, weight = cell[row, first:], np.float32(1 / CELL) / lifts[row]
        for k in range(len(levels)):
            levels[k] += weight * spectrum[k]


@inner
def _gather(values: Floats, window: int, out: Floats) -> None:
    """The last window goes on at the other edge."""
    half = len(out) // 2
    lower, upper, rest = values[window * half :], values[(window + 1) * half & (len(values) - 1) :], out[half:]
    for k in range(half):
        out[k], rest[k] = lower[k], upper[k]


@inner
def _is_restless(levels: Floats) -> bool:
    total = np.float32(0)
    for k in range(len(levels)):
        total += levels[k] if levels[k] < np.float32(2) else np.float32(2)
    return bool(total > _RESTLESS * _WINDOW)


@inner
def _lift(lifts: Floats, window: int, row: int, lift: float) -> None:
    """Each segment takes the higher of its two windows, or the edge of a pedestal would stand out as a signal."""
    for segment in (window, (window + 1) % len(lifts)):
        lifts[segment, row] = max(lifts[segment, row], lift)


@inner
def _median_above(values: Floats, least: float) -> float:
    """The median to within 4%, or 0 if it is below `least`. Counting vectorises, so bisection beats a sort."""
    if not _most_above(values, least):
        return 0.0
    low, factor = np.float64(least), 2.0**32
    while factor > 1.05:
        low *= factor if _most_above(values, low * factor) else 1.0
        factor = np.sqrt(factor)
    return low * factor


@inner
def _most_above(values: Floats, limit: float) -> bool:
    count, single = np.float32(0), np.float32(limit)
    for k in range(len(values)):
        count += np.float32(1) if values[k] > single else np.float32(0)
    return bool(2 * count >= _WINDOW)
