"""What each emitter looks like to a model, and how far from that a burst may lie."""

import math
from statistics import NormalDist
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct, field

from rffi.dsp.arrays import Floats, Indices, Records
from rffi.framing.bursts import burst_mean, per_frame
from rffi.models.correction import wrap_hz

DEFAULT_ACCEPT = 0.98

MAX_WIDENING = 4.0
"""How many times its usual spread an emitter is allowed when it is weaker than usual."""

DIRECTIONS = 8
"""In about how many independent ways the embedding of one emitter varies. The carrier offset is one more."""

_DUTY_SIGMA = 0.05

PER_EMITTER = (
    "means",
    "spreads",
    "noise_ratios",
    "offsets_hz",
    "offset_sigmas_hz",
    "least_duties",
    "most_duties",
    "mean_variances",
)

_Positive = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class Threshold(Struct, frozen=True):
    """A log-normal fit to the distances of held-out bursts from their own emitter."""

    median: _Positive
    log_sigma: _Positive
    accept: Share = DEFAULT_ACCEPT
    """The share of known bursts to accept."""

    def limit(self, accept: float | None = None) -> float:
        return self.median * math.exp(self.log_sigma * NormalDist().inv_cdf(accept or self.accept))


class Statistics(Struct, frozen=True):
    """One Gaussian per emitter, over the embedding and the carrier offset.

    A whitened embedding is an embedding times `whitening`. Arrays have one row per label unless stated.
    """

    whitening: np.ndarray
    """[size, size]. It undoes the covariance that all emitters share."""
    means: np.ndarray
    spreads: np.ndarray
    """The usual squared distance of a burst's whitened embedding from its mean."""
    noise_ratios: np.ndarray
    """The usual 1/SNR."""
    offsets_hz: np.ndarray
    offset_sigmas_hz: np.ndarray
    least_duties: np.ndarray
    most_duties: np.ndarray
    """The range of the share of a burst for which the emitter is on. Frames are too short to show it."""
    drift_hz: _Positive
    """The least standard deviation that rejection grants a carrier."""
    rate_hz: _Positive
    noise_gain: Annotated[float, Meta(ge=0)]
    """Squared distance added per unit of 1/SNR."""
    threshold: Threshold
    mean_variances: np.ndarray | None = field(default=None, name="doubts")
    """The squared distance by which each mean may be off, for emitters not yet heard on this receiver."""

    def __post_init__(self) -> None:
        columns = [getattr(self, name) for name in PER_EMITTER[1:] if getattr(self, name) is not None]
        if self.means.ndim != 2 or self.whitening.shape != (self.means.shape[1],) * 2:
            raise ValueError("the means do not fit the whitening")
        if any(column.shape != (len(self.means),) for column in columns):
            raise ValueError("the statistics differ in their number of emitters")
        if not all(np.isfinite(array).all() for array in (self.whitening, self.means, *columns)):
            raise ValueError("the statistics are not finite")
        if min(self.spreads.min(), self.offset_sigmas_hz.min()) <= 0:
            raise ValueError("a spread is not positive")

    def whiten(self, embeddings: Floats) -> Floats:
        return embeddings.astype(np.float64) @ self.whitening

    def log_likelihoods(self, whitened: Floats, bursts: Records) -> Floats:
        """[frames, labels], up to a constant in each row. Over a burst, they average to those of its mean."""
        size = whitened.shape[1]
        closeness = whitened @ self.means.T - np.square(self.means).sum(axis=1) / 2
        if self.mean_variances is None:
            return closeness * (DIRECTIONS / size)
        closeness -= per_frame(bursts, np.square(burst_mean(bursts, whitened)).sum(axis=1, keepdims=True)) / 2
        variances = size + self.mean_variances
        return DIRECTIONS * (closeness / variances - np.log(variances) / 2)

    def offset_log_likelihoods(self, offsets_hz: Floats) -> Floats:
        """[count, labels], under a Student's t with 3 degrees of freedom, so that drift cannot veto a match."""
        sigmas = wrap_hz(offsets_hz[:, None] - self.offsets_hz, self.rate_hz) / self.offset_sigmas_hz
        return -2 * np.log1p(np.square(sigmas) / 3) - np.log(self.offset_sigmas_hz)

    def widening(self, bursts: Records, classes: Indices) -> Floats:
        """The factor by which extra noise would widen each burst's spread. At least 1."""
        extra = np.maximum(noise_ratio(bursts) - self.noise_ratios[classes], 0)
        return 1 + self.noise_gain * extra / self.spreads[classes]

    def distances(self, whitened: Floats, bursts: Records, classes: Indices) -> Floats:
        """How unlike the emitter `classes[i]` burst i is: about 1 for that emitter's own bursts."""
        shape = np.square(whitened - self.means[classes]).sum(axis=1) / self.spreads[classes]
        apart_hz = wrap_hz(bursts["offset_hz"] - self.offsets_hz[classes], self.rate_hz)
        carrier = np.square(apart_hz / np.maximum(self.offset_sigmas_hz[classes], self.drift_hz))
        duty = 1 - bursts["silence"]
        keying = np.log(duty / np.clip(duty, self.least_duties[classes], self.most_duties[classes])) / _DUTY_SIGMA
        return (
            shape / np.minimum(self.widening(bursts, classes), MAX_WIDENING) + carrier / DIRECTIONS + np.square(keying)
        )


def noise_ratio(bursts: Records) -> Floats:
    """1/SNR, or 0 where it is unknown."""
    return np.fmax(10 ** (bursts["snr_db"].astype(np.float64) / -10), 0)
