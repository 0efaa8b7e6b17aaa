"""Batches on their way to the later stages: gathered while bursts are few, and shed when they are too many."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from rffi.errors import RffiError
from rffi.framing.bursts import Framed

_GATHERED_FRAMES = 256
_TICK_S = 0.2
"""How often the later stages hear of a silent band."""


class Gatherer:
    """Joins small batches, because each costs the later stages about a millisecond, however little it holds."""

    def __init__(self) -> None:
        self._held: list[Framed] = []
        self._frames, self._tick_s = 0, time.monotonic() + _TICK_S

    def __bool__(self) -> bool:
        return bool(self._held)

    def add(self, batch: Framed) -> None:
        self._held.append(batch)
        self._frames += len(batch.cuts.samples)

    def is_due(self, flat_out: bool = False) -> bool:
        """Bursts are due at once, unless they come from a file that is read `flat_out`."""
        return self._frames >= (_GATHERED_FRAMES if flat_out else 1) or time.monotonic() > self._tick_s

    def take(self) -> Framed:
        batch, self._held = Framed.join(self._held), []
        self._frames, self._tick_s = 0, time.monotonic() + _TICK_S
        return batch


def gathered(batches: Iterable[Framed]) -> Iterator[Framed]:
    """The `batches` of a file that is read flat out, in fewer and larger ones."""
    gatherer = Gatherer()
    try:
        for batch in batches:
            gatherer.add(batch)
            if gatherer.is_due(flat_out=True) or batch.progress.end:
                yield gatherer.take()
    except RffiError:  # the bursts before a file's fault still count
        if gatherer:
            yield gatherer.take()
        raise


def shed(batch: Framed, room_bytes: int, rng: np.random.Generator) -> None:
    """Keep the share of the bursts that fits, chosen at random so that no emitter is favoured, and count the rest."""
    cuts = batch.cuts
    size = cuts.samples.nbytes + cuts.bursts.nbytes
    if size > room_bytes:
        kept = rng.permutation(len(cuts)) < len(cuts) * room_bytes // size
        batch.progress.skipped["overload"] = int((~kept).sum())
        batch.cuts = cuts.select(kept)
