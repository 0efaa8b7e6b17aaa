"""The values that one emitter's features take, and how well a burst's features fit them.

Each *quantity* (pulse length, period, deviation, and each start-up phase) has up to `MODES` values, each with a
standard deviation. A feature is compared with the nearest value, so a burst may use any of its emitter's lengths.
"""

import math
import sys
from importlib import import_module

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Mask
from rffi.framing.features import (
    DEVIATION,
    ERROR,
    FEATURES,
    LENGTH_JITTER,
    LENGTH_TOLERANCE,
    PERIODS,
    PULSES,
    START_UP,
    VALUE,
    WEIGHT,
)
from rffi.models.misfits import pair_misfits

MODES = 6
_QUANTITIES = (PULSES, PERIODS, DEVIATION, *(slice(row, row + 1) for row in range(START_UP.start, START_UP.stop)))
SHAPE = (len(_QUANTITIES), MODES, 2)
"""Of one emitter's modes: the value and the standard deviation of each."""

_QUANTITY_OF_ROW = np.repeat(np.arange(len(_QUANTITIES)), [rows.stop - rows.start for rows in _QUANTITIES])
_PULSE, _PERIOD, _DEVIATION, _PHASE = range(4)
_START_UP_PRIORS = [[radians, 0.1] for radians in (0.13, 0.035, 0.015, 0.015, 0.02, 0.05)]
_PRIORS = np.array([[0.4, 0.002], [0.2, 0.002], [1e-5, 0.012], *_START_UP_PRIORS])
"""How much each quantity varies in a cheap transmitter: an amount, and a share of its value."""
_USUAL_VARIANCES = np.square(_PRIORS[_QUANTITY_OF_ROW, 0])
_PRIOR_BURSTS = 2
_LEAST_OF_PRIOR = 0.4
"""A recording shows less of temperature and battery than a month brings, however many bursts it has."""
_MAD_TO_SIGMA = 1.4826
_ALIKE = 20.0
"""The misfit of signalling within which two bursts may have one sender."""
_MOST_COMPARED = 48
_PAIRS_AT_ONCE = 4096
_UNKNOWN = 1e9
"""The standard deviation of a quantity that no burst of an emitter showed. It has no say."""


def predictive_sigma(deviations: Floats, errors: Floats, prior: float, least: float) -> float:
    """The standard deviation of the next value, from the `deviations` of a few from their median.

    It starts from `prior`, leaves out what the `errors` of measurement explain, and limits the pull of outliers.
    """
    count = len(deviations)
    reach = 3 * max(_MAD_TO_SIGMA * np.median(np.abs(deviations)), prior * math.sqrt(_PRIOR_BURSTS / count))
    noise = np.square(errors)
    squares = np.minimum(np.square(deviations), reach**2 + 4 * noise).sum() - noise.sum() * (count - 1) / count
    variance = (_PRIOR_BURSTS * prior**2 + max(squares, 0)) / (_PRIOR_BURSTS + count - 1) * (1 + 1 / count)
    return math.sqrt(max(variance, least**2) + np.median(noise) / count)


def fit_modes(features: Floats) -> Floats:
    """The modes of the emitter whose bursts have `features`. A quantity that none shows is left open."""
    modes = np.ones(SHAPE) * [0, _UNKNOWN]
    for quantity, rows in enumerate(_QUANTITIES):
        seen = features[:, rows].reshape(-1, 3).astype(np.float64)
        seen = seen[seen[:, WEIGHT] > 0]
        if not len(seen):
            continue
        groups = [seen := seen[seen[:, VALUE].argsort()]]
        if quantity < _PHASE:
            apart = LENGTH_TOLERANCE * seen[1:, VALUE] + LENGTH_JITTER * (quantity < _DEVIATION)
            groups = np.split(seen, 1 + np.flatnonzero(np.diff(seen[:, VALUE]) > apart))
        for mode, group in enumerate(sorted(groups, key=lambda group: -group[:, WEIGHT].sum())[:MODES]):
            value = group[(len(group) - 1) // 2 : len(group) // 2 + 1, VALUE].mean()
            prior = math.hypot(_PRIORS[quantity, 0], _PRIORS[quantity, 1] * value)
            sigma = predictive_sigma(group[:, VALUE] - value, group[:, ERROR], prior, _LEAST_OF_PRIOR * prior)
            modes[quantity, mode:] = value, sigma
    return modes


def moved_modes(modes: Floats, heard: Floats) -> Floats:
    """`modes`, each moved to the one of `heard` that is the same nominal value, if there is one. None narrows."""
    apart = np.abs(modes[:, :, None, 0] - heard[:, None, :, 0])
    nearest = np.take_along_axis(heard, apart.argmin(axis=2)[..., None], axis=1)
    same = (
        apart.min(axis=2)
        <= LENGTH_TOLERANCE * modes[..., 0] + LENGTH_JITTER * (np.arange(len(modes)) < _DEVIATION)[:, None]
    )
    same[_PHASE:] = heard[_PHASE:, :, 1] < _UNKNOWN
    return np.where(same[..., None], np.maximum(nearest, modes * [0, 1] - [np.inf, 0]), modes)


def modes_of_each(features: Floats) -> Floats:
    """[bursts, *SHAPE]: what each burst alone says of its emitter."""
    modes = np.empty((len(features), *SHAPE))
    for quantity, rows in enumerate(_QUANTITIES):
        seen = features[:, rows][:, np.arange(MODES) % (rows.stop - rows.start)]
        seen = np.where(seen[..., WEIGHT, None] > 0, seen, seen[:, :1])
        prior = np.hypot(_PRIORS[quantity, 0], _PRIORS[quantity, 1] * seen[..., VALUE])
        sigmas = np.where(seen[..., WEIGHT] > 0, np.hypot(math.sqrt(2) * prior, seen[..., ERROR]), _UNKNOWN)
        modes[:, quantity] = np.stack([seen[..., VALUE], sigmas], axis=-1)
    return modes


def ideal_features(modes: Floats) -> Floats:
    """The features of a burst that shows only the commonest value of each quantity, for each emitter of `modes`."""
    features, rows = np.zeros((len(modes), *FEATURES)), [rows.start for rows in _QUANTITIES]
    features[:, rows, VALUE], features[:, rows, WEIGHT] = modes[:, :, 0, 0], modes[:, :, 0, 1] < _UNKNOWN
    return features


def typical(features: Floats) -> Mask:
    """Which of one emitter's bursts signal as a fair share of the others do. Recordings catch strays and fragments."""
    sample = modes_of_each(features[:: math.ceil(len(features) / _MOST_COMPARED)])
    support = (plain_misfits(features, sample)[0] < _ALIKE).sum(axis=1)
    return support >= max(support.max() / 3, min(support.max(), 2))


def plain_misfits(features: Floats, modes: Floats) -> Floats:
    """[2, bursts, emitters]: those of signalling and of start-up, with no allowance for temperature or clipping."""
    ones = np.ones((len(features), len(modes)))
    return _misfits(features, modes, np.broadcast_to(np.arange(len(modes)), ones.shape), ones, ones, 2)


def misfits(
    features: Floats, modes: Floats, classes: Indices, warmth: Floats, overdrive: Floats
) -> tuple[Floats, Floats]:
    """How badly burst i fits the emitters `classes[i]`, as chi-squared, and the log of the variance allowed.

    Both are [2, *classes.shape]: for signalling, then for start-up. Their sum is -2 log-likelihood. `warmth` multiplies
    each variance, and `overdrive` those of what an overdriven receiver alters.
    """
    out = _misfits(features, modes, classes, warmth, overdrive, 4)
    return out[:2], out[2:]


def load_kernel() -> None:
    """Now, so that the first burst of a live stream need not wait for it."""
    import_module("numba")
    plain_misfits(np.zeros((1, *FEATURES)), np.ones((1, *SHAPE)))


def _misfits(features: Floats, modes: Floats, classes: Indices, warmth: Floats, overdrive: Floats, rows: int) -> Floats:
    # One layout for each argument, or numba would compile the loop again.
    arrays = (np.require(array, np.float64, ["C", "W"]) for array in (features, modes, warmth, overdrive))
    features, modes, warmth, overdrive = arrays
    classes, out = np.require(classes, np.int64, ["C", "W"]), np.empty((rows, *classes.shape))
    if "numba" in sys.modules:  # as it is wherever bursts are detected. Loading it takes 0.4 s and 100 MB
        from rffi.models.misfits_loop import fill_misfits

        fill_misfits(features, modes, classes, warmth, overdrive, _QUANTITY_OF_ROW, _USUAL_VARIANCES, out)
        return out
    step, modes = max(_PAIRS_AT_ONCE // max(classes.shape[1], 1), 1), np.moveaxis(modes, 0, -1)
    for some in (slice(first, first + step) for first in range(0, len(features), step)):
        pairs = np.moveaxis(features[some], 0, -1)[..., None], modes.take(classes[some], axis=-1)
        parts = pair_misfits(*pairs, warmth[some], overdrive[some], _QUANTITY_OF_ROW, _USUAL_VARIANCES, rows > 2)
        out[:, some] = parts[:rows]
    return out
