"""What all burst detectors share."""

from abc import ABC, abstractmethod
from collections import Counter

import numpy as np

from rffi.dsp.arrays import Floats, Frames, Indices, Samples, mean_power
from rffi.framing.bursts import Cuts
from rffi.framing.downconverter import Downconverter
from rffi.framing.history import History
from rffi.framing.profile import Profile


class Detector(ABC):
    """Finds bursts in one unbroken stretch of samples, and cuts their frames at the input's rate.

    Detectors work on a grid fixed to the stretch, never to the chunk, so chunk sizes change nothing.
    """

    measures_offset = False
    """Whether `offset_hz` is filled in. If not, the Framer takes it from the spectrum."""

    def __init__(self, profile: Profile, ddc: Downconverter, skipped: Counter[str]) -> None:
        self.noise_floor: float | None = None
        self._profile, self._ddc, self._skipped = profile, ddc, skipped
        self._history = History()

    def push(self, samples: Samples, last: bool = False) -> Cuts:
        """The bursts that ended in `samples`, or all that remain if these are the `last`."""
        self._history.append(samples)
        with np.errstate(all="ignore"):  # NaN and zeros are dealt with where they matter
            cuts, needed_from = self._detect(last)
        self._history.keep_from(needed_from - self._ddc.lead)
        return cuts

    @abstractmethod
    def _detect(self, last: bool) -> tuple[Cuts, int]:
        """Return the finished bursts, and the earliest position at which a later frame can start."""

    def _cut(self, starts: Indices) -> Frames:
        return self._history.cut(starts - self._ddc.lead, self._ddc.width)

    def _power(self, blocks: Frames) -> Floats:
        """The mean power of each block; NaN, and counted, where it holds a sample that is not finite."""
        power = mean_power(blocks)
        if not power.max(initial=0) < np.inf:
            broken = ~np.isfinite(power)
            self._skipped["samples_not_finite"] += int((~np.isfinite(np.abs(blocks[broken]) ** 2)).sum())
            power[broken] = np.nan
        return power
