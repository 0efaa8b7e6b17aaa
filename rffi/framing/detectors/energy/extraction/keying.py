"""Blind demodulation of one burst: where it is keyed on and off, or from one tone to the other."""

import math
from dataclasses import dataclass

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Samples
from rffi.dsp.compiled import kernel

_SWITCH_NATS = 9.0
"""The log-likelihood ratio that a run needs, or it is taken for noise."""
_SHORTEST_RUN = 3.0
"""In samples, however strong the burst."""
_LEAST_INDEX = 0.3
"""The modulation index below which a change of frequency is ripple or chirp. MSK has 0.5."""
_SHIFTS_PER_PULSE = 4
_LEAST_SWING = 0.15
"""Of the discriminator's output."""
_NOISY = 0.3
"""The 1/SNR at which the means of the tones give as good a carrier as their quantiles."""
_CENTRING_ERROR = 0.02
"""In cycles per sample: how far from 0 Hz a narrow burst may lie."""


@dataclass(frozen=True)
class Keying:
    runs: Floats
    """[count, 2]: where each pulse, or each run of the upper tone, starts and stops, in samples."""
    carrier: float
    """In cycles per sample, like the next three. For FSK it is midway between the outer tones."""
    carrier_error: float
    deviation: float = 0.0
    deviation_error: float = 0.0
    noise_ratio: float = 0.0
    """The noise of an unfiltered band, over the burst's power while it is on."""
    pulses: Floats | None = None
    """For FSK, where it is on, like `runs`."""


def demodulate(burst: Samples, noise: float, bandwidth: float, passband: float) -> Keying:
    """`burst` is `bandwidth` wide, near 0 Hz, and filtered to `passband`, both in cycles per sample.

    `noise` is the power per sample that an unfiltered band would have.
    """
    pulses, level = _find_pulses(np.abs(burst), noise * passband, passband)
    lag, noise_ratio = max(1, round(0.4 / bandwidth)), noise / level**2
    tones, lengths = _frequencies(burst, pulses, lag)
    if not len(tones):
        return Keying(pulses, 0.0, bandwidth / 4, noise_ratio=noise_ratio)
    on_off = Keying(pulses, *_mean_and_error(tones, lengths), noise_ratio=noise_ratio)
    # Under FSK the mean frequency leans with the payload, so the first pass only finds the middle to slice at.
    reach = max(bandwidth / 8, _CENTRING_ERROR)
    carrier = min(max(_rough_frequency(burst, pulses, max(lag // 2, 1)), -reach), reach)
    for _ in range(2):
        highs, lows = _find_tones(burst, pulses, lag, carrier, noise_ratio * passband, passband)
        if min(len(highs), len(lows)) < _SHIFTS_PER_PULSE * len(pulses):
            return on_off
        upper, lower = _frequencies(burst, highs, lag), _frequencies(burst, lows, lag)
        if not len(upper[0]) or not len(lower[0]):
            return on_off
        (high, high_error), (low, low_error) = _mean_and_error(*upper), _mean_and_error(*lower)
        error = math.hypot(high_error, low_error) / 2
        # The inner tones of 4-FSK pull the means as the payload has it, and noise pulls the quantiles.
        outer, trust = (_quantile(*upper, 0.85) + _quantile(*lower, 0.15)) / 2, 1 / (1 + (noise_ratio / _NOISY) ** 2)
        carrier = trust * outer + (1 - trust) * (high + low) / 2
        keying = Keying(highs, carrier, error * max(1 - trust, 0.2), (high - low) / 2, error, noise_ratio, pulses)
    return keying if 2 * keying.deviation * np.diff(keying.runs).mean() > _LEAST_INDEX else on_off


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(weights[order]), share * weights.sum())]])


def _mean_and_error(values: Floats, weights: Floats) -> tuple[float, float]:
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, float(np.linalg.norm(shares * (values - mean)))


def _find_pulses(size: Floats, noise: float, passband: float) -> tuple[Floats, float]:
    """The runs in which the envelope `size` is on, and its level there."""
    level = _level(size) + 1e-15
    for _ in range(2):
        scatter = min(noise, level**2 / 3)
        threshold = math.sqrt(level**2 / 4 + scatter / 2)  # where an edge is half way up, under noise
        penalty = max(_SWITCH_NATS * scatter / (2 * passband * level), _SHORTEST_RUN * level / 2)
        pulses = _runs(size, np.array([[0.0, len(size)]]), threshold, penalty)[:, :2].copy()
        level = _mean_within(size, pulses) or level
    return pulses, level


def _find_tones(
    burst: Samples, pulses: Floats, lag: int, middle: float, noise_ratio: float, passband: float
) -> tuple[Floats, Floats]:
    """The runs within `pulses` above and below the frequency `middle`."""
    turns, variance = np.zeros(len(burst), np.float32), noise_ratio * (1 + noise_ratio / 2)
    swing = math.sqrt(max(_discriminate(burst, pulses, lag, middle, turns) - variance, _LEAST_SWING**2))
    runs = _runs(turns, pulses, 0.0, max(_SWITCH_NATS * variance / (4 * passband * swing), _SHORTEST_RUN * swing / 2))
    return runs[:, :2].copy(), np.column_stack([runs[:-1, 1], runs[1:, 0]])[runs[:-1, 2] == runs[1:, 2]]


def _runs(values: Floats, spans: Floats, threshold: float, penalty: float) -> Floats:
    """Where in `spans` the `values` lie above `threshold`, [count, 3]: the start, the stop, and which span it is."""
    runs = np.empty((len(values) // 2 + 2, 3))
    return runs[: _slice(values, spans, threshold, penalty, runs)]


def _rough_frequency(burst: Samples, runs: Floats, lag: int) -> float:
    correlations = np.empty(len(runs), complex)
    _correlate(burst, runs, np.full(len(runs), lag), correlations)
    return float(np.angle(correlations.sum())) / (2 * math.pi * lag)


def _frequencies(burst: Samples, runs: Floats, lag: int) -> tuple[Floats, Floats]:
    """The frequency and the length of each run that is long enough to have one.

    Filtered noise pulls the correlation at a short lag towards 0 Hz, so that only resolves the phase at a longer one.
    """
    rough, lengths = _rough_frequency(burst, runs, lag), runs[:, 1] - runs[:, 0]
    lags, correlations = np.clip(lengths // 3, 1, 4 * lag).astype(int), np.empty(len(runs), complex)
    _correlate(burst, runs, lags, correlations)
    tones = rough + np.angle(correlations * np.exp(-2j * np.pi * rough * lags)) / (2 * np.pi * lags)
    return tones[correlations != 0], lengths[correlations != 0]


@kernel
def _slice(values: Floats, spans: Floats, threshold: float, penalty: float, out: Floats) -> int:
    """The Viterbi path between above and below, if each switch costs half of `penalty`. Returns the count of runs."""
    count = 0
    for span in range(len(spans)):
        first, stop = int(spans[span, 0]), int(spans[span, 1])
        sign, lead, turn = 1.0, 0.0, first
        for n in range(first, stop):
            lead += sign * (values[n] - threshold)  # of the other state, since sample `turn`
            if lead <= 0:
                lead, turn = 0.0, n + 1
            elif lead > penalty:
                edge = float(first)
                if turn > first:
                    edge = turn - (values[turn] - threshold) / (values[turn] - values[turn - 1])
                if sign > 0:
                    out[count, 0], out[count, 2] = edge, span
                    count += 1
                else:
                    out[count - 1, 1] = edge
                sign, lead, turn = -sign, 0.0, n + 1
        if sign < 0:
            out[count - 1, 1] = turn - 1
    return count


@kernel
def _level(size: Floats) -> float:
    """That of the pulses, roughly, however rare they are."""
    second, fourth = 1e-60, 0.0
    for n in range(len(size)):
        power = size[n] * 1.0 * size[n]  # in double precision
        second += power
        fourth += power * power
    return math.sqrt(fourth / second)


@kernel
def _mean_within(values: Floats, runs: Floats) -> float:
    total, count = 0.0, 0
    for k in range(len(runs)):
        run = values[int(runs[k, 0]) + 1 : int(runs[k, 1]) + 1]
        for n in range(len(run)):
            total += run[n]
        count += len(run)
    return total / max(count, 1)


@kernel
def _discriminate(burst: Samples, pulses: Floats, lag: int, middle: float, out: Floats) -> float:
    """Within `pulses`, the sine of the phase gained on `middle` in `lag` samples. Returns its mean square."""
    back = np.complex64(complex(math.cos(2 * math.pi * middle * lag), -math.sin(2 * math.pi * middle * lag)))
    power, count, squares = 1e-30, 0, 0.0
    for k in range(len(pulses)):
        first = int(pulses[k, 0]) + 1
        run, turns = burst[first : int(pulses[k, 1]) + 1], out[first + lag // 2 :]
        later = run[lag:]
        for n in range(len(later)):
            turns[n] = (later[n] * run[n].conjugate() * back).imag
            power += run[n].real * run[n].real + run[n].imag * run[n].imag
        count += len(later)
    scale = np.float32(count / power)
    for n in range(len(out)):
        out[n] *= scale
        squares += out[n] * out[n]
    return squares / max(count, 1)


@kernel
def _correlate(burst: Samples, runs: Floats, lags: Indices, out: np.ndarray) -> None:
    """Each run's correlation at its lag, without its edges."""
    for k in range(len(runs)):
        edge = 1 + (runs[k, 1] - runs[k, 0]) / 8
        run = burst[int(runs[k, 0] + edge + 0.5) : int(runs[k, 1] - edge + 1.5)]
        later, real, imaginary = run[lags[k] :], 0.0, 0.0
        for n in range(len(later)):
            product = later[n] * run[n].conjugate()
            real += product.real
            imaginary += product.imag
        out[k] = complex(real, imaginary)
