"""SigMF recordings, named by their metadata file, their data file or the stem of both."""

import logging
import re
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from sigmf import sigmffile
from sigmf.error import SigMFError

from rffi.errors import RecordingError
from rffi.recordings.hints import Hints, file_size, whole_samples
from rffi.recordings.recording import Annotation, Recording, Segment

log = logging.getLogger(__name__)

MODULATION_KEY = "rffi:modulation"
EMITTER_KEY = "rffi:emitter"
GUESS_KEY = "rffi:guess"
"""The `core:label` that a model gave an annotation, or "" if it gave none."""
MAX_METADATA_BYTES = 256 << 20
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_Count = Annotated[int, Meta(ge=0, lt=1 << 60)]


class _Core(Struct, rename=lambda name: f"core:{name}"):
    """The fields that gr-rffi reads. Checking only these admits files that the full schema would refuse."""


class _Global(_Core):
    datatype: str
    sample_rate: float | None = None
    num_channels: int = 1
    offset: _Count = 0
    trailing_bytes: _Count = 0
    dataset: str | None = None


class _Capture(_Core):
    sample_start: _Count = 0
    frequency: float | None = None
    header_bytes: _Count = 0
    time: datetime | None = msgspec.field(default=None, name="core:datetime")


class _Annotation(_Core):
    sample_start: _Count
    sample_count: _Count | None = None
    label: str | int | None = None
    modulation: str | None = msgspec.field(default=None, name=MODULATION_KEY)
    emitter: str | None = msgspec.field(default=None, name=EMITTER_KEY)
    guess: str | None = msgspec.field(default=None, name=GUESS_KEY)


class _Metadata(Struct):
    general: _Global = msgspec.field(name="global")
    captures: list[_Capture] = []
    annotations: list[_Annotation] = []


def metadata_path(name: str) -> Path:
    return Path(re.sub(r"\.sigmf-(meta|data)$", "", name) + ".sigmf-meta")


def sidecar_paths(data_path: Path) -> list[Path]:
    """Where the metadata of raw IQ may lie. The second serves when another recording has the same stem."""
    return [data_path.with_suffix(".sigmf-meta"), data_path.with_name(f"{data_path.name}.sigmf-meta")]


def find_sidecar(data_path: Path) -> Path | None:
    """The metadata beside raw IQ that names it in `core:dataset`."""
    for path in filter(Path.is_file, sidecar_paths(data_path)):
        try:
            if _read_metadata(str(path), path).general.dataset == data_path.name:
                return path
        except RecordingError as error:
            log.warning("%s", error)
    return None


def is_guess(label: object, guess: object) -> bool:
    """Whether an annotation is a model's. Once the user has changed its label, it is theirs."""
    return guess == ("" if label is None else label)


def open_sigmf(name: str, hints: Hints, meta_path: Path | None = None) -> Recording:
    meta_path = meta_path or metadata_path(name)
    metadata = _read_metadata(name, meta_path)
    component = _component(name, metadata.general)
    data_path = meta_path.with_suffix(".sigmf-data")
    if metadata.general.dataset:
        data_path = meta_path.parent / Path(metadata.general.dataset).name
    if not data_path.is_file():
        raise RecordingError(f"{name}: its samples, {data_path.name}, are missing. Put them beside it.")
    segments = _segments(name, metadata, data_path.stat().st_size, component, hints)
    return Recording(name, data_path, component, segments, _annotations(name, metadata, segments), meta_path)


def _read_metadata(name: str, path: Path) -> _Metadata:
    if file_size(str(path), path) > MAX_METADATA_BYTES:
        raise RecordingError(f"{name}: its metadata exceeds {MAX_METADATA_BYTES >> 20} MB. Split the recording.")
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=_Metadata, strict=False)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise RecordingError(f"{path}: is not SigMF metadata ({error}). Mend it, as UTF-8 JSON.") from error


def _component(name: str, general: _Global) -> np.dtype:
    try:
        info = sigmffile.dtype_info(general.datatype.strip().lower())
    except (SigMFError, TypeError, IndexError) as error:
        raise RecordingError(f"{name}: core:datatype {general.datatype!r} is unknown. Mend it.") from error
    if not info["is_complex"]:
        raise RecordingError(f"{name}: holds real samples ({general.datatype}). Convert them to IQ.")
    if general.num_channels != 1:
        raise RecordingError(f"{name}: has {general.num_channels} channels. Extract one of them.")
    return info["component_dtype"]


def _segments(name: str, metadata: _Metadata, size: int, component: np.dtype, hints: Hints) -> list[Segment]:
    general = metadata.general
    captures = sorted(metadata.captures, key=lambda capture: capture.sample_start) or [_Capture()]
    other_bytes = general.trailing_bytes + sum(capture.header_bytes for capture in captures)
    total = whole_samples(name, size - other_bytes, component)
    starts = [0] + [min(max(capture.sample_start - general.offset, 0), total) for capture in captures[1:]]
    segments, headers, frequency_hz = [], 0, None
    for capture, start, end in zip(captures, starts, [*starts[1:], total], strict=True):
        headers += capture.header_bytes
        frequency_hz = capture.frequency or frequency_hz
        if end > start:
            tuning = hints.tuning(name, general.sample_rate, frequency_hz)
            byte_offset = headers + 2 * component.itemsize * start
            segments.append(Segment(start, end - start, byte_offset, tuning, _nanoseconds(capture.time)))
    return segments


def _nanoseconds(time: datetime | None) -> int | None:
    """None also for years outside 1970 to 2262, which stand for an unset clock."""
    if time is None:
        return None
    nanoseconds = (time.replace(tzinfo=time.tzinfo or timezone.utc) - _EPOCH) // timedelta(microseconds=1) * 1000
    return nanoseconds if 0 <= nanoseconds < 1 << 63 else None


def _annotations(name: str, metadata: _Metadata, segments: list[Segment]) -> list[Annotation]:
    ends = np.array([segment.start + segment.count for segment in segments])
    annotations = []
    for entry in metadata.annotations:
        start = entry.sample_start - metadata.general.offset
        count = entry.sample_count
        if count is None:  # it then lasts to the end of its capture
            count = max(int(ends[min(np.searchsorted(ends, start, "right"), len(ends) - 1)]) - start, 0)
        label = None if entry.label is None else str(entry.label).strip() or None
        guessed = is_guess(entry.label, entry.guess)
        annotations.append(Annotation(start, count, entry.emitter if guessed else label, entry.modulation, guessed))
    if missing := sum(entry.start + entry.count > ends[-1] for entry in annotations):
        log.warning("%s: looks truncated: %d annotation(s) reach past its last sample.", name, missing)
    return sorted(annotations, key=lambda entry: entry.start)
