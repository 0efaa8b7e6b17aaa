"""A burst that has just ended: when it was on, and what else was on the air and must be filtered out of it."""

from rffi.dsp.arrays import Floats, Mask
from rffi.dsp.compiled import inner, kernel

from .components import FREE, JOINED, half_width, level
from .grouping import WEAKER
from .spectra import around
from .state import State

_LINE = 8.0
"""A steady carrier has this many times the floor round it."""
DISTURBING = 1 / 30
"""Of a burst's power. Weaker carriers are left in."""
_TONE_BINS = 2.5


@kernel
def surroundings(state: State, index: int, reach: float, out: Floats) -> int:
    """Fill rows of `out` with what lies within `reach` of finished burst `index`, and return their count.

    A row is a distance from the burst's centre, and a width: of another burst, or of a steady carrier.
    """
    burst, components, floor = state.finished[index], state.components, state.floor
    bins, count = len(floor), 0
    centre = (burst.low + burst.high) / 2 if burst.high - burst.low < bins else 0.0
    for slot in range(state.status[0].slots):
        other = components[slot]
        apart, width = around(other.centre - centre, bins), 2 * half_width(other.variance) + 2
        if other.state == FREE or other.wide or other.first >= burst.stop or other.last < burst.start:
            continue
        is_apart = abs(around(other.centre - burst.centre, bins)) > width / 2 and not _is_part(state, slot, burst.slot)
        if is_apart and abs(apart) < reach + width / 2 and level(other) > WEAKER * burst.strength:
            out[count, 0], out[count, 1] = apart, width
            count += 1
    # A wide burst loses little to a notch, and any carrier that was left in could make noise look like a signal.
    least, reach = max(_LINE * burst.noise, 0.0 if burst.wide else DISTURBING * burst.strength), min(reach, bins / 2)
    for place in range(int(centre - reach + bins), int(centre + reach + bins)):
        height, apart = floor[place % bins], place - bins - centre
        is_line = height > least and height >= max(floor[(place - 1) % bins], floor[(place + 1) % bins])
        from_tone = abs(abs(apart) - max((burst.high - burst.low) / 2 - _TONE_BINS / 2, 0))
        is_dc = place % bins == 0 and state.dc[0] != 0
        if (is_line or is_dc if burst.wide else is_line and from_tone > _TONE_BINS) and count < len(out):
            out[count, 0], out[count, 1] = apart, _TONE_BINS
            count += 1
    return count


@kernel
def keying(state: State, index: int, out: Mask) -> None:
    """Set `out` for each spectrum of finished burst `index` in which one of its components was on."""
    burst = state.finished[index]
    for slot in range(state.status[0].slots):
        part, envelope = state.components[slot], state.envelopes[slot]
        if part.state != FREE and _is_part(state, slot, burst.slot):
            for now in range(max(part.first, burst.start), min(part.last + 1, burst.stop)):
                out[now - burst.start] |= envelope[now % len(envelope)] > 0


@inner
def _is_part(state: State, slot: int, whole: int) -> bool:
    while slot != whole and state.components[slot].state == JOINED:  # each closed before the one that it joined
        slot = state.components[slot].slot
    return slot == whole
