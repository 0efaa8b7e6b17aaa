"""Provisional names for unknown transmitters that keep coming back."""

import math
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rffi.decisions.open_set import OpenSetClassifier
from rffi.dsp.arrays import Floats, Records
from rffi.errors import RffiError
from rffi.fingerprint.fitting import Fitter
from rffi.fingerprint.likelihood import compare, readings_of
from rffi.fingerprint.statistics import MEAN
from rffi.framing.bursts import KEPT_FRAMES, VALUE, Cuts, is_sound
from rffi.framing.measurements import CARRIER_PPM
from rffi.models.manifest import Manifest
from rffi.models.migration_of_statistics import named_cuts
from rffi.models.records import load_record

FORMAT = 1
MAX_NAMED = 64
BURSTS_FOR_A_NAME = 5

_SLOTS = 2 * MAX_NAMED
_KEPT_BURSTS = 24
_MEMORY_BURSTS = 50
_FITTED_AT = 2, BURSTS_FOR_A_NAME, _KEPT_BURSTS // 2, _KEPT_BURSTS
"""Bursts. A fit costs as much as finding several of them, and gains little until they have doubled."""
_LEARN_EVERY_S = 1.0
"""Later bursts only show a drift, so a stranger that floods the band has one taken this often."""
_MOST_AHEAD = 64
_TOLERANCE = 4.0
"""A network holds its own emitters together more tightly than it does strangers."""
_OF_THE_WAY = 0.03
"""A stranger's bursts also scatter by up to this share of their squared distance from the nearest known emitter."""
_FRINGE = 2.0
"""Bursts that are nearer than this to a named stranger, where 1 is a match, are not taken for a new one."""


class Stranger(Struct):
    """Raw cuts are what is kept, since an embedding means nothing to the next model."""

    name: str | None
    bursts: int
    cuts: Cuts


class Saved(Struct):
    format: int = FORMAT
    last_number: int = 0
    strangers: list[Stranger] = []


class Strangers:
    """Clusters unknown bursts as they come, in a fixed number of slots. Those least recently heard make room."""

    def __init__(self, saved: Saved | None = None) -> None:
        saved = saved or Saved()
        self.changes = 0
        """It grows whenever `saved` would differ in more than counts."""
        self._last_number = saved.last_number
        self._slots = dict(enumerate(saved.strangers[:_SLOTS]))
        self._heard = np.zeros(_SLOTS, np.int64)
        self._clock = self._changed_at = 0
        self._learnt = {slot: (stranger.bursts, -math.inf) for slot, stranger in self._slots.items()}
        """From how many bursts each has been learnt, and when last."""
        self._ahead: tuple[Cuts, int, Floats] | None = None
        """The distances of some of those bursts, from that row on."""

    @property
    def names(self) -> set[str]:
        return {stranger.name for stranger in self._slots.values() if stranger.name}

    def saved(self) -> Saved:
        named = [replace(self._slots[slot]) for slot in self._named()]
        return Saved(FORMAT, self._last_number, named)

    def rebase(self, open_set: OpenSetClassifier) -> None:
        """Place all strangers in the fingerprint of `open_set`'s model, and forget those that it knows."""
        self._open_set, manifest = open_set, open_set.manifest
        self._fitter, statistics = Fitter(manifest.profile, manifest.tuning), manifest.statistics
        self._least_spread = _TOLERANCE * float(np.median(statistics.spreads))
        self._table = statistics.take([0] * _SLOTS)
        """Each slot's stranger, as if it were an emitter of the model. But its carrier is as it is heard here."""
        for slot, stranger in list(self._slots.items()):
            if _fits(stranger, manifest):
                predictions = open_set.of_cuts(stranger.cuts)
                if predictions.accepted.mean() < 0.5:
                    self._place(slot, predictions.whitened.mean(axis=0))
                    continue
            self._free(slot)

    def hear(
        self, cuts: Cuts, row: int, whitened: Floats, may_be_new: bool, needs_name: bool = False
    ) -> tuple[str | None, int]:
        """Take burst `row` of `cuts`, which have these `whitened` embeddings.

        Returns its stranger's name, if it has one, and how many bursts that adds.
        """
        distances = self._distances_of(cuts, row, whitened)
        near = (distances < 1).nonzero()[0].tolist()
        self._clock += 1
        if not near:
            if not may_be_new or (not needs_name and self._nearest_named(distances) is not None):
                return None, 0
            slot = self._make_room()
            self._slots[slot], self._heard[slot] = Stranger(None, 1, _one(cuts, row)), self._clock
            self._learnt[slot] = 1, -math.inf
            self._place(slot, whitened[row])
            return self._give_name(slot) if needs_name else (None, 0)
        # A named stranger comes first, so that its outliers cannot found a second one.
        slot = min(near, key=lambda slot: (self._slots[slot].name is None, distances[slot]))
        stranger, self._heard[slot] = self._slots[slot], self._clock
        stranger.bursts += 1
        (count, learnt_s), time_s = self._learnt[slot], cuts.bursts["stream_s"][row]
        if count < _KEPT_BURSTS or abs(time_s - learnt_s) >= _LEARN_EVERY_S:
            self._learnt[slot] = count + 1, time_s
            self._learn(slot, cuts, row, whitened[row], count + 1)
        if stranger.name is None and (stranger.bursts >= BURSTS_FOR_A_NAME or needs_name):
            return self._give_name(slot)
        return stranger.name, 1

    def recognise(self, cuts: Cuts, row: int, whitened: Floats) -> str | None:
        """The name of the stranger that burst `row` is like, if any. Nothing is learnt from it."""
        distances = self._distances_of(cuts, row, whitened)
        names = (self._slots[slot].name for slot in sorted(np.flatnonzero(distances < 1), key=distances.item))
        return next(filter(None, names), None)

    def _learn(self, slot: int, cuts: Cuts, row: int, whitened: Floats, count: int) -> None:
        stranger, weight = self._slots[slot], 1 / min(count, _MEMORY_BURSTS)
        centre, carriers = self._table.means[slot], self._table.modes[slot, : self._table.starts[1], MEAN]
        centre += weight * (whitened - centre)
        apart_ppm = readings_of(cuts.bursts[row : row + 1], CARRIER_PPM, self._table.nominal_hz)[0, 0, VALUE] - carriers
        carriers += max(weight, 0.1) * apart_ppm[np.abs(apart_ppm).argmin()]
        self._ahead, self._changed_at = None, self._clock
        if count <= _KEPT_BURSTS or count % _MEMORY_BURSTS == 0:
            kept = Cuts.join([stranger.cuts, _one(cuts, row)])
            stranger.cuts = kept.select(np.arange(len(kept))[-_KEPT_BURSTS:])
            self.changes += stranger.name is not None
        if count in _FITTED_AT or count % _MEMORY_BURSTS == 0:
            self._place(slot, centre)

    def _give_name(self, slot: int) -> tuple[str | None, int]:
        stranger, named = self._slots[slot], self._named()
        (distances,) = self._distances(self._table.means[[slot]], stranger.cuts.bursts[-1:])
        if (twin := self._nearest_named(distances)) is not None:
            self._free(slot)
            return self._slots[twin].name, 1
        if len(named) >= MAX_NAMED:
            self._free(min(named, key=lambda other: self._heard[other]))
        while stranger.name is None or stranger.name in self._open_set.manifest.labels:
            self._last_number += 1
            stranger.name = f"unknown-{self._last_number}"
        self.changes += 1
        return stranger.name, stranger.bursts

    def _nearest_named(self, distances: Floats) -> int | None:
        """The slot of a named stranger on whose fringe these `distances` lie, if any."""
        return min((slot for slot in self._named() if distances[slot] < _FRINGE), key=distances.item, default=None)

    def _distances_of(self, cuts: Cuts, row: int, whitened: Floats) -> Floats:
        """The longer no stranger has changed, the more of the next bursts are compared along with this one."""
        if not (self._ahead and self._ahead[0] is cuts and 0 <= row - self._ahead[1] < len(self._ahead[2])):
            rows = slice(row, row + min(self._clock - self._changed_at + 1, _MOST_AHEAD))
            self._ahead = cuts, row, self._distances(whitened[rows], cuts.bursts[rows])
        return self._ahead[2][row - self._ahead[1]]  # type: ignore[no-any-return]

    def _distances(self, whitened: Floats, bursts: Records) -> Floats:
        """[bursts, slots]. Under 1 is a match."""
        distances, slots = np.full((len(bursts), _SLOTS), np.inf), np.fromiter(self._slots, int)
        misfits = compare(self._table, bursts, whitened, slots[None].repeat(len(bursts), axis=0)).misfits
        distances[:, slots] = misfits.sum(axis=0) / self._open_set.limit
        return distances

    def _place(self, slot: int, whitened: Floats) -> None:
        from_known = np.square(self._open_set.manifest.statistics.means - whitened).sum(axis=1).min()
        bursts = self._slots[slot].cuts.bursts
        own = self._fitter.emitter(bursts, np.tile(whitened, (len(bursts), 1)))
        own.spreads[0] = max(self._least_spread, _OF_THE_WAY * from_known)
        self._table, self._ahead, self._changed_at = self._table.with_emitters([slot], own), None, self._clock

    def _make_room(self) -> int:
        unnamed = np.delete(np.arange(_SLOTS), self._named())
        return int(unnamed[self._heard[unnamed].argmin()])

    def _free(self, slot: int) -> None:
        self.changes += bool(self._slots.pop(slot).name)
        self._heard[slot], self._ahead = 0, None

    def _named(self) -> list[int]:
        return sorted(slot for slot, stranger in self._slots.items() if stranger.name)


def _fits(stranger: Stranger, manifest: Manifest) -> bool:
    return is_sound(stranger.cuts, manifest.profile.cut_samples(manifest.tuning.rate_hz)) and len(stranger.cuts) > 0


def _one(cuts: Cuts, row: int) -> Cuts:
    return cuts.select(np.array([row])).thinned(KEPT_FRAMES)


def load_strangers(path: Path, rate_hz: float) -> Saved:
    """What a receiver with a model at `rate_hz` saved at `path`, or nothing if it has saved none."""
    saved = load_record(path, Saved, FORMAT) or Saved()
    for stranger in saved.strangers:
        stranger.cuts = named_cuts(stranger.cuts, rate_hz)
    return saved


def cuts_of(name: str, path: Path, manifest: Manifest) -> Cuts:
    """The raw cuts that a receiver kept of the stranger `name`, for a model like that of `manifest`."""
    saved = load_strangers(path, manifest.tuning.rate_hz)
    strangers = {entry.name: entry.cuts for entry in saved.strangers if _fits(entry, manifest)}
    if name not in strangers:
        raise RffiError(
            f"{name}: no such stranger. This receiver has saved {', '.join(map(str, strangers)) or 'none'}."
        )
    return strangers[name]
