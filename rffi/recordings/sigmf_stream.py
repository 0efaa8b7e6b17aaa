"""SigMF of a length that is not known beforehand, written as the samples come."""

import os
from pathlib import Path

import numpy as np

from rffi.arrays import Samples
from rffi.errors import RecordingError, RffiError
from rffi.files import writing
from rffi.recordings.sigmf_metadata import capture_entry, write_metadata
from rffi.recordings.sigmf_reader import metadata_path
from rffi.tuning import Tuning

_DATATYPES = {"cf32": ("cf32_le", 8), "cs16": ("ci16_le", 4)}
_METADATA_BYTES, _CAPTURE_BYTES = 1 << 16, 1 << 10
"""More than the metadata needs, in all and for each capture."""


def check_new(stem: Path) -> Path:
    """The path of the metadata of `stem`, if neither of its files exists."""
    meta_path = metadata_path(str(stem))
    if os.path.isdir(stem):  # noqa: PTH112
        raise RecordingError(f"{stem}: is a folder. Name a recording in it, like {stem / 'first'}.")
    if os.path.lexists(meta_path) or os.path.lexists(meta_path.with_suffix(".sigmf-data")):
        raise RecordingError(f"{stem}: is a recording already. Choose another name, or delete it.")
    return meta_path


class SigmfStream:
    """A new recording at `stem`, all of it labelled `label`.

    It has metadata from the start, so it can be read even if the process is killed. `close` adds the captures.
    """

    def __init__(self, stem: Path, tuning: Tuning, label: str | None = None, datatype: str = "cf32") -> None:
        if datatype not in _DATATYPES:
            raise RecordingError(f"{stem}: cannot be written as {datatype}. Use {' or '.join(_DATATYPES)}.")
        self.meta_path = check_new(stem)
        self.data_path = self.meta_path.with_suffix(".sigmf-data")
        self.tuning, self.peak = tuning, 0.0
        """`peak` is the largest I or Q value so far, where 1 is full scale."""
        self.captures = [capture_entry(0, tuning.frequency_hz)]
        self._label, self._bytes = label, 0
        self._datatype, self._sample_bytes = _DATATYPES[datatype]
        with writing(self.data_path):
            self.data_path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.data_path.open("xb", buffering=0)
        try:
            self._describe()
        except RffiError:
            self._discard()
            raise

    @property
    def sample_count(self) -> int:
        return self._bytes // self._sample_bytes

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
        if self._datatype == "ci16_le":
            with np.errstate(invalid="ignore"):
                values = np.rint(np.clip(values * np.float32(32768), -32768, 32767)).astype("<i2")
        data = values.view(np.uint8)
        with writing(self.data_path):
            while len(data):
                count = self._file.write(data.data)
                self._bytes, data = self._bytes + count, data[count:]

    def close(self) -> None:
        """Finish the metadata. On a full disk the last samples make room for it. An empty recording is removed."""
        if self._file.closed:
            return
        with self._file:
            try:
                self._finish(self.sample_count)
            except RffiError:
                if self._file.closed:
                    raise
                room = _METADATA_BYTES + _CAPTURE_BYTES * len(self.captures)
                self._finish(max(self.sample_count - room // self._sample_bytes, 0))

    def _finish(self, sample_count: int) -> None:
        self._bytes = sample_count * self._sample_bytes
        if not sample_count:
            self._discard()
            raise RecordingError(f"{self.meta_path}: got no samples, and was removed. Check the radio and the disk.")
        self.captures = [capture for capture in self.captures if capture["core:sample_start"] < sample_count]
        with writing(self.data_path):
            self._file.truncate(self._bytes)
            os.fsync(self._file.fileno())
        self._describe()

    def _describe(self) -> None:
        starts = [capture["core:sample_start"] for capture in self.captures]
        annotations = [
            {"core:sample_start": start, "core:sample_count": end - start or None, "core:label": self._label}
            for start, end in zip(starts, [*starts[1:], self.sample_count], strict=True)
            if self._label
        ]
        description = f"Recording of {self._label}" if self._label else "Recording"
        write_metadata(self.meta_path, self.tuning.rate_hz, description, self.captures, annotations, self._datatype)

    def _discard(self) -> None:
        self._file.close()
        self.meta_path.unlink(missing_ok=True)
        self.data_path.unlink(missing_ok=True)
