"""A recording of a length that is not known beforehand, written as the samples come."""

import os
from pathlib import Path

import numpy as np

from rffi.arrays import Samples
from rffi.errors import RecordingError, RffiError
from rffi.files import writing
from rffi.recordings.recording import Annotation
from rffi.recordings.sigmf_metadata import capture_entry
from rffi.recordings.sigmf_writer import SigmfWriter, check_replaceable
from rffi.tuning import Tuning

_METADATA_BYTES, _CAPTURE_BYTES = 1 << 16, 1 << 10
"""More than the metadata needs, in all and for each capture."""


def check_new(stem: Path) -> None:
    if os.path.isdir(stem):  # noqa: PTH112
        raise RecordingError(f"{stem}: is a folder. Name a recording in it, like {stem / 'first'}.")
    check_replaceable(stem)


class SigmfStream(SigmfWriter):
    """A new recording at `stem`, all of it labelled `label`.

    It has metadata from the start, so it can be read even if the process is killed. `close` adds the captures.
    """

    def __init__(self, stem: Path, tuning: Tuning, label: str | None = None, datatype: str = "cf32") -> None:
        super().__init__(stem, tuning, f"Recording of {label}" if label else "Recording", datatype)
        check_new(stem)
        self._label, self.sample_count, self.peak = label, 0, 0.0
        """`peak` is the largest I or Q value so far, where 1 is full scale."""
        self.captures = [capture_entry(0, tuning.frequency_hz)]
        with writing(self.data_path):
            self.data_path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.data_path.open("xb", buffering=0)
        try:
            self._describe()
        except RffiError:
            self._discard()
            raise

    def begin_capture(self, tuning: Tuning, time_ns: int | None) -> None:
        """Note that the next sample, taken at `time_ns`, does not continue the last."""
        if self.sample_count and tuning.rate_hz != self.tuning.rate_hz:
            raise RecordingError(
                f"{self.meta_path}: ends where the radio changed to {tuning}, because SigMF has one rate. "
                "Record each rate on its own."
            )
        if self.captures[-1]["core:sample_start"] == self.sample_count:
            self.captures.pop()
        self.tuning = tuning
        self.captures.append(capture_entry(self.sample_count, tuning.frequency_hz, time_ns))

    def write(self, samples: Samples) -> None:
        values = np.ascontiguousarray(samples, "<c8").view("<f4")
        self.peak = max(self.peak, float(values.max(initial=0)), -float(values.min(initial=0)))
        self.write_samples(self._file, samples)
        self.sample_count += len(samples)

    def close(self) -> None:
        """Finish the metadata. On a full disk the last samples make room for it. An empty recording is removed."""
        if self._file.closed:
            return
        with self._file:
            try:
                self._finish(self._file.tell())
            except RffiError:
                if self._file.closed:
                    raise
                self._finish(max(self._file.tell() - _METADATA_BYTES - _CAPTURE_BYTES * len(self.captures), 0))

    def _finish(self, size: int) -> None:
        self.sample_count = size // self._sample_bytes
        if not self.sample_count:
            self._discard()
            raise RecordingError(f"{self.meta_path}: got no samples, and was removed. Check the radio and the disk.")
        self.captures = [capture for capture in self.captures if capture["core:sample_start"] < self.sample_count]
        with writing(self.data_path):
            self._file.truncate(self.sample_count * self._sample_bytes)
            os.fsync(self._file.fileno())
        self._describe()

    def _describe(self) -> None:
        starts = [capture["core:sample_start"] for capture in self.captures]
        spans = zip(starts, [*starts[1:], self.sample_count], strict=True) if self._label else ()
        self.write_metadata(self.captures, [Annotation(start, end - start, self._label) for start, end in spans])

    def _discard(self) -> None:
        self._file.close()
        self.meta_path.unlink(missing_ok=True)
        self.data_path.unlink(missing_ok=True)
