"""The Recording Source block."""

from pathlib import Path

import numpy as np

from rffi.dsp.tuning import Tuning
from rffi.recordings.hints import Hints
from rffi.recordings.opening import open_recording
from rffi.recordings.recording import FLAT_OUT_SAMPLES, Recording, Segment
from rffi_blocks.base.block import DONE, Block
from rffi_blocks.stream.tag_reader import checked_hz
from rffi_blocks.stream.tags import StreamTag, add_tag


class RecordingSource(Block):
    """Plays SigMF, WAV or raw IQ once, as fast as it is taken.

    Output: complex samples. Each segment is tagged as a USRP would tag it, and the last sample as the end.

    Parameters: `recording` is a path. The next three fill in what it does not say. `channel` picks one.
    `set_rate_hz` and `set_frequency_hz` change what the samples from then on are tagged as, and 0 changes it back.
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
        self._set_rate_hz: float | None = None
        self._set_frequency_hz: float | None = None
        self._tuning = self.recording.segments[0].tuning

    def set_rate_hz(self, rate_hz: float | None) -> None:
        self._set_rate_hz = checked_hz("sample rate", rate_hz)

    def set_frequency_hz(self, frequency_hz: float | None) -> None:
        self._set_frequency_hz = checked_hz("frequency", frequency_hz)

    def _tuning_of(self, segment: Segment) -> Tuning:
        own = segment.tuning
        return Tuning(self._set_rate_hz or own.rate_hz, self._set_frequency_hz or own.frequency_hz)

    def step(self, *ports: np.ndarray) -> int:
        segments = self.recording.segments
        if self._index == len(segments):
            return DONE
        segment = segments[self._index]
        count = len(self.recording.read(segment, self._done, ports[0][:FLAT_OUT_SAMPLES]))
        tuning = self._tuning_of(segment)
        if self._done == 0 and not segment.continues:
            add_tag(self, 0, StreamTag(tuning.rate_hz, tuning.frequency_hz, segment.time_ns, True, gap_s=segment.gap_s))
        elif tuning != self._tuning:
            add_tag(self, 0, StreamTag(tuning.rate_hz, tuning.frequency_hz))
        self._tuning = tuning
        self._done += count
        if self.recording.is_over(segment, self._done):
            self._index, self._done = self._index + 1, 0
        if self._index == len(segments):
            add_tag(self, count - 1, StreamTag(end=True))
        return count
