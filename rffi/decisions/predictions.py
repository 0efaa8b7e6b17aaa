"""Naming or rejecting bursts, many at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rffi.decisions.rules import Rule, log_probability
from rffi.dsp.arrays import Floats, Indices, Mask, Records
from rffi.framing.bursts import burst_mean, per_frame
from rffi.models.manifest import Manifest
from rffi.models.statistics import MAX_WIDENING

REASONS = np.array([None, "unknown", "too_weak", "overlapped", "not_finite"], object)
ACCEPTED, UNKNOWN, TOO_WEAK, OVERLAPPED, NOT_FINITE = range(len(REASONS))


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
    corrected = bursts.copy()
    corrected["offset_hz"] -= manifest.correction.frequency_hz
    return corrected


def frame_logits(manifest: Manifest, bursts: Records, logits: Floats, embeddings: Floats) -> Floats:
    """Each frame's evidence for each label, [frames, labels], from the network's two outputs."""
    if manifest.nearest_from == "classifier":
        return logits.astype(np.float64) / manifest.temperature
    statistics = manifest.statistics
    carrier = statistics.offset_log_likelihoods(corrected_bursts(manifest, bursts)["offset_hz"])
    shape = statistics.log_likelihoods(statistics.whiten(embeddings), bursts)
    return (shape + per_frame(bursts, carrier)) / manifest.temperature


def predict(
    manifest: Manifest,
    bursts: Records,
    logits: Floats,
    embeddings: Floats,
    rule: Rule = log_probability,
    accept: float | None = None,
) -> Predictions:
    """Decide on `bursts`, as the Framer measured them, from the network's outputs for their frames."""
    statistics = manifest.statistics
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        evidence = frame_logits(manifest, bursts, logits, embeddings)
        # Frames of one burst share their errors, so their evidence is averaged, not added up.
        probabilities = softmax(burst_mean(bursts, evidence))
        nearest = (rule(evidence, bursts, manifest.confusion) + 1e-9 * probabilities).argmax(axis=1)
        whitened = statistics.whiten(burst_mean(bursts, embeddings.astype(np.float64)))
        distance = statistics.distances(whitened, corrected_bursts(manifest, bursts), nearest)
        distance /= statistics.threshold.limit(accept)

        confidence = probabilities[np.arange(len(bursts)), nearest]
        reason = np.full(len(bursts), ACCEPTED)
        if manifest.task == "emitter" and not manifest.imported:
            far = np.flatnonzero(distance > 1)
            weak = statistics.widening(bursts[far], nearest[far]) > MAX_WIDENING
            reason[far] = np.where(bursts["crowded"][far], OVERLAPPED, np.where(weak, TOO_WEAK, UNKNOWN))
            confidence[far] *= (1 - (accept or statistics.threshold.accept)) / distance[far]
    broken = ~np.isfinite(distance + confidence)
    reason[broken], confidence[broken], distance[broken] = NOT_FINITE, 0, np.inf
    return Predictions(nearest, confidence, distance, reason, whitened)


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
