"""When mismatches add up to more than a genuine device gives: a CUSUM test for each emitter."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rffi.decisions.decision import Decision, Mismatch

REPEAT_S = 600.0
"""How often an emitter's event is raised again, while its name is being used."""

_ENOUGH = 3.5
"""Four clear mismatches, with a few confirmed bursts between them."""
_FORGIVEN = 0.1
"""By each confirmed burst. So a genuine device may give one clear mismatch in ten bursts."""
_WARMING_S = 600.0
"""No device cools and warms again within this time."""


@dataclass(slots=True)
class _Count:
    warm: float = 0.0
    cold: float = 0.0
    """The sums of the two weights of `Claims`."""
    bursts: int = 0
    unconfirmed_since_s: float | None = None
    in_turns: bool = False
    """The device has been confirmed among these mismatches."""
    quiet_until_s: float = 0.0


class Mismatches:
    """A carrier that is a little off may be a cold device's. But not if the device is heard in its place meanwhile."""

    def __init__(self) -> None:
        self._counts: defaultdict[str, _Count] = defaultdict(_Count)

    def confirm(self, label: str, time_s: float) -> None:
        if count := self._counts.get(label):
            has_warmed = count.unconfirmed_since_s is not None and time_s - count.unconfirmed_since_s > _WARMING_S
            count.cold = max(count.cold - _FORGIVEN, 0)
            count.warm = count.cold if has_warmed else max(count.warm - _FORGIVEN, 0)
            count.unconfirmed_since_s, count.in_turns = None, count.warm > 0 and not has_warmed
            count.bursts *= count.warm > 0

    def refute(
        self, label: str, decision: Decision, time_s: float, weights: Sequence[float], present: bool
    ) -> Mismatch | None:
        """Count a burst that claimed to be `label`, which is `present` or not. Returns the event, if it is due."""
        count = self._counts[label]
        count.warm, count.cold = min(count.warm + weights[0], _ENOUGH), min(count.cold + weights[1], _ENOUGH)
        count.bursts += 1
        if count.unconfirmed_since_s is None:
            count.unconfirmed_since_s = time_s
        elif time_s - count.unconfirmed_since_s > _WARMING_S:
            count.in_turns = False
        score, weight = (count.warm, weights[0]) if count.in_turns else (count.cold, weights[1])
        if score < _ENOUGH or not weight or time_s < count.quiet_until_s:
            return None
        count.quiet_until_s = time_s + REPEAT_S
        return Mismatch(
            file=decision.file,
            track=label,
            known=True,
            present=present,
            time=decision.time,
            last_seen_s=round(time_s, 6),
            bursts=count.bursts,
            snr_db=decision.snr_db,
            frequency_offset_hz=decision.frequency_offset_hz,
            drift_hz=0.0,
            claimed=decision.claimed or "",
        )
