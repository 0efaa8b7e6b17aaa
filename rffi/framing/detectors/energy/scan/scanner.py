"""From samples to the places of bursts in time and frequency."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from rffi.dsp.arrays import Floats, Records, Samples
from rffi.framing.history import History

from .components import COMPONENT, OPEN, TICK_SPECTRA
from .dc import first_dc
from .floor import first_floor
from .loop import scan
from .spectra import CELL, Spectra
from .state import MAX_COMPONENTS, SKIPS, State
from .surroundings import keying, surroundings
from .window import DC_BINS, fill_windowed

Finished = tuple[dict[str, Any], list[list[float]]]
"""A burst, as the fields of a COMPONENT, and its surroundings."""

_FIELDS = COMPONENT.names or ()
_TONE_HANG = 64
"""Spectra. One tone of FSK may rest this long while the other is on."""
_LEAST_FLOOR = 1e-20
_COARSEST_STEP = 1 / 127
_FLICKER = 0.35
"""Of a converter's squared step. Noise that is any stronger behaves as noise does."""


class Scanner:
    """Reads the `spectra` of `history`. The first floor takes `warm_up` of them. `rules` are those of `STATUS`."""

    def __init__(self, history: History, spectra: Spectra, warm_up: int, skipped: Counter[str], **rules: float) -> None:
        self._history, self._spectra, self.bins = history, spectra, spectra.bins
        self._warm_up, self._skipped, self._rules = warm_up, skipped, rules
        self._hang, self._rules["hang"] = rules["hang"], max(rules["hang"], _TONE_HANG)
        self.floor: Floats | None = None
        self.dc = np.zeros(1, np.complex64)
        """These two are learnt in the warm-up, unless they are set beforehand."""
        self.state: State | None = None
        self.now = 0
        """The next spectrum."""

    def finished(self, last: bool, reach: float) -> Iterator[Finished | None]:
        """Each burst that has ended, with its `surroundings` within `reach` bins.

        Between them it yields None whenever the spectra are full. The caller must then use them, and make room.
        """
        whole = self._spectra.whole
        if not self.state and not (whole and (last or self.floor is not None or whole >= self._warm_up)):
            return
        state = self.state = self.state or self._start(min(whole, self._warm_up))
        yield from self._scan(state, whole // CELL * CELL, reach)
        if last:
            # The last cell is filled up with zeros, which must not lower the floor that the next stretch starts from.
            self.floor, self.dc = np.copy(self.floor), self.dc.copy()
            yield from self._scan(state, math.ceil(self._history.end / self._spectra.hop / CELL) * CELL, reach)
            scan(state, np.zeros((0, self.bins), np.complex64), True)
            yield from self._described(state, reach)
        self._count_skips(state)

    def open_components(self) -> Records:
        components = self.state.components[: self.state.status["slots"][0]] if self.state else np.zeros(0)
        return components[components["state"] == OPEN] if len(components) else components

    def _scan(self, state: State, stop: int, reach: float) -> Iterator[Finished | None]:
        while self.now < stop:
            spectra = self._spectra.transform(self.now, min(self.now + self._spectra.lot, stop))
            while len(spectra):
                taken = scan(state, spectra, False)
                spectra, self.now = spectra[taken:], self.now + taken
                yield from self._described(state, reach)
            if self._spectra.full:
                yield None

    def _described(self, state: State, reach: float) -> Iterator[Finished]:
        for index in range(self._finished[0]):
            count = surroundings(state, index, reach, self._around)
            burst = dict(zip(_FIELDS, state.finished[index].item(), strict=True))
            for start, stop in self._spans(state, index, burst["start"], burst["stop"]):
                yield burst | {"start": start, "stop": stop}, self._around[:count].tolist()

    def _spans(self, state: State, index: int, start: int, stop: int) -> list[list[int]]:
        """Components outlast a short hang time, so such a burst is cut where all its tones pause for that long."""
        if self._hang >= _TONE_HANG:
            return [[start, stop]]
        is_on = np.zeros(stop - start, bool)
        keying(state, index, is_on)
        on = start + np.flatnonzero(is_on)
        breaks = np.flatnonzero(np.diff(on) > self._hang)
        spans = np.stack([np.append(on[:1], on[breaks + 1]), np.append(on[breaks], on[-1:]) + 1], axis=1)
        return spans[spans[:, 1] - spans[:, 0] > TICK_SPECTRA].tolist()

    def _learn_floor(self, count: int, least: float) -> None:
        powers, middle = np.empty((count, self.bins), np.float32), np.empty((count, 3), np.complex64)
        for first in range(0, count, self._spectra.lot):
            stop = min(first + self._spectra.lot, count)
            spectra = self._spectra.transform(first, stop, keep=False)
            fill_windowed(spectra, np.ones(self.bins, np.float32), powers[first:stop], middle[first:stop])
        self.dc[0] = first_dc(middle)
        powers[:, DC_BINS] = np.square(middle.real) + np.square(middle.imag)
        self.floor = first_floor(powers, least)

    def _start(self, count: int) -> State:
        stride, stop = self.bins // 4 + 1, count * self._spectra.hop
        lot = 256 * stride  # since a view of all would be a copy
        some = [self._history.view(first, min(first + lot, stop))[::stride] for first in range(0, stop, lot)]
        least = max(_rounding_floor(np.concatenate(some)), _LEAST_FLOOR)
        if self.floor is None:
            self._learn_floor(count, least)
        assert self.floor is not None
        state = State.on(self.floor, self.dc, least_floor=least, **self._rules)
        self._finished, self._around = state.status["finished"], np.empty((2 * MAX_COMPONENTS, 2))
        return state

    def _count_skips(self, state: State) -> None:
        counts = zip(SKIPS, state.status[0].item()[-len(SKIPS) :], strict=True)
        self._skipped.update(dict(counts), samples_not_finite=self._spectra.not_finite)
        state.status.view(np.int64)[-len(SKIPS) :] = self._spectra.not_finite = 0


def _rounding_floor(samples: Samples) -> float:
    """Above 0 where the noise is too weak for the converter's smallest step.

    Such noise is zeros with a flicker of that step, and against its mean power each flicker would be a pulse.
    """
    sizes = np.abs(samples.view(np.float32))
    step = float(sizes.min(initial=np.inf, where=sizes > 0))
    return _FLICKER * step**2 if step <= _COARSEST_STEP and (sizes == 0).mean() > 0.25 else 0.0
