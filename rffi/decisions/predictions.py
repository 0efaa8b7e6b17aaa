"""Naming or rejecting bursts, many at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rffi.decisions.rules import Rule, log_probability
from rffi.dsp.arrays import Floats, Indices, Mask, Records
from rffi.framing.bursts import burst_mean, per_frame
from rffi.models.manifest import Manifest
from rffi.models.statistics import CARRIER, MAX_WIDENING, SHAPE, SIGNALLING, Statistics, noise_ratio

REASONS = np.array([None, "unknown", "too_weak", "clipped", "overlapped", "not_finite"], object)
ACCEPTED, UNKNOWN, TOO_WEAK, CLIPPED, OVERLAPPED, NOT_FINITE = range(len(REASONS))

CANDIDATES = 4
_LEAST_LOG_ODDS = -99.0

_FAINT = 0.3
"""The 1/SNR above which noise can garble signalling."""
_OVERDRIVEN = 0.2
"""How much more of a burst than usual is clipped when that can garble it."""


@dataclass
class Predictions:
    """One row per burst."""

    nearest: Indices
    """Into the manifest's labels."""
    confidence: Floats
    distance: Floats
    """From the nearest emitter, as a multiple of the threshold."""
    reason: Indices
    """Into `REASONS`."""
    whitened: Floats
    part_distances: Floats
    """[bursts, 3]: the shares of carrier, signalling and shape in `distance`."""
    evidence: Floats
    """[bursts, 3]: by how many nats each part alone prefers the nearest emitter to the best of the others."""
    candidates: Indices
    """[bursts, up to `CANDIDATES`]: the likeliest labels, the likeliest first."""
    log_odds: Floats
    """Of each candidate against the first, in nats."""

    @property
    def accepted(self) -> Mask:
        return self.reason == ACCEPTED

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: slice | Indices | Mask) -> "Predictions":
        return Predictions(*(column[rows] for column in vars(self).values()))

    def put(self, rows: Indices, other: "Predictions") -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)


def corrected_bursts(manifest: Manifest, bursts: Records) -> Records:
    """`bursts` with the carrier offsets that the training receiver would have measured."""
    if not manifest.correction.frequency_hz:
        return bursts
    corrected = bursts.copy()
    corrected["offset_hz"] -= manifest.correction.frequency_hz
    return corrected


def frame_logits(manifest: Manifest, bursts: Records, logits: Floats, embeddings: Floats) -> Floats:
    """Each frame's evidence for each label, [frames, labels], from the network's two outputs."""
    return _weigh(manifest, corrected_bursts(manifest, bursts), logits, embeddings)[0]


def _weigh(manifest: Manifest, corrected: Records, logits: Floats, embeddings: Floats) -> tuple[Floats, Floats, Floats]:
    """The evidence of each frame, that of each part ([3, bursts, labels]), and each burst's whitened embedding."""
    statistics = manifest.statistics
    whitened = statistics.whiten(burst_mean(corrected, embeddings.astype(np.float64)))
    if manifest.nearest_from == "classifier":
        frames = logits.astype(np.float64)
        parts = np.zeros((3, len(corrected), frames.shape[1]))
        parts[SHAPE] = burst_mean(corrected, frames)
        if manifest.task == "modulation" and statistics.shift_keyed is not None:  # a long pulse fills a frame, like FSK
            parts[SIGNALLING] = statistics.keying_log_likelihoods(corrected)
            frames += per_frame(corrected, parts[SIGNALLING])
    else:
        parts = statistics.log_likelihoods(whitened, corrected)
        frames = parts.sum(axis=0)
        if len(embeddings) > len(corrected):
            residuals = statistics.whiten(embeddings) - per_frame(corrected, whitened)
            frames = per_frame(corrected, frames) + statistics.frame_log_likelihoods(residuals, corrected)
    return frames / manifest.temperature, parts, whitened


def predict(
    manifest: Manifest,
    bursts: Records,
    logits: Floats,
    embeddings: Floats,
    rule: Rule = log_probability,
    accept: float | None = None,
) -> Predictions:
    """Decide on `bursts`, as the Framer measured them, from the network's outputs for their frames."""
    statistics, bursts, rows = manifest.statistics, corrected_bursts(manifest, bursts), np.arange(len(bursts))
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        frames, parts, whitened = _weigh(manifest, bursts, logits, embeddings)
        # Frames of one burst share their errors, so their evidence is averaged, not added up.
        probabilities = softmax(scores := burst_mean(bursts, frames))
        nearest = (rule(frames, bursts, manifest.confusion) + 1e-9 * probabilities).argmax(axis=1)
        part_distances = statistics.distances(whitened, bursts, nearest) / statistics.threshold.limit(accept)
        distance, confidence = part_distances.sum(axis=1), probabilities[rows, nearest]
        own = parts[:, rows, nearest]
        parts[:, rows, nearest] = -np.inf
        evidence = (own - parts.max(axis=2)).T

        reason = np.full(len(bursts), ACCEPTED)
        if manifest.task == "emitter" and not manifest.imported and len(far := np.flatnonzero(distance > 1)):
            reason[far] = why_not(statistics, bursts[far], nearest[far], part_distances[far])
            confidence[far] *= (1 - (accept or statistics.threshold.accept)) / distance[far]
    broken = ~np.isfinite(distance + confidence)
    reason[broken], confidence[broken], distance[broken] = NOT_FINITE, 0, np.inf
    if manifest.task != "emitter" or manifest.imported:
        part_distances[:] = np.nan
    if manifest.nearest_from == "classifier":
        evidence[:, : SIGNALLING if manifest.task == "modulation" else SHAPE] = np.nan
    if statistics.modes is None:
        evidence[:, SIGNALLING] = np.nan
        if statistics.duties is None:
            part_distances[:, SIGNALLING] = np.nan
    return Predictions(nearest, confidence, distance, reason, whitened, part_distances, evidence, *_likeliest(scores))


def _likeliest(scores: Floats) -> tuple[Indices, Floats]:
    count, rows = min(CANDIDATES, scores.shape[1]), np.arange(len(scores))
    labels, log_odds = np.empty((len(scores), count), int), np.empty((len(scores), count))
    with np.errstate(invalid="ignore"):
        remaining = np.fmax(scores - scores.max(axis=1, keepdims=True), -np.finfo(float).max)
    for rank in range(count):  # for so few, far quicker than a sort
        labels[:, rank] = best = remaining.argmax(axis=1)
        log_odds[:, rank], remaining[rows, best] = remaining[rows, best], -np.inf
    return labels, np.maximum(log_odds, _LEAST_LOG_ODDS)


def why_not(statistics: Statistics, bursts: Records, nearest: Indices, part_distances: Floats) -> Indices:
    """The reasons for rejecting `bursts`. One is `UNKNOWN` unless the way in which it was heard could be to blame."""
    weak = statistics.widening(bursts, nearest) > MAX_WIDENING
    clipped = bursts["clipped"] > statistics.clipped[nearest] + _OVERDRIVEN
    if statistics.modes is not None:
        on_carrier = part_distances[:, CARRIER] <= 1  # neither noise nor clipping moves a carrier
        weak &= on_carrier & ((noise_ratio(bursts) > _FAINT) | ~statistics.is_keyed(bursts))
        clipped &= on_carrier
    return np.select([bursts["crowded"], weak, clipped], [OVERLAPPED, TOO_WEAK, CLIPPED], UNKNOWN)


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
