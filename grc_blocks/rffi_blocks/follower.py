"""Following a stream's tags: where it breaks, what was lost there, and what time it is."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rffi.arrays import Samples
from rffi.tuning import Tuning
from rffi_blocks.decimation import StaleTags
from rffi_blocks.tags import Mark, read_marks

log = logging.getLogger(__name__)

_LONGEST_BACKLOG_S = 10.0
"""A radio cannot lose more than the time that it was waited for, plus what buffers hide. More is a clock being set."""
_HOST_TOLERANCE_NS = 500_000_000


@dataclass
class Break:
    """The next sample does not continue the last."""

    lost_samples: int = 0
    segment: bool = False
    end: bool = False


@dataclass
class Run:
    """Samples without a break. They are valid until the block's work returns."""

    samples: Samples
    settling: bool = False


class Follower:
    """`tuning` and `time_ns` always describe the next sample.

    Live, `settle_s` after a retune is marked as settling, and a stream without `rx_time` gets the host's time.
    """

    def __init__(
        self, tuning: Tuning, live: bool = False, settle_s: float = 0.0, stale: StaleTags | None = None
    ) -> None:
        self.tuning, self._correct = tuning, stale or StaleTags()
        self.position = self.clock_jumps = 0
        self.host_timed = False
        self._live, self._settle_s, self._settled_at = live, settle_s if live else 0.0, 0
        self._exact_rate_hz, self._speed = tuning.rate_hz, 1.0
        self._anchor: tuple[int, int] | None = None  # a position and its time
        self._heard_s = time.monotonic()

    @property
    def time_ns(self) -> int | None:
        if self._anchor is None:
            return None
        position, time_ns = self._anchor
        return time_ns + round((self.position - position) / self._exact_rate_hz * 1e9)

    def read(self, block: Any, items: Samples, most: int) -> Iterator[Break | Run]:
        """The first `most` of `items`, which wait at the input of `block`."""
        samples, first, done = items[:most], block.nitems_read(0), 0
        marks = read_marks(block.get_tags_in_window(0, 0, len(samples)))
        for position, mark in ({first: Mark()} | marks).items():
            yield from self._runs(samples[done : position - first])
            done = position - first
            gap = self._follow(mark)
            if self._live and not mark.end and self._follow_host(len(items) - done):
                gap = gap or Break()
            if gap:
                yield gap
        yield from self._runs(samples[done:])

    def _runs(self, samples: Samples) -> Iterator[Run]:
        unsettled = max(self._settled_at - self.position, 0)
        for run in (Run(samples[:unsettled], settling=True), Run(samples[unsettled:])):
            if len(run.samples):
                yield run
                self.position += len(run.samples)
                self._heard_s = time.monotonic()

    def _follow(self, mark: Mark) -> Break | None:
        if mark == Mark():
            return None
        mark = self._correct(mark)
        tuning, due_ns = mark.tuning_after(self.tuning), self.time_ns
        self._speed = mark.speed or self._speed
        broken, lost = mark.end or mark.segment or tuning != self.tuning, 0
        if mark.time_ns is not None:
            if due_ns is None or self.host_timed or mark.segment:
                broken = True
            elif late := round((mark.time_ns - due_ns) * self._exact_rate_hz / 1e9):
                broken, lost = True, self._lost(late)
            due_ns, self.host_timed = mark.time_ns, False
        if tuning != self.tuning and self.position:
            self._settled_at = self.position + round(self._settle_s * tuning.rate_hz)
        self.tuning, self._exact_rate_hz = tuning, mark.rate_hz or self._exact_rate_hz
        self._anchor = None if due_ns is None else (self.position, due_ns)
        # A recording that follows another has its first sample where the other has its end.
        return Break(lost, mark.segment, mark.end and not mark.segment) if broken else None

    def _lost(self, late: int) -> int:
        late_s = late / self._exact_rate_hz
        if 0 < late_s <= (time.monotonic() - self._heard_s + _LONGEST_BACKLOG_S) * max(self._speed, 1):
            return late
        self.clock_jumps += 1
        if self.clock_jumps.bit_count() == 1:  # ever more rarely
            log.warning("The radio's clock jumped by %+.6f s (jump %d). That is no loss.", late_s, self.clock_jumps)
        return 0

    def _follow_host(self, waiting: int) -> bool:
        """Keep a stream that has no clock near the host's. Returns whether it had no time at all until now."""
        due_ns = self.time_ns
        if due_ns is None or self.host_timed:
            host_ns = time.time_ns() - round(waiting / self._exact_rate_hz * 1e9)
            if due_ns is None or abs(host_ns - due_ns) > _HOST_TOLERANCE_NS:
                self._anchor, self.host_timed = (self.position, host_ns), True
        return due_ns is None
