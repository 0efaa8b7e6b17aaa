import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rffi.errors import RecordingError
from rffi.framing.backlog import gathered, shed
from rffi.framing.bursts import Cuts, Framed, Progress
from rffi.system.ahead import ahead


def batch_of(first, count, end=False):
    cuts = Cuts.of_frames(np.ones((count, 4), np.complex64))
    cuts.bursts["start"] = first + np.arange(count)
    return Framed(cuts, Progress(samples=10, skipped={"too_weak": 1}, end=end))


@given(counts=st.lists(st.integers(0, 400), min_size=1, max_size=12))
def test_gathering_keeps_every_burst_in_order_and_every_count(counts):
    firsts = np.cumsum(counts) - counts
    batches = [batch_of(firsts[k], count, end=k == len(counts) - 1) for k, count in enumerate(counts)]
    whole = Framed.join(list(gathered(batches)))
    assert whole.cuts.bursts["start"].tolist() == list(range(sum(counts)))
    assert whole.progress == Progress(samples=10 * len(counts), skipped={"too_weak": len(counts)}, end=True)


def test_bursts_gathered_before_a_fault_are_handed_on_first():
    def batches():
        yield batch_of(0, 3)
        raise RecordingError("shrank")

    seen = []
    with pytest.raises(RecordingError, match="shrank"):
        seen.extend(gathered(batches()))
    assert [len(batch.cuts) for batch in seen] == [3]


@given(count=st.integers(0, 300), room_bytes=st.integers(0, 30_000))
def test_shedding_fits_the_room_and_counts_the_rest(count, room_bytes):
    batch = batch_of(0, count)
    shed(batch, room_bytes, np.random.default_rng(0))
    each_bytes = batch.cuts.bursts.itemsize + 4 * 8
    assert len(batch.cuts) == min(count, room_bytes // each_bytes)
    assert len(batch.cuts) + batch.progress.skipped.get("overload", 0) == count


def test_failure_ahead_is_raised_after_what_came_before_it():
    def items():
        yield from (1, 2)
        raise OSError("gone")

    seen = []
    with pytest.raises(OSError, match="gone"):
        seen.extend(ahead(items()))
    assert seen == [1, 2]


def test_reader_that_stops_early_ends_the_thread_one_item_ahead():
    source, before = iter(range(10)), set(threading.enumerate())
    items = ahead(source)
    assert next(items) == 0
    (thread,) = set(threading.enumerate()) - before
    items.close()
    thread.join()
    assert next(source) == 2
