"""The entries of the SigMF metadata that gr-rffi writes."""

from typing import Any

import numpy as np

EXTENSION = {"name": "rffi", "version": "1.0.0", "optional": True}

Entry = dict[str, Any]
"""Fields that are None are left out of the file."""


def capture_entry(start: int, frequency_hz: float | None, time_ns: int | None = None) -> Entry:
    time = None if time_ns is None else str(np.datetime_as_string(np.datetime64(time_ns, "ns"), "us", "UTC"))
    return {"core:sample_start": start, "core:frequency": frequency_hz, "core:datetime": time}
