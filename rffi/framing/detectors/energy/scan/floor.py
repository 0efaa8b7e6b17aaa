"""The floor of each bin. It holds what lasts: the noise behind the receiver's filter, DC, spurs and steady carriers."""

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Mask
from rffi.dsp.compiled import inner, kernel

from .spectra import CELL

STANDS_OUT = np.float32(3.6)
"""The mean of a cell of noise gets this far over its floor in one bin of 10¹⁰."""
_FALLEN = 0.25
"""And this far under it in one of 10⁵."""
_SILENT = 1e-6
_MEMORY_CELLS, _BUSY_MEMORY_CELLS = 32, 1024
_NEIGHBOURS = 10
_SLICES = 32
_CALM, _CALM_SIGMAS = 1.25, 10.0
"""How far a calm slice, and a calm spectrum in it, may exceed the quietest eighth. Short packets spare no slice."""
_SIGNAL = 30.0
"""Gain control and clipping push a spur down by less than this."""


def first_floor(powers: Floats, least: float) -> Floats:
    """The floor in `powers` ([spectra, bins]), with which a stream starts. Signals may fill most of them."""
    live = powers[np.argmax(powers[:, 0] > 0) :]  # a radio may start with a constant
    np.maximum(live, np.float32(least), out=live)
    # A strong signal pushes the noise down, so the slices of time with the least power in all come first.
    slices, totals = _slices(live, np.arange(len(live)), least), live.sum(axis=1)
    rows = np.flatnonzero(np.repeat(_is_calm(slices.sum(axis=1), _CALM), _slice_length(len(live))))
    calm = _median(_slices(live, rows[_is_calm(totals[rows], 1 + _CALM_SIGMAS / np.sqrt(live.shape[1]))], least))
    # A signal may be in those too. Then the bin's quietest slice shows its floor, or the gaps between pulses do.
    quietest = slices.min(axis=0)
    if len(live) >= 8 * CELL:
        few = live[:: len(live) // (8 * CELL)]
        quietest = np.minimum(quietest, _ranked(few, len(few) // 4) / -np.log(0.75))
    quietest *= np.median(calm / quietest)
    floor = np.where(calm > _SIGNAL * quietest, quietest, calm)
    return np.maximum(floor, live.min(axis=0)).astype(np.float32)  # averaging bins has smeared the spurs


def _is_calm(totals: Floats, margin: float) -> Mask:
    return totals <= margin * np.sort(totals)[len(totals) // 8]


def _slice_length(count: int) -> int:
    return max(count // _SLICES, 2 * CELL if count >= 8 * CELL else 1)


def _slices(powers: Floats, rows: Indices, least: float) -> Floats:
    """The means of `rows` over slices of time. Where those are short, bins are averaged too."""
    length = _slice_length(len(rows))
    slices = np.zeros((len(rows) // length, powers.shape[1]), np.float32)
    _average(powers, rows[: len(slices) * length].reshape(-1, length), slices)
    if reach := min(CELL // length, powers.shape[1] // 8):
        sums = np.cumsum(np.pad(slices, [(0, 0), (reach + 1, reach)], "wrap"), axis=1, dtype=np.float64)
        slices = np.maximum(sums[:, 2 * reach + 1 :] - sums[:, : -2 * reach - 1], least) / (2 * reach + 1)
    return slices


@kernel
def _average(powers: Floats, rows: Indices, out: Floats) -> None:
    share = np.float32(1 / rows.shape[1])
    for group in range(len(rows)):
        for row in rows[group]:
            for k in range(powers.shape[1]):
                out[group, k] += share * powers[row, k]


def _median(rows: Floats) -> Floats:
    return (_ranked(rows, len(rows) // 2) + _ranked(rows, (len(rows) - 1) // 2)) / 2


def _ranked(powers: Floats, rank: int) -> Floats:
    """What would be row `rank` if each column were sorted."""
    found = np.zeros((2, powers.shape[1]), np.int32)
    _select(np.ascontiguousarray(powers, np.float32).view(np.int32), rank, *found)
    return found[0].view(np.float32)


@kernel
def _select(bits: Indices, rank: int, found: Indices, below: Indices) -> None:
    """Positive floats are ordered as their `bits` are. Counting vectorises, so finding each bit beats a sort."""
    for place in range(30, -1, -1):
        bit = np.int32(1 << place)
        for k in range(len(found)):
            found[k], below[k] = found[k] | bit, 0
        for row in range(len(bits)):
            for k in range(len(found)):
                below[k] += bits[row, k] < found[k]
        for k in range(len(found)):
            found[k] ^= bit * (below[k] > rank)


@inner
def follow(floor: Floats, levels: Floats, taken: Mask, busy: bool, least: float) -> None:
    """Move the floor of the bins that no signal has `taken` towards `levels` times itself. It falls at once.

    On a `busy` band it hardly moves, since a strong signal pushes the noise down by clipping and gain control.
    """
    rate, fallen = np.float32(1 / (_BUSY_MEMORY_CELLS if busy else _MEMORY_CELLS)), np.float32(0 if busy else _FALLEN)
    one, lowest = np.float32(1), np.float32(least)
    for k in range(len(floor)):
        level = levels[k] if levels[k] < STANDS_OUT else STANDS_OUT
        moved = floor[k] * (level + level if level < fallen else one + rate * (level - one))
        floor[k] = moved if (level > np.float32(_SILENT)) & (moved > lowest) & ~taken[k] else floor[k]


@inner
def floor_near(floor: Floats, centre: float) -> float:
    """The floor round `centre`, less any spurs: a low quantile of its neighbours, by counting."""
    first, mask, found = int(centre) - _NEIGHBOURS, len(floor) - 1, 0.0
    for k in range(first, first + 2 * _NEIGHBOURS + 1, 2):
        below = 0
        for other in range(first, first + 2 * _NEIGHBOURS + 1, 2):
            below += floor[other & mask] < floor[k & mask]
        found = max(found, floor[k & mask]) if 5 * below <= 2 * _NEIGHBOURS else found
    return found


@inner
def noise_limit(bins: float) -> float:
    """How far over its mean the noise in so many `bins` gets once in a million spectra (Wilson and Hilferty)."""
    independent = max(bins / 1.9, 1.0)  # under a Hann window
    return (1 - 1 / (9 * independent) + 4.75 / (3 * np.sqrt(independent))) ** 3
