"""Giving each peak of a cell to the component that it continues, or to a new one."""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import inner

from .closing import close, discard
from .components import (
    OPEN,
    TICK_SPECTRA,
    absorb,
    begin,
    half_width,
    join,
    level,
    past_blip,
    summarise,
)
from .envelopes import is_tick, measure_narrow, measure_wide
from .floor import floor_near
from .grouping import RECOVERY
from .peaks import list_standing, next_peak
from .pedestal import SEGMENT, lifted_count
from .spectra import CELL, around
from .state import MAX_COMPONENTS, State

_DIP_BINS = 2
_ALIKE_WIDTHS = 8
# Times the level of a component, for a peak in its band:
_LEAK = 100.0  # then the component was only the leak of an oscillator, as is a bare carrier that runs into the peak
_LOUDER = 10.0  # then the peak is from another sender
_OTHER = 3.0  # likewise, either way, after a pause that is longer than all before it


@inner
def follow_peaks(state: State) -> None:
    """Those of the bins, against the pedestal, and then those of the pedestal itself."""
    levels, lifts, coarse = state.levels, state.lifts, state.coarse
    for segment in range(len(lifts)):
        coarse[0, segment] = 1
        if lifted_count(lifts, segment):
            coarse[0, segment] = _mean(lifts[segment, :CELL])
            coarse[1, segment] = floor_near(state.floor, (segment + 0.5) * SEGMENT)
        _scale(levels[segment * SEGMENT : (segment + 1) * SEGMENT], 1 / lifts[segment, CELL])
    for wide in (False, True):
        heights, floor = (coarse[0], coarse[1]) if wide else (levels, state.floor)
        standing, claimed = state.standing[: list_standing(heights, state.standing)], state.marked[: len(heights)]
        while len(standing):
            weight, centre, variance = next_peak(heights, floor, standing, claimed, 0 if wide else _DIP_BINS)
            if not weight:
                break
            if wide:
                weight, centre, variance = weight * SEGMENT, (centre + 0.5) * SEGMENT, (variance + 1 / 16) * SEGMENT**2
            _follow_peak(state, weight, centre, variance, wide)
        claimed[:] = False
    for segment in range(len(lifts)):
        _scale(levels[segment * SEGMENT : (segment + 1) * SEGMENT], lifts[segment, CELL])


@inner
def measure_components(state: State) -> None:
    """Fill the row of each open component. Two that have grown into one band become one."""
    for slot in range(state.status[0].slots):
        one = state.components[slot]
        if one.state != OPEN:
            continue
        owner = state.components[_owner(state, one.centre, one.variance, one.wide)]
        if owner.weight > one.weight and 0 < level(one) < 4 * level(owner):
            summarise(one, state.envelopes[slot], state.status[0].hang // 2, len(state.floor))
            if 4 * one.strength > level(owner):
                join(one, owner, len(state.floor))
            discard(state, one)
        else:
            one.run = _measure(state, one.centre, one.variance, one.wide, one.run, state.rows[slot, :CELL])


@inner
def _follow_peak(state: State, weight: float, centre: float, variance: float, wide: bool) -> None:
    envelope = state.rows[-1, :CELL]
    _measure(state, centre, variance, wide, np.int64(0 if wide else -CELL), envelope)
    if is_tick(envelope, variance) and not (wide and envelope[-1]):  # a pedestal may only be starting
        return
    slot = _owner(state, centre, variance, wide)
    if slot < 0 or _makes_way(state, slot, envelope):
        slot = _free_slot(state)
        if slot < 0:
            state.status[0].too_many += 1
            return
        begin(state.components[slot], slot, centre, variance, floor_near(state.floor, centre), wide)
        state.status[0].open += 1
    absorb(state.components[slot], weight, centre, variance, len(state.floor))


@inner
def _measure(state: State, centre: float, variance: float, wide: bool, run: int, out: Floats) -> int:
    least = state.status[0].threshold
    if wide:
        return measure_wide(state.coarse[1], state.lifts, centre, variance, least, run, out)
    return measure_narrow(state.cell, state.floor, state.lifts, centre, variance, least, run, out)


@inner
def _owner(state: State, centre: float, variance: float, wide: bool) -> int:
    """The strongest open component that has about this band, or -1."""
    best, reach = -1, half_width(variance)
    for slot in range(state.status[0].slots):
        component = state.components[slot]
        if component.state == OPEN and component.wide == wide:
            own, apart = half_width(component.variance), abs(around(centre - component.centre, len(state.floor)))
            fits = apart < max(own, reach) + 1 and max(own, reach) < _ALIKE_WIDTHS * min(own, reach)
            if fits and (best < 0 or component.weight > state.components[best].weight):
                best = slot
    return best


@inner
def _makes_way(state: State, slot: int, envelope: Floats) -> bool:
    """End the component of `slot` if a peak with this `envelope` is at another level."""
    component, top, on_count = state.components[slot], 0.0, 0
    for value in envelope:
        top, on_count = max(top, value), on_count + (value > 0)
    # The peak may have begun at the very end of the last cell, with too little to tell its level.
    last = past_blip(state.envelopes[slot], component.last, component.first, state.status[0].hang // 2)
    ratio, paused = top / level(component), state.status[0].now - last > last - component.first
    if component.on_count < CELL // 2 or component.wide:
        return False
    is_carrier = component.on_count > 0.9 * (state.status[0].now - component.first) and component.variance < 1
    if ratio > (_LOUDER if is_carrier else _LEAK):
        discard(state, component)
    elif ratio > _LOUDER or (paused and on_count > TICK_SPECTRA and not 1 / _OTHER < ratio < _OTHER):
        close(state, slot)
    return component.state != OPEN


@inner
def _free_slot(state: State) -> int:
    """Or -1. Closed components are kept while an open one overlaps them, since it may be their product."""
    status, components = state.status[0], state.components
    earliest, oldest = status.now, -1
    for slot in range(status.slots):
        if components[slot].state == OPEN and components[slot].first >= 0:
            earliest = min(earliest, components[slot].first)
        if components[slot].state != OPEN and (oldest < 0 or components[slot].last < components[oldest].last):
            oldest = slot
    if (oldest < 0 or components[oldest].last >= earliest - RECOVERY) and status.slots < MAX_COMPONENTS:
        status.slots += 1
        return status.slots - 1
    return oldest


@inner
def _scale(values: Floats, factor: float) -> None:
    if factor != 1:
        for k in range(len(values)):
            values[k] *= factor


@inner
def _mean(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total / len(values)
