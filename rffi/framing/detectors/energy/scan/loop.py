"""The loop over cells of spectra."""

import numpy as np

from rffi.dsp.arrays import Floats, Frames
from rffi.dsp.compiled import inner, kernel

from .closing import close_ended, discard, has_ended
from .components import OPEN, extend, half_width, strength
from .dc import cancel_dc
from .floor import follow
from .following import follow_peaks, measure_components
from .pedestal import SEGMENT, lifted_count, mean_levels, measure_lifts
from .spectra import CELL, around, power
from .state import State
from .window import fill_middle, fill_powers


@kernel
def scan(state: State, spectra: Frames, last: bool) -> int:
    """Take cells of `spectra` until one finishes a burst. Returns the count of spectra taken.

    After the `last`, all that is open is finished too.
    """
    status = state.status[0]
    status.finished = 0
    for first in range(0, len(spectra), CELL):
        busy = False
        _fill_cell(state, spectra[first : first + CELL])
        if mean_levels(state.cell, state.levels) or status.open:
            measure_lifts(state.cell, state.levels, state.lifts, state.rows[-2])
            follow_peaks(state)
            measure_components(state)
            _extend_envelopes(state)
            _settle(state)
            busy = _mark_taken(state)
        else:
            state.lifted[:] = 0
        follow(state.floor, state.levels, state.marked, busy or _has_gap(state.cell), status.least_floor)
        state.marked[:] = False
        status.now += CELL
        if status.finished:
            return first + CELL
    if last:
        close_ended(state, status.now + status.hang + 1)
    return len(spectra)


@inner
def _fill_cell(state: State, spectra: Frames) -> None:
    fill_middle(spectra, state.middle)
    cancel_dc(state, state.middle)
    inverses = state.levels
    for k in range(len(inverses)):
        inverses[k] = np.float32(1) / state.floor[k]
    fill_powers(spectra, inverses, state.cell)
    for row in range(CELL):
        for k in (0, 1, -1):
            state.cell[row, k] = power(state.middle[row, k]) * inverses[k]


@inner
def _has_gap(cell: Floats) -> bool:
    """Whether a spectrum is empty, as where a dropout was filled with zeros. The cell then shows too little noise."""
    empty = 0
    for row in range(CELL):
        empty += cell[row, 2] == 0
    return empty > 0


@inner
def _extend_envelopes(state: State) -> None:
    """Go through the cell spectrum by spectrum, and close what has been silent for the hang time."""
    status = state.status[0]
    for row in range(CELL):
        now, due = status.now + row, False
        for slot in range(status.slots):
            if state.components[slot].state == OPEN:
                extend(state.components[slot], state.envelopes[slot], now, state.rows[slot, row])
                due |= has_ended(state, state.components[slot], now + 1)
        if due:
            close_ended(state, now + 1)
    for slot in range(status.slots):
        if state.components[slot].state == OPEN and state.components[slot].first < 0:
            discard(state, state.components[slot])


@inner
def _settle(state: State) -> None:
    """A pedestal that has stayed up for the settling time is the new floor, and was no burst."""
    status, bins = state.status[0], len(state.floor)
    for segment in range(len(state.lifts)):
        lifted = state.lifted[segment]
        if not lifted_count(state.lifts, segment):
            lifted[0] = lifted[1] = 0
            continue
        for lift in state.lifts[segment, :CELL]:
            lifted[0], lifted[1] = (lifted[0] + 1, lifted[1] + np.log(lift)) if lift > 1 else (0.0, 0.0)
        if lifted[0] < status.settle:
            continue
        for k in range(segment * SEGMENT, (segment + 1) * SEGMENT):
            state.floor[k] *= np.exp(lifted[1] / lifted[0])
        lifted[:] = 0
        for slot in range(status.slots):
            component = state.components[slot]
            apart = abs(around(component.centre - (segment + 0.5) * SEGMENT, bins))
            if component.state == OPEN and component.wide and apart < half_width(component.variance) + SEGMENT / 2:
                discard(state, component)


@inner
def _mark_taken(state: State) -> bool:
    """Mark the bins of the open components. Returns whether one of them is stronger than all the noise."""
    busy, bins = False, len(state.floor)
    for slot in range(state.status[0].slots):
        component = state.components[slot]
        if component.state == OPEN and not component.wide:
            reach = half_width(component.variance) + 1
            for k in range(int(np.floor(component.centre - reach)), int(component.centre + reach) + 2):
                state.marked[k & (bins - 1)] = True
            busy |= strength(component) > component.noise * bins
    return busy
