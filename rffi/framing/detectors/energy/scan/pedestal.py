"""The pedestal: whatever lifts the floor over a wide stretch of the band, measured anew in each spectrum.

Ticks, the splatter of a pulse's edges, noisy neighbours, a step in gain and wide signals all do. Narrow signals must
stand out of it. It is the median over a window of bins, and is kept as a factor for each segment of half a window.
"""

import numpy as np

from rffi.dsp.arrays import Floats, Frames
from rffi.dsp.compiled import inner

from .floor import STANDS_OUT
from .spectra import CELL, power

SEGMENT = 32
_WINDOW = 2 * SEGMENT
_LIFTED = 2.0
"""The median of a window of noise is this far up in one spectrum of a million."""
_RESTLESS = 1.15
_MEDIAN_OF_NOISE = np.float32(np.log(2))


@inner
def mean_levels(cell: Frames, floor: Floats, levels: Floats) -> int:
    """Set `levels` to each bin's mean power in `cell` over its floor. Returns how many stand out."""
    for k in range(len(levels)):
        levels[k] = power(cell[0, k])
    for row in range(1, CELL):
        for k in range(len(levels)):
            levels[k] += power(cell[row, k])
    count = 0
    for k in range(len(levels)):
        levels[k] /= np.float32(CELL) * floor[k]
        count += levels[k] > STANDS_OUT
    return count


@inner
def measure_lifts(cell: Frames, floor: Floats, levels: Floats, lifts: Floats, scratch: Floats) -> None:
    """Set `lifts` ([segments, CELL + 1]), and take them out of `levels`.

    A lift is 1 unless it is plainly more. The last is what remains in the whole cell: too little for one spectrum.
    """
    segments, mask = len(lifts), len(floor) - 1
    for segment in range(segments):
        for row in range(CELL + 1):
            lifts[segment, row] = 1
    for window in range(segments if segments > 2 else 1):
        if _is_restless(levels, window):
            for row in range(CELL):
                for k in range(_WINDOW):
                    place = (window * SEGMENT + k) & mask
                    scratch[k] = power(cell[row, place]) / floor[place]
                _lift(lifts, window, row, _median_above(scratch, _LIFTED * _MEDIAN_OF_NOISE) / _MEDIAN_OF_NOISE)
    for segment in range(segments):
        if lifted_count(lifts, segment):
            part = slice(segment * SEGMENT, (segment + 1) * SEGMENT)
            _weighted_levels(cell, part, floor[part], lifts[segment], levels[part])
    for window in range(segments if segments > 2 else 1):
        if _is_restless(levels, window):
            for k in range(_WINDOW):
                scratch[k] = levels[(window * SEGMENT + k) & mask]
            _lift(lifts, window, CELL, _median_above(scratch, _RESTLESS))


@inner
def lifted_count(lifts: Floats, segment: int) -> int:
    """In how many spectra of the cell that segment is lifted."""
    count = 0
    for row in range(CELL):
        count += lifts[segment, row] > 1
    return count


@inner
def _weighted_levels(cell: Frames, part: slice, floor: Floats, lifts: Floats, levels: Floats) -> None:
    levels[:] = 0
    for row in range(CELL):
        spectrum, weight = cell[row][part], np.float32(1 / CELL) / lifts[row]
        for k in range(SEGMENT):
            levels[k] += weight * power(spectrum[k])
    for k in range(SEGMENT):
        levels[k] /= floor[k]


@inner
def _is_restless(levels: Floats, window: int) -> bool:
    total = np.float32(0)
    for segment in (window, (window + 1) % (len(levels) // SEGMENT)):
        for level in levels[segment * SEGMENT : (segment + 1) * SEGMENT]:
            total += level if level < np.float32(2) else np.float32(2)
    return total > _RESTLESS * _WINDOW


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
    count, single = np.int32(0), np.float32(limit)
    for k in range(_WINDOW):
        count += np.int32(values[k] > single)
    return 2 * count >= _WINDOW
