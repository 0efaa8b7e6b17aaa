"""The noise floor of a stream, which cannot look ahead."""

import numpy as np

from rffi.dsp.arrays import Floats, Frames, Mask, correlate, steps

_STEPS_PER_DB = 100
_UNKNOWN = 1000 * _STEPS_PER_DB
_STEADY = 3 * _STEPS_PER_DB // 2
_PROBE_SAMPLES = 128
_PARTS = 4
_ENDS = np.arange(-6, 6)
_COARSEST_STEP = 1 / 127
_FLICKER = 0.35
"""Of the squared step. Noise that is any stronger behaves as noise does."""


def looks_like_noise(cells: Frames, block_power: Floats, step: int) -> Mask:
    """Which of `cells` ([count, length], with `block_power` [count, blocks]) could be receiver noise.

    Noise is Gaussian (FSK is not), wide (a carrier is not) and even (pulses are not). It need only fill the
    model's band, so every `step`th sample is looked at.
    """
    probe = cells[:, : step * _PROBE_SAMPLES : step].copy()
    squares = np.square(probe.view(np.float32))
    power = squares[:, 0::2] + squares[:, 1::2]
    level = np.einsum("ij->i", power) / _PROBE_SAMPLES
    gaussian = _mean_square(power) > 1.55 * np.square(level)  # 2 for noise, 1 for a constant envelope
    wide = np.abs(correlate(probe, 0, _PROBE_SAMPLES, 1)) < 0.7 * level
    even = _mean_square(block_power) < 1.25 * np.square(np.einsum("ij->i", block_power) / block_power.shape[1])
    return gaussian & wide & even


def rounding_floor(cells: Frames) -> Floats:
    """The least floor for each of `cells`: above 0 where the noise is too weak for the converter's smallest step.

    Such noise is zeros with a flicker of that step, and against its mean power each flicker would be a pulse.
    """
    values, floors = cells.view(np.float32), np.zeros(len(cells))
    ends = values.take(_ENDS, axis=1)
    if not ends.all():
        coarse = (ends == 0).mean(axis=1) > 0.25
        sizes = np.abs(values[coarse])
        step = sizes.min(axis=1, initial=np.inf, where=sizes > 0)
        floors[coarse] = np.where(step <= _COARSEST_STEP, _FLICKER * np.square(step), 0)
    return floors


def _mean_square(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows) / rows.shape[1]


class NoiseFloor:
    """Follows the mean power of cells, each a thousand samples or so.

    The floor falls at once. It rises in two cases only, so that signals do not drag it up: to steady
    noise that has lasted `settle` cells (a gain change), and to the quietest of `memory` cells that
    were all above it (a carrier that stays on).

    A stream may start mid-signal, so the first cells get their floor late: once steady noise has been
    heard, or after `warm_up` cells.
    """

    def __init__(self, settle: int, memory: int, warm_up: int) -> None:
        self._settle, self._memory, self._warm_up = settle, memory, warm_up
        self._seen = self._steady = 0
        self._floor = self._previous = self._quietest = self._opening = _UNKNOWN
        self._warm = False

    def push(self, block_power: Floats, noise_like: Mask, last: bool = False) -> Floats:
        """Take cells' `block_power` ([cells, blocks]). Return the floors still owed, unless it is too early to say."""
        # On a busy band no whole cell is quiet, but a part of one is.
        length = block_power.shape[1] // _PARTS
        parts = np.einsum("ij->i", block_power.reshape(-1, length)).reshape(-1, _PARTS).T.copy() / length
        power = np.where(noise_like, parts.sum(axis=0) / _PARTS, parts.min(axis=0))
        # Whole steps keep the running minimum exact, however the cells are grouped into calls.
        level = np.rint(10 * _STEPS_PER_DB * np.log10(power.astype(np.float64) + 1e-30))
        level = np.fmin(level, _UNKNOWN).astype(np.int64)
        settled = self._settled(level, noise_like)
        waiting, before = self._seen, self._floor
        floor = self._follow(level, settled)
        if not self._warm:
            over = np.flatnonzero(settled | (waiting + np.arange(len(level)) >= self._warm_up))
            early = over[0] + 1 if len(over) else len(level)
            self._opening = level[:early].min(initial=self._opening)
            self._warm = len(over) > 0 or last
            if not self._warm:
                return np.zeros(0)
            before = self._opening
            floor = np.concatenate([np.full(waiting + early, self._opening), floor[early:]])
        # A fall counts from the next cell on, or the louder start of this one would be a burst.
        return 10 ** (np.maximum(floor, np.concatenate([[before], floor])[:-1]) / (10 * _STEPS_PER_DB))

    def _settled(self, level: np.ndarray, noise_like: Mask) -> Mask:
        steady = noise_like & (np.abs(steps(level, self._previous)) <= _STEADY)
        index = np.arange(len(level))
        run = index - np.maximum.accumulate(np.where(steady, -1 - self._steady, index))
        if len(level):
            self._previous, self._steady = level[-1], run[-1]
        return run >= self._settle

    def _follow(self, level: np.ndarray, settled: Mask) -> np.ndarray:
        floor = np.empty_like(level)
        first = 0
        while first < len(level):
            part = slice(first, min(len(level), first + self._memory - self._seen % self._memory))
            # Each settled cell starts lower than all before it, which restarts the minimum there.
            drop = 4 * _UNKNOWN * np.cumsum(settled[part])
            floor[part] = np.minimum(np.minimum.accumulate(level[part] - drop), self._floor) + drop
            self._floor = floor[part.stop - 1]
            self._quietest = level[part].min(initial=self._quietest)
            self._seen += part.stop - first
            if self._seen % self._memory == 0:
                self._floor, self._quietest = max(self._floor, self._quietest), _UNKNOWN
            first = part.stop
        return floor
