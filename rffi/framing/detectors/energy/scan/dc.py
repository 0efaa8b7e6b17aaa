"""Cancelling a receiver's DC, so that a sensor on the centre frequency need not outshine it.

Under a Hann window, DC lies in bin 0, and at minus half that in the two bins beside it.
"""

import numpy as np

from rffi.dsp.arrays import Frames
from rffi.dsp.compiled import inner

from .closing import discard
from .components import OPEN, half_width
from .spectra import CELL, around, power
from .state import State

_STRONG = 10.0
"""Times the floor. Weaker DC is left to the floor, and so a signal at exactly 0 Hz is not taken for DC."""
_NEAR = 12.0
"""Times the floor: spectra that differ by less have the same DC."""
_MOST = 3 * CELL // 4
_RATE = np.float32(1 / 8)


def first_dc(spectra: Frames) -> complex:
    """Take the DC out of the `DC_BINS` of `spectra`, and return it; or 0 if there is none to speak of."""
    live = spectra[np.argmax(spectra[:, 0] != 0) :]
    dc = complex(np.median(live[:, 0].real), np.median(live[:, 0].imag))
    quarters = np.array_split(live[:, 0], min(4, len(live)))
    scatter = _STRONG * np.median(np.square(np.abs(live[:, 0] - dc)))
    if not all(np.median(np.square(np.abs(part))) > scatter for part in quarters):
        return 0j
    live -= np.array([1, -0.5, -0.5], np.float32) * np.complex64(dc) * (live[:, :1] != 0)
    return dc


@inner
def cancel_dc(state: State, cell: Frames) -> None:
    """Take the DC out of the `DC_BINS` of a `cell`, and follow it. A step of gain moves it at once, and is no burst."""
    dc = state.dc
    if not dc[0]:
        return
    floor = state.floor
    for k in (-1, 1):  # a spur beside the DC makes it uncertain, and its error shows in both bins
        floor[k] = max(floor[k], floor[0] / 4)
    for row in range(0, CELL, CELL // 4):
        count, mean = _near(cell, cell[row, 0], _NEAR * floor[0] * max(power(cell[row, 0]) / power(dc[0]), 1))
        if count >= _MOST and power(mean - dc[0]) > floor[0]:
            dc[0] = mean
            _forget_step(state, cell)
        elif count >= _MOST:
            dc[0] += _RATE * (mean - dc[0])
        if count >= _MOST:
            break
    for row in range(CELL):
        if cell[row, 0]:
            cell[row, 0] -= dc[0]
            cell[row, 1] += dc[0] * np.float32(0.5)
            cell[row, -1] += dc[0] * np.float32(0.5)


@inner
def _near(cell: Frames, value: complex, limit: float) -> tuple[int, complex]:
    """The count and the mean of the values in bin 0 whose squared distance from `value` is under `limit`."""
    count, total = 0, np.complex64(0)
    for row in range(CELL):
        if cell[row, 0] and power(cell[row, 0] - value) < limit:
            count, total = count + 1, total + cell[row, 0]
    return count, total * np.float32(1 / max(count, 1))


@inner
def _forget_step(state: State, cell: Frames) -> None:
    for row in range(CELL):
        cell[row, -1] = cell[row, 0] = cell[row, 1] = 0
    for slot in range(state.status[0].slots):
        component = state.components[slot]
        is_new = component.state == OPEN and component.on_count <= 2 * CELL  # a second step may have hidden the first
        holds_dc = abs(around(component.centre, len(state.floor))) < half_width(component.variance)
        if is_new and holds_dc and not component.wide:
            discard(state, component)
