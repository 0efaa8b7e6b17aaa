"""Components: peaks that are followed through time. Each is one tone or one wide signal, and keeps its envelope.

Times count spectra, and frequencies bins. An envelope is a ring with the power in each spectrum, or 0 while it is off.
"""

from typing import Any

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import inner

from .spectra import CELL, around

FREE, OPEN, JOINED, CLOSED = range(4)

COMPONENT = np.dtype(
    [
        ("state", "i8"),
        ("slot", "i8"),  # its own, or that of the component to which it has been joined
        ("first", "i8"),  # spectrum in which it was on, or -1
        ("last", "i8"),
        ("on_count", "i8"),
        ("run", "i8"),  # for how many spectra in a row it has been above its threshold
        ("energy", "f8"),  # the sum of its envelope
        ("squares", "f8"),  # and of that squared
        ("weight", "f8"),  # of the peaks that gave `centre` and `variance`
        ("centre", "f8"),
        ("variance", "f8"),
        ("wide", "?"),  # it is a peak of the pedestal
        ("paired", "?"),  # it is one tone of 2-FSK, and has found the other
        # The rest take in the components that have been joined to it.
        ("start", "i8"),
        ("stop", "i8"),
        ("origin", "f8"),  # the centre at the start
        ("noise", "f8"),  # the floor there and then
        ("low", "f8"),
        ("high", "f8"),
        ("strength", "f8"),
        ("total", "f8"),  # energy
    ],
    align=True,
)
Component = Any
"""One record of that type."""

TICK_SPECTRA = 2
"""A tick of noise touches this many at most."""
_FAINT = 1 / 16
"""A component is off while it is under this share of its level."""


@inner
def half_width(variance: float) -> float:
    return max(2 * np.sqrt(max(variance, 0.0)), 1.5)


@inner
def level(component: Component) -> float:
    """Its power while it is on. Weighting by power leaves out the spectra that a pulse only touches."""
    return component.squares / component.energy if component.energy else 0.0


@inner
def strength(component: Component) -> float:
    """The highest level among it and those that have been joined to it."""
    return max(component.strength, level(component))


@inner
def begin(component: Component, slot: int, centre: float, variance: float, noise: float, wide: bool) -> None:
    component.state, component.slot, component.first, component.last = OPEN, slot, -1, -1
    component.on_count = component.run = 0
    component.energy = component.squares = component.weight = component.strength = component.total = 0.0
    component.centre, component.variance, component.wide, component.paired = centre, variance, wide, False
    component.origin, component.noise, component.low, component.high = centre, noise, np.inf, -np.inf


@inner
def absorb(component: Component, weight: float, centre: float, variance: float, bins: int) -> None:
    """Add a peak to the moments of `component`."""
    component.weight += weight
    share, apart = weight / component.weight, around(centre - component.centre, bins)
    component.centre += share * apart
    component.variance += share * (variance - component.variance + (1 - share) * apart**2)


@inner
def extend(component: Component, envelope: Floats, now: int, value: float) -> None:
    """Note `value` as its power at `now`."""
    is_on = value > _FAINT * level(component)
    envelope[now % len(envelope)] = value if is_on else 0
    if is_on:
        if component.first < 0:
            component.first = component.start = component.stop = now
        component.last, component.on_count = now, component.on_count + 1
        component.energy, component.squares = component.energy + value, component.squares + np.float64(value) ** 2


@inner
def span(component: Component, envelope: Floats) -> tuple[int, int]:
    """Its first and last spectrum, without what has turned out to be faint, like the leak of an oscillator."""
    first = component.first
    while first < component.last and envelope[first % len(envelope)] < _FAINT * level(component):
        first += 1
    return first, component.last


@inner
def summarise(component: Component, envelope: Floats, pause: int, bins: int) -> None:
    """Take the component itself into the fields that describe all that is joined to it."""
    first, last = span(component, envelope)
    first = past_blip(envelope, first, last, pause)
    last = past_blip(envelope, last, first, pause)
    component.start = first if component.start == component.first else min(component.start, first)
    component.stop = max(component.stop, last + 1)
    reach, centre = half_width(component.variance), component.origin + around(component.centre - component.origin, bins)
    component.low, component.high = min(component.low, centre - reach), max(component.high, centre + reach)
    component.strength, component.total = strength(component), component.total + component.energy


@inner
def join(part: Component, whole: Component, bins: int) -> None:
    """Add `part`, which has been summarised, to `whole`."""
    shift = whole.origin + around(part.origin - whole.origin, bins) - part.origin
    whole.low, whole.high = min(whole.low, part.low + shift), max(whole.high, part.high + shift)
    whole.stop, whole.strength = max(whole.stop, part.stop), max(whole.strength, part.strength)
    whole.total += part.total
    if part.start < whole.start:
        whole.start, whole.origin, whole.noise = part.start, part.origin + shift, part.noise
    part.state, part.slot = JOINED, whole.slot


@inner
def past_blip(envelope: Floats, edge: int, other_edge: int, pause: int) -> int:
    """`edge`, or where the signal goes on if there is only a blip at `edge` and then a `pause`."""
    step = 1 if other_edge > edge else -1
    now = edge + step * (TICK_SPECTRA + 1)
    while (other_edge - now) * step > CELL and not envelope[now % len(envelope)]:
        now += step
    return now if abs(now - edge) > pause + TICK_SPECTRA + 1 and (other_edge - now) * step > CELL else edge
