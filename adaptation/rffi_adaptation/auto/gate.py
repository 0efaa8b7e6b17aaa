"""Judging candidates without labels, on bursts that they did not learn from: by one score, and four vetoes."""

from dataclasses import dataclass

import numpy as np

from rffi.decisions.open_set import OpenSetClassifier
from rffi.decisions.predictions import corrected_bursts
from rffi.dsp.arrays import Indices, Mask
from rffi.fingerprint.likelihood import CARRIER, compare
from rffi.framing.bursts import Cuts
from rffi.models.file import Model
from rffi_adaptation.auto.assignment import Assignment
from rffi_adaptation.auto.matching import FREE, STRANGER

SLACK = 0.02
"""A share of bursts by which two models may differ and still be as good."""


@dataclass(frozen=True)
class Metrics:
    """How one model does. Shares of known bursts are means over the emitters, so that a rare one counts in full."""

    score: float
    """`accepted`, less half the share that another emitter would accept on its own carrier, as it would a stranger."""
    accepted: float
    """Under the name of their group."""
    anchors_right: float | None
    silent_kept: float | None
    """The share of silent emitters whose usual burst is not taken for one that was heard, nor the reverse."""
    strangers_rejected: float | None
    strangers_per_emitter: float
    """Of those that were heard."""


class Gate:
    def __init__(self, raw: Cuts, assignment: Assignment, anchors: Indices) -> None:
        self._anchor_cuts, self._anchors = raw.select(anchors != FREE), anchors[anchors != FREE]
        self._cuts, self._classes = raw.select(assignment.held), assignment.classes[assignment.held]
        self._heard, self._strangers = assignment.heard, set(assignment.groups[assignment.classes == STRANGER])

    def measure(self, model: Model) -> Metrics:
        open_set, classes, statistics = OpenSetClassifier(model), self._classes, model.manifest.statistics
        predictions, anchored = open_set.of_cuts(self._cuts), open_set.of_cuts(self._anchor_cuts)
        fit = compare(statistics, corrected_bursts(model.manifest, self._cuts.bursts), predictions.whitened)
        others = (np.delete(fit.misfits, CARRIER, 0).sum(axis=0) <= open_set.limit) & (
            classes[:, None] != np.arange(len(statistics))
        )
        accepted = self._mean(predictions.accepted & (predictions.nearest == classes))

        silent = np.setdiff1d(np.arange(len(statistics)), self._heard)
        usual = compare(statistics, statistics.usual_bursts()[silent], statistics.means[silent]).log_likelihoods
        taken = np.bincount(predictions.nearest[predictions.accepted & (classes >= 0)], minlength=len(statistics))
        kept = (usual.sum(axis=0).argmax(axis=1) == silent) & (
            2 * taken[silent] * len(self._heard) < (classes >= 0).sum()
        )
        return Metrics(
            score=accepted - self._mean(others.any(axis=1)) / 2,
            accepted=accepted,
            anchors_right=_share(np.where(anchored.accepted, anchored.nearest, STRANGER) == self._anchors),
            silent_kept=_share(kept),
            strangers_rejected=_share(~predictions.accepted[classes == STRANGER]),
            strangers_per_emitter=len(self._strangers) / max(len(self._heard), 1),
        )

    def _mean(self, mask: Mask) -> float:
        return float(np.mean([mask[self._classes == emitter].mean() for emitter in self._heard]))


def objection(candidate: Metrics, before: Metrics, only_shifted: bool = False) -> str | None:
    """Why `candidate` may not replace `before`, if anything speaks against it.

    A stranger that passes once the receiver is `only_shifted` would have passed on the training receiver too.
    """

    def loss(figure: str) -> float:
        return float((getattr(before, figure) or 0) - (getattr(candidate, figure) or 0))

    if loss("anchors_right") > SLACK:
        return "names fewer anchor bursts rightly"
    if loss("anchors_right") < -SLACK and loss("score") < SLACK:  # anchors have the last word
        return None
    if not only_shifted and loss("silent_kept") > 0:
        return "takes a silent emitter for another"
    let_in = (loss("strangers_rejected") - SLACK) * before.strangers_per_emitter
    if not only_shifted and let_in > max(-loss("accepted"), 0):
        return "lets in more of the strangers than it gains of the emitters"
    if loss("score") >= 0:
        return "scores no better"
    # A threshold is set to reject about as many as the slack, and the model before may have rejected none.
    return "recognises fewer of the emitters' bursts" if loss("accepted") > 2 * SLACK else None


def _share(mask: Mask) -> float | None:
    return float(mask.mean()) if len(mask) else None
