"""The metadata of the SigMF that gr-rffi writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sigmf import SigMFFile

from rffi.files import atomic_write

EXTENSION = {"name": "rffi", "version": "1.0.0", "optional": True}

Entry = dict[str, Any]


def capture_entry(start: int, frequency_hz: float | None, time_ns: int | None = None) -> Entry:
    time = None if time_ns is None else str(np.datetime_as_string(np.datetime64(time_ns, "ns"), "us", "UTC"))
    return {"core:sample_start": start, "core:frequency": frequency_hz, "core:datetime": time}


def write_metadata(
    path: Path,
    rate_hz: float,
    description: str,
    captures: Iterable[Entry],
    annotations: Iterable[Entry],
    datatype: str = "cf32_le",
) -> None:
    """Replace `path` atomically. Entries are in order of their start, and their fields that are None are left out."""
    general = {
        "core:datatype": datatype,
        "core:sample_rate": rate_hz,
        "core:description": description,
        "core:recorder": "gr-rffi",
        "core:extensions": [EXTENSION],
    }
    # All at once, because `add_annotation` sorts the whole list on each call.
    metadata = SigMFFile({"global": general, "captures": _present(captures), "annotations": _present(annotations)})
    with atomic_write(path) as file:
        file.write(metadata.dumps().encode() + b"\n")


def _present(entries: Iterable[Entry]) -> list[Entry]:
    return [{key: value for key, value in entry.items() if value is not None} for entry in entries]
