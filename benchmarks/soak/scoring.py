"""Decisions against the truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rffi.decisions.decision import Decision
from soak.stream import Sent

_TIME_TOLERANCE_NS = 10_000


def outcomes(sent: Sequence[Sent], decisions: Sequence[Decision]) -> list[str]:
    """For each burst: `right`, `rejected`, `misnamed`, `split` or `undecided`.

    The stranger is right when it is given no name.
    """
    starts = np.array([decision.start_sample for decision in decisions])
    ends = starts + [decision.sample_count for decision in decisions]
    firsts = np.searchsorted(ends, [burst.start for burst in sent], "right")
    stops = np.searchsorted(starts, [burst.start + burst.length for burst in sent])
    return [_outcome(burst, decisions[first:stop]) for burst, first, stop in zip(sent, firsts, stops, strict=True)]


def _outcome(burst: Sent, decisions: Sequence[Decision]) -> str:
    if not decisions:
        return "undecided"
    if any(decision.emitter not in (None, burst.label) for decision in decisions):
        return "misnamed"
    if len(decisions) > 1:
        return "split"
    return "right" if decisions[0].emitter == burst.label else "rejected"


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
