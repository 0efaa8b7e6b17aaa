"""Writing SigMF."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sigmf import SigMFFile

from rffi.arrays import Samples
from rffi.errors import RecordingError
from rffi.files import atomic_write
from rffi.recordings.recording import Annotation
from rffi.recordings.sigmf_reader import MODULATION_KEY, metadata_path
from rffi.tuning import Tuning

EXTENSION = {"name": "rffi", "version": "1.0.0", "optional": True}


def write_sigmf(
    stem: Path, pieces: Iterable[tuple[Samples, list[Annotation]]], tuning: Tuning, description: str
) -> Path:
    """Write `pieces` one after the other as cf32, and return the path of the metadata.

    Annotations count from the start of the recording. The metadata appears last, so a recording that has it is whole.
    """
    meta_path = metadata_path(str(stem))
    annotations: list[Annotation] = []
    with atomic_write(meta_path.with_suffix(".sigmf-data")) as file:
        for samples, more in pieces:
            file.write(np.ascontiguousarray(samples, "<c8").data)
            annotations += more
    general = {
        "core:datatype": "cf32_le",
        "core:sample_rate": tuning.rate_hz,
        "core:description": description,
        "core:recorder": "gr-rffi",
        "core:extensions": [EXTENSION],
    }
    capture = _present({"core:sample_start": 0, "core:frequency": tuning.frequency_hz})
    entries = [_entry(annotation) for annotation in sorted(annotations, key=lambda entry: entry.start)]
    # All at once, because `add_annotation` sorts the whole list on each call.
    metadata = SigMFFile({"global": general, "captures": [capture], "annotations": entries})
    with atomic_write(meta_path) as file:
        file.write(metadata.dumps().encode() + b"\n")
    return meta_path


def check_replaceable(stem: Path, made_by: str) -> None:
    """Refuse to write over a recording unless its description starts with `made_by`. Real ones cannot be remade."""
    meta_path = metadata_path(str(stem))
    if meta_path.is_file() and f'"core:description": "{made_by}'.encode() in meta_path.read_bytes():
        return
    if meta_path.exists() or meta_path.with_suffix(".sigmf-data").exists():
        raise RecordingError(f"{stem}: is a recording already. Choose another name, or delete it.")


def _entry(annotation: Annotation) -> dict[str, Any]:
    return _present(
        {
            "core:sample_start": annotation.start,
            "core:sample_count": annotation.count,
            "core:label": annotation.label,
            MODULATION_KEY: annotation.modulation,
        }
    )


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
