"""What else is on the air round a burst that has just ended, and must be filtered out of it."""

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import kernel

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
    centre, bins, count = (burst.low + burst.high) / 2, len(floor), 0
    for slot in range(state.status[0].slots):
        other = whole = components[slot]
        apart, width = around(other.centre - centre, bins), 2 * half_width(other.variance) + 2
        if other.state == FREE or other.wide or other.first >= burst.stop or other.last < burst.start:
            continue
        for _ in range(len(components)):
            if whole.state != JOINED or whole.slot == burst.slot:
                break
            whole = components[whole.slot]
        is_apart = abs(around(other.centre - burst.centre, bins)) > width / 2 and whole.slot != burst.slot
        if is_apart and abs(apart) < reach + width / 2 and level(other) > WEAKER * burst.strength:
            out[count, 0], out[count, 1] = apart, width
            count += 1
    least, reach = max(_LINE * burst.noise, DISTURBING * burst.strength), min(reach, bins / 2)
    for place in range(int(centre - reach + bins), int(centre + reach + bins)):
        height, apart = floor[place % bins], place - bins - centre
        is_line = height > least and height >= max(floor[(place - 1) % bins], floor[(place + 1) % bins])
        from_tone = abs(abs(apart) - max((burst.high - burst.low) / 2 - _TONE_BINS / 2, 0))
        if is_line and from_tone > _TONE_BINS and count < len(out):
            out[count, 0], out[count, 1] = apart, _TONE_BINS
            count += 1
    return count
