"""Signs of two senders under one identity: two states that take turns.

One sender's carrier and level scatter from burst to burst, drift, and now and then step. So its bursts may fall into
two groups, but seldom into two that lie far apart and also take turns. The recent bursts are parted, by their carriers
or by whether they were on schedule, and the step between the groups is held against the scatter within them by
Student's t test. Carriers could have been parted in many ways, so that test is corrected for their number (Bonferroni).
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from scipy.special import stdtr

FALSE_ALARM = 1e-7
"""The chance that one burst of a genuine sender raises an alarm."""
FEWEST_BURSTS = 4
"""Of a state. Fewer may be the outliers that a heavy tail gives."""

_OFF_SCHEDULE = 1e-3
"""The chance that a genuine sender has just sent so many extra packets among its reports."""
_STEP_CHANCES, _SOON_S = (0.005, 0.04), 600.0
"""That one sender steps to another state and back: for each turn, if all of them come soon, and if they do not."""
_LEAST_PPM, _LEAST_DB = 1.2, 2.0
"""Two kinds of packet from one real sensor differ by up to half of these."""
_PRIOR_BURSTS = 6
"""What the carrier's scatter in training weighs."""
_WINDOWS = (10, 16, 32)
_REPEAT_S = 2.5
"""Bursts that follow so closely are one transmission."""
_TOLERANCE = 0.01
"""Of the period of a sensor's reports."""
_LOCK, _UNLOCK = 3, 5
"""Periods."""


class Sighting(NamedTuple):
    time_s: float
    carrier: float
    level_db: float
    on_schedule: bool
    quiet_s: float
    """For how long its identity had been silent until then, in all. A pause within a transmission does not count."""


class Split(NamedTuple):
    """Two senders, and what tells them apart."""

    sign: Literal["carrier", "schedule"]
    first: Sighting
    second: Sighting
    """The latest burst of the one that was there first, and of the other."""
    bursts: int
    """Of the other."""


class Turns:
    """When the bursts under one identity passed from one of two states to the other.

    One sender that wanders, as by day and by night, stays long in each. Of two, one is soon interrupted.
    """

    def __init__(self, is_other: bool = False) -> None:
        self.times_s: list[float] = []
        self._is_other, self._bursts, self._first_s, self._last_s = is_other, 0, 0.0, 0.0
        self._stayed = False

    def add(self, is_other: bool, time_s: float, counts: bool) -> None:
        """A burst that is clearly of one state."""
        if is_other != self._is_other:
            stayed = self._bursts >= FEWEST_BURSTS and self._last_s - self._first_s > _SOON_S
            if counts and not (stayed and self._stayed):
                self.times_s = [*self.times_s[-7:], time_s]
            self._is_other, self._stayed, self._bursts, self._first_s = is_other, stayed, 0, time_s
        self._bursts, self._last_s = self._bursts + 1, time_s


def take_turns(turns_s: Sequence[float]) -> bool:
    """Whether one sender would hardly have changed its state at all these times."""
    soon = sum(turns_s[-1] - time_s < _SOON_S for time_s in turns_s)
    return min(_STEP_CHANCES[0] ** soon, _STEP_CHANCES[1] ** len(turns_s)) < 2 * FALSE_ALARM


def may_be_one(carriers: float, levels_db: float) -> bool:
    """Whether states that differ by so much may be one sender, which overloads the receiver in one of them."""
    return abs(carriers) < _LEAST_PPM and abs(levels_db) > _LEAST_DB


class Recent:
    """The latest bursts that claimed one identity, and the period at which its sensor reports, if it keeps to one."""

    def __init__(self) -> None:
        self.sightings: deque[Sighting] = deque(maxlen=max(_WINDOWS))
        self._period_s, self._reported_s, self._heard_s = 0.0, -math.inf, -math.inf
        self._quiet_s = 0.0

    def add(self, time_s: float, carrier: float, level_db: float, jitter: float) -> Split | None:
        """The two senders that this burst shows, if it does. `jitter` is the carrier's least scatter."""
        last = self.sightings[-1] if self.sightings else None
        self._quiet_s += max(time_s - self._heard_s - _REPEAT_S, 0) if last else 0
        is_repeat, self._heard_s = time_s - self._heard_s < _REPEAT_S, time_s
        moved = last and abs(carrier - last.carrier) >= _LEAST_PPM
        if last and is_repeat and not moved and (last.on_schedule or not self._is_due(time_s)):
            return None
        on_schedule = self._is_due(time_s) or bool(is_repeat and last and last.on_schedule)
        self.sightings.append(Sighting(time_s, carrier, level_db, on_schedule, self._quiet_s))
        if self._is_due(time_s):
            self._reported_s = time_s
        if time_s - self._reported_s >= _UNLOCK * self._period_s:
            self._find_period(time_s)
        recent = list(self.sightings)
        splits = (_by_carrier(recent, count, jitter) for count in _WINDOWS if moved)
        return next(filter(None, splits), None) or _by_schedule(recent, jitter)

    def _is_due(self, time_s: float) -> bool:
        if not self._period_s:
            return False
        waited_s = time_s - self._reported_s
        return _near(waited_s, max(round(waited_s / self._period_s), 1) * self._period_s)

    def _find_period(self, time_s: float) -> None:
        """One that the latest burst has kept with earlier ones. Without any, no burst is off schedule."""
        ages_s = [time_s - each.time_s for each in reversed(self.sightings) if time_s - each.time_s > 2 * _REPEAT_S]
        self._period_s, self._reported_s = next(filter(self._has_kept, ages_s[:_LOCK]), 0.0), time_s
        for number, each in enumerate(list(self.sightings)):
            periods = (time_s - each.time_s) / (self._period_s or math.inf)
            is_kept = not 0 < periods < _LOCK + 0.5 or _near(time_s - each.time_s, round(periods) * self._period_s)
            self.sightings[number] = each._replace(on_schedule=is_kept)

    def _has_kept(self, period_s: float) -> bool:
        """It must be silent for most of the time, too. One that chatters has a burst near any time that is asked."""
        last, report = self.sightings[-1], None
        for k in range(2, _LOCK + 1):
            if not (report := next((e for e in self.sightings if _near(last.time_s - e.time_s, k * period_s)), None)):
                break
        return bool(report and last.quiet_s - report.quiet_s > _LOCK * period_s / 2)


def _by_carrier(recent: list[Sighting], count: int, jitter: float) -> Split | None:
    earlier, window = recent[:-count], recent[-count:]
    ordered = sorted(each.carrier for each in window)
    gap, edge = max(
        ((high - low, high) for low, high in pairwise(ordered[FEWEST_BURSTS - 1 : 1 - FEWEST_BURSTS])), default=(0, 0)
    )
    if gap < _LEAST_PPM / 2:
        return None
    upper = [each.carrier >= edge for each in window]
    steps = [b.carrier - a.carrier for a, b in pairwise(earlier)]
    chance = _chance(window, upper, [each.carrier for each in window], _LEAST_PPM, steps, jitter)
    if chance * math.comb(len(window), sum(upper)) > FALSE_ALARM:
        return None
    # The first sender is the one that was alone before, or else the one where the model has it.
    alone = recent[: len(earlier) + upper.index(not upper[0])]
    was = statistics.median(each.carrier for each in alone) if len(alone) >= FEWEST_BURSTS else 0.0
    return _split("carrier", window, [is_upper != (was >= edge - gap / 2) for is_upper in upper])


def _by_schedule(recent: list[Sighting], jitter: float) -> Split | None:
    extra = [not each.on_schedule for each in recent]
    if sum(extra) < FEWEST_BURSTS or not any(extra[-2:]):
        return None
    by_level = _chance(recent, extra, [each.level_db for each in recent], _LEAST_DB)
    by_carrier = _chance(recent, extra, [each.carrier for each in recent], _LEAST_PPM, jitter=jitter)
    if min(by_level, by_carrier) * _OFF_SCHEDULE > FALSE_ALARM:
        return None
    return _split("schedule", recent, extra)


def _chance(
    window: list[Sighting],
    second: list[bool],
    values: list[float],
    least: float,
    steps: Sequence[float] = (),
    jitter: float = 0.0,
) -> float:
    """That one sender's `values` differ so between the bursts `second` and the others. `steps` are its earlier ones."""
    turns = [k for k in range(1, len(window)) if second[k] != second[k - 1]]
    counts = sum(second), len(second) - sum(second)
    if min(counts) < FEWEST_BURSTS or not take_turns([window[k].time_s for k in turns]):
        return 1.0
    # Neighbours are compared, and not means, so that drift counts for nothing.
    between = [(values[k] - values[k - 1]) * (1 if second[k] else -1) for k in turns]
    apart = abs(statistics.fmean(between))
    if not apart > max(least, 1.5 * math.dist(between, [statistics.fmean(between)] * len(turns)) / len(turns) ** 0.5):
        return 1.0
    groups = ([value for value, side in zip(values, second, strict=True) if side == which] for which in (False, True))
    within = [*steps, *(b - a for group in groups for a, b in pairwise(group))]
    prior, freedom = _PRIOR_BURSTS * bool(jitter), 2 / 3 * len(within)  # successive steps share a burst
    variance = (prior * jitter**2 + freedom * sum(step**2 for step in within) / len(within) / 2) / (prior + freedom)
    sigma = max(math.sqrt(variance), jitter / 2, 1e-3) * math.sqrt(1 / counts[0] + 1 / counts[1])
    return float(2 * stdtr(prior + freedom, -apart / sigma))


def _split(sign: Literal["carrier", "schedule"], window: list[Sighting], second: list[bool]) -> Split:
    latest = dict(zip(second, window, strict=True))
    return Split(sign, latest[False], latest[True], sum(second))


def _near(time_s: float, due_s: float) -> bool:
    return abs(time_s - due_s) < max(_TOLERANCE * due_s, _REPEAT_S / 4)
