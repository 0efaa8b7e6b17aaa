"""Which components are one transmission. Their envelopes tell, since those of two transmitters are independent.

The tones of FSK take turns. The products of a signal (splatter, images and the harmonics of clipping) are weaker than
it, and on only while it is.
"""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import inner

from .components import TICK_SPECTRA, Component, half_width, span, strength
from .spectra import around

WEAKER = 1 / 3
"""A product has at most this share of the power. The strongest harmonic of clipping has 1/9."""
_WITHIN = 0.9
"""And at least this share of its energy comes while its signal is on."""
_CHANCE = 0.75
"""That proves it, unless the signal is on for more than this share of the time anyway."""
_EXACTLY, _EDGES = np.int64(0), np.int64(1)
"""Spectra to spare. The edge of a pulse splatters even where little of the pulse shows."""
_HARMONICS = ((-1, 1 / 20), (-3, 1 / 6), (5, 1 / 16), (-7, 1 / 32))
"""Where the image and the harmonics of clipping lie, as multiples of the frequency, and their most power."""
_SPURIOUS = 1 / 100
MARGINAL = 32.0
"""Times its noise. With less, a product comes and goes."""
_NEARBY_BINS, _ADJACENT_BINS = 64, 4
_SPANNING = 6
RECOVERY = 128
"""Spectra, in which a gain control comes back after a strong signal."""
_MAX_SHIFT_BINS, _MIN_TURNS = 128, 6
_SWING = 0.5
"""Of a tone's power: a turn moves more than this between the two, from one spectrum to the next."""
TAKING_TURNS, TWO_TONES = -0.3, -0.6
"""Correlations of envelopes. Without noise, any two tones of 4-FSK have -1/3, and those of 2-FSK -1."""


@inner
def is_product(weak: Component, strong: Component, of_weak: Floats, of_strong: Floats, bins: int) -> bool:
    """Whether `weak` is made by `strong`. The next two are their envelopes."""
    ratio, gap = strength(weak) / strength(strong), _gap(weak, strong, bins)
    is_under = weak.wide and not strong.wide and gap < 0 and strong.last >= weak.first
    if is_under and strong.energy > WEAKER * weak.energy:
        return True  # the pedestal of its splatter
    is_inside = gap < 2 and 8 * weak.total < strong.energy  # what lies in its own band may be as strong: its start-up
    if not weak.wide:  # it has no total while it is open, and a broad peak may hold both tones of FSK
        is_broad = half_width(weak.variance) > _SPANNING * half_width(strong.variance)
        is_inside &= (8 if is_broad else 1) * weak.energy < strong.energy
    if ratio > WEAKER and not is_inside:
        return False
    if strong.wide and not weak.wide and gap >= 2 and strength(weak) / _noise(weak) > strength(strong) / _noise(strong):
        return False  # a skirt is no denser than its signal
    marginal = strength(weak) < MARGINAL * _noise(weak)
    shared = min(weak.last, strong.last + RECOVERY) - max(weak.first, strong.first)
    is_restless = marginal and ratio < WEAKER / 5 and gap < _NEARBY_BINS  # as noise and spurs are, beside a signal
    is_skirt = ratio < 2 * _SPURIOUS and gap < _ADJACENT_BINS and weak.last <= strong.last + 1
    if (is_restless or is_skirt) and 2 * shared > weak.last - weak.first:
        return True
    within, chance = _coincidence(weak, strong, of_weak, of_strong, _EDGES)
    if within < _WITHIN:
        return False
    exactly, exact_chance = _coincidence(weak, strong, of_weak, of_strong, _EXACTLY)
    if chance < _CHANCE or (exactly > _WITHIN and exact_chance < _CHANCE):
        return True
    (first, last), (strong_first, strong_last) = span(weak, of_weak), span(strong, of_strong)
    if is_inside or max(abs(first - strong_first), abs(last - strong_last)) <= 1:
        return True
    # Any burst may fall within a long signal, so it must also lie where a product would, and be no stronger.
    skirt = (half_width(strong.variance) / max(gap + half_width(strong.variance), 0.1)) ** 2
    if ratio < skirt or ((marginal or ratio < _SPURIOUS) and gap < _NEARBY_BINS):
        return True
    for order, most in _HARMONICS:
        if abs(around(weak.centre - order * strong.centre, bins)) < (1 + abs(order)) / 2 and ratio < most:
            return True
    return False


@inner
def is_leak(weak: Component, one: Component, other: Component, envelopes: tuple[Floats, ...], bins: int) -> bool:
    """Whether `weak` is the leak of an oscillator, midway between the tones of its FSK."""
    of_weak, of_one, of_other = envelopes
    lopsided = around(one.centre - weak.centre, bins) + around(other.centre - weak.centre, bins)
    if abs(lopsided) > half_width(one.variance) or strength(weak) > WEAKER * min(strength(one), strength(other)):
        return False
    are_tones = one.slot == other.slot or alternation(one, other, of_one, of_other, bins) <= TAKING_TURNS
    return are_tones and _coincidence(weak, one, of_weak, of_one, _EDGES)[0] > _WITHIN


@inner
def are_one_spectrum(one: Component, other: Component, of_one: Floats, of_other: Floats, bins: int) -> bool:
    """Whether they lie side by side, are about as strong, and are on together."""
    gap = _gap(one, other, bins)
    if gap > 3 + half_width(min(one.variance, other.variance)) / 2 or one.wide != other.wide:
        return False
    within = _coincidence(one, other, of_one, of_other, _EDGES)[0] > _WITHIN
    contains = _coincidence(other, one, of_other, of_one, _EDGES)[0] > _WITHIN
    # A broad peak is off in many a spectrum in which one of its tones is on, but they end together.
    together = (within or contains or abs(one.last - other.last) <= 1) if gap < 0 else (within and contains)
    return together and WEAKER < strength(one) / strength(other) < 1 / WEAKER


@inner
def alternation(one: Component, other: Component, of_one: Floats, of_other: Floats, bins: int) -> float:
    """The correlation of the changes in their envelopes if they could be tones of FSK, and else 0."""
    size, ratio = len(of_one), strength(other) / strength(one)
    first, last = max(one.first, other.first), min(one.last, other.last)
    overlap = 2 * (last - first) >= min(one.last - one.first, other.last - other.first)
    if one.paired or other.paired or one.wide or other.wide:
        return 0.0
    if not overlap or not 0.1 < ratio < 10 or _gap(one, other, bins) > _MAX_SHIFT_BINS:
        return 0.0
    count = pauses = turns = run = 0
    heading, aa, bb, ab, least_swing = 0.0, 0.0, 0.0, 0.0, _SWING * strength(other)
    for now in range(first, last):
        x, y = np.float64(of_one[now % size]), np.float64(of_other[now % size])
        before, after = (now - 1) % size, (now + 1) % size
        pauses += x + y > 0 and not of_one[after] + of_other[after]
        run = run + 1 if x + y else 0
        if run > 2 and of_one[after] + of_other[after]:  # at the edges of a packet, both rise together
            x, y = x - of_one[before], y - of_other[before]  # so a level that changes for both does not count
            count, aa, bb, ab, swing = count + 1, aa + x * x, bb + y * y, ab + x * y, x * ratio - y
            if abs(swing) > least_swing and swing * heading <= 0:
                turns, heading = turns + 1, swing
    correlation = ab / np.sqrt(aa * bb)
    # Sparse pulses seldom coincide either, but only FSK leaves no gaps.
    if 8 * pauses >= count or turns < _MIN_TURNS:
        return 0.0
    # A loose correlation can be chance. It takes neighbouring tones, as of 4-FSK, or noise that explains it.
    is_noisy = max(strength(one) / _noise(one), strength(other) / _noise(other)) < 2 * MARGINAL
    is_near = _gap(one, other, bins) < _MAX_SHIFT_BINS / (4 if is_noisy else 32)
    # Leaving the gaps out makes any two senders of OOK seem to take turns, and the more so the more gaps there are.
    clear = TWO_TONES if is_noisy else TWO_TONES - 2 * pauses / count
    if max(abs(one.first - other.first), abs(one.last - other.last)) > 1:  # or starting and ending together is proof
        clear = min(clear, -4 / np.sqrt(count + 8))
    least = -2 / np.sqrt(count) if is_near else clear
    is_alone = not is_near and (_began_alone(one, other, of_one) or _began_alone(other, one, of_other))
    return correlation if correlation < least and not is_alone else 0.0


@inner
def _began_alone(one: Component, other: Component, of_one: Floats) -> bool:
    """Whether `one` was keyed before `other` came on. A second tone that strong would have shown in its pauses."""
    pauses, size = 0, len(of_one)
    for now in range(one.first, other.first - 1):
        pauses += of_one[now % size] > 0 and not of_one[(now + 1) % size]
    return pauses >= _MIN_TURNS and strength(other) > 2 * MARGINAL * _noise(other)


@inner
def _noise(component: Component) -> float:
    return 2 * half_width(component.variance) * component.noise


@inner
def _gap(one: Component, other: Component, bins: int) -> float:
    return abs(around(one.centre - other.centre, bins)) - half_width(one.variance) - half_width(other.variance)


@inner
def _coincidence(one: Component, other: Component, of_one: Floats, of_other: Floats, spare: int) -> tuple[float, float]:
    """The share of the energy of `one` that comes while `other` is on, and the share of the time for which that is.

    The time counts only until `other` ends, or a later blip would make any two bursts seem to pause together.
    """
    size, first = len(of_one), one.first
    within = total = on_count = 0.0
    for now in range(first, one.last + 1):
        is_on = spare > 0 and 0 < other.first - now <= TICK_SPECTRA + 1  # its start may have passed for a tick
        for near in range(max(now - spare, other.first), min(now + spare, other.last) + 1):
            is_on |= of_other[near % size] > 0
        value = of_one[now % size]
        within, total, on_count = within + value * is_on, total + value, on_count + is_on
    return within / (total + 1e-300), on_count / max(min(one.last, other.last + spare) + 1 - first, 1)
