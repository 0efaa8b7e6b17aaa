"""Claim against fingerprint: is a burst from the emitter whose identity it carries?"""

from dataclasses import dataclass

import numpy as np

from rffi.decisions.open_set import OpenSetClassifier
from rffi.decisions.predictions import ACCEPTED, UNKNOWN, Predictions, corrected_bursts, why_not
from rffi.dsp.arrays import Floats, Indices, Records

VERDICTS = np.array([None, "confirmed", "mismatch", "unverified"], object)
NO_CLAIM, CONFIRMED, MISMATCH, UNVERIFIED = range(len(VERDICTS))

_SURE = 0.99
"""The confidence in another emitter that refutes a claim which the burst would also fit."""
_COLD_PPM = 10.0
"""How much further than the model accepts a cold device's carrier may lie."""
_USUAL_HZ = 433.92e6
"""For a model whose recordings did not say their frequency."""
_CLEAR = 1.5
"""The distance, in thresholds, from which a mismatch is no near miss and has its full weight."""


@dataclass
class Claims:
    """One row per burst."""

    classes: Indices
    """The emitter that it claims to be, as a number among the model's labels, or -1."""
    verdicts: Indices
    """Into `VERDICTS`."""
    weights: Floats
    """[bursts, 2], from 0 to 1: how clear a mismatch is, and how clear it still is if the device may be cold."""


def verify(open_set: OpenSetClassifier, bursts: Records, predictions: Predictions, drifts_hz: Floats) -> Claims:
    """`drifts_hz` is how far each label's carrier has been followed."""
    manifest, statistics = open_set.manifest, open_set.manifest.statistics
    classes = manifest.claimed_classes(bursts)
    claims = Claims(classes, np.where(bursts["claimed"] == b"", NO_CLAIM, UNVERIFIED), np.zeros((len(bursts), 2)))
    if manifest.task != "emitter" or manifest.imported:  # what cannot reject cannot confirm
        return claims
    named = predictions.accepted & (predictions.nearest == classes)
    claims.verdicts[named] = CONFIRMED
    rows = np.flatnonzero((classes >= 0) & ~named & np.isin(predictions.reason, (ACCEPTED, UNKNOWN)))
    if not len(rows):
        return claims
    theirs, claimed = corrected_bursts(manifest, bursts[rows]), classes[rows]

    def distances(drift_hz: Floats) -> Floats:
        moved = theirs.copy()
        moved["offset_hz"], moved["followed_hz"] = theirs["offset_hz"] - drift_hz, drift_hz
        return statistics.distances(predictions.whitened[rows], moved, claimed) / open_set.limit

    followed_hz, cold_hz = drifts_hz[claimed], 1e-6 * _COLD_PPM * abs(manifest.tuning.frequency_hz or _USUAL_HZ)
    apart_hz = theirs["offset_hz"] - statistics.offsets_hz[claimed] - followed_hz
    parts = distances(followed_hz)
    warm = parts.sum(axis=1)
    cold = np.minimum(distances(followed_hz + apart_hz.clip(-cold_hz, cold_hz)).sum(axis=1), warm)
    is_another = predictions.accepted[rows] & (predictions.confidence[rows] >= _SURE)
    refuted = is_another | ((warm > 1) & (why_not(statistics, theirs, claimed, parts) == UNKNOWN))
    claims.verdicts[rows[refuted]] = MISMATCH
    claims.weights[rows] = refuted[:, None] * np.clip((np.column_stack([warm, cold]) - 1) / (_CLEAR - 1), 0, 1)
    return claims
