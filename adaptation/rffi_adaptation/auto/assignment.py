"""Clustering and assignment: who is on the air, and what this receiver does to them. Each depends on the other."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from rffi.dsp.arrays import Floats, Indices, Mask
from rffi.framing.bursts import Cuts, burst_mean
from rffi.models.correction import Correction
from rffi.models.fitting import fit_carriers, members
from rffi.models.inference import Scorer
from rffi_adaptation.auto.clustering import MIN_BURSTS, NO_GROUP, find_groups
from rffi_adaptation.auto.matching import FREE, UNSURE, Match, Matcher
from rffi_adaptation.auto.receiver_error import fit_filter, fit_mixer

_HELD_OUT = 0.3
_BURSTS_PER_GROUP = 24
_SHIFTS_TRIED, _SHIFTS_REFINED = 10, 3
_ENOUGH_EVIDENCE = 10.0
_CLEAR_LEAD = 9.0


class TooEarly(Exception):
    """The evidence is too thin or ambiguous. The message says what is missing."""


@dataclass(frozen=True)
class Assignment:
    """`classes`, `held` and `whitened` have one entry per burst."""

    correction: Correction
    classes: Indices
    """An emitter's number, `STRANGER` or `UNSURE`."""
    held: Mask
    """For the gate alone."""
    whitened: Floats
    """Under the base model, once corrected."""
    evidence: float
    """For these names against all being strangers, as a log-likelihood ratio."""
    lead: float
    """Of that evidence over the best explanation that names most groups otherwise."""

    @property
    def heard(self) -> Indices:
        return np.unique(self.classes[self.classes >= 0])


def cluster_and_assign(base: Scorer, raw: Cuts, anchors: Indices, rng: np.random.Generator) -> Assignment:
    """`anchors` has each burst's true class, `STRANGER` or `FREE`. Raises `TooEarly` rather than guess."""
    if len(raw) < 2 * MIN_BURSTS:
        raise TooEarly(f"only {len(raw)} burst(s) heard; it takes {MIN_BURSTS} from each of two emitters")
    correction = Correction() if base.manifest.profile.centred else fit_mixer(raw)  # extraction drops DC and image
    for _ in range(2):  # groups come out cleaner once the receiver is corrected
        groups = _Groups(base, raw, correction, anchors, rng)
        (correction, match), *rivals = groups.explanations(replace(correction, taps=()))
    names = match.sure_names()
    lead = match.evidence - max([0.0, *(rival.evidence for _, rival in rivals if match.contradicts(rival))])
    if not (groups.anchored >= 0).any():
        _check(len(names), int((names >= 0).sum()), match.evidence, lead)
    elif not (names >= 0).any():
        raise TooEarly(f"no transmitter clearly matches a known emitter; an anchor takes {MIN_BURSTS} bursts or more")
    whitened = _whitened(base, raw, correction)
    classes = np.append(names, UNSURE)[groups.of_bursts]
    return Assignment(correction, classes, groups.held, whitened, match.evidence, lead)


def _check(groups: int, named: int, evidence: float, lead: float) -> None:
    if groups < 2:
        raise TooEarly("only one transmitter is heard, and a shift could make it any emitter; a second one is needed")
    if named < 2 or evidence < _ENOUGH_EVIDENCE:
        raise TooEarly(
            f"of the {groups} transmitters heard, fewer than two clearly match known emitters; "
            "more of those, or anchor recordings, are needed"
        )
    if lead < _CLEAR_LEAD:
        raise TooEarly(
            "two frequency corrections fit about equally; another emitter, or anchor recordings, would decide"
        )


def _whitened(base: Scorer, raw: Cuts, correction: Correction) -> Floats:
    embeddings = base.run(correction.apply(raw, base.manifest.profile, base.manifest.tuning.rate_hz))[1]
    return base.manifest.statistics.whiten(burst_mean(raw.bursts, embeddings))


class _Groups:
    """The groups in `raw`, each stood in for by a few of its bursts that are not held out."""

    def __init__(
        self, base: Scorer, raw: Cuts, correction: Correction, anchors: Indices, rng: np.random.Generator
    ) -> None:
        self._base, self._statistics = base, base.manifest.statistics
        self.of_bursts = find_groups(_whitened(base, raw, correction), raw.bursts, self._statistics)
        if (self.of_bursts == NO_GROUP).all():
            raise TooEarly(f"no transmitter has been heard {MIN_BURSTS} times")
        self._rows = [rng.permutation(rows) for rows in members(self.of_bursts + 1)[1:]]
        self.held = np.zeros(len(raw), bool)
        for rows in self._rows:
            self.held[rows[: round(_HELD_OUT * len(rows))]] = True
        fitting = [rows[~self.held[rows]] for rows in self._rows]
        self._samples = [raw.select(rows[:_BURSTS_PER_GROUP]) for rows in fitting]
        self._offsets_hz = np.array([fit_carriers(raw.bursts[rows], base.manifest.tuning)[0] for rows in fitting])
        self.anchored = np.array([_majority(anchors[rows]) for rows in self._rows])
        self._matcher = Matcher(
            self._statistics, self._offsets_hz, self.anchored, [cuts.bursts for cuts in self._samples]
        )

    def explanations(self, mixer: Correction) -> list[tuple[Correction, Match]]:
        """Corrections with the names that they lead to, best first."""
        shifts_hz = self._matcher.likely_shifts_hz(_SHIFTS_TRIED)
        found = [self._explain(replace(mixer, frequency_hz=shift_hz)) for shift_hz in shifts_hz]
        found.sort(key=lambda entry: -entry[1].evidence)
        # Rivals get a filter too, or the favourite would win by having had one.
        rivals = [entry for entry in found[1:] if found[0][1].contradicts(entry[1])]
        refined = [self._refine(*entry) for entry in [found[0], *rivals][:_SHIFTS_REFINED]]
        return sorted(refined, key=lambda entry: -entry[1].evidence)

    def _centres(self, correction: Correction, groups: Indices | None = None) -> Floats:
        samples = self._samples if groups is None else [self._samples[group] for group in groups]
        whitened = _whitened(self._base, Cuts.join(samples), correction)
        return np.array([part.mean(axis=0) for part in np.split(whitened, np.cumsum(list(map(len, samples)))[:-1])])

    def _explain(self, correction: Correction) -> tuple[Correction, Match]:
        return correction, self._matcher.match(self._centres(correction), correction.frequency_hz)

    def _refine(self, correction: Correction, match: Match) -> tuple[Correction, Match]:
        for _ in range(3):
            named = np.flatnonzero(match.names >= 0)
            start = replace(correction, frequency_hz=self._matcher.shift_hz(match, correction.frequency_hz), taps=())
            targets, noise = self._statistics.means[match.names[named]], float(np.median(self._statistics.spreads)) / 4
            before = match.names
            if not self._base.manifest.profile.centred:  # centred cuts each come through another part of the filter
                start = fit_filter(start, partial(self._centres, groups=named), targets, noise)
            correction, match = self._explain(start)
            if np.array_equal(match.names, before):
                break
        return correction, match


def _majority(anchors: Indices) -> int:
    """What most of a group's anchors say."""
    values, counts = np.unique(anchors[anchors != FREE], return_counts=True)
    return int(values[counts.argmax()]) if len(values) else FREE
