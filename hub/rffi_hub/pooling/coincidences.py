"""Grouping the decisions of several receivers by the burst that they are about."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rffi.decisions.decision import Decision
from rffi.dsp.arrays import Floats
from rffi.history.recorder import seconds
from rffi_hub.pooling.alignment import MEMORY_BURSTS, Alignment, align, band_of

HOLD_S = 2.0
"""How long a decision waits for those of the other receivers."""

_PAIRS_PER_STEP = 250
_CLOCK_SET_BACK_S = 60.0


@dataclass(slots=True, eq=False)
class Reception:
    """A burst, as one receiver heard it."""

    receiver: str
    decision: Decision
    time_s: float | None
    band_hz: tuple[float, float]
    came_s: float
    """By the hub's clock."""
    decided: bool = False


@dataclass
class _Recent:
    """One receiver's latest bursts, in order of time."""

    times_s: list[float] = field(default_factory=list)
    receptions: list[Reception] = field(default_factory=list)

    def add(self, time_s: float, reception: Reception) -> None:
        index = bisect_right(self.times_s, time_s)
        self.times_s.insert(index, time_s)
        self.receptions.insert(index, reception)
        vars(self).pop("array", None)

    def trim(self) -> None:
        waiting = next((k for k, entry in enumerate(self.receptions) if not entry.decided), len(self.receptions))
        excess = max(waiting - MEMORY_BURSTS, 0)
        del self.times_s[:excess], self.receptions[:excess]

    @cached_property
    def array(self) -> Floats:
        return np.array([self.times_s, *zip(*(entry.band_hz for entry in self.receptions), strict=True)])

    def only(self, time_s: float, tolerance_s: float, band_hz: tuple[float, float]) -> Reception | None:
        """The burst at that time and in that band, unless there are none or several."""
        near = slice(bisect_left(self.times_s, time_s - tolerance_s), bisect_right(self.times_s, time_s + tolerance_s))
        found = [r for r in self.receptions[near] if r.band_hz[0] <= band_hz[1] and band_hz[0] <= r.band_hz[1]]
        return found[0] if len(found) == 1 else None


class Coincidences:
    """Two decisions are about one burst if their receivers are aligned, and each is the other's only candidate."""

    def __init__(self) -> None:
        self.alignments: dict[str, dict[str, Alignment]] = {}
        """For each receiver, those that hear the same bursts."""
        self._recent: dict[str, _Recent] = {}
        self._waiting: deque[Reception] = deque()
        self._pairs: deque[tuple[str, str]] = deque()

    def add(self, receiver: str, decision: Decision, now_s: float) -> None:
        time_s = seconds(decision.time)
        reception = Reception(receiver, decision, time_s, band_of(decision.frequency_hz, decision.bandwidth_hz), now_s)
        self._waiting.append(reception)
        if time_s is None:
            return
        if receiver not in self._recent:
            self._pairs.extendleft((other, receiver) for other in self._recent)
            self._recent[receiver], self.alignments[receiver] = _Recent(), {}
        elif (times_s := self._recent[receiver].times_s) and time_s < times_s[-1] - _CLOCK_SET_BACK_S:
            self.restart(receiver)
        self._recent[receiver].add(time_s, reception)

    def restart(self, receiver: str) -> None:
        """Its clock starts afresh."""
        if receiver in self._recent:
            self._recent[receiver] = _Recent()
            for other in list(self.alignments[receiver]):
                self._set(receiver, other, None)

    def groups(self, now_s: float) -> Iterator[tuple[list[Reception], list[Reception]]]:
        """Each group that has waited long enough, and those of its members that were in no earlier group."""
        self._realign()
        while self._waiting and abs(now_s - self._waiting[0].came_s) >= HOLD_S:
            if not (first := self._waiting.popleft()).decided:
                group = self._gather(first)
                fresh = [reception for reception in group if not reception.decided]
                for reception in fresh:
                    reception.decided = True
                yield group, fresh
        for recent in self._recent.values():
            recent.trim()

    def _gather(self, first: Reception) -> list[Reception]:
        group, asked = [first], {first.receiver}
        for member in group:
            if member.time_s is None:
                break
            aligned, own = self.alignments[member.receiver], self._recent[member.receiver]
            for other in sorted(aligned.keys() - asked):
                asked.add(other)
                offset_s, tolerance_s = aligned[other]
                match = self._recent[other].only(member.time_s + offset_s, tolerance_s, member.band_hz)
                if match and match.time_s and own.only(match.time_s - offset_s, tolerance_s, match.band_hz) is member:
                    group.append(match)
        return group

    def _realign(self) -> None:
        """A few pairs at a time, in turn, so that a large fleet costs no more than a small one."""
        for _ in range(min(len(self._pairs), _PAIRS_PER_STEP)):
            one, other = self._pairs[0]
            self._pairs.rotate(-1)
            if self._recent[one].times_s and self._recent[other].times_s:
                self._set(one, other, align(self._recent[one].array, self._recent[other].array))

    def _set(self, one: str, other: str, alignment: Alignment | None) -> None:
        if alignment:
            self.alignments[one][other] = alignment
            self.alignments[other][one] = Alignment(-alignment.offset_s, alignment.tolerance_s)
        else:
            self.alignments[one].pop(other, None)
            self.alignments[other].pop(one, None)
