"""The first, cheap look at every block of a WiFi stream: does it repeat, as short symbols do?"""

import numpy as np

from rffi.dsp.arrays import Floats, correlate
from rffi.framing.history import History

_EPOCH = 8192
"""Blocks, about 26 ms."""
_OVER_NOISE = 1.5
"""Hardly a block of noise is this far over its mean power, and a packet at 0 dB has 2."""
_QUIETEST_SIGMAS = 3.6
"""How far under that mean the quietest block of an epoch lies."""
_NEAR_QUIETEST = 4.0
_CLEARLY_REPEATS = 0.6
_ROWS_IN_CACHE = 1024


class PreDetector:
    """Correlates blocks of `length` at `lag`, except those too quiet to be anything but noise, which most are.

    A channel that is never silent has no quiet blocks to go by. It shows itself by preambles near the
    lowest level heard, and then every block is correlated for the next epoch.
    """

    def __init__(self, length: int, lag: int) -> None:
        self.noise_floor: float | None = None
        self._length, self._lag, self._seen = length, lag, 0
        self._over_quietest = _OVER_NOISE / (1 - _QUIETEST_SIGMAS / length**0.5)
        self._quiet = 0.0  # 0 passes everything
        self._quietest = self._weakest_repeating = np.inf

    def __call__(self, history: History, power: Floats) -> np.ndarray:
        """The correlation of each of the next blocks, which have `power`, or 0 for those passed over."""
        repeats, first = np.zeros(len(power), np.complex64), 0
        while first < len(power):
            part = slice(first, min(len(power), first + _EPOCH - self._seen % _EPOCH))
            self._examine(history, power[part], repeats[part])
            self._seen, first = self._seen + part.stop - first, part.stop
            if self._seen % _EPOCH == 0:
                self._end_epoch(power[part])
        return repeats

    def _examine(self, history: History, power: Floats, out: np.ndarray) -> None:
        quietest = float(np.fmin.reduce(power, initial=np.inf))
        self._quietest = min(self._quietest, quietest)
        loud = power > self._over_quietest * self._quiet
        if quietest < self._quiet:  # the gain may have fallen
            lowest = np.fmin(np.fmin.accumulate(power), self._quiet)
            loud, self._quiet = power > self._over_quietest * lowest, quietest
        rows = loud.nonzero()[0]
        for first in range(0, len(rows), _ROWS_IN_CACHE):
            some = rows[first : first + _ROWS_IN_CACHE]
            blocks, level = history.cut((self._seen + some) * self._length, self._length), power[some]
            out[some] = repeats = correlate(blocks, 0, self._length, self._lag)
            repeating = level[np.abs(repeats) > _CLEARLY_REPEATS * level]
            self._weakest_repeating = float(repeating.min(initial=self._weakest_repeating))

    def _end_epoch(self, latest: Floats) -> None:
        has_silences = self._weakest_repeating > _NEAR_QUIETEST * self._quietest
        self._quiet = self._quietest if has_silences else 0.0
        noise = latest[latest < _NEAR_QUIETEST * self._quietest]
        if has_silences and len(noise):
            self.noise_floor = float(noise.sum()) / len(noise)
        self._quietest = self._weakest_repeating = np.inf
