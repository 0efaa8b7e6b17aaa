"""Comparing bursts with emitters. Naming, rejecting, claims, strangers, grouping and adaptation all call `compare`."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Mask, Records
from rffi.fingerprint.statistics import BURST, Measured, Statistics
from rffi.framing.bursts import ERROR, VALUE, WEIGHT, all_readings, new_bursts, places_in, readings
from rffi.framing.measurements import CARRIER_PPM, PARTS

CARRIER, SIGNALLING, SHAPE = range(len(PARTS))

_CARRIER_FREEDOM = 30.0
FREEDOMS = np.array([_CARRIER_FREEDOM, 6.0, 6.0])
"""Of the t that each part follows. A carrier is seldom measured wrongly, and the others now and then are."""
DIRECTIONS = 8
"""In about how many independent ways the embedding of one emitter varies."""
MAX_WIDENING = 4.0
"""How many times its usual spread an embedding is allowed for noise, if its burst shows no signalling to go by."""

IMPOSSIBLE_CARRIER = 10.0
"""The misfit of a carrier, beyond the most that it moves, that one burst in 400 reaches by its own scatter."""

_MOST_TAILS = 30.0
"""A network is sent further than this by what it has never met, like a new level, as often as by a stranger."""
MOST_SPREADS = 6.0
"""The most by which a change multiplies an embedding's spread, as from a cable to the air for a real access point."""


class Fit(NamedTuple):
    """Each is [parts, bursts, emitters]."""

    misfits: Floats
    log_variances: Floats

    @property
    def log_likelihoods(self) -> Floats:
        """Up to a constant for each burst."""
        return (self.misfits + self.log_variances) / -2


def compare(
    statistics: Statistics,
    bursts: Records,
    whitened: Floats | None = None,
    classes: Indices | None = None,
    *,
    day: float = 1.0,
    changed: bool = False,
) -> Fit:
    """Burst i with the emitters `classes[i]`, or with all. Without `whitened`, the embedding has no say.

    `day` is the share of the variance from day to day that is allowed. If `changed`, each emitter is taken as it could
    have become: with every measurement moved towards the burst's by up to the most that it ever moves.
    """
    from rffi.fingerprint.loops import fill_misfits  # numba is slow to load

    chosen = np.empty((len(bursts), len(statistics)) if classes is None else classes.shape, np.int64)
    chosen[:] = np.arange(len(statistics)) if classes is None else classes
    table, layout, scales = _gathered(statistics, bursts)
    out, conditions = np.zeros((2, len(PARTS), *chosen.shape)), _conditions(statistics, bursts)
    allowed = 0.0 if changed else float(day), float(changed)
    fill_misfits(table, layout, scales, _plain(statistics.modes), chosen, conditions, allowed, FREEDOMS, out)
    if whitened is not None and statistics.embedding_weight:
        squared = np.square(whitened).sum(axis=1)[:, None] - 2 * whitened @ statistics.means.T
        squared += np.square(statistics.means).sum(axis=1)
        squared = squared if classes is None else np.take_along_axis(squared, chosen, axis=1)
        spreads = embedding_spreads(statistics, bursts, chosen) * (MOST_SPREADS if changed else 1)
        tail, weight = statistics.tail, DIRECTIONS * statistics.embedding_weight
        out[0, SHAPE] += weight * with_tail(np.maximum(squared, 0) / spreads, tail)
        out[1, SHAPE] += weight * tail / (tail + 1) * np.log(spreads)  # so that a distance of 1 is the likeliest
    return Fit(out[0], out[1])


def misfits(
    statistics: Statistics, bursts: Records, whitened: Floats | None, classes: Indices, **allowance: float
) -> Floats:
    """[bursts, parts]: of burst i with the one emitter `classes[i]`. `allowance` is as for `compare`."""
    return compare(statistics, bursts, whitened, classes[:, None], **allowance).misfits[..., 0].T  # type: ignore[arg-type]


def beyond_change(statistics: Statistics, bursts: Records, whitened: Floats | None, limit: float) -> Floats:
    """[bursts, emitters], as for `compare`. It is over 1 where no change of the emitter would explain the burst."""
    parts = compare(statistics, bursts, whitened, changed=True).misfits
    return np.maximum(parts[CARRIER] / IMPOSSIBLE_CARRIER, parts.sum(axis=0) / limit)


def carrier_misfit(square: float) -> float:
    """Of a carrier alone, from its squared distance in variances."""
    return (_CARRIER_FREEDOM + 1) * math.log1p(square / _CARRIER_FREEDOM)


class Nearest(NamedTuple):
    """Each reading of some bursts, beside the mode of one emitter that it is compared with."""

    quantities: Indices
    """[readings]: the number of each one's quantity."""
    readings: Floats
    """[bursts, readings, 3]. The weight is 0 where the burst or the emitter lacks it."""
    modes: Floats
    """[bursts, readings, 4]. `DAY` is the whole standard deviation that is allowed."""


def nearest_modes(statistics: Statistics, bursts: Records, classes: Indices) -> Nearest:
    from rffi.fingerprint.loops import FIRST, fill_nearest

    table, layout, _ = _gathered(statistics, bursts)
    out, chosen = np.empty((*table.shape[:2], 4)), np.array(classes, np.int64)
    fill_nearest(table, layout, _plain(statistics.modes), chosen, _conditions(statistics, bursts), out)
    table[..., WEIGHT] *= out[..., BURST] > 0
    return Nearest(np.searchsorted(statistics.starts, layout[:, FIRST]), table, out)


def readings_of(bursts: Records, name: str, nominal_hz: float) -> Floats:
    """[bursts, values, 3]. A carrier counts from its channel, or else from `nominal_hz`."""
    if name != CARRIER_PPM:
        return readings(bursts, name)
    table, ppm_hz = np.ones((len(bursts), 1, 3)), np.where(bursts["channel_hz"], bursts["channel_hz"], nominal_hz) / 1e6
    table[:, 0, VALUE], table[:, 0, ERROR] = bursts["offset_hz"] / ppm_hz, bursts["offset_error_hz"] / ppm_hz
    return table


def shows_signalling(statistics: Statistics, bursts: Records) -> Mask:
    """Which bursts have pulses or the like that these statistics can judge."""
    shown = np.zeros(len(bursts), bool)
    for quantity in statistics.quantities:
        if quantity.part == "signalling":
            shown |= readings(bursts, quantity.name)[:, 0, VALUE] != 0
    return shown


def keying_log_likelihoods(statistics: Statistics, bursts: Records) -> Floats:
    """[bursts, labels]: of which signalling is there at all, as holds for all transmitters of a modulation."""
    total = np.zeros((len(bursts), len(statistics)))
    for quantity, chances in zip(statistics.quantities, statistics.nonzero.T, strict=True):
        if quantity.part == "signalling":
            first = readings(bursts, quantity.name)[:, :1]
            total += first[..., WEIGHT] * np.log(np.where(first[..., VALUE], chances, 1 - chances))
    return total * shows_signalling(statistics, bursts)[:, None]


def noise_ratio(bursts: Records) -> Floats:
    """1/SNR, or 0 where it is unknown."""
    return np.fmax(10 ** (bursts["snr_db"].astype(np.float64) / -10), 0)


def widening(statistics: Statistics, bursts: Records, classes: Indices) -> Floats:
    """Like `classes`, [bursts, emitters]: the factor by which extra noise widens the spread of an embedding."""
    extra = np.maximum(noise_ratio(bursts)[:, None] - statistics.noise_ratios[classes], 0)
    return 1 + statistics.noise_gain * extra / statistics.spreads[classes]


def embedding_spreads(statistics: Statistics, bursts: Records, classes: Indices) -> Floats:
    """Like `classes`, [bursts, emitters]: the squared distance that is expected of each embedding."""
    most = np.where(shows_signalling(statistics, bursts), np.inf, MAX_WIDENING)[:, None]
    return statistics.spreads[classes] * np.minimum(widening(statistics, bursts, classes), most)


def with_tail(distances: Floats, tail: float) -> Floats:
    return tail * np.log1p(np.minimum(distances / tail, _MOST_TAILS))


def load_kernels(statistics: Statistics) -> None:
    """Now, so that the first burst of a live stream need not wait for them."""
    compare(statistics, new_bursts(1))
    nearest_modes(statistics, new_bursts(1), np.zeros(1, int))


def _gathered(statistics: Statistics, bursts: Records) -> tuple[Floats, Indices, Floats]:
    """All readings of `bursts`, [bursts, readings, 3], with the `layout` and the `scales` that the loops take."""
    places, layout, scales = _layout(statistics.quantities, bursts.dtype)
    carriers = readings_of(bursts, CARRIER_PPM, statistics.nominal_hz)
    table = np.concatenate([carriers, all_readings(bursts), np.zeros_like(carriers)], axis=1)
    return table.take(places, axis=1), layout, scales


@lru_cache(64)
def _layout(quantities: tuple[Measured, ...], fields: np.dtype) -> tuple[Indices, Indices, Floats]:
    measured = {name: [1 + place for place in own] for name, own in places_in(fields).items()} | {CARRIER_PPM: [0]}
    places, layout, scales = [], [], []
    stops = np.cumsum([quantity.modes for quantity in quantities])
    for quantity, stop in sorted(zip(quantities, stops, strict=True), key=lambda pair: PARTS.index(pair[0].part)):
        for place in measured.get(quantity.name, [-1]):
            places.append(place)
            layout.append((stop - quantity.modes, stop, PARTS.index(quantity.part)))
            scales.append((quantity.unit_sigma, quantity.weight))
    return np.array(places), np.array(layout, np.int64), np.array(scales, np.float64)


def _conditions(statistics: Statistics, bursts: Records) -> tuple[Floats, ...]:
    """How clipped and how noisy `bursts` are, and those of each emitter usually were."""
    usual = statistics.clipped, statistics.noise_ratios
    return tuple(map(_plain, (bursts["clipped"], noise_ratio(bursts), *usual)))


def _plain(array: Floats) -> Floats:
    """One layout for each argument, or numba would compile the loop again."""
    return np.array(array, np.float64, order="C") if not array.flags.carray or array.dtype != np.float64 else array
