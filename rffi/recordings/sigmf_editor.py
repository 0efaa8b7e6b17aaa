"""Adding a model's guesses to a recording's metadata, and changing nothing that is the user's."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sigmf

from rffi.errors import RecordingError
from rffi.files import atomic_write
from rffi.recordings.datatypes import datatype_of
from rffi.recordings.recording import Recording
from rffi.recordings.sigmf_layout import is_guess
from rffi.recordings.sigmf_metadata import EXTENSION
from rffi.recordings.sigmf_reader import sidecar_paths
from rffi.recordings.sigmf_schema import GUESS_KEY, MAX_METADATA_BYTES

_START = "core:sample_start"


def check_annotatable(recording: Recording) -> None:
    if recording.sealed:
        raise RecordingError(f"{recording.name}: {recording.sealed}, so it cannot be annotated. Use --json instead.")


def replace_guesses(recording: Recording, entries: Iterable[dict[str, Any]]) -> Path:
    """Write `entries`, which count from the first sample, in place of earlier guesses. Returns the metadata's path.

    Raw IQ gets a metadata file beside it. The samples are never touched.
    """
    check_annotatable(recording)
    path = recording.meta_path or _free_sidecar(recording)
    metadata = _read(path) if recording.meta_path else _describe(recording)
    general = metadata["global"]
    general.setdefault("core:version", sigmf.__specification__)
    extensions = general.setdefault("core:extensions", [])
    if isinstance(extensions, list) and not any(_is_ours(entry) for entry in extensions):
        extensions.append(EXTENSION)
    metadata["captures"] = metadata.get("captures") or []

    offset = int(float(general.get("core:offset", 0)))
    kept = [e for e in metadata.get("annotations") or [] if not is_guess(e.get("core:label"), e.get(GUESS_KEY))]
    new = [entry | {_START: entry[_START] + offset} for entry in entries]
    metadata["annotations"] = sorted(kept + new, key=lambda entry: float(entry[_START]))
    text = json.dumps(metadata, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
    if len(text) > MAX_METADATA_BYTES:
        raise RecordingError(
            f"{path}: would exceed {MAX_METADATA_BYTES >> 20} MB with {len(new):,} decisions. Use --json instead."
        )
    with atomic_write(path.resolve()) as file:  # through a link, not over it
        if path.exists():
            os.fchmod(file.fileno(), path.stat().st_mode & 0o777)
        file.write(text)
    return path


def _is_ours(extension: Any) -> bool:
    return isinstance(extension, dict) and extension.get("name") == EXTENSION["name"]


def _read(path: Path) -> dict[str, Any]:
    try:
        metadata = json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RecordingError(f"{path}: changed while it was in use ({error}). Run again.") from error
    if not path.stat().st_mode & 0o200:
        raise RecordingError(f"{path}: is read-only. Make it writable, or annotate a copy.")
    return metadata


def _free_sidecar(recording: Recording) -> Path:
    paths = sidecar_paths(recording.data_path)
    for path in paths:
        if not os.path.lexists(path) and not path.with_suffix(".sigmf-data").exists():
            return path
    raise RecordingError(f"{paths[-1]}: does not describe {recording.name}. Rename one of them.")


def _describe(recording: Recording) -> dict[str, Any]:
    segment = recording.segments[0]
    tuning = segment.tuning
    general: dict[str, Any] = {
        "core:datatype": datatype_of(recording.component),
        "core:sample_rate": tuning.rate_hz,
        "core:dataset": recording.data_path.name,
    }
    if spare := recording.data_path.stat().st_size - segment.byte_offset - segment.count * recording.stride:
        general["core:trailing_bytes"] = spare
    frequency = {} if tuning.frequency_hz is None else {"core:frequency": tuning.frequency_hz}
    header = {"core:header_bytes": segment.byte_offset} if segment.byte_offset else {}
    return {"global": general, "captures": [{_START: 0, **frequency, **header}]}
