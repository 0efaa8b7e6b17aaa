"""Claim against fingerprint: does a burst fit the emitter whose identity it carries, or could it have become so?"""

import math
from itertools import repeat
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rffi.decisions.open_set import OpenSetClassifier
from rffi.decisions.predictions import REASONS, UNKNOWN, Predictions, corrected_bursts, why_not
from rffi.dsp.arrays import Floats, Indices, Records
from rffi.fingerprint.explanation import Comparison, explain
from rffi.fingerprint.likelihood import IMPOSSIBLE_CARRIER, SIGNALLING, carrier_misfit, misfits, nearest_modes
from rffi.fingerprint.statistics import BURST, DAY, MEAN, MOST, Statistics
from rffi.framing.bursts import ERROR, VALUE, WEIGHT

CONFIRMED, MISMATCH, UNVERIFIED = "confirmed", "mismatch", "unverified"
VERDICTS = CONFIRMED, MISMATCH, UNVERIFIED

_SURE = 0.99
"""The confidence in another emitter at which a burst is not given the name that it claims, though it would fit."""


class Moves(Struct):
    """How far a sender is from its model, in all but its carrier."""

    quantities: np.ndarray
    embedding: np.ndarray

    def applied_to(self, statistics: Statistics) -> Statistics:
        return replace(statistics.moved(self.quantities), means=statistics.means + self.embedding)


class Batch(NamedTuple):
    statistics: Statistics
    limit: float
    bursts: Records
    """As the training receiver would have measured them."""
    whitened: Floats


class Claim(NamedTuple):
    """One burst, beside the emitter that it claims to be. Carriers are in ppm from the model's."""

    batch: Batch
    row: int
    emitter: int
    carrier: float
    error: float
    burst_sigma: float
    day_sigma: float
    most: float
    level_db: float
    rest: float
    """The misfit of all but the carrier."""
    rival: float
    """The misfit with another emitter that surely fits it better, or else infinity."""

    def misfit(
        self, carrier: float = 0.0, day: float = 1.0, moves: Moves | None = None, or_model: bool = True
    ) -> float:
        """With the emitter at `carrier` and with `moves`, allowing the share `day` of its variance between days.

        `or_model` leaves out the moves if it fits better without them.
        """
        variance = self.burst_sigma**2 + day * self.day_sigma**2 + self.error**2
        moved = self._rest(moves.applied_to(self.batch.statistics)) if moves else self.rest
        rest = min(self.rest, moved) if or_model else moved
        return rest + carrier_misfit((self.carrier - carrier) ** 2 / variance)

    def distances(self, carrier: float, moves: Moves | None) -> Floats:
        """[1, parts], in limits: from the emitter at `carrier` and with `moves`."""
        statistics = moves.applied_to(self.batch.statistics) if moves else self.batch.statistics
        return self._misfits(statistics.retuned(carrier * statistics.nominal_hz / 1e6)) / self.batch.limit

    def fits(self, misfit: float) -> bool:
        return misfit <= min(self.batch.limit, self.rival)

    def why_not(self, *carriers: float) -> str:
        """The reason for not naming it, if the emitter is at one of `carriers`. `unknown` refutes the claim."""
        beyond = max(min(abs(self.carrier - carrier) for carrier in carriers) - self.most, 0)
        carrier = carrier_misfit(beyond**2 / (self.burst_sigma**2 + self.error**2))
        statistics, burst = self.batch.statistics, self._burst
        possible = carrier <= IMPOSSIBLE_CARRIER and carrier + self._rest(statistics, changed=True) <= self.batch.limit
        return str(REASONS[why_not(statistics, burst, np.array([self.emitter]), np.array([possible]))[0]])

    def moves(self) -> Moves:
        """Those of its sender, as far as this burst shows them."""
        statistics = self.batch.statistics
        numbers, (readings,), (modes,) = nearest_modes(statistics, self._burst, np.array([self.emitter]))
        weights = readings[:, WEIGHT] * (numbers > 0)
        sums = np.bincount(numbers, weights * (readings[:, VALUE] - modes[:, MEAN]), len(statistics.quantities))
        shifts = sums / np.maximum(np.bincount(numbers, weights, len(sums)), 1)
        return Moves(shifts, self.batch.whitened[self.row] - statistics.means[self.emitter])

    def explanation(self) -> list[Comparison]:
        return explain(self.batch.statistics, self._burst, self.batch.whitened[[self.row]], self.emitter)

    @property
    def _burst(self) -> Records:
        return self.batch.bursts[self.row : self.row + 1]

    def _misfits(self, statistics: Statistics, changed: bool = False) -> Floats:
        whitened = self.batch.whitened[[self.row]]
        return misfits(statistics, self._burst, whitened, np.array([self.emitter]), changed=changed)

    def _rest(self, statistics: Statistics, changed: bool = False) -> float:
        return float(self._misfits(statistics, changed)[0, SIGNALLING:].sum())


def claims_of(open_set: OpenSetClassifier, bursts: Records, predictions: Predictions) -> list[Claim | None]:
    """For each burst that carries the identity of an emitter."""
    if not (open_set.manifest.rejects and (bursts["claimed"] != b"").any()):  # what cannot reject cannot confirm
        return [None] * len(bursts)
    return compared(open_set, bursts, predictions, open_set.manifest.claimed_classes(bursts))


def compared(
    open_set: OpenSetClassifier, bursts: Records, predictions: Predictions, classes: Indices
) -> list[Claim | None]:
    """Each of `bursts` beside its emitter in `classes`. It is None for -1, and where noise could hide anything."""
    statistics, own = open_set.manifest.statistics, np.maximum(classes, 0)
    batch = Batch(statistics, open_set.limit, corrected_bursts(open_set.manifest, bursts), predictions.whitened)
    _, readings, modes = nearest_modes(statistics, batch.bursts, own)
    readings, modes = readings[:, 0], modes[:, 0]
    rests = misfits(statistics, batch.bursts, batch.whitened, own)[:, SIGNALLING:].sum(axis=1)
    rivals = predictions.accepted & (predictions.nearest != classes) & (predictions.confidence >= _SURE)
    usable = (classes >= 0) & np.isfinite(rests) & (predictions.accepted | (predictions.distance > 1))
    columns = (
        np.arange(len(bursts)),
        classes,
        statistics.quantities[0].weight * (readings[:, VALUE] - modes[:, MEAN]),
        readings[:, ERROR],
        modes[:, BURST],
        statistics.modes[own, 0, DAY],
        modes[:, MOST],
        np.nan_to_num(bursts["snr_db"]),
        rests,
        np.where(rivals, predictions.distance * batch.limit, math.inf),
    )
    claims = map(Claim, repeat(batch), *(column.tolist() for column in columns))
    return [claim if is_usable else None for claim, is_usable in zip(claims, usable.tolist(), strict=True)]


def verdicts(open_set: OpenSetClassifier, bursts: Records, predictions: Predictions) -> list[str | None]:
    """The verdict on each burst's claim by the model alone, as when nothing has been heard for a long time."""
    given: list[str | None] = [UNVERIFIED if text else None for text in bursts["claimed"].tolist()]
    for claim in filter(None, claims_of(open_set, bursts, predictions)):
        if claim.fits(claim.misfit()):
            given[claim.row] = CONFIRMED
        elif claim.why_not(0.0) == REASONS[UNKNOWN]:
            given[claim.row] = MISMATCH
    return given
