"""The present state of one emitter, and of whoever else uses its identity.

Each burst goes to the state that it fits better. A second state that stays while the first falls silent is a change.
Two that take turns are two senders, of which the one that came later is accused.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from rffi.decisions.claims import CONFIRMED, MISMATCH, UNVERIFIED, Claim, Moves
from rffi.decisions.decision import Cause, Changed, Mismatch
from rffi.decisions.tracking.turns import FALSE_ALARM, FEWEST_BURSTS, Recent, Split, Turns, may_be_one, take_turns

if TYPE_CHECKING:
    from rffi.decisions.tracking.receiver import Receiver

_DAY_S = 3 * 3600.0
"""The time constant with which a carrier gains its variance from day to day. All else can change at once."""
_LEAST_GAIN = 0.3
_PAUSES = 3
"""A state is silent when it has not been heard for this many of its longest recent pauses."""
QUIET_S = 600.0
"""The same for a state whose pauses are not known. An alarm also lasts for this long after its last burst."""
_REMEMBERED_S = 24 * 3600.0
_STRAY_BURSTS = 32
"""So many bursts of the emitter alone, and a second state was a stray."""
_CLEARLY = 0.25
"""Of the limit of misfit: about what a burst has with its own sender."""
_GENUINE, _FORGED = 0.005, 0.5
"""The shares of bursts that an emitter could not have sent: by itself, and while it is forged."""


class State(Struct):
    """One sender. Its carrier is in ppm from the model's, and times are the stream's."""

    carrier: float = 0.0
    level_db: float = 0.0
    moves: Moves | None = None
    bursts: int = 0
    heard_s: float = -1e12
    pause_s: float = 0.0
    accused: Cause | None = None
    sign: Literal["fingerprint", "carrier", "schedule"] = "fingerprint"
    """What tells its bursts from the emitter's."""

    def misfit(self, claim: Claim, time_s: float, or_model: bool = True) -> float:
        return claim.misfit(self.carrier, self.day(time_s), self.moves, or_model)

    def day(self, time_s: float) -> float:
        """The share of the variance from day to day that its carrier has gained since it was heard."""
        return -math.expm1(min(self.heard_s - time_s, 0) / _DAY_S)

    def silence_s(self, least_s: float) -> float:
        """The pause after which it is silent."""
        return max(_PAUSES * self.pause_s or QUIET_S, least_s)

    def is_silent(self, time_s: float, least_s: float) -> bool:
        """It counts only while the receiver has listened, which is since time 0."""
        return time_s - max(self.heard_s, 0) > self.silence_s(least_s)

    def hear(self, carrier: float, gain: float, time_s: float, bursts: int = 1) -> None:
        if self.heard_s >= 0:
            pause_s = min(time_s - self.heard_s, 2 * max(self.pause_s, _DAY_S))
            self.pause_s = max(pause_s, self.pause_s - pause_s / 10)
        self.carrier += gain * (carrier - self.carrier)
        self.heard_s, self.bursts = max(time_s, self.heard_s), self.bursts + bursts

    def follow(self, claim: Claim, time_s: float) -> None:
        gained = self.day(time_s) * claim.day_sigma**2
        gain = max(gained / (gained + claim.burst_sigma**2), _LEAST_GAIN, 1 / (self.bursts + 1))
        if claim.burst_sigma > claim.most:  # it hops, and this says nothing of its oscillator
            gain = 0
        self.level_db += max(_LEAST_GAIN, 1 / (self.bursts + 1)) * (claim.level_db - self.level_db)
        self.hear(claim.carrier, gain, time_s)
        if self.moves:
            seen, weight = claim.moves(), max(1 / self.bursts, 0.1)
            self.moves = Moves(
                self.moves.quantities + weight * (seen.quantities - self.moves.quantities),
                self.moves.embedding + weight * (seen.embedding - self.moves.embedding),
            )


class Memory(Struct):
    """What is saved of one emitter."""

    home_ppm: float
    """Where the model has its carrier, as this receiver hears it."""
    fingerprint: str
    """It changes with what `Moves` count from."""
    present: State
    other: State | None = None
    former: State | None = None
    """The state that had the name until it fell silent. It is the emitter if it comes back."""
    alarm: Mismatch | None = None
    change: Changed | None = None
    """The latest, until it is accepted, refused or forgotten."""

    def is_contested(self, min_silence_s: float) -> bool:
        """Whether the sender that has the name was still on the air when the other was last heard."""
        return bool(self.other and self.other.heard_s - self.present.heard_s <= self.present.silence_s(min_silence_s))


@dataclass(slots=True)
class Ruling:
    verdict: str
    reason: str | None = None
    """Why the burst does not get the name."""
    is_accused: bool = False
    has_changed: bool = False


class Watch:
    """A state counts as silent after `min_silence_s` at the earliest."""

    def __init__(self, memory: Memory, min_silence_s: float) -> None:
        self.memory, self._min_silence_s = memory, min_silence_s
        self.jitter, self.sigma = 0.0, 1.0
        """Of the model's carrier: its least scatter, and all that it is allowed."""
        self._claimed_s = -math.inf
        self._recent, self._turns = Recent(), Turns()
        self._since_other, self._evidence = 0, 0.0

    @property
    def latest(self) -> State:
        """The state that was heard last, unless that one is accused."""
        present, other = self.memory.present, self.memory.other
        return other if other and other.heard_s > present.heard_s and not other.accused else present

    def is_claimed(self, time_s: float) -> bool:
        """Whether its bursts have lately carried its identity."""
        return time_s - self._claimed_s < _DAY_S

    def is_silent(self, time_s: float) -> bool:
        return self.memory.present.is_silent(time_s, self._min_silence_s)

    def hear(self, claim: Claim, time_s: float, receiver: "Receiver") -> Ruling:
        """Rule on a burst that carries this emitter's identity."""
        memory, self._claimed_s = self.memory, time_s
        wander = claim.day_sigma * math.sqrt(memory.present.day(memory.present.heard_s + memory.present.pause_s))
        split = self._recent.add(time_s, claim.carrier, claim.level_db, math.hypot(self.jitter, claim.error, wander))
        if split and claim.burst_sigma < claim.most and not (memory.other and memory.other.accused):
            self._part(split)
        former = memory.former
        if former and claim.fits(former.misfit(claim, time_s)) and not claim.fits(memory.present.misfit(claim, time_s)):
            self._give_back(former)
        ours, theirs = self._misfit(claim, time_s), memory.other.misfit(claim, time_s) if memory.other else math.inf
        if not self._is_other(claim, time_s, ours, theirs):
            if memory.other and not memory.other.accused and theirs - ours < _CLEARLY * claim.batch.limit:
                self._merge(memory.other)
            self._count_turn(False, theirs - ours > claim.batch.limit, time_s)
            return self._confirm(claim, time_s)
        is_known = claim.fits(ours) or claim.fits(theirs)  # as the other state, which it fits better
        reason = claim.why_not(0.0, memory.present.carrier)
        if reason == "unknown":
            reason = claim.why_not(receiver.shift_without(self, time_s))
        if not is_known and reason not in ("changed", "unknown"):
            return Ruling(UNVERIFIED, reason)
        if not is_known and memory.other and memory.other.accused:  # a third state is not followed
            if reason != "unknown":
                return Ruling(UNVERIFIED, reason)
            memory.other.heard_s = time_s  # so that the alarm stays open
            return Ruling(MISMATCH, reason, is_accused=True)
        other = memory.other if is_known and memory.other else self._begin_other(claim)
        other.follow(claim, time_s)
        self._count_turn(True, ours - min(theirs, _CLEARLY * claim.batch.limit) > claim.batch.limit, time_s)
        if reason == "unknown":
            self._weigh(True, vetoed=len(self._turns.times_s) < 2 and receiver.explains(self, time_s))
        if other.accused or reason == "unknown":
            return Ruling(MISMATCH, "unknown", is_accused=bool(other.accused))
        if other.bursts >= FEWEST_BURSTS and self.is_silent(time_s):
            memory.present, memory.former = other, memory.former or memory.present
            self._forget_other()
            return Ruling(CONFIRMED, has_changed=True)
        return Ruling(CONFIRMED) if claim.fits(ours) else Ruling(UNVERIFIED, reason)

    def consider(self, claim: Claim, time_s: float) -> bool:
        """Take a burst without an identity that the silent emitter could have sent. Returns whether that is a change.

        It may as well be a stranger of the same make, so only the operator can give it the name.
        """
        other = self.memory.other
        if other and other.accused:
            return False
        if not (other and claim.fits(other.misfit(claim, time_s))):
            other = self._begin_other(claim)
        other.follow(claim, time_s)
        return other.bursts == FEWEST_BURSTS

    def settle(self, accept: bool) -> None:
        """The operator says whether the newer of the two states is the emitter."""
        memory = self.memory
        if memory.former and not (memory.other and memory.other.accused):
            self._give_back(memory.former)
        if memory.other and accept:
            ousted = memory.is_contested(self._min_silence_s) and replace(memory.present, accused="refused")
            memory.present = replace(memory.other, accused=None, sign="fingerprint")
            self._forget_other()
            memory.other = ousted or None
            self._recent, self._evidence = Recent(), 0.0
        elif memory.other:
            memory.other.accused = "refused"
        memory.former = memory.change = None

    def age(self, time_s: float) -> bool:
        """Forget what has gone. Returns whether an accused sender is still on the air."""
        other, former = self.memory.other, self.memory.former
        if former and time_s - max(former.heard_s, 0) > _REMEMBERED_S:
            self.memory.former = self.memory.change = None
        if not other:
            return False
        is_silent = other.is_silent(time_s, QUIET_S)
        if time_s - other.heard_s > _REMEMBERED_S or (is_silent and other.accused and other.sign != "fingerprint"):
            self._forget_other()
            self._recent = Recent()  # or its bursts would accuse it again
        elif is_silent and other.accused not in (None, "refused"):  # if it comes back, it must be shown again
            other.accused, other.bursts, self._turns, self._evidence = None, 0, Turns(), 0.0
        return bool(other.accused) and not is_silent

    def rebase(self, home_ppm: float, fingerprint: str) -> None:
        """Go on with another model."""
        memory = self.memory
        for state in filter(None, (memory.present, memory.other, memory.former)):
            state.carrier += (memory.home_ppm - home_ppm) * bool(state.bursts)
            state.moves = state.moves if fingerprint == memory.fingerprint else None
        if home_ppm != memory.home_ppm:
            self._recent = Recent()
        memory.home_ppm, memory.fingerprint = home_ppm, fingerprint

    def _misfit(self, claim: Claim, time_s: float) -> float:
        """With the present state, or with the model's own unless the emitter is heard somewhere else."""
        present = self.memory.present
        misfit = present.misfit(claim, time_s)
        if not claim.fits(misfit) and (self.is_silent(time_s) or abs(present.carrier) < 3 * claim.burst_sigma):
            return min(misfit, claim.misfit(0.0, present.day(time_s)))
        return misfit

    def _is_other(self, claim: Claim, time_s: float, ours: float, theirs: float) -> bool:
        present, other = self.memory.present, self.memory.other
        if not other or not claim.fits(ours):
            return not claim.fits(ours)
        if other.sign == "fingerprint":
            if other.accused == "refused":  # it may be the very sender that the model was trained on
                ours, theirs = (state.misfit(claim, time_s, or_model=False) for state in (present, other))
            return theirs + _CLEARLY * claim.batch.limit < ours and bool(other.bursts)
        if self.is_silent(time_s):  # only one of two that are so alike is left
            return False
        if other.sign == "schedule":
            return not self._recent.sightings[-1].on_schedule
        return abs(claim.carrier - other.carrier) < abs(claim.carrier - present.carrier)

    def _confirm(self, claim: Claim, time_s: float) -> Ruling:
        memory = self.memory
        if not claim.fits(memory.present.misfit(claim, time_s)):  # it is where the model has it again
            memory.present.carrier, memory.present.moves = claim.carrier, None
        memory.present.follow(claim, time_s)
        self._weigh(False)
        self._since_other += 1
        other, is_pending = memory.other, memory.change and not memory.change.followed
        if other and not other.accused and (is_pending or self._since_other > _STRAY_BURSTS):
            self._forget_other()
        return Ruling(CONFIRMED)

    def _count_turn(self, is_other: bool, is_clear: bool, time_s: float) -> None:
        present, other = self.memory.present, self.memory.other
        if not other:
            return
        self._since_other *= not is_other
        if is_clear:
            are_two = not may_be_one(other.carrier - present.carrier, other.level_db - present.level_db)
            self._turns.add(is_other, time_s, counts=are_two and bool(present.bursts))
        if not other.accused and other.bursts >= FEWEST_BURSTS and take_turns(self._turns.times_s):
            other.accused = "two_senders"

    def _weigh(self, is_impossible: bool, vetoed: bool = False) -> None:
        """A CUSUM test on the bursts that the emitter could not have sent."""
        ratio = _FORGED / _GENUINE if is_impossible else (1 - _FORGED) / (1 - _GENUINE)
        self._evidence = 0.0 if vetoed else min(max(self._evidence + math.log(ratio), 0.0), -math.log(FALSE_ALARM))
        if self._evidence >= -math.log(FALSE_ALARM) and self.memory.other and not self.memory.other.accused:
            self.memory.other.accused = "impossible"

    def _begin_other(self, claim: Claim) -> State:
        self._forget_other()
        self.memory.other = State(claim.carrier, claim.level_db, claim.moves())
        return self.memory.other

    def _forget_other(self) -> None:
        self.memory.other = None
        self.memory.change = self.memory.change if self.memory.former else None
        self._turns, self._since_other = Turns(), 0

    def _merge(self, other: State) -> None:
        """The two states have met, so one sender has wandered between them."""
        self.memory.present.heard_s = max(self.memory.present.heard_s, other.heard_s)
        self._forget_other()

    def _give_back(self, former: State) -> None:
        memory = self.memory
        memory.present, memory.other, memory.former, memory.change = former, memory.present, None, None
        self._turns, self._since_other = Turns(is_other=True), 0

    def _part(self, split: Split) -> None:
        present, second = self.memory.present, split.second
        present.carrier, present.level_db = split.first.carrier, split.first.level_db
        self.memory.other = State(second.carrier, second.level_db, present.moves, split.bursts - 1, second.time_s)
        self.memory.other.accused, self.memory.other.sign, self.memory.change = "two_senders", split.sign, None
