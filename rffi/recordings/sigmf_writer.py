"""Writing SigMF."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rffi.arrays import Samples
from rffi.errors import RecordingError
from rffi.files import atomic_write
from rffi.recordings.recording import Annotation
from rffi.recordings.sigmf_metadata import Entry, capture_entry, write_metadata
from rffi.recordings.sigmf_reader import metadata_path
from rffi.recordings.sigmf_schema import MODULATION_KEY
from rffi.tuning import Tuning


def write_sigmf(
    stem: Path, pieces: Iterable[tuple[Samples, list[Annotation]]], tuning: Tuning, description: str
) -> Path:
    """Write `pieces` one after the other as cf32, and return the path of the metadata.

    Annotations count from the start of the recording. The metadata appears last, so a recording that has it is whole.
    """
    meta_path = metadata_path(str(stem))
    annotations: list[Annotation] = []
    data_path = meta_path.with_suffix(".sigmf-data")
    with atomic_write(data_path) as file:
        for samples, more in pieces:
            file.write(np.ascontiguousarray(samples, "<c8").data)
            annotations += more
        meta_path.unlink(missing_ok=True)  # an earlier recording's labels must never describe these samples
    entries = map(_entry, sorted(annotations, key=lambda entry: entry.start))
    try:
        write_metadata(meta_path, tuning.rate_hz, description, [capture_entry(0, tuning.frequency_hz)], entries)
    except BaseException:
        data_path.unlink(missing_ok=True)
        raise
    return meta_path


def check_replaceable(stem: Path, made_by: str) -> None:
    """Refuse to write over a recording unless its description starts with `made_by`. Real ones cannot be remade."""
    meta_path = metadata_path(str(stem))
    if meta_path.is_file() and f'"core:description": "{made_by}'.encode() in meta_path.read_bytes():
        return
    if meta_path.exists() or meta_path.with_suffix(".sigmf-data").exists():
        raise RecordingError(f"{stem}: is a recording already. Choose another name, or delete it.")


def _entry(annotation: Annotation) -> Entry:
    return {
        "core:sample_start": annotation.start,
        "core:sample_count": annotation.count,
        "core:label": annotation.label,
        MODULATION_KEY: annotation.modulation,
    }
