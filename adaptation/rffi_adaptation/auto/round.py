"""One round of adaptation. It always starts from the base model, so errors cannot pile up."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import numpy as np
from msgspec.structs import replace

from rffi.datasets.corpus import Corpus
from rffi.decisions.open_set import OpenSetClassifier
from rffi.dsp.arrays import Indices
from rffi.errors import ModelError, RffiError
from rffi.events.schema import Round, Verdict
from rffi.fingerprint.fitting import members
from rffi.framing.bursts import KEPT_FRAMES, Cuts
from rffi.models.file import Model
from rffi.models.inference import Scorer
from rffi.models.manifest import Manifest
from rffi_adaptation.auto import refinement
from rffi_adaptation.auto.assignment import MIN_BURSTS, Assignment, TooEarly, assign
from rffi_adaptation.auto.gate import SLACK, Gate, Metrics, objection
from rffi_adaptation.auto.matching import FREE, STRANGER
from rffi_adaptation.auto.refit import refit, shifted
from rffi_adaptation.networks.base import Network
from rffi_adaptation.networks.devices import pick_device
from rffi_adaptation.networks.own import Own
from rffi_adaptation.networks.registry import load_network

log = logging.getLogger(__name__)

_Outcome = tuple[Model, Verdict, str]
"""What to serve, with the verdict and its reason."""


@dataclass(frozen=True)
class Result:
    model: Model | None
    """What to serve from now on, or None to change nothing."""
    round: Round


def adapt(
    base: Model,
    raw: Cuts,
    anchors: Corpus | None = None,
    serving: Model | None = None,
    seed: int = 0,
    device: str = "auto",
    settled: bool = False,
    own: Own | None = None,
) -> Result:
    """Adapt `base` to the receiver that heard `raw`, if the evidence allows and the outcome beats `serving`.

    `anchors` are bursts from the same receiver whose labels are certain. `settled` is that of the round before.
    """
    if base.manifest.task != "emitter":
        raise ModelError(f"{base.name}: tells modulations apart, and only emitter models adapt. Use `rffi finetune`.")
    base.check_adaptable()
    started_s, serving, torch_device = time.process_time(), serving or base, pick_device(device)
    report = Round(verdict="waiting", reason="", base=base.id, bursts=len(raw), settled=settled)
    work = _Round(base, serving, *_with_anchors(raw, anchors, base.manifest), report)
    model, report.verdict, report.reason = work.run(lambda: load_network(base, own).to(torch_device), seed)
    report.cpu_s = round(time.process_time() - started_s, 2)
    if model.id == serving.id:
        return Result(None, replace(report, steps=[]))
    report.model, report.steps = model.id, report.steps if model.manifest.fits else ["provisional"]
    report.verdict = "accepted" if report.verdict == "unchanged" else report.verdict
    return Result(model, report)


class _Round:
    """It notes its findings in `report`."""

    def __init__(self, base: Model, serving: Model, raw: Cuts, anchors: Indices, report: Round) -> None:
        self._base, self._serving, self._plain = base, serving, _unmarked(serving, base)
        self._raw, self._anchors, self._report = raw, anchors, report
        self._enough = base.manifest.statistics.threshold.accept - SLACK

    def run(self, network: Callable[[], Network], seed: int) -> _Outcome:
        report, plain, names = self._report, self._plain, _names(self._plain, self._raw)
        report.settled |= plain.id != self._base.id
        counts = np.bincount(names[names >= 0])
        fits = (counts >= MIN_BURSTS).sum() > 1 and counts.sum() >= self._enough * len(names)
        fits &= (names == self._anchors)[self._anchors != FREE].all()
        unchanged = f"the model recognises {counts.sum() / max(len(names), 1):.0%} of all that is heard"
        if fits and report.settled:  # or else it may be accepting bursts under the wrong names
            report.heard = self._counts(names)
            return plain, "unchanged", unchanged
        try:
            settled_hz = plain.manifest.correction.frequency_hz if report.settled else None
            assignment = assign(Scorer(self._base), self._raw, self._anchors, settled_hz)
        except TooEarly as missing:
            return self._serving, "waiting", str(missing)
        report.figures = {"frequency_hz": round(assignment.correction.frequency_hz), "risk": round(assignment.risk, 6)}
        if assignment.missing:
            model = self._while_waiting(assignment, names)
            if fits and model is plain:
                return plain, "unchanged", unchanged
            return model, "waiting", assignment.missing
        report.heard = self._counts(assignment.classes)
        model, verdict, reason = self._choose(assignment, network, seed)
        report.settled |= verdict != "rejected"
        return self._while_waiting(assignment, names) if verdict == "rejected" else model, verdict, reason

    def _choose(self, assignment: Assignment, network: Callable[[], Network], seed: int) -> _Outcome:
        base, plain, gate = self._base, self._plain, Gate(self._raw, assignment, self._anchors)
        best, leading, steps = base, self._measure(gate, "base", base), list[str]()
        serving = leading if plain.id == base.id else self._measure(gate, "serving", plain)
        refusal, untrained, fits = "no candidate does clearly better", "", self._fits(serving) or self._fits(leading)
        try:
            for name, candidate in [] if fits else self._candidates(assignment, network, seed):
                metrics = self._measure(gate, name, candidate)
                if problem := objection(metrics, leading, only_shifted=name == "correction"):
                    refusal = f"the candidate of the {name} step {problem}"
                else:
                    best, leading, steps = candidate, metrics, [*steps, name]
        except RffiError as why:
            log.warning("%s", why)
            untrained = ", with its network left as it is"
        margin = SLACK + 1 / assignment.held.sum()  # one burst never decides
        if leading.score > serving.score + margin or (leading.anchors_right or 0) > (serving.anchors_right or 0):
            self._report.steps = steps
            subject = f"corrected by {-assignment.correction.frequency_hz:+.0f} Hz{untrained}, the model"
            shares = f"{leading.accepted:.0%} of its emitters' bursts, against {serving.accepted:.0%} before"
            return best, "accepted", f"{'the base model' if best is base else subject} recognises {shares}"
        if serving.accepted > 0.5:
            return plain, "unchanged", f"the model recognises {serving.accepted:.0%} of its emitters' bursts"
        return plain, "rejected", refusal

    def _fits(self, metrics: Metrics) -> bool:
        return metrics.accepted >= self._enough and metrics.anchors_right in (None, 1)

    def _candidates(
        self, assignment: Assignment, network: Callable[[], Network], seed: int
    ) -> Iterator[tuple[str, Model]]:
        base, raw = self._base, self._raw
        note, changes = f"{len(raw)} bursts", {"correction": assignment.correction, "nearest_from": "statistics"}
        statistics = shifted(base.manifest, assignment)
        yield "correction", base.derive("correction", note, None, statistics=statistics, **changes)
        statistics = refit(Scorer(base), base.manifest, assignment, raw)
        yield "statistics", (refitted := base.derive("statistics", note, None, statistics=statistics, **changes))
        if statistics.embedding_weight and refinement.heard_well(assignment) > 1:
            yield "cscnet", refinement.refine(network(), refitted, base, assignment, raw, seed)

    def _while_waiting(self, assignment: Assignment, names: Indices) -> Model:
        """The model in use, marked as not fitting if that is likely. Where it has fitted, others are strangers."""
        groups, classes, report = members(assignment.groups + 1)[1:], assignment.classes, self._report
        recognised = any(np.mean(names[rows] >= 0) > 0.5 for rows in groups)
        is_trusted = report.settled and np.mean(names >= 0) > 0.5  # among few bursts, it is the groups that are wrong
        if assignment.risk < 0.5 and len(assignment.heard) and not is_trusted:
            recognised = np.mean([np.mean(names[classes == each] == each) for each in assignment.heard]) > 0.5
        elif not recognised and (report.settled or len(groups) < 2):
            return self._serving
        if recognised:
            report.settled |= assignment.risk < 0.5
            return self._plain
        if not self._serving.manifest.fits:
            return self._serving
        return self._plain.derive("provisional", f"{len(names)} bursts", fits=False)

    def _measure(self, gate: Gate, name: str, model: Model) -> Metrics:
        metrics = gate.measure(model)
        known = {key: value for key, value in asdict(metrics).items() if value is not None}
        self._report.figures |= {f"{name}.{key}": round(value, 4) for key, value in known.items()}
        return metrics

    def _counts(self, classes: Indices) -> dict[str, int]:
        counts = Counter(classes.tolist())
        return {label: counts[number] for number, label in enumerate(self._base.manifest.labels) if counts[number]}


def _names(model: Model, raw: Cuts) -> Indices:
    """The emitter that `model` accepts each burst as, or `STRANGER`."""
    predictions = OpenSetClassifier(model).of_cuts(raw)
    return np.where(predictions.accepted, predictions.nearest, STRANGER)


def _unmarked(serving: Model, base: Model) -> Model:
    """`serving` as it was before a round found that it does not fit."""
    if serving.manifest.labels[: len(base.manifest.labels)] != base.manifest.labels:
        return base  # it was pinned while a new base came, and numbers its emitters otherwise
    if serving.manifest.fits:
        return serving
    if serving.hears_like(base):
        return base
    lineage = tuple(step for step in serving.manifest.lineage if step.action != "provisional")
    return Model.create(replace(serving.manifest, fits=True, lineage=lineage), serving.onnx, serving.weights)


def _with_anchors(raw: Cuts, anchors: Corpus | None, manifest: Manifest) -> tuple[Cuts, Indices]:
    """All bursts, and for each its true class, `STRANGER`, or `FREE` if it is no anchor."""
    cuts, anchored = raw.thinned(KEPT_FRAMES), np.full(len(raw), FREE)
    if not anchors:
        return cuts, anchored
    # Anchors keep the name under which they were recorded, which is the id of an emitter that was renamed since.
    numbers = {name: number for names in (manifest.ids, manifest.labels) for number, name in enumerate(names)}
    classes = [numbers.get(label, STRANGER) for label in anchors.labels]
    return Cuts.join([cuts, anchors.cuts.thinned(KEPT_FRAMES)]), np.append(anchored, classes)
