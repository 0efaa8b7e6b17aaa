"""The offset between two receivers' clocks, from the bursts that both heard.

Take the differences between the times of all bursts of one receiver and those of the other. Unrelated bursts spread
evenly, as in a Poisson process, and common ones pile up at the offset. Without a clear peak there is no alignment.
"""

from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Floats

MAX_OFFSET_S = 0.6
"""A radio without a clock of its own is kept within half a second of its host's."""
MEMORY_BURSTS = 128

_CHANCE = 0.1
"""The number of unrelated bursts that a window holds, on average. This sets its width."""
_WINDOW_S = 0.001, 0.1
"""The narrowest that a burst's start can be trusted to, and the widest."""
_SIGMAS = 4.0
"""By how much the peak must beat the next."""
_TUNING_ERROR = 50e-6
_MAX_PAIRS = 1000 * MEMORY_BURSTS
_LATEST = 9


class Alignment(NamedTuple):
    """A burst that the first receiver hears at t, the second hears within `tolerance_s` of t + `offset_s`."""

    offset_s: float
    tolerance_s: float


def band_of(frequency_hz: float | None, bandwidth_hz: float | None) -> tuple[float, float]:
    """The band in which a burst may lie, given the receiver's tuning error. Without a frequency, anywhere."""
    if frequency_hz is None:
        return -np.inf, np.inf
    half_hz = ((bandwidth_hz or 0) + _TUNING_ERROR * frequency_hz) / 2
    return frequency_hz - half_hz, frequency_hz + half_hz


def align(first: Floats, second: Floats) -> Alignment | None:
    """Each is [3, bursts]: times in rising order, and the edges of their bands."""
    first = first[:, : np.searchsorted(first[0], second[0, -1] + MAX_OFFSET_S)][:, -MEMORY_BURSTS:]
    starts, stops = np.searchsorted(second[0], [first[0] - MAX_OFFSET_S, first[0] + MAX_OFFSET_S])
    counts = stops - starts
    if not _SIGMAS < counts.sum() < _MAX_PAIRS:
        return None
    rows = np.repeat(np.arange(len(counts)), counts)
    columns = np.arange(len(rows)) + np.repeat(stops - counts.cumsum(), counts)
    overlap = (first[1, rows] <= second[2, columns]) & (second[1, columns] <= first[2, rows])
    rows, columns = rows[overlap], columns[overlap]
    if not len(rows):
        return None
    differences_s = second[0, columns] - first[0, rows]
    # The busier of the two sets the density.
    bursts = min(np.count_nonzero(np.bincount(rows)), np.count_nonzero(np.bincount(columns)))
    span_s = min(2 * MAX_OFFSET_S, second[0, -1] - second[0, 0])
    window_s = min(_CHANCE * span_s * bursts / len(rows), _WINDOW_S[1])
    if window_s < _WINDOW_S[0]:
        return None
    ordered_s = np.sort(differences_s)
    heights = np.searchsorted(ordered_s, ordered_s + window_s) - np.arange(len(ordered_s))
    start_s = ordered_s[heights.argmax()]
    rival = heights[np.abs(ordered_s - start_s) > 2 * window_s].max(initial=0)
    if heights.max() <= rival + _SIGMAS * np.sqrt(rival + 1):
        return None
    # Clocks drift, so the offset is that of the latest bursts in the peak.
    latest_s = np.sort(differences_s[(differences_s >= start_s) & (differences_s < start_s + window_s)][-_LATEST:])
    return Alignment(float(latest_s[len(latest_s) // 2]), float(window_s / 2))
