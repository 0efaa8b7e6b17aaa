"""What a receiver hears besides packets: noise, DC, spurs and ticks, and the steps of its own gain."""

from dataclasses import dataclass

import numpy as np

from rffi.dsp.arrays import Samples
from rffi.simulation.hardware import complex_noise

_SPUR_DB = (0, 20)
"""Over the noise in the band's own rate, as DC is."""
_TICK_DB, _TICK_S = (15, 30), 16e-6
"""A tick is noise that starts this far over the input's, and dies away with this time constant."""
_GAIN_DB = (-15, 0)
_ROW = 512


@dataclass(frozen=True)
class Interference:
    dc_db: float | None = None
    spurs: int = 0
    ticks_per_s: float = 0.0
    gain_steps_per_s: float = 0.0


class Background:
    """Chunks at `rate_hz`, with noise of power `noise` in each `band_hz`. `hardware` draws the spurs."""

    def __init__(
        self,
        settings: Interference,
        rate_hz: float,
        band_hz: float,
        noise: float,
        hardware: np.random.Generator,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._rate_hz, self._rng = settings, rate_hz, rng
        self._noise, self._gain, self._taken = noise * rate_hz / band_hz, 1.0, 0
        lines = [(hardware.uniform(-0.45, 0.45), hardware.uniform(*_SPUR_DB)) for _ in range(settings.spurs)]
        lines += [] if settings.dc_db is None else [(0.0, settings.dc_db)]
        self._turns = np.array([turns for turns, _ in lines])
        self._amplitudes = np.sqrt([noise * 10 ** (level_db / 10) for _, level_db in lines])
        self.power = self._noise + float(np.square(self._amplitudes).sum())

    def take(self, count: int) -> Samples:
        """The next `count` samples."""
        samples = complex_noise(count, self._rng) * np.float32(self._noise**0.5)
        decay = np.exp(-np.arange(1 + 5 * _TICK_S * self._rate_hz) / (_TICK_S * self._rate_hz))
        for place in self._places(self._settings.ticks_per_s, len(samples)):
            tick = samples[place : place + len(decay)]
            tick *= 1 + 10 ** (self._rng.uniform(*_TICK_DB) / 20) * decay[: len(tick)]
        if len(self._turns):  # a matrix product costs little more for many lines than for one
            rows = np.exp(2j * np.pi * np.outer(np.arange(self._taken, self._taken + count, _ROW), self._turns))
            row = self._amplitudes[:, None] * np.exp(2j * np.pi * np.outer(self._turns, np.arange(_ROW)))
            samples += (rows.astype(np.complex64) @ row.astype(np.complex64)).ravel()[:count]
        self._taken += count
        return samples

    def step_gain(self, samples: Samples) -> None:
        """Scale the next `samples` in place."""
        done = 0
        for place in self._places(self._settings.gain_steps_per_s, len(samples)):
            samples[done:place] *= self._gain
            done, self._gain = place, 10 ** (self._rng.uniform(*_GAIN_DB) / 20)
        samples[done:] *= self._gain

    def _places(self, per_s: float, count: int) -> list[int]:
        return sorted(self._rng.integers(count, size=self._rng.poisson(per_s * count / self._rate_hz)).tolist())
