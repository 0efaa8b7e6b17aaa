"""Decisions against the truth."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rffi.decisions.decision import Decision
from soak.air import Sent

_TIME_TOLERANCE_NS = 10_000


def touching(sent: Sequence[Sent], decisions: Sequence[Decision]) -> list[list[Decision]]:
    """For each burst, the decisions that overlap it in time and lie in its band."""
    found: list[list[Decision]] = [[] for _ in sent]
    for band_hz in {burst.band_hz for burst in sent}:
        rows = [row for row, burst in enumerate(sent) if burst.band_hz == band_hz]
        starts, ends = [sent[row].start for row in rows], [sent[row].start + sent[row].length for row in rows]
        for decision in decisions:
            if not band_hz or band_hz[0] <= decision.frequency_hz <= band_hz[1]:
                first, end = decision.start_sample, decision.start_sample + decision.sample_count
                for row in rows[bisect_right(ends, first) : bisect_left(starts, end)]:
                    found[row].append(decision)
    return found


def outcomes(sent: Sequence[Sent], decisions: Sequence[Decision]) -> list[str]:
    """For each burst: `right`, `rejected`, `misnamed`, `misread`, `misjudged`, `split` or `undecided`.

    A stranger or a forger is right when it is given no name. If a claim was read, it and its verdict must be right too.
    """
    return list(map(_outcome, sent, touching(sent, decisions)))


def _outcome(burst: Sent, decisions: Sequence[Decision]) -> str:
    if not decisions:
        return "undecided"
    if any(decision.emitter not in (None, burst.label) for decision in decisions):
        return "misnamed"
    if any(decision.claimed not in (None, burst.claimed) for decision in decisions):
        return "misread"
    if len(decisions) > 1:
        return "split"
    if decisions[0].emitter != burst.label:
        return "rejected"
    return "right" if decisions[0].claim in (None, burst.claim) else "misjudged"


def mistimed(sent: Sent, decisions: Sequence[Decision], rate_hz: float) -> int:
    """How many of `decisions` have a time that is not the radio's, by a clock that has not been set since `sent`."""
    times_ns = np.array([(decision.time or "").removesuffix("Z") for decision in decisions], "M8[ns]").astype(np.int64)
    elapsed_s = np.array([decision.start_sample - sent.start for decision in decisions]) / rate_hz
    return int((np.abs(times_ns - sent.time_ns - elapsed_s * 1e9) > _TIME_TOLERANCE_NS).sum())


def accuracy(counts: Counter[str]) -> float:
    return counts["right"] / counts.total()


@dataclass
class Episode:
    """A fault, and the calm after it."""

    fault: str
    during: Counter[str]
    """Outcomes, until the time for recovery is over."""
    first: Counter[str]
    """Outcomes of the first bursts of the calm."""
    calm: Counter[str]
    dropped: Counter[str]
    """By the receiver's count, of bursts and of samples."""
    discrepancies: list[str]
    usage: dict[str, float]
    claims: Counter[str] = field(default_factory=Counter)
    """The verdicts of the calm, if there is a decoder. Bursts without one are `unread`."""
