"""The Recording Source block."""

from pathlib import Path

import numpy as np

from rffi.recordings.hints import Hints
from rffi.recordings.opening import open_recording
from rffi.recordings.recording import FLAT_OUT_SAMPLES, Recording
from rffi_blocks.base import DONE, Block
from rffi_blocks.tags import Mark, add_mark


class RecordingSource(Block):
    """Plays SigMF, WAV or raw IQ once, as fast as it is taken.

    Output: complex samples. Each segment is tagged as a USRP would tag it, and the last sample as the end.

    Parameters: `recording` is a path. The next three fill in what it does not say. `channel` picks one.
    """

    def __init__(
        self,
        recording: str | Path | Recording,
        sample_format: str | None = None,
        rate_hz: float | None = None,
        frequency_hz: float | None = None,
        channel: int | None = None,
    ) -> None:
        super().__init__("rffi_recording_source", None, np.complex64)
        hints = Hints(sample_format or None, rate_hz or None, frequency_hz or None, channel=channel)
        self.recording = recording if isinstance(recording, Recording) else open_recording(recording, hints)
        self._index = self._done = 0

    def step(self, *ports: np.ndarray) -> int:
        segments = self.recording.segments
        if self._index == len(segments):
            return DONE
        segment = segments[self._index]
        count = len(self.recording.read(segment, self._done, ports[0][:FLAT_OUT_SAMPLES]))
        if self._done == 0 and not segment.continues:
            add_mark(self, 0, Mark(segment.tuning.rate_hz, segment.tuning.frequency_hz, segment.time_ns, segment=True))
        self._done += count
        if self.recording.is_over(segment, self._done):
            self._index, self._done = self._index + 1, 0
        if self._index == len(segments):
            add_mark(self, count - 1, Mark(end=True))
        return count
