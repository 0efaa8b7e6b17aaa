"""Faults in the samples and their tags. Each strikes in the middle of a burst."""

from collections.abc import Callable

import numpy as np

from rffi.dsp.arrays import Samples, phasors
from rffi.simulation.hardware import complex_noise
from soak.plan import FAULT_SLOTS
from soak.stream import Stream

_HOUR_NS = 3600 * 10**9
_JAMMER_LEVEL = 0.2
"""6 dB over an average burst."""


def _interrupt(stream: Stream, act: Callable[[], None], slots: int = FAULT_SLOTS) -> None:
    def send(samples: Samples, middle: int) -> None:
        stream.radio.send(samples[:middle])
        act()
        stream.radio.send(samples[middle:])

    stream.play(slots, send)


def _distort(stream: Stream, change: Callable[[Samples], np.ndarray], slots: int = FAULT_SLOTS // 2) -> None:
    """From the middle of the first burst to the middle of the last."""
    numbers = iter(range(slots))

    def send(samples: Samples, middle: int) -> None:
        number = next(numbers)
        part = slice(middle if number == 0 else 0, middle if number == slots - 1 else None)
        samples[part] = change(samples[part])
        stream.radio.send(samples)

    stream.play(slots, send)


def _carrier(stream: Stream, offset_hz: float, count: int) -> Samples:
    return phasors(offset_hz / stream.air.tuning.rate_hz, count)


def _clipped(samples: np.ndarray) -> Samples:
    return np.clip(samples.view(np.float32), -1, 1).view(np.complex64)


def overflows(stream: Stream) -> None:
    """From one sample to a million."""
    _interrupt(stream, lambda: stream.radio.overflow(int(10 ** stream.rng.uniform(0, 6))))


def retunes(stream: Stream) -> None:
    """To another band and back, and then by 2 kHz and back."""
    nominal_hz = stream.air.tuning.frequency_hz or 0.0
    _interrupt(stream, lambda: stream.radio.tune(2 * nominal_hz), FAULT_SLOTS // 2 - 1)
    _interrupt(stream, lambda: stream.radio.tune(nominal_hz), 1)
    stream.radio.tune(nominal_hz + 2e3)
    stream.play(FAULT_SLOTS // 2, lambda samples, _: stream.radio.send(samples * _carrier(stream, -2e3, len(samples))))
    stream.radio.tune(nominal_hz)


def gain_steps(stream: Stream) -> None:
    _distort(stream, lambda samples: samples * 10 ** (12 / 20))
    _distort(stream, lambda samples: samples * 10 ** (-20 / 20))


def jammer(stream: Stream) -> None:
    """A carrier near that of a transmitter, and then noise."""
    stream.play(1)
    band_hz = stream.sent[-1].band_hz
    offset_hz = (np.mean(band_hz) - stream.air.tuning.frequency_hz if band_hz else 0) + stream.rng.integers(
        -20, 20
    ) * 1e3
    _distort(stream, lambda samples: samples + _JAMMER_LEVEL * _carrier(stream, offset_hz, len(samples)))
    _distort(stream, lambda samples: samples + _JAMMER_LEVEL * complex_noise(len(samples), stream.rng))


def saturation(stream: Stream) -> None:
    """First the bursts clip, and then the noise does too."""
    _distort(stream, lambda samples: _clipped(30 * samples))
    _distort(stream, lambda samples: _clipped(1000 * samples))


def zeros(stream: Stream) -> None:
    _distort(stream, np.zeros_like, FAULT_SLOTS)


def not_numbers(stream: Stream) -> None:
    """NaN throughout, and then NaN or infinity in one sample of a thousand."""

    def sprinkle(samples: Samples) -> np.ndarray:
        broken = stream.rng.choice([np.nan, np.inf], len(samples))
        return np.where(stream.rng.random(len(samples)) < 1e-3, broken, samples)

    _distort(stream, lambda samples: np.full_like(samples, np.nan))
    _distort(stream, sprinkle)


def clock_jumps(stream: Stream) -> None:
    steps_ns = iter([_HOUR_NS, -24 * _HOUR_NS, -(10**6), 24 * _HOUR_NS] * FAULT_SLOTS)
    _interrupt(stream, lambda: stream.radio.set_clock(next(steps_ns)))
