"""Which group is which emitter, and how sure that is. Evidence is a log-likelihood ratio against "a stranger"."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment

from rffi.dsp.arrays import Floats, Indices, Records
from rffi.models.modes import plain_misfits
from rffi.models.statistics import Statistics
from rffi_adaptation.auto.clustering import squared_distances

STRANGER, UNSURE = -1, -2
FREE = -3
"""Of a burst or a group: no anchor says whose it is."""

_WORTH_A_NAME = 1.0
_SURE = 3.0
"""How much better a name must fit than any other."""
_ANCHOR = 10.0
_MOST_SHIFTS = 300
_OTHER_MAKE = 0.01
"""The likelihood of a stranger's signalling, against that of a perfect fit."""
_STEADINESS = (1.0, 0.4)
"""The medians of many bursts may agree better than single bursts do."""
_LOG_SIGMA = 0.9
"""How much the squared distances from the right emitter, and those from wrong ones, vary among themselves."""


@dataclass(frozen=True)
class Match:
    names: Indices
    """For each group, its emitter's number, or `STRANGER`. No emitter has two groups."""
    evidence: float
    table: Floats
    """The evidence for each [group, emitter]."""

    def sure_names(self) -> Indices:
        """`names`, with `UNSURE` wherever another emitter, or another group, would do nearly as well."""
        names, total = self.names.copy(), _assign(self.table)[1]
        for group in np.flatnonzero(self.names >= 0):
            without = self.table.copy()
            without[group, self.names[group]] = -np.inf
            rivals, rival_total = _assign(without)
            if total - rival_total < _SURE and (rivals[group] >= 0 or self.names[group] in rivals):
                names[group] = UNSURE
        names[(names == STRANGER) & (self.table.max(axis=1) > -_SURE)] = UNSURE  # perhaps a second group of an emitter
        return names

    def contradicts(self, other: "Match") -> bool:
        return bool(((other.names >= 0) & (other.names != self.names)).sum() > (other.names >= 0).sum() / 2)


class Matcher:
    """For groups at `offsets_hz`, as measured here. `anchors` gives each a name, `STRANGER` or `FREE`.

    `bursts` holds a few of each group.
    """

    def __init__(self, statistics: Statistics, offsets_hz: Floats, anchors: Indices, bursts: list[Records]) -> None:
        self._statistics, self._anchors = statistics, anchors
        self._apart_hz = offsets_hz[:, None] - statistics.offsets_hz
        self._sigmas_hz = statistics.drifts_hz
        self._signalling = np.array([_signalling_evidence(statistics, group) for group in bursts])
        self._scatter_hz = max(float(statistics.offsets_hz.std()), 4 * statistics.drift_hz)
        between = squared_distances(statistics.means, statistics.means)[np.triu_indices(len(statistics.means), 1)]
        least = float(np.median(statistics.spreads)) / 2
        self._unrelated = max(float(np.median(between)), least) if len(between) else 100 * least
        self._residuals = np.geomspace(least, self._unrelated, 12)

    def likely_shifts_hz(self, count: int) -> list[float]:
        """No shift, and up to `count` others at which most carriers line up with an emitter's."""
        shifts_hz = self._apart_hz.ravel()
        if len(shifts_hz) > _MOST_SHIFTS:  # then try only those that most other pairs agree with, one to a bin
            bins = np.rint(2 * shifts_hz / self._statistics.drift_hz)
            _, firsts, counts = np.unique(bins, return_index=True, return_counts=True)
            shifts_hz = shifts_hz[firsts[np.argsort(counts)[-_MOST_SHIFTS:]]]
        support = [np.maximum(self._anchored(self._carrier(hz)).max(axis=1), 0).sum() for hz in shifts_hz]
        chosen = [0.0]
        for hz in shifts_hz[np.argsort(support)[::-1]]:
            if len(chosen) <= count and np.abs(hz - np.array(chosen)).min() > 2 * self._statistics.drift_hz:
                chosen.append(float(hz))
        return chosen

    def shift_hz(self, match: Match, near_hz: float) -> float:
        """The shift that the named groups agree on."""
        groups = np.flatnonzero(match.names >= 0)
        if not len(groups):
            return near_hz
        left_hz = self._apart_hz[groups, match.names[groups]] - near_hz
        sigmas_hz = self._statistics.offset_sigmas_hz[match.names[groups]]
        weights = 1 / (np.square(sigmas_hz) + np.square(left_hz - np.median(left_hz)))
        return near_hz + float(np.average(left_hz, weights=weights))

    def match(self, centres: Floats, shift_hz: float) -> Match:
        """For groups whose embeddings, once corrected by `shift_hz` and perhaps more, lie round `centres`.

        How close the right emitter should be is fitted too. Where the shape says nothing, only carriers count.
        """
        log_distances, matches = np.log(squared_distances(centres, self._statistics.means)), []
        for carrier, residual in product([self._carrier(shift_hz, scale) for scale in _STEADINESS], self._residuals):
            logs = np.maximum(log_distances, math.log(residual))
            unlike_others = np.square(np.minimum(logs - math.log(self._unrelated), 0))
            table = self._anchored(
                carrier + (unlike_others - np.square(logs - math.log(residual))) / (2 * _LOG_SIGMA**2)
            )
            names, _ = _assign(table)
            named = np.flatnonzero(names >= 0)
            # With a free shift and a choice of names, some would fit by chance.
            pairings = math.perm(table.shape[1], len(named)) * math.comb(len(table), len(named))
            chance = math.log(pairings) + math.log(self._scatter_hz / self._statistics.drift_hz)
            matches.append(Match(names, float(table[named, names[named]].sum()) - chance, table))
        return max(matches, key=lambda match: match.evidence)

    def _carrier(self, shift_hz: float, scale: float = 1.0) -> Floats:
        """The evidence of the carrier, and that of signalling, which no receiver alters."""
        sigmas = (self._apart_hz - shift_hz) / (scale * self._sigmas_hz)
        return (
            self._signalling
            + np.log(self._scatter_hz / (scale * self._sigmas_hz))
            - 3 * np.log1p(np.square(sigmas) / 5)
        )

    def _anchored(self, table: Floats) -> Floats:
        own = self._anchors[:, None] == np.arange(table.shape[1])
        return np.where(
            own, np.maximum(table + _ANCHOR, _SURE + 2), np.where(self._anchors[:, None] == FREE, table, -np.inf)
        )


def _signalling_evidence(statistics: Statistics, bursts: Records) -> Floats:
    """That the group of `bursts` is each emitter. A good fit says the less, the more emitters fit as well."""
    if statistics.modes is None:
        return np.zeros(len(statistics.means))
    fits = np.exp(np.median(plain_misfits(bursts["features"], statistics.modes)[0], axis=0) / -2) + 1e-30
    return np.log(fits / (fits.mean() + _OTHER_MAKE))


def _assign(table: Floats) -> tuple[Indices, float]:
    gains = np.maximum(table - _WORTH_A_NAME, 0)
    groups, emitters = linear_sum_assignment(gains, maximize=True)
    names = np.full(len(table), STRANGER)
    names[groups] = np.where(gains[groups, emitters] > 0, emitters, STRANGER)
    return names, float(gains[groups, emitters].sum())
