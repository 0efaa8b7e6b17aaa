"""The peaks of one cell's mean spectrum, strongest first."""

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Mask
from rffi.dsp.compiled import inner

from .floor import STANDS_OUT

_EDGE = 1 / 16
"""A peak ends where it has fallen to this share of its top."""
_PROMINENCE = 4.0
"""What rises less than this out of a stronger peak's skirt belongs to the skirt."""
_OVER_NOISE = 2.0


@inner
def list_standing(levels: Floats, standing: Indices) -> int:
    """Fill `standing` with the places where `levels` stand out. Returns their count."""
    count = 0
    for k in range(len(levels)):
        if levels[k] > STANDS_OUT:
            standing[count], count = k, count + 1
    return count


@inner
def next_peak(levels: Floats, floor: Floats, standing: Indices, claimed: Mask, dip: int) -> tuple[float, float, float]:
    """The power, centre and variance of the strongest peak among `standing` that is not yet `claimed`; or zeros.

    `levels` are over `floor`. A peak goes on over a `dip` of that many places. It and its skirts are claimed.
    """
    top, height = -1, 0.0
    for k in standing:
        if not claimed[k] and (levels[k] - 1) * floor[k] > height:
            top, height = k, (levels[k] - 1) * floor[k]
    if top < 0:
        return 0.0, 0.0, 0.0
    mask, low, high, width = len(levels) - 1, top, top, 0
    claimed[top] = True
    while high - low + 1 > width:  # a wider peak has wider dips in it
        width = high - low + 1
        low = _edge(levels, floor, claimed, low, np.int64(-1), _EDGE * height, dip + width // 8)
        high = _edge(levels, floor, claimed, high, np.int64(1), _EDGE * height, dip + width // 8)
    total = first = second = 0.0
    for k in range(low, high + 1):
        excess = max(levels[k & mask] - 1.0, 0.0) * floor[k & mask]
        total, first, second = total + excess, first + excess * (k - top), second + excess * (k - top) ** 2
    for edge, step in ((low, -1), (high, 1)):
        _claim_skirt(levels, floor, claimed, edge, step)
    return total, top + first / total, second / total - (first / total) ** 2


@inner
def _edge(levels: Floats, floor: Floats, claimed: Mask, edge: int, step: int, least: float, dip: int) -> int:
    """Claim outwards from `edge` over what is above `least`, and over dips. Returns the new edge."""
    mask, k = len(levels) - 1, edge + step
    while abs(k - edge) <= dip + 1 and not claimed[k & mask]:
        if levels[k & mask] > _OVER_NOISE and (levels[k & mask] - 1) * floor[k & mask] > least:
            edge = _claim(claimed, edge, k, step)
        k += step
    return edge


@inner
def _claim_skirt(levels: Floats, floor: Floats, claimed: Mask, edge: int, step: int) -> None:
    mask, k, lowest = len(levels) - 1, edge + step, np.inf
    while levels[k & mask] > STANDS_OUT and not claimed[k & mask]:
        if levels[k & mask] * floor[k & mask] > _PROMINENCE * lowest:
            return
        if levels[k & mask] * floor[k & mask] < lowest:
            lowest, edge = levels[k & mask] * floor[k & mask], _claim(claimed, edge, k, step)
        k += step
    _claim(claimed, edge, k - step, step)


@inner
def _claim(claimed: Mask, edge: int, new_edge: int, step: int) -> int:
    for k in range(edge + step, new_edge + step, step):
        claimed[k & (len(claimed) - 1)] = True
    return new_edge
