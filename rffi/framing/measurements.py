"""Named measurements of a burst: what one is, and how the Framer takes those that a profile lists.

A measurement is a module in `rffi.signals`. It has:

- `QUANTITIES`, a `Quantity` for each number that it gives.
- `measure(cuts, rate_hz, packets)`, which gives a `Reading` for each of those, in their order. `cuts` are raw, with
  `MARGIN` samples on each side of every frame.
- `WHOLE = True`, if it needs `packets`: the whole of each burst. Otherwise that list may be empty.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rffi.dsp.arrays import Floats, Records
from rffi.errors import ProfileError
from rffi.framing.bursts import BURST, ERROR, VALUE, WEIGHT, Cuts, all_readings, in_layout, layout_with
from rffi.framing.decoders.base import Packet
from rffi.framing.registry import measurement_module

Part = Literal["carrier", "signalling", "shape"]
PARTS: tuple[Part, ...] = ("carrier", "signalling", "shape")

CARRIER_PPM = "carrier_ppm"
"""The one quantity that detectors measure themselves, as `offset_hz`. A module only states its spread."""


class Spread(NamedTuple):
    """What is expected of a quantity, in its unit, until a model's own recordings say more."""

    burst: float
    """The standard deviation from one burst of a transmitter to its next, apart from noise."""
    day: float
    """The same from one ordinary day to another, with other weather, gain and place."""
    most: float
    """The furthest that a genuine transmitter ever moves, as in a freezer or beside an overloaded receiver."""
    unit: float
    """The standard deviation between transmitters."""


class Quantity(NamedTuple):
    """A number that says something of a burst's sender, and nothing of its payload, its level or its path."""

    name: str
    """It ends in the unit, like "pulse_us"."""
    part: Part
    meaning: str
    """For people, like "pulse length"."""
    spread: Spread | Callable[[Records], Floats]
    """Or a function that gives it for each burst, [bursts, 4], where it depends on the kind of transmitter."""
    values: int = 1
    """How many a burst may list, as it does the lengths that its pulses take."""
    proportional_above: float = math.inf
    """The spread of a larger value grows with it."""


class Reading(NamedTuple):
    """Of one quantity: each is [bursts], or [bursts, values], or one number for all."""

    value: ArrayLike
    """NaN where a burst does not show it."""
    error: ArrayLike = 0.0
    """The standard error that noise causes."""
    weight: ArrayLike = 1.0
    """Up to 1. It is less for a listed value that the burst shows only now and then."""


def needs_packets(measurement: str) -> bool:
    return getattr(_module(measurement), "WHOLE", False)


def quantities(measurements: Sequence[str]) -> list[Quantity]:
    return [quantity for name in measurements for quantity in _module(name).QUANTITIES]


@cache
def _module(name: str) -> ModuleType:
    try:
        module = measurement_module(name)
    except ModuleNotFoundError as error:
        raise ProfileError(f"{name}: no such measurement ({error}). Correct the profile, or install it.") from error
    if not hasattr(module, "QUANTITIES"):
        raise ProfileError(f"{name}: is no measurement, since it has no QUANTITIES. Correct the profile.")
    if taken := {quantity.name for quantity in module.QUANTITIES} & {*(BURST.names or ())}:
        raise ProfileError(f"{name}: every burst has a field {taken.pop()} already. Give the quantity another name.")
    return module


class Measurer:
    """Gives bursts at `rate_hz` a field for each quantity of `measurements`."""

    def __init__(self, measurements: Sequence[str], rate_hz: float) -> None:
        self._modules = [module for module in map(_module, measurements) if hasattr(module, "measure")]
        self._rate_hz = rate_hz
        self._layout = layout_with(*((q.name, q.values) for module in self._modules for q in module.QUANTITIES))
        self.needs_packets = any(map(needs_packets, measurements))

    def __call__(self, cuts: Cuts, packets: list[Packet]) -> Cuts:
        bursts = in_layout(cuts.bursts, self._layout)
        with np.errstate(all="ignore"):
            for module in self._modules:
                readings = module.measure(cuts, self._rate_hz, packets)
                for quantity, reading in zip(module.QUANTITIES, readings, strict=True):
                    columns = bursts[quantity.name].T
                    columns[VALUE], columns[ERROR], columns[WEIGHT] = (np.asarray(each).T for each in reading)
        table = all_readings(bursts)
        table[~(np.isfinite(table).all(axis=2) & (table[..., WEIGHT] > 0))] = 0  # missing
        return Cuts(bursts, cuts.samples)
