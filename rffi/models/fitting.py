"""Estimating `Statistics` from bursts whose emitter is known, or believed to be.

Recordings of one emitter often catch a burst of another, so the estimates rest on medians. An emitter's carriers and
modes come from its own bursts and from fixed priors alone, so an unsteady one loosens no other.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from msgspec.structs import replace

from rffi.dsp.arrays import Floats, Indices, Records
from rffi.dsp.tuning import Tuning
from rffi.framing.features import DEVIATION, PULSES, VALUE, are_measured
from rffi.models.modes import fit_modes, predictive_sigma, typical
from rffi.models.statistics import (
    DEFAULT_ACCEPT,
    DIRECTIONS,
    MAX_CARRIERS,
    Statistics,
    Threshold,
    noise_ratio,
    stack_rows,
    with_tail,
)

_SHRINKAGE = 1e-3
_PRIOR_BURSTS = 3
"""What the other emitters say about the spread of an embedding weighs as much as this many of its own bursts."""
_OUTLIER = 10.0
_RESONATOR_PPM, _CRYSTAL_PPM = (4.0, 1.0), (1.6, 0.5)
"""How far a carrier is expected to wander, and the least that it is granted however steady it was in a recording.
On-off keyed devices mostly have a SAW resonator, and the others a crystal."""
_HOP = 8.0
"""Carriers with a gap of this many expected wanders between them are two."""
_MIN_LOG_SIGMA = 0.3
_CAUTION = 1.5
"""A sigma from n values is uncertain by about this much over the root of n. Erring low would reject known bursts."""
_DUTY_SLACK = 1.5
_UPPER = 0.9
_TAILS = np.geomspace(0.05, 50, 61)
_TAIL_PRIOR = 2.0, 10
"""On real air, the log of the ratio of the `_UPPER` quantile of embeddings' distances to their median. Then its
weight, in held-out bursts."""
_EMBEDDING_SCATTER = 5.0
"""The misfit that may lie between that median and that quantile."""
_LEAST_ROOM = 22.0
"""The misfit by which a burst may always exceed the usual one, at the default share to accept."""


@dataclass(frozen=True)
class Cluster:
    """One emitter's entry in `Statistics`, before its spread is compared with the others'."""

    mean: Floats
    spread: float
    bursts: int
    row: dict[str, Any]
    """Its other columns."""

    @classmethod
    def of(cls, whitened: Floats, bursts: Records, tuning: Tuning) -> "Cluster":
        keyed = bursts["features"][bursts["features"][:, PULSES.start, VALUE] > 0]
        row: dict[str, Any] = {"shift_keyed": ((keyed[:, DEVIATION.start, VALUE] > 0).sum() + 0.1) / (len(keyed) + 0.2)}
        if are_measured(bursts):
            own = typical(bursts["features"])
            whitened, bursts = whitened[own], bursts[own]
        squared = np.square(whitened - np.median(whitened, axis=0)).sum(axis=1)
        mean = whitened[squared <= _OUTLIER * np.median(squared)].mean(axis=0)
        spread = np.median(np.square(whitened - mean).sum(axis=1)) * len(whitened) / max(len(whitened) - 1, 1)
        row["offsets_hz"], row["carriers_hz"] = fit_carriers(bursts, tuning)
        row["offset_sigmas_hz"] = row["carriers_hz"][0, 1]
        row["noise_ratios"], row["clipped"] = np.median(noise_ratio(bursts)), np.median(bursts["clipped"])
        row["modes"] = fit_modes(bursts["features"])
        row["duties"] = np.quantile(1 - bursts["silence"], [0.02, 0.98]) * [1 / _DUTY_SLACK, _DUTY_SLACK]
        return cls(mean, spread, len(whitened), row)

    def shrunk(self, own: float, usual: float) -> float:
        """`own`, drawn towards what is `usual` as far as this cluster is short of bursts."""
        weight = (self.bursts - 1) / (self.bursts - 1 + _PRIOR_BURSTS)
        return weight * own + (1 - weight) * usual

    def with_spread(self, spread: float) -> dict[str, Any]:
        """Its whole row."""
        return self.row | {"means": self.mean, "spreads": max(spread, 1e-6)}


def fit_carriers(bursts: Records, tuning: Tuning) -> tuple[float, Floats]:
    """One emitter's commonest carrier, and its row of `Statistics.carriers_hz`."""
    features = bursts["features"]
    on_off = (features[:, PULSES.start, VALUE] > 0) & (features[:, DEVIATION.start, VALUE] == 0)
    ppm_hz = 1e-6 * (tuning.frequency_hz or 100 * tuning.rate_hz)
    prior_hz, least_hz = np.multiply(_RESONATOR_PPM if on_off.mean() > 0.5 else _CRYSTAL_PPM, abs(ppm_hz))
    order = bursts["offset_hz"].argsort()
    offsets_hz, errors_hz = (bursts[name][order].astype(np.float64) for name in ("offset_hz", "offset_error_hz"))
    groups = np.split(np.arange(len(order)), 1 + np.flatnonzero(np.diff(offsets_hz) > _HOP * prior_hz))
    groups.sort(key=len, reverse=True)
    if 3 * len(groups[0]) >= 2 * len(order):  # it has a home, so a rare other carrier is a stray of the same make
        groups = [rows for rows in groups if len(rows) / len(order) >= (0.25 if len(rows) < 5 else 0.05)]
    carriers = []
    for rows in groups[: MAX_CARRIERS - 1]:
        offset_hz = np.median(offsets_hz[rows])
        carriers.append(
            (offset_hz, predictive_sigma(offsets_hz[rows] - offset_hz, errors_hz[rows], prior_hz, least_hz))
        )
    # By Good and Turing, the share of carriers heard only once is the chance that the next one is new.
    unlisted = sum(len(rows) for number, rows in enumerate(groups) if len(rows) == 1 or number >= len(carriers))
    if len(groups) > 1 and 10 * unlisted >= len(order):
        carriers.append(((offsets_hz[0] + offsets_hz[-1]) / 2, np.ptp(offsets_hz) / 5))
    return float(carriers[0][0]), np.array(carriers) - [carriers[0][0], 0]


def fit_whitening(embeddings: Floats, classes: Indices) -> Floats:
    """The matrix that gives `embeddings` unit covariance about the means of their classes."""
    embeddings = embeddings.astype(np.float64)
    sums = np.zeros((classes.max() + 1, embeddings.shape[1]))
    np.add.at(sums, classes, embeddings)
    residuals = embeddings - sums[classes] / np.bincount(classes)[classes, None]
    covariance = residuals.T @ residuals / len(residuals)
    covariance += (_SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-12) * np.eye(len(covariance))
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def fit_statistics(
    whitening: Floats, whitened: Floats, bursts: Records, classes: Indices, tuning: Tuning, noise_gain: float
) -> Statistics:
    """Statistics for `classes`, which run from 0 without a gap. The threshold is a placeholder."""
    clusters = [Cluster.of(whitened[rows], bursts[rows], tuning) for rows in members(classes)]
    spread = float(np.median([cluster.spread for cluster in clusters if cluster.bursts > 1] or [1.0]))
    rows = [cluster.with_spread(cluster.shrunk(cluster.spread, spread)) for cluster in clusters]
    unused = {"duties"} if are_measured(bursts) else {"duties", "modes", "shift_keyed"}
    columns = stack_rows(rows, [name for name in rows[0] if name not in unused])
    return Statistics(whitening=whitening, noise_gain=noise_gain, threshold=Threshold(1.0, _MIN_LOG_SIGMA), **columns)


def fit_drift_hz(bursts: Records, classes: Indices, tuning: Tuning) -> float:
    """The standard deviation by which these emitters' carriers usually wander."""
    return float(np.median([fit_carriers(bursts[rows], tuning)[1][0, 1] for rows in members(classes)]))


def members(classes: Indices) -> list[Indices]:
    """The rows of each class."""
    return np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])


def calibrated(
    statistics: Statistics, whitened: Floats, bursts: Records, classes: Indices, accept: float
) -> Statistics:
    """`statistics` with the tail and the threshold that suit held-out bursts of `classes`."""
    if statistics.modes is None:
        distances = statistics.distances(whitened, bursts, classes).sum(axis=1)
        return replace(statistics, threshold=_fit_log_normal(distances, accept))
    statistics = replace(statistics, tail=_fit_tail(statistics.embedding_distances(whitened, bursts, classes)))
    distances = statistics.distances(whitened, bursts, classes).sum(axis=1) + 1e-3
    median = float(np.median(distances))
    uppers = sorted(np.quantile(distances[rows], _UPPER) for rows in members(classes) if len(rows))
    limit = max(median + _LEAST_ROOM / DIRECTIONS, 1.25 * uppers[(len(uppers) - 1) // 2])
    log_sigma = float(np.log(limit / median)) / NormalDist().inv_cdf(DEFAULT_ACCEPT)
    return replace(statistics, threshold=Threshold(median, log_sigma, accept))


def _fit_log_normal(distances: Floats, accept: float) -> Threshold:
    """Unlike a quantile, a fitted tail bears few bursts and stray ones."""
    median, upper = np.quantile(np.log(distances + 1e-9), [0.5, _UPPER])
    log_sigma = max((upper - median) / NormalDist().inv_cdf(_UPPER), _MIN_LOG_SIGMA)
    return Threshold(float(np.exp(median)), float(log_sigma * (1 + _CAUTION / np.sqrt(len(distances)))), accept)


def _fit_tail(distances: Floats) -> float:
    """The less a network holds held-out bursts together, the less it may object."""
    median, upper = np.quantile(np.log(distances + 1e-9), [0.5, _UPPER])
    ratio = np.average([upper - median, _TAIL_PRIOR[0]], weights=[len(distances), _TAIL_PRIOR[1]])
    pair = max(np.exp(median), 1) * np.exp([0, ratio])
    return max(
        (t for t in _TAILS.tolist() if np.ptp(with_tail(pair, t)) <= _EMBEDDING_SCATTER / DIRECTIONS), default=0.05
    )
