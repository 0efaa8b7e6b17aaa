"""The compiled loops of the likelihood. `likelihood.py` says what their arguments are."""

import math

from rffi.dsp.arrays import Floats, Indices
from rffi.dsp.compiled import inner, kernel
from rffi.fingerprint.statistics import BURST, DAY, MEAN, MOST
from rffi.framing.bursts import ERROR, VALUE, WEIGHT

FIRST, STOP, PART = range(3)
"""Of the row of `layout` for a reading: where its modes are, and its part. Readings of a part follow one another."""
UNIT, SAY = range(2)
"""Of its row of `scales`: the standard deviation between units, and the weight of its quantity."""

_UNRELATED = 200.0
"""A reading that is so many variances away is as likely to be of another unit, or an artefact, wherever it lies. One
that its burst shows only now and then is an artefact sooner. A carrier is always what it seems."""
_ERROR_MARGIN = 1.4
"""On the variance of a measurement, which is itself an estimate."""
_CLIPPING_SIGMA, _NOISE_SIGMA = 0.06, 0.3
"""So much more clipping, or 1/SNR, than usual biases a measurement as much as another day does."""


@inner
def _bias(conditions: tuple[Floats, ...], burst: int, emitter: int) -> float:
    """In variances from day to day. A carrier has none."""
    clipped, noise, usually_clipped, usual_noise = conditions
    clipping = max(clipped[burst] - usually_clipped[emitter], 0.0) / _CLIPPING_SIGMA
    return float(clipping**2 + (max(noise[burst] - usual_noise[emitter], 0.0) / _NOISE_SIGMA) ** 2)


@inner
def _nearest_mode(reading: Floats, modes: Floats, day: float, reach: float) -> tuple[int, float, float]:
    """The likeliest of `modes`, the squared distance from it in its variances, and that variance.

    The variance has `day` times that from day to day. The mode is first moved towards the reading by up to `reach`
    times the most that it moves.
    """
    noise, best, square, variance = _ERROR_MARGIN * reading[ERROR] ** 2, 0, math.inf, 1.0
    for mode in range(len(modes)):
        apart = max(abs(reading[VALUE] - modes[mode, MEAN]) - reach * modes[mode, MOST], 0.0)
        its_variance = modes[mode, BURST] ** 2 + day * modes[mode, DAY] ** 2 + noise
        its_square = apart**2 / its_variance
        if mode == 0 or its_square + math.log(its_variance / variance) < square:
            best, square, variance = mode, its_square, its_variance
    return best, square, variance


@kernel
def fill_misfits(
    readings: Floats,
    layout: Indices,
    scales: Floats,
    modes: Floats,
    classes: Indices,
    conditions: tuple[Floats, ...],
    allowed: tuple[float, float],
    freedoms: Floats,
    out: Floats,
) -> None:
    """Fill `out`, [2, parts, *classes.shape], with each part's misfit, and with the log of the variance allowed."""
    day, reach = allowed
    for i in range(len(readings)):
        for k in range(classes.shape[1]):
            own, count, squares, logs = modes[classes[i, k]], 0.0, 0.0, 0.0
            bias = _bias(conditions, i, classes[i, k])
            for row in range(len(layout)):
                part, weight = layout[row, PART], readings[i, row, WEIGHT] * scales[row, SAY]
                its = own[layout[row, FIRST] : layout[row, STOP]]
                if weight and its[0, BURST]:  # an emitter that never showed it counts as any other unit would
                    _, square, variance = _nearest_mode(readings[i, row], its, day + bias * (part > 0), reach)
                    square = min(square, _UNRELATED * weight) if part else square
                    count, squares = count + weight, squares + weight * square
                    logs += weight * math.log(min(variance / scales[row, UNIT] ** 2, 1.0 if part else math.inf))
                if row + 1 == len(layout) or layout[row + 1, PART] != part:
                    out[0, part, i, k] = (freedoms[part] + count) * math.log1p(squares / freedoms[part])
                    out[1, part, i, k], count, squares, logs = logs, 0.0, 0.0, 0.0


@kernel
def fill_nearest(
    readings: Floats, layout: Indices, modes: Floats, classes: Indices, conditions: tuple[Floats, ...], out: Floats
) -> None:
    """Fill `out`, [bursts, readings, 4], with the likeliest mode of `classes[i]`, and all the spread allowed as DAY."""
    for i in range(len(readings)):
        for row in range(len(layout)):
            its = modes[classes[i], layout[row, FIRST] : layout[row, STOP]]
            day = 1 + _bias(conditions, i, classes[i]) * (layout[row, PART] > 0)
            mode, _, variance = _nearest_mode(readings[i, row], its, day, 0.0)
            for column in range(4):
                out[i, row, column] = its[mode, column]
            out[i, row, DAY] = math.sqrt(variance)
