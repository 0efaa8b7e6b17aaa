"""Estimating `Statistics` from bursts whose emitter is known, or believed to be.

Recordings of one emitter often catch a burst of another, so the estimates rest on medians.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Records
from rffi.dsp.tuning import Tuning
from rffi.models.correction import wrap_hz
from rffi.models.statistics import Statistics, Threshold, noise_ratio

MAD_TO_SIGMA = 1.4826

_SHRINKAGE = 1e-3
_PRIOR_BURSTS = 3
"""What the other emitters say about an emitter's spread weighs as much as this many of its own bursts."""
_OUTLIER = 10.0
_MIN_SIGMA_PPM = 0.5
"""No crystal is steadier than this over a day, however steady it was during a recording."""
_MIN_LOG_SIGMA = 0.3
_CAUTION = 1.5
"""A sigma from n values is uncertain by about this much over the root of n. Erring low would reject known bursts."""
_DUTY_SLACK = 1.5


@dataclass(frozen=True)
class Cluster:
    """One emitter's entry in `Statistics`, before it is compared with the others."""

    mean: Floats
    spread: float
    noise_ratio: float
    offset_hz: float
    offset_sigma_hz: float
    bursts: int
    duties: tuple[float, float]

    @classmethod
    def of(cls, whitened: Floats, bursts: Records, rate_hz: float) -> "Cluster":
        squared = np.square(whitened - np.median(whitened, axis=0)).sum(axis=1)
        mean = whitened[squared <= _OUTLIER * np.median(squared)].mean(axis=0)
        unbiased = len(whitened) / max(len(whitened) - 1, 1)
        spread = np.median(np.square(whitened - mean).sum(axis=1)) * unbiased
        offset_hz, deviations_hz = _deviations_hz(bursts, rate_hz)
        sigma_hz = MAD_TO_SIGMA * np.median(np.abs(deviations_hz)) * unbiased
        least, most = np.quantile(1 - bursts["silence"], [0.02, 0.98]) * [1 / _DUTY_SLACK, _DUTY_SLACK]
        return cls(
            mean, spread, float(np.median(noise_ratio(bursts))), offset_hz, sigma_hz, len(whitened), (least, most)
        )

    def shrunk(self, own: float, usual: float) -> float:
        """`own`, drawn towards what is `usual` as far as this cluster is short of bursts."""
        weight = (self.bursts - 1) / (self.bursts - 1 + _PRIOR_BURSTS)
        return weight * own + (1 - weight) * usual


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
    clusters = [Cluster.of(whitened[rows], bursts[rows], tuning.rate_hz) for rows in members(classes)]
    several = [cluster for cluster in clusters if cluster.bursts > 1]
    spread = np.median([cluster.spread for cluster in several]) if several else 1.0
    sigma_hz = np.median([cluster.offset_sigma_hz for cluster in several]) if several else 0.0
    return Statistics(
        whitening=whitening,
        means=np.array([cluster.mean for cluster in clusters]),
        spreads=np.array([max(c.shrunk(c.spread, float(spread)), 1e-6) for c in clusters]),
        noise_ratios=np.array([cluster.noise_ratio for cluster in clusters]),
        offsets_hz=np.array([cluster.offset_hz for cluster in clusters]),
        offset_sigmas_hz=np.array(
            [max(c.shrunk(c.offset_sigma_hz, float(sigma_hz)), least_sigma_hz(tuning)) for c in clusters]
        ),
        least_duties=np.array([cluster.duties[0] for cluster in clusters]),
        most_duties=np.array([cluster.duties[1] for cluster in clusters]),
        drift_hz=fit_drift_hz(bursts, classes, tuning),
        rate_hz=tuning.rate_hz,
        noise_gain=noise_gain,
        threshold=Threshold(1.0, _MIN_LOG_SIGMA),
    )


def fit_drift_hz(bursts: Records, classes: Indices, tuning: Tuning) -> float:
    """The standard deviation by which carriers wander, as the less steady of these emitters show it.

    An emitter that kept still while it was recorded may only have kept its temperature.
    """
    wander = [np.abs(_deviations_hz(bursts[rows], tuning.rate_hz)[1]).mean() for rows in members(classes)]
    return max(float(np.sqrt(np.pi / 2) * np.quantile(wander, 0.75)), least_sigma_hz(tuning))


def least_sigma_hz(tuning: Tuning) -> float:
    return _MIN_SIGMA_PPM * 1e-6 * (tuning.frequency_hz or 100 * tuning.rate_hz)


def members(classes: Indices) -> list[Indices]:
    """The rows of each class."""
    return np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])


def median_offset_hz(bursts: Records, rate_hz: float) -> float:
    return _deviations_hz(bursts, rate_hz)[0]


def _deviations_hz(bursts: Records, rate_hz: float) -> tuple[float, Floats]:
    """The median carrier offset, and each burst's difference from it."""
    offsets_hz = bursts["offset_hz"].astype(np.float64)
    median_hz = offsets_hz[0] + np.median(wrap_hz(offsets_hz - offsets_hz[0], rate_hz))
    return float(median_hz), wrap_hz(offsets_hz - median_hz, rate_hz)


def fit_threshold(distances: Floats, accept: float) -> Threshold:
    """From the `distances` of held-out bursts. Unlike a quantile, a fitted tail bears few bursts and stray ones."""
    median, upper = np.quantile(np.log(distances + 1e-9), [0.5, 0.9])
    log_sigma = max((upper - median) / NormalDist().inv_cdf(0.9), _MIN_LOG_SIGMA)
    return Threshold(float(np.exp(median)), float(log_sigma * (1 + _CAUTION / np.sqrt(len(distances)))), accept)
