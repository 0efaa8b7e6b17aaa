"""A burst's features, from its keying: the lengths that its runs take, and how its pulses start."""

import math

import numpy as np

from rffi.dsp.arrays import Floats, Samples
from rffi.dsp.compiled import inner, kernel
from rffi.framing.features import (
    DEVIATION,
    ERROR,
    LENGTH_JITTER,
    LENGTH_TOLERANCE,
    PERIODS,
    START_UP,
    VALUE,
    WEIGHT,
)

from .cutting import fill_phasors
from .keying import Keying

_RARE, _COMMON = 0.03, 0.3
"""The shares of a burst's runs from which a length is listed, and from which it has full weight."""
_FEWEST_RUNS = 3

_WINDOWS = np.array(
    [
        [-4, 1, 12, 24],
        [1, 5, 12, 24],
        [5, 12, 12, 24],
        [12, 24, 24, 56],
        [24, 56, 56, 100],
        [-2, 3, -20, -6],
    ],
    np.float64,
)
"""Each start-up feature is the phase in one window less that in another. They count in samples from the rising edge,
and the last from the falling one."""
_REACH = 128
_PERIODS, _DEVIATION = PERIODS.start, DEVIATION.start
"""The first rows of each."""


def measure(burst: Samples, keying: Keying, out: Floats) -> None:
    """Fill `out`, which is zeros of shape `FEATURES`."""
    starts = keying.runs[:, 0]
    lengths, periods = keying.runs[:, 1] - starts, starts[1:] - starts[:-1]
    lengths.sort()
    periods.sort()
    _measure_timing(lengths, periods, keying.deviation, keying.deviation_error, keying.noise_ratio, out)
    if not keying.deviation:
        _average_start_up(burst, keying.runs, keying.carrier, np.empty(_REACH, np.complex64), out[START_UP])


@kernel
def _measure_timing(
    lengths: Floats, periods: Floats, deviation: float, deviation_error: float, noise_ratio: float, out: Floats
) -> None:
    _list_lengths(lengths, out[:_PERIODS])
    _list_lengths(periods, out[_PERIODS:_DEVIATION])
    out[_DEVIATION, VALUE], out[_DEVIATION, ERROR], out[_DEVIATION, WEIGHT] = deviation, deviation_error, 1
    shortest = out[0, VALUE]
    for row in range(_PERIODS):
        shortest = min(shortest, out[row, VALUE]) if out[row, WEIGHT] else shortest
    # Noise also swallows whole runs, which biases what no scatter shows. That grows as N0 / Eb.
    for row in range(_DEVIATION + 1 if shortest else 0):
        size = shortest if row < _DEVIATION else 2 * deviation
        out[row, ERROR] = math.hypot(out[row, ERROR], size * noise_ratio / shortest)


@inner
def _list_lengths(lengths: Floats, out: Floats) -> None:
    """Fill `out` with the modes of the sorted `lengths`, which it uses up. Without any, it lists a length of 0."""
    left, out[0, WEIGHT] = len(lengths), 1
    for row in range(len(out)):
        first, stop, end = 0, 0, 0
        for start in range(left):
            while end < left and lengths[end] <= lengths[start] * (1 + 2 * LENGTH_TOLERANCE) + 2 * LENGTH_JITTER:
                end += 1
            if end - start > stop - first:
                first, stop = start, end
        if stop - first < max(_FEWEST_RUNS, _RARE * len(lengths)):
            return
        middle = lengths[(first + stop) // 2]
        reach = LENGTH_TOLERANCE * middle + LENGTH_JITTER
        total, squares, count, kept = 0.0, 0.0, 0, 0
        for k in range(left):
            apart = lengths[k] - middle
            if abs(apart) <= reach:
                total, squares, count = total + apart, squares + apart**2, count + 1
            elif abs(apart) > 2 * reach:  # those between are this length's own outliers
                lengths[kept] = lengths[k]
                kept += 1
        left = kept
        out[row, VALUE] = middle + total / count
        out[row, ERROR] = math.sqrt(max(squares - total**2 / count, 0.0) / (count * max(count - 1, 1)))
        out[row, WEIGHT] = min(count / len(lengths) / _COMMON, 1.0) ** 2


@kernel
def _average_start_up(burst: Samples, pulses: Floats, carrier: float, unturn: Samples, out: Floats) -> None:
    """Fill `out` with the phases of `_WINDOWS`, averaged coherently over the pulses that are long enough."""
    fill_phasors(-carrier, unturn)
    for row in range(len(out)):
        total, squares, power, count = 0j, 0j, 0.0, 0
        first, stop, reference_first, reference_stop = _WINDOWS[row]
        for pulse in range(len(pulses)):
            rise, fall = pulses[pulse, 0], pulses[pulse, 1]
            edge = rise if reference_first > 0 else fall
            if fall - rise > max(reference_stop, -reference_first) + 2 and rise > 5 and fall < len(burst) - 5:
                origin = int(edge + min(first, reference_first))
                product = _sum(burst[origin:], unturn, edge + first - origin, edge + stop - origin)
                product *= _sum(
                    burst[origin:], unturn, edge + reference_first - origin, edge + reference_stop - origin
                ).conjugate()
                total, squares, power, count = (
                    total + product,
                    squares + product * product,
                    power + product.real**2 + product.imag**2,
                    count + 1,
                )
        if count >= _FEWEST_RUNS and total != 0:
            across = (power - (squares * (total.conjugate() / abs(total)) ** 2).real) / 2
            out[row, VALUE], out[row, WEIGHT] = math.atan2(total.imag, total.real), 1
            out[row, ERROR] = math.sqrt(max(across, 0.0)) / abs(total)


@inner
def _sum(samples: Samples, unturn: Samples, start: float, stop: float) -> complex:
    """From `start` to `stop`, which may lie between samples."""
    total = 0j
    for n in range(int(start + 0.5), int(stop + 0.5) + 1):
        total += samples[n] * unturn[n] * (min(stop, n + 0.5) - max(start, n - 0.5))
    return total
