"""Output that cannot hold a radio up."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from rffi.errors import DISK_FULL

MAX_EVENTS = 50_000


class BackgroundWriter:
    """Hands batches of events to `write` in a thread of its own, and adds those that do not fit to `counts`."""

    def __init__(self, write: Callable[[Sequence[Any]], None], counts: Counter[str]) -> None:
        self._write, self._counts = write, counts
        self._batches: queue.SimpleQueue[Sequence[Any] | None] = queue.SimpleQueue()
        self._lock, self._waiting = threading.Lock(), 0
        counts["output_dropped"] += 0
        self._thread = threading.Thread(target=self._run, name="rffi-output", daemon=True)
        self._thread.start()

    def __call__(self, events: Sequence[Any]) -> None:
        with self._lock:
            if self._waiting >= MAX_EVENTS:
                self._counts["output_dropped"] += len(events)
                return
            self._waiting += len(events)
        self._batches.put(events)

    def close(self, timeout_s: float) -> bool:
        """Write what is waiting. Returns False, and counts the rest as dropped, if the reader is still not reading."""
        self._batches.put(None)
        self._thread.join(timeout_s)
        with self._lock:
            self._counts["output_dropped"] += self._waiting
        return not self._thread.is_alive()

    def _run(self) -> None:
        while (events := self._batches.get()) is not None:
            dropped = 0
            try:
                self._write(events)
            except OSError as error:
                if error.errno not in DISK_FULL:
                    raise
                dropped = len(events)
            with self._lock:
                self._waiting -= len(events)
                self._counts["output_dropped"] += dropped
