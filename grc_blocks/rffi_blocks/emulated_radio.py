"""The Emulated Radio block."""

import time
from collections import deque
from pathlib import Path

import numpy as np

from rffi.recordings.recording import CHUNK_SAMPLES, Recording
from rffi_blocks.base.block import DONE
from rffi_blocks.recording_source import RecordingSource
from rffi_blocks.stream.pacing import pace_s
from rffi_blocks.stream.tags import StreamTag, add_tag


class EmulatedRadio(RecordingSource):
    """Plays a recording as a USRP would deliver it: paced, and losing samples when it is not read in time.

    Output: complex samples, with `rx_time`, `rx_rate` and `rx_freq` at the start, and after each retune
    and overflow. `lost_samples` counts what overflowed. A recording's gaps take no time to play, but are tagged.

    Parameters: as for the Recording Source. `repeat` starts the recording again at its end. `speed` is
    stream time per second. The radio overflows when it is more than `buffer_s` ahead of its reader.
    """

    def __init__(
        self,
        recording: str | Path | Recording,
        sample_format: str | None = None,
        rate_hz: float | None = None,
        frequency_hz: float | None = None,
        repeat: bool = True,
        speed: float = 1.0,
        buffer_s: float = 0.1,
        channel: int | None = None,
    ) -> None:
        super().__init__(recording, sample_format, rate_hz, frequency_hz, channel)
        self.lost_samples = 0
        self.closing_s = 0.0
        """Of its reader's detector. It sets the length of a packet, as it does for a USRP."""
        self._repeat, self._speed, self._buffer_s = repeat, speed, buffer_s
        self._gap_s = 0.0  # of the recording, since the last packet
        self._taken = 0  # delivered or lost
        self._injected: deque[int] = deque()
        self._tags_due = True
        self._started_s: float | None = None
        self._epoch_ns = 0

    def start(self) -> bool:
        self._tags_due = True  # what the buffers held is lost when a flowgraph is stopped or locked
        return super().start()

    def overflow(self, samples: int) -> None:
        """Lose `samples` before the next packet, as if the host had been late. Any thread may call it."""
        self._injected.append(samples)

    def step(self, *ports: np.ndarray) -> int:
        rate_hz = self._tuning.rate_hz
        if self._started_s is None:
            self._started_s, self._epoch_ns = time.monotonic(), time.time_ns()
        # A source that returns nothing is put to sleep for 250 ms, so it waits for a packet itself.
        per_s = rate_hz * self._speed
        packet_s = pace_s(per_s, self.closing_s / self._speed)
        time.sleep(max(self._started_s + self._taken / per_s + packet_s - time.monotonic(), 0))
        waiting = max(int((time.monotonic() - self._started_s) * per_s) - self._taken, 1)
        lost = sum(self._injected.popleft() for _ in range(len(self._injected)))
        if waiting > (self._buffer_s + packet_s) * per_s + 1:
            lost += waiting - 1
            waiting = 1
        if lost:
            self.lost_samples += lost
            self._advance(lost)
            self._tags_due = True
        if self._index == len(self.recording.segments):
            return DONE

        segment = self.recording.segments[self._index]
        count = len(self.recording.read(segment, self._done, ports[0][: min(waiting, CHUNK_SAMPLES)]))
        tuning = self._tuning_of(segment)
        if self._tags_due or self._gap_s or tuning != self._tuning:
            time_ns = self._epoch_ns + round(self._taken / rate_hz * 1e9)
            add_tag(
                self, 0, StreamTag(tuning.rate_hz, tuning.frequency_hz, time_ns, speed=self._speed, gap_s=self._gap_s)
            )
            if tuning.rate_hz != rate_hz:
                self._started_s, self._epoch_ns, self._taken = self._started_s + self._taken / per_s, time_ns, 0
            self._tuning, self._tags_due, self._gap_s = tuning, False, 0.0
        self._advance(count)
        if self._index == len(self.recording.segments):
            add_tag(self, count - 1, StreamTag(end=True))
        return count

    def _advance(self, count: int) -> None:
        segments = self.recording.segments
        self._taken += count
        self._done += count % self.recording.sample_count if self._repeat else count
        while self._index < len(segments) and self._done >= segments[self._index].count:
            self._done -= segments[self._index].count
            self._index = (self._index + 1) % len(segments) if self._repeat else self._index + 1
            self._gap_s += segments[self._index % len(segments)].gap_s
