"""One round of adaptation. It always starts from the base model, so errors cannot pile up."""

import time
from dataclasses import asdict, dataclass

import numpy as np

from rffi.arrays import Indices
from rffi.errors import ModelError
from rffi.events.schema import Round, Verdict
from rffi.framing.bursts import KEPT_FRAMES, Cuts
from rffi.framing.corpus import UNLABELLED, Corpus
from rffi.models.file import Model
from rffi.models.inference import Scorer
from rffi_adaptation.auto import refinement
from rffi_adaptation.auto.census import Census, TooEarly, take_census
from rffi_adaptation.auto.gate import Gate, Marks, objection
from rffi_adaptation.auto.matching import FREE, STRANGER
from rffi_adaptation.auto.refit import refit
from rffi_adaptation.devices import pick_device

STEPS = ("correction", "statistics", "cscnet")

_CROWDED = 0.3
_FITS = 0.9
"""A base model that accepts this share, and names them as well as any candidate, needs no adapting."""


@dataclass(frozen=True)
class Result:
    model: Model | None
    """What to serve from now on, or None to change nothing."""
    round: Round
    passed: dict[str, Model]
    """The candidate of each step that passed the gate."""


def adapt(
    base: Model,
    raw: Cuts,
    anchors: Corpus | None = None,
    serving: Model | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Result:
    """Adapt `base` to the receiver that heard `raw`, if the evidence allows and the outcome beats `serving`.

    `anchors` are bursts from the same receiver whose labels are certain.
    """
    if base.manifest.task != "emitter":
        raise ModelError(f"{base.name}: tells modulations apart, and only emitter models adapt. Use `rffi finetune`.")
    base.check_adaptable()
    started_s = time.process_time()
    work = _Work(base, raw, anchors, np.random.default_rng(seed), device)
    model, verdict, reason = work.run(serving or base)
    report = Round(
        verdict=verdict,
        reason=reason,
        base=base.id,
        model=model.id if model else None,
        bursts=len(raw),
        steps=list(work.passed) if model and model is not base else [],
        heard=work.heard,
        figures={name: round(value, 4) for name, value in work.figures.items()},
        cpu_s=round(time.process_time() - started_s, 2),
    )
    return Result(model, report, work.passed)


class _Work:
    def __init__(self, base: Model, raw: Cuts, anchors: Corpus | None, rng: np.random.Generator, device: str) -> None:
        self._base, self._labels, self._rng, self._device = base, base.manifest.labels, rng, pick_device(device)
        self._raw, self._anchors = raw.thinned(KEPT_FRAMES), np.full(len(raw), FREE)
        if anchors:
            numbers = {label: number for number, label in enumerate(self._labels)}
            self._raw = Cuts.join([self._raw, anchors.cuts.thinned(KEPT_FRAMES)])
            self._anchors = np.append(self._anchors, [numbers.get(label, STRANGER) for label in anchors.labels])
        self.passed: dict[str, Model] = {}
        self.heard: dict[str, int] = {}
        self.figures: dict[str, float] = {}
        self._notes: list[str] = []

    def run(self, serving: Model) -> tuple[Model | None, Verdict, str]:
        try:
            census = take_census(Scorer(self._base), self._raw, self._anchors, self._rng)
        except TooEarly as missing:
            return None, "waiting", str(missing)
        counts = np.bincount(census.classes[census.classes >= 0], minlength=len(self._labels))
        self.heard = {label: int(count) for label, count in zip(self._labels, counts, strict=True) if count}
        self.figures = {
            "frequency_hz": census.correction.frequency_hz,
            "evidence": census.evidence,
            "lead": census.lead,
        }
        self._gate = Gate(self._raw, census, self._anchors, self._rng)
        self._best, self._marks = self._base, self._mark("base", self._base)
        base_marks = self._base_marks = self._marks

        self._correct(census)
        if base_marks.accepted >= _FITS and base_marks.agreement >= self._marks.agreement - 0.002:
            back = self._base if serving.id != self._base.id else None
            return back, "accepted" if back else "unchanged", "the base model fits this receiver"
        if "statistics" in self.passed:
            self._refine(census, counts)
        if not self.passed:
            return None, "rejected", "; ".join(self._notes)
        if serving.id != self._base.id and not _beats(self._marks, self._mark("serving", serving)):
            return None, "unchanged", "the model in use does as well"
        summary = f"corrected by {-census.correction.frequency_hz:+.0f} Hz from {len(self.heard)} emitters"
        return self._best, "accepted", "; ".join([summary, *self._notes])

    def _correct(self, census: Census) -> None:
        note = f"{len(self._raw)} bursts"
        changes = {"correction": census.correction, "nearest_from": "statistics"}
        corrected = self._base.derive("correction", note, None, **changes)
        if self._try("correction", corrected).silent_crowding > _CROWDED:
            self._notes.append("statistics refused: two emitters may have been taken for one")
        else:
            statistics = refit(self._base.manifest.statistics, census, self._raw.bursts)
            self._try("statistics", self._base.derive("statistics", note, None, statistics=statistics, **changes))

    def _refine(self, census: Census, counts: Indices) -> None:
        if short := [label for label, count in zip(self._labels, counts, strict=True) if count < refinement.MIN_BURSTS]:
            names = ", ".join(short[:8]) + (f" and {len(short) - 8} more" if short[8:] else "")
            self._notes.append(f"cscnet waits for {refinement.MIN_BURSTS} bursts from {names}")
            return
        manifest, rows = self._base.manifest, (census.classes >= 0) & ~census.held
        cuts = census.correction.apply(self._raw.select(rows), manifest.tuning.rate_hz)
        nowhere = np.zeros(len(cuts), int)
        corpus = Corpus(manifest.profile, manifest.tuning, cuts, np.full(len(cuts), UNLABELLED), nowhere, [""], [""])
        self._try("cscnet", refinement.refine(self._best, corpus, census.classes[rows], self._device, self._rng))

    def _try(self, step: str, candidate: Model) -> Marks:
        marks = self._mark(step, candidate)
        problem = objection(marks, self._marks, self._base_marks)
        if not problem and step == "cscnet" and marks.margin <= self._marks.margin:
            problem = "it separates emitters no better"
        if problem:
            self._notes.append(f"{step} refused: {problem}")
        else:
            self._best, self._marks, self.passed[step] = candidate, marks, candidate
        return marks

    def _mark(self, name: str, model: Model) -> Marks:
        marks = self._gate.mark(model)
        self.figures |= {
            f"{name}.{key}": value for key, value in asdict(marks).items() if key not in self._gate.unmeasured
        }
        return marks


def _beats(candidate: Marks, serving: Marks) -> bool:
    """By enough to be worth a swap. The model in use may know emitters that are silent now."""
    return (
        candidate.anchors_right > serving.anchors_right
        or candidate.agreement > serving.agreement + 0.01
        or candidate.accepted > serving.accepted + 0.04
        or candidate.margin > serving.margin + 0.3
    )
