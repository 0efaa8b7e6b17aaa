"""The latest samples of a stream."""

from collections import deque
from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Samples
from rffi.dsp.tuning import Tuning


class Excerpt(NamedTuple):
    start: int
    samples: Samples
    tuning: Tuning


class Ring:
    """The last `capacity` samples, by their position in the stream.

    One thread appends and never waits. Another may cut at the same time, and learns if it came too late.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.end = capacity, 0
        self._samples = np.empty(capacity, np.complex64)
        self._overwritten = 0  # moves before the samples are written, and `end` after
        self._breaks: deque[tuple[int, Tuning]] = deque()

    def append(self, samples: Samples, tuning: Tuning, broken: bool = False) -> None:
        """`broken` says that `samples` do not continue the last."""
        if broken or not self._breaks:
            self._breaks.append((self.end, tuning))
        end, kept = self.end + len(samples), samples[-self.capacity :]
        self._overwritten = max(end - self.capacity, 0)
        while len(self._breaks) > 1 and self._breaks[1][0] <= self._overwritten:
            self._breaks.popleft()
        head, tail = self._parts(end - len(kept), end)
        head[:], tail[:] = kept[: len(head)], kept[len(head) :]
        self.end = end

    def cut(self, start: int, stop: int, margin: int) -> Excerpt | None:
        """A copy from `start` to `stop`, with as much of `margin` on each side as no break is in. None if gone."""
        end, breaks = self.end, self._breaks.copy()
        before = [entry for entry in breaks if entry[0] <= start]
        if not before or stop > end:
            return None
        first = max(start - margin, before[-1][0])
        last = min(stop + margin, end, *(position for position, _ in breaks if position > start))
        if first < self._overwritten:
            return None
        samples = np.concatenate(self._parts(first, last))
        return Excerpt(first, samples, before[-1][1]) if first >= self._overwritten else None

    def _parts(self, start: int, stop: int) -> tuple[Samples, Samples]:
        head = self._samples[start % self.capacity :][: stop - start]
        return head, self._samples[: stop - start - len(head)]
