"""How badly the features of a burst fit the modes of an emitter.

Each number may instead be an array, with one value for each of many such pairs. So the same lines serve as the body
of a compiled loop, and as numpy for a command that has no other use for numba, which is slow to load.
"""

from typing import Any

import numpy as np

from rffi.dsp.arrays import Floats, Indices
from rffi.framing.features import DEVIATION, ERROR, PERIODS, START_UP, VALUE, WEIGHT

_PERIODS, _DEVIATION, _START_UP = PERIODS.start, DEVIATION.start, START_UP.start
_DEGREES_OF_FREEDOM = 6.0
"""Of the Student's t that features follow."""
_ERROR_MARGIN = 1.4
"""On the variance of a measurement, which is itself an estimate."""
_MOST_VARIANCE = 1e5
"""In usual variances. A wider one makes an emitter no less likely."""


def pair_misfits(
    features: Floats, modes: Floats, warmth: Any, overdrive: Any, quantities: Indices, usual: Floats, with_logs: bool
) -> tuple[Any, Any, Any, Any]:
    """The misfits of signalling and of start-up, and then the logs of their variances, or zeros.

    Each row of `features` has its row of `modes` in `quantities`, and its usual variance in `usual`.
    """
    nu, zero = _DEGREES_OF_FREEDOM, 0.0 * warmth
    signalling = signalling_logs = phases = phase_squares = phase_logs = zero
    # One clock sets all lengths, so a second length is less than a second witness.
    pulses, periods = damping(features, 0, _PERIODS), damping(features, _PERIODS, _DEVIATION)
    for row in range(len(features)):
        weight = features[row, WEIGHT] * (pulses if row < _PERIODS else periods if row < _DEVIATION else 1.0)
        if features.ndim == 2 and weight == 0:
            continue
        widening = warmth * overdrive if row < _PERIODS or row >= _START_UP else warmth
        square, variance = nearest_mode(features[row], modes[quantities[row]], widening)
        log = weight * np.log(np.minimum(variance / usual[row], _MOST_VARIANCE)) if with_logs else zero
        if row < _START_UP:
            signalling, signalling_logs = (
                signalling + weight * (nu + 1) * np.log(1 + square / nu),
                signalling_logs + log,
            )
        else:  # the phases stray together, as one multivariate t
            phases, phase_squares, phase_logs = phases + weight, phase_squares + weight * square, phase_logs + log
    return signalling, (nu + phases) * np.log(1 + phase_squares / nu), signalling_logs, phase_logs


def damping(features: Floats, first: int, stop: int) -> Any:
    total = features[first, WEIGHT]
    for row in range(first + 1, stop):
        total = total + features[row, WEIGHT]
    return 1 / np.sqrt(np.maximum(total, 1.0))


def nearest_mode(feature: Floats, modes: Floats, widening: Any) -> tuple[Any, Any]:
    """The squared distance from the nearest of `modes`, in its variances, and that variance."""
    noise = _ERROR_MARGIN * feature[ERROR] ** 2
    least, its_variance = (feature[VALUE] - modes[0, 0]) ** 2, modes[0, 1] ** 2 * widening + noise
    for mode in range(1, len(modes)):
        apart, variance = (feature[VALUE] - modes[mode, 0]) ** 2, modes[mode, 1] ** 2 * widening + noise
        nearer = apart * its_variance < least * variance
        least, its_variance = choose(nearer, apart, least), choose(nearer, variance, its_variance)
    return least / its_variance, its_variance


def choose(condition: Any, chosen: Any, other: Any) -> Any:
    return np.where(condition, chosen, other)
