"""One transmitter, and the fingerprint that it leaves on what it sends."""

from dataclasses import dataclass

import numpy as np

from rffi.dsp.arrays import Floats, Samples
from rffi.simulation.bands import Band
from rffi.simulation.hardware import KINDS, FrontEnd
from rffi.simulation.waveforms import keyed, wifi_packet

_JITTER_PPM = 0.3
"""From one packet to the next."""
_WANDER_PPM = 0.2
"""Slowly, with temperature."""
_LINEWIDTH_HZ = 10.0


@dataclass(frozen=True)
class Transmitter:
    front_end: FrontEnd
    ramp_s: float
    back_off_db: float
    smoothness: float
    """The p of Rapp's amplifier model."""
    deviation_scale: float
    pull_hz: float
    """How far the carrier is off at turn-on."""
    pull_s: float
    wander_period_s: float
    wander_phase: float

    @classmethod
    def draw(cls, band: Band, rng: np.random.Generator) -> "Transmitter":
        return cls(
            front_end=FrontEnd.draw(KINDS[band.transmitter_kind], rng),
            ramp_s=rng.uniform(*band.ramp_s),
            back_off_db=rng.uniform(6, 10),
            smoothness=rng.uniform(2, 3),
            deviation_scale=1 + rng.choice([-1, 1]) * rng.uniform(0.01, 0.02),
            pull_hz=rng.normal(0, 3e3),
            pull_s=rng.uniform(50e-6, 300e-6),
            wander_period_s=rng.uniform(600, 3600),
            wander_phase=rng.uniform(0, 2 * np.pi),
        )

    def clock_ppm(self, time_s: float, rng: np.random.Generator) -> float:
        wander = _WANDER_PPM * np.sin(2 * np.pi * time_s / self.wander_period_s + self.wander_phase)
        return self.front_end.clock_ppm + wander + _JITTER_PPM * rng.normal()

    def send(self, band: Band, modulation: str, symbols: int, clock_ppm: float, rng: np.random.Generator) -> Samples:
        """One packet of about unit power, as seen by a receiver whose clock is `clock_ppm` behind this one."""
        rate_hz = band.tuning.rate_hz
        pull_hz: Floats | float = 0.0
        if modulation == "ofdm":
            signal = wifi_packet(symbols, rate_hz, rng)
            times_s = np.arange(len(signal)) / rate_hz
            envelope = 1 - np.exp(-2.2 * (times_s + 0.5 / rate_hz) / self.ramp_s)
        else:
            baud = band.baud * (1 + clock_ppm * 1e-6)
            keying, frequency_hz = keyed(modulation, symbols, baud, band.deviation_hz, rate_hz, rng)
            signal = np.exp(2j * np.pi * np.cumsum(frequency_hz * self.deviation_scale) / rate_hz)
            times_s = np.arange(len(signal)) / rate_hz
            response = np.exp(-2.2 * times_s[times_s < 4 * self.ramp_s] / self.ramp_s)
            envelope = np.convolve(keying, response / response.sum())[: len(keying)]
            pull_hz = self.pull_hz * np.exp(-times_s / self.pull_s)

        signal = self.front_end.mix(np.convolve(signal, self.front_end.taps, "same"))
        drive = np.abs(signal) * 10 ** (-self.back_off_db / 20)
        signal = signal * envelope / (1 + drive ** (2 * self.smoothness)) ** (0.5 / self.smoothness)
        carrier_hz = clock_ppm * 1e-6 * (band.tuning.frequency_hz or 0) + pull_hz
        phase_noise = np.sqrt(2 * np.pi * _LINEWIDTH_HZ / rate_hz) * rng.standard_normal(len(signal))
        phase = np.cumsum(2 * np.pi * carrier_hz / rate_hz + phase_noise)
        return (signal * np.exp(1j * phase)).astype(np.complex64)
