"""The third stage: scores in; one decision per burst out, with news of who came, left and drifted."""

from itertools import pairwise

import numpy as np

from rffi.decisions.decision import Decision, StreamEvent, burst_columns, from_columns
from rffi.decisions.open_set import OpenSetClassifier
from rffi.decisions.predictions import REASONS, Predictions
from rffi.decisions.rules import DEFAULT_RULE, rule_named
from rffi.decisions.tracking.drift import STEP_S, DriftFollower
from rffi.decisions.tracking.strangers import Saved, Strangers
from rffi.decisions.tracking.tracks import MIN_SILENCE_S, Tracks
from rffi.errors import RffiError
from rffi.framing.bursts import Cuts
from rffi.models.classifier import Scored
from rffi.models.file import Model
from rffi.models.manifest import Manifest

_NEAR_MISS = 3.0
"""Thresholds. A rejected burst that is closer than this is more often a known emitter's outlier than a stranger."""


class Aggregator:
    """Combines the frames of each burst by `rule`, and rejects all but the share `accept` of known bursts.

    Without `accept`, the share that the model was trained with holds.
    """

    def __init__(
        self,
        rule: str = DEFAULT_RULE,
        accept: float | None = None,
        file: str | None = None,
        min_silence_s: float = MIN_SILENCE_S,
        strangers: Saved | None = None,
    ) -> None:
        self._rule, self._accept, self._min_silence_s = rule_named(rule), check_accept(accept), min_silence_s
        self._open_sets: dict[str, OpenSetClassifier] = {}
        self.begin(file, strangers)

    def begin(self, file: str | None, strangers: Saved | None = None) -> None:
        """Start on a new stream, whose events name `file`."""
        self._file, self._based_on = file, ""
        self.tracks, self.strangers, self._drift = Tracks(self._min_silence_s), Strangers(strangers), DriftFollower()

    @property
    def manifest(self) -> Manifest | None:
        """Of the model that names `nearest`, once a batch has come."""
        return self._main.manifest if self._open_sets else None

    def push(self, batch: Scored) -> list[StreamEvent]:
        """Batches hold whole bursts, so no decision is held back."""
        events: list[StreamEvent] = []
        self._follow_models(batch, events)
        if len(batch.cuts):
            by_id = {entry.model: entry for entry in batch.scores}
            predictions = {
                task: open_set.of_scores(
                    batch.cuts.bursts, by_id[open_set.model.id].logits, by_id[open_set.model.id].embeddings
                )
                for task, open_set in self._open_sets.items()
            }
            steps = (batch.cuts.bursts["stream_s"] // STEP_S).astype(int)
            for first, stop in pairwise([0, *((steps[1:] != steps[:-1]).nonzero()[0] + 1), len(steps)]):
                part = {task: entry.take(slice(first, stop)) for task, entry in predictions.items()}
                self._decide(batch.cuts.between(first, stop), part, int(steps[first]), events)
        # The Framer may still hold a burst that began this long ago.
        holding_s = 0 if batch.progress.end else self._main.manifest.profile.longest_hold_s
        self.tracks.advance(batch.progress.stream_s - holding_s, events)
        return events

    @property
    def _main(self) -> OpenSetClassifier:
        return self._open_sets.get("emitter") or self._open_sets["modulation"]

    def _follow_models(self, batch: Scored, events: list[StreamEvent]) -> None:
        for entry in batch.scores:
            if entry.version:
                model = Model(Manifest.from_json(entry.version[0]), entry.version[1], b"")
                self._open_sets[model.manifest.task] = OpenSetClassifier(model, self._rule, self._accept)
        open_set = self._open_sets.get("emitter")
        if open_set and open_set.model.id != self._based_on:
            self._based_on = open_set.model.id
            self.strangers.rebase(open_set)
            self._forget_the_gone(events)
            for label, drift_hz in self._drift.rebase(open_set):
                self.tracks.drifted(label, drift_hz, events)

    def _forget_the_gone(self, events: list[StreamEvent]) -> None:
        self.tracks.keep_only({*self._main.manifest.labels, *self.strangers.names}, events)

    def _decide(self, cuts: Cuts, predictions: dict[str, Predictions], step: int, events: list[StreamEvent]) -> None:
        if "emitter" not in predictions:
            events += self._decisions(cuts, predictions)
            return
        tracks, times_s = self.tracks, cuts.bursts["stream_s"].tolist()
        tracks.advance(times_s[0], events)
        for label, drift_hz in self._drift.advance(step, self._main):
            tracks.drifted(label, drift_hz, events)
        if not self._main.manifest.imported:
            self._drift.revise(cuts, predictions["emitter"], self._main)
        for row, (decision, time_s) in enumerate(zip(self._decisions(cuts, predictions), times_s, strict=True)):
            tracks.advance(time_s, events)
            events.append(decision)
            if decision.emitter:
                tracks.hear(decision.emitter, decision, time_s, decision.confidence, events)
            elif decision.reason == "unknown":
                far = predictions["emitter"].distance[row] > _NEAR_MISS
                decision.track, bursts = self.strangers.hear(cuts, row, predictions["emitter"].whitened[row], far)
                if decision.track:
                    tracks.hear(decision.track, decision, time_s, bursts, events)
                if bursts > 1:  # it was just named, perhaps in place of another
                    self._forget_the_gone(events)
                if not far:
                    tracks.note_near_miss(decision.nearest)

    def _decisions(self, cuts: Cuts, predictions: dict[str, Predictions]) -> list[Decision]:
        names = {task: self._open_sets[task].labels[entry.nearest] for task, entry in predictions.items()}
        manifest = self._main.manifest
        main, nearest = predictions[manifest.task], names[manifest.task]
        reasons = REASONS[main.reason] if manifest.task == "emitter" else np.full(len(cuts), "no_emitter_model", object)
        emitters = np.where(reasons.astype(bool), None, nearest).tolist()  # type: ignore[call-overload]
        columns = burst_columns(cuts.bursts) | {
            "emitter": emitters,
            "track": emitters,
            "nearest": nearest.tolist(),
            "confidence": main.confidence.round(3).tolist(),
            "reason": reasons.tolist(),
        }
        if "modulation" in names:
            columns["modulation"] = names["modulation"].tolist()
        return from_columns(Decision, columns, file=self._file, model=manifest.id)


def check_accept(accept: float | None) -> float | None:
    if accept is not None and not 0 < accept < 1:
        raise RffiError(f"accept is {accept}, but it is a share of known bursts. Give one between 0 and 1, like 0.98.")
    return accept
