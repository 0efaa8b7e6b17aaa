"""What becomes of a component that has ended: floor, a product, a part of another, or a burst."""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import inner

from .components import (
    CLOSED,
    FREE,
    JOINED,
    OPEN,
    TICK_SPECTRA,
    Component,
    half_width,
    join,
    summarise,
)
from .grouping import (
    RECOVERY,
    TAKING_TURNS,
    TWO_TONES,
    alternation,
    are_one_spectrum,
    is_leak,
    is_product,
)
from .state import State

_STEADY = 0.98
_CARRIER_BINS = 4
_LEAST_ENERGY = 500.0
"""Over the noise's density: 27 dB, which is what a few dozen bits need."""
_MARGIN = 1.5
"""How far a burst must clear the threshold. Restless noise only just crosses it."""


@inner
def has_ended(state: State, component: Component, now: int) -> bool:
    is_over = now - component.last > state.status[0].hang or now - component.start >= _longest(state)
    return component.state == OPEN and component.first >= 0 and is_over


@inner
def close_ended(state: State, now: int) -> None:
    slot = 0
    while slot < state.status[0].slots:
        if has_ended(state, state.components[slot], now):
            close(state, slot)
            slot = 0  # what it has joined may now be too long
        else:
            slot += 1


@inner
def close(state: State, slot: int) -> None:
    status, component = state.status[0], state.components[slot]
    summarise(component, state.envelopes[slot], status.hang // 2, len(state.floor))
    is_steady = component.on_count >= _STEADY * _longest(state)
    component.state, status.open = CLOSED, status.open - 1
    if is_steady:
        _make_floor(state, component)
    if (is_steady and component.high - component.low < _CARRIER_BINS) or not _stands_alone(state, slot):
        return
    if component.total < max(_LEAST_ENERGY * component.noise, TICK_SPECTRA * component.strength):
        status.too_short += 1
    elif not is_steady and component.strength < _MARGIN * status.threshold * _noise_under(state.floor, component):
        status.near_noise += 1
    elif status.finished == len(state.finished):
        status.too_many += 1
    else:
        state.finished[status.finished] = component
        status.finished += 1


@inner
def discard(state: State, component: Component) -> None:
    component.state, state.status[0].open = FREE, state.status[0].open - 1


@inner
def _longest(state: State) -> int:
    status = state.status[0]
    return min(status.longest, status.budget // max(status.open, 1))


@inner
def _make_floor(state: State, component: Component) -> None:
    reach, mask = min(2 * half_width(component.variance) + 2, len(state.floor) / 2 - 1), len(state.floor) - 1
    for k in range(int(np.floor(component.centre - reach)), int(component.centre + reach) + 1):
        state.floor[k & mask] *= max(state.levels[k & mask], np.float32(1))
        state.levels[k & mask] = 1


@inner
def _noise_under(floor: Floats, component: Component) -> float:
    """The noise in its band. The harmonic mean leaves out DC beside it, but not a spur that it merely is."""
    reach, count, inverse = half_width(component.variance), 0, 0.0
    for k in range(int(np.rint(component.centre - reach + 0.5)), int(np.rint(component.centre + reach - 0.5)) + 1):
        count, inverse = count + 1, inverse + 1 / floor[k & (len(floor) - 1)]
    return 2 * reach * count / inverse


@inner
def _stands_alone(state: State, slot: int) -> bool:
    """False if the component of `slot` is a product or a part of another. Its own products are discarded."""
    one, of_one, bins = state.components[slot], state.envelopes[slot], len(state.floor)
    partner, closest = -1, 0.0
    for index in range(state.status[0].slots):
        other, of_other = state.components[index], state.envelopes[index]
        if index == slot or other.state == FREE or other.last < one.first - RECOVERY:
            continue
        if not 0 <= other.first <= one.last + 1:
            continue
        if is_product(one, other, of_one, of_other, bins) or _leaks_from(state, slot, index):
            return False
        has_stopped = other.state == OPEN and not other.total and other.last <= one.last + 1
        if has_stopped and is_product(other, one, of_other, of_one, bins):
            discard(state, other)  # or it might go on with the next burst that comes its way
            continue
        bond = alternation(one, other, of_one, of_other, bins)
        if bond > TAKING_TURNS and are_one_spectrum(one, other, of_one, of_other, bins):
            if other.state == JOINED and other.slot != slot and other.energy > one.total:
                return False  # one tone within a peak that spans both
            bond = TAKING_TURNS
        if bond <= TAKING_TURNS and other.state == CLOSED and other.total > one.total:
            return False
        if bond <= TAKING_TURNS and other.state == OPEN and bond < closest:
            partner, closest = index, bond
    if partner >= 0:
        join(one, state.components[partner], bins)
        state.components[partner].paired |= closest < TWO_TONES
    return partner < 0


@inner
def _leaks_from(state: State, slot: int, tone: int) -> bool:
    weak, one, of, bins = state.components[slot], state.components[tone], state.envelopes, len(state.floor)
    for index in range(tone):
        other, envelopes = state.components[index], (of[slot], of[tone], of[index])
        is_on = index != slot and other.state != FREE and other.last >= weak.first
        if is_on and is_leak(weak, one, other, envelopes, bins):
            return True
    return False
