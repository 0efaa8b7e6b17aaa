"""A recording, whatever its container: where its samples lie and what is known about them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rffi.arrays import Samples
from rffi.errors import RecordingError
from rffi.tuning import Tuning

CHUNK_SAMPLES = 1 << 20


@dataclass(frozen=True)
class Segment:
    """Samples taken without a break or a retune."""

    start: int
    count: int
    byte_offset: int
    tuning: Tuning
    time_ns: int | None = None
    """When the first sample was taken, since the Unix epoch."""


@dataclass(frozen=True)
class Annotation:
    """Who sent the samples from `start` on, and how they are modulated."""

    start: int
    count: int
    label: str | None
    modulation: str | None = None
    guessed: bool = False
    """Whether a model said so, and not the user."""


@dataclass(frozen=True)
class Recording:
    """Interleaved I and Q in a file. Opening one reads no samples."""

    name: str
    """The path as the user gave it."""
    data_path: Path
    component: np.dtype
    """The type of one I or Q value on disk."""
    segments: list[Segment]
    annotations: list[Annotation] = field(default_factory=list)
    meta_path: Path | None = None
    """Its SigMF metadata, if it has any."""

    @property
    def sample_count(self) -> int:
        return sum(segment.count for segment in self.segments)

    def read(self, segment: Segment, first: int, out: Samples) -> Samples:
        """Fill `out` from sample `first` of `segment` on, and return the part that was filled."""
        out = out[: segment.count - first]
        values = out.view(np.float32)
        stored = values if self.component == np.float32 else np.empty(len(values), self.component)
        try:
            with self.data_path.open("rb") as file:
                file.seek(segment.byte_offset + 2 * first * self.component.itemsize)
                complete = file.readinto(stored.view(np.uint8).data) == stored.nbytes
        except OSError as error:
            raise RecordingError(f"{self.name}: cannot be read ({error.strerror}). Check the file.") from error
        if not complete:
            raise RecordingError(f"{self.name}: shrank while it was read. Run again when it is complete.")
        if stored is not values:
            _to_full_scale(stored, values)
        return out

    def chunks(self, segment: Segment, size: int = CHUNK_SAMPLES) -> Iterator[Samples]:
        """The samples of `segment`. Each chunk is overwritten by the next."""
        buffer = np.empty(min(size, segment.count), np.complex64)
        for first in range(0, segment.count, size):
            yield self.read(segment, first, buffer)


def _to_full_scale(stored: np.ndarray, out: np.ndarray) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        out[:] = stored
    if stored.dtype.kind == "f":
        return
    half_range = 2.0 ** (8 * stored.itemsize - 1)
    if stored.dtype.kind == "u":
        out -= np.float32(half_range - 0.5)
    out *= np.float32(1 / half_range)
