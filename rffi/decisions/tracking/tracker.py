"""One stream's memory: it passes each decision on to its emitter's watch, to the strangers and to the tracks."""

import math
from collections.abc import Callable
from itertools import count, pairwise
from pathlib import Path

from msgspec.structs import replace

from rffi.decisions.claims import CONFIRMED, MISMATCH, Claim, claims_of, compared
from rffi.decisions.decision import Decision, StreamEvent, parts_column
from rffi.decisions.open_set import OpenSetClassifier
from rffi.decisions.predictions import Predictions
from rffi.decisions.tracking.drift import STEP_S, Unclaimed
from rffi.decisions.tracking.strangers import Saved, Strangers
from rffi.decisions.tracking.tracks import Tracks
from rffi.decisions.tracking.watches import Watches
from rffi.dsp.arrays import Floats
from rffi.framing.bursts import Cuts

_NEAR_MISS = 3.0, 1.5
"""Thresholds. A rejected burst that is closer than this is more often a known emitter's outlier than a stranger.
The second is for models with more than a carrier and an embedding, whose distances grow more slowly."""


class Tracker:
    """Events are appended to `out`, in order of time."""

    def __init__(self, min_silence_s: float, strangers: Saved | None, out: list[StreamEvent]) -> None:
        self.tracks, self.strangers, self._out = Tracks(min_silence_s, out), Strangers(strangers), out
        self.watches, self._unclaimed = Watches(self.tracks, min_silence_s, out), Unclaimed()
        self._model_id, self._step = "", 0
        self._considered: set[int] = set()
        self.reach_hz = math.inf
        """A burst further than this from an emitter was heard while the radio was tuned to another band."""
        self.evidence_folder: Path | None = None
        """Where the IQ of forged bursts is saved, in a subfolder for each track."""

    def use(self, open_set: OpenSetClassifier) -> None:
        """Go on with this emitter model, which may be a new one."""
        self._open_set = open_set
        if open_set.model.id != self._model_id:
            self._model_id, self._unclaimed = open_set.model.id, Unclaimed()
            self.strangers.rebase(open_set)
            self.tracks.rename(dict(zip(open_set.manifest.ids, open_set.manifest.labels, strict=True)))
            self.watches.rebase(open_set.manifest)
            self._unclaimed.begin_step(self.watches, self._step * STEP_S)
            self._forget_the_gone()

    def advance(self, time_s: float) -> None:
        """No burst before `time_s` is still to come."""
        self.tracks.advance(time_s)
        self.watches.advance(time_s)

    def hear(self, cuts: Cuts, predictions: Predictions, decide: Callable[[slice], list[Decision]]) -> None:
        """Put out a decision for each burst, with its track and the verdict on its claim, among the other events.

        `decide` makes them from some rows of `predictions`, which are improved here where an emitter has drifted.
        """
        manifest, bursts, decisions = self._open_set.manifest, cuts.bursts, decide(slice(None))
        claims = claims_of(self._open_set, bursts, predictions)
        self._teaches = ~bursts["partial"] & (manifest.statistics.apart_hz(bursts) <= self.reach_hz)
        times_s, steps = bursts["stream_s"].tolist(), (bursts["stream_s"] // STEP_S).astype(int)
        for first, stop in pairwise([0, *((steps[1:] != steps[:-1]).nonzero()[0] + 1).tolist(), len(steps)]):
            self._begin_step(int(steps[first]), times_s[first])
            rows = slice(first, stop)
            is_unclaimed = manifest.rejects and not all(claims[rows])
            if is_unclaimed and self._unclaimed.revise(
                cuts.between(first, stop), predictions.take(rows), self._open_set
            ):
                decisions[rows] = decide(rows)
                cuts = replace(cuts)  # so that the strangers compare the new embeddings
            for row, decision, time_s, claim in zip(count(first), decisions[rows], times_s[rows], claims[rows]):
                self.tracks.advance(time_s)
                self._out.append(decision)
                if claim and abs(claim.carrier) * manifest.statistics.nominal_hz / 1e6 <= self.reach_hz:
                    self._hear_claim(claim, cuts, decision, time_s)
                elif decision.emitter:
                    self.tracks.hear(decision.emitter, decision, time_s, decision.confidence)
                elif decision.reason in ("unknown", "changed"):
                    self._hear_rejected(cuts, row, predictions, decision, time_s)

    def _begin_step(self, step: int, time_s: float) -> None:
        self.advance(time_s)
        if step > self._step:  # bursts come in order of their ends
            self._unclaimed.begin_step(self.watches, self._step * STEP_S)
            self.watches.report(step * STEP_S)
            self._step, self._considered = step, set()

    def _hear_rejected(self, cuts: Cuts, row: int, predictions: Predictions, decision: Decision, time_s: float) -> None:
        far = predictions.distance[row] > _NEAR_MISS[len(self._open_set.manifest.statistics.quantities) > 1]
        self._hear_stranger(cuts, row, predictions.whitened, far, decision, time_s)
        if not far:
            self.tracks.note_near_miss(decision.nearest)
        number = int(predictions.nearest[row])
        if decision.reason != "changed" or decision.claimed or number in self._considered:
            return
        watch = self.watches.of(number)
        if watch.is_silent(time_s) and not watch.is_claimed(time_s):
            self._considered.add(number)  # one burst of each step is enough to follow what may be a changed emitter
            prediction = predictions.take(slice(row, row + 1))
            (claim,) = compared(self._open_set, cuts.bursts[row : row + 1], prediction, prediction.nearest)
            if claim and claim.why_not(0.0) == "changed" and watch.consider(claim, time_s):
                self.watches.announce_change(claim, decision, time_s, False)

    def _hear_claim(self, claim: Claim, cuts: Cuts, decision: Decision, time_s: float) -> None:
        watch, label = self.watches.of(claim.emitter), self._open_set.labels[claim.emitter]
        ruling, whitened = watch.hear(claim, time_s, self.watches.receiver), claim.batch.whitened
        decision.claim = ruling.verdict
        if ruling.verdict == CONFIRMED and decision.emitter != label:
            decision.emitter = decision.track = decision.nearest = label
            decision.reason, decision.confidence = None, self._open_set.manifest.statistics.threshold.accept
            present = watch.memory.present
            (decision.distance,) = parts_column(claim.distances(present.carrier, present.moves), 2)
        elif ruling.verdict != CONFIRMED and (ruling.verdict != MISMATCH or decision.emitter in (label, None)):
            decision.emitter = decision.track = None
            decision.reason, decision.confidence = ruling.reason, min(decision.confidence, 0.02)
        alarm = watch.memory.alarm
        if ruling.is_accused and not decision.emitter:
            name, _ = self.strangers.hear(cuts, claim.row, whitened, may_be_new=True, needs_name=not alarm)
            decision.track = alarm.forger if alarm else name
        if ruling.is_accused:
            self.watches.raise_alarm(claim, decision, time_s, self.evidence_folder)
        if decision.track:
            self.tracks.hear(decision.track, decision, time_s, max(decision.confidence, ruling.is_accused))
        elif ruling.verdict == MISMATCH:
            self._hear_stranger(cuts, claim.row, whitened, True, decision, time_s)
        if ruling.has_changed:
            self.watches.announce_change(claim, decision, time_s, True)

    def _hear_stranger(
        self, cuts: Cuts, row: int, whitened: Floats, far: bool, decision: Decision, time_s: float
    ) -> None:
        if self._teaches[row]:
            decision.track, bursts = self.strangers.hear(cuts, row, whitened, far)
        else:
            decision.track, bursts = self.strangers.recognise(cuts, row, whitened), 1
        if decision.track:
            self.tracks.hear(decision.track, decision, time_s, bursts)
        if bursts > 1:  # it was just named, perhaps in place of another
            self._forget_the_gone()

    def _forget_the_gone(self) -> None:
        forgers = {alarm.forger for alarm in self.watches.alarms if alarm.forger}
        self.tracks.keep_only({*self._open_set.manifest.labels, *self.strangers.names, *forgers})
