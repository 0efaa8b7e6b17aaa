"""Whether a file's bytes can be the floats that it declares. Any bytes can be integers, so those are not checked."""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.errors import RecordingError
from rffi.recordings.datatypes import datatype_of
from rffi.recordings.recording import Recording

PROBE_BYTES = 2048
_PROBES = 16
_FLOATS = [np.dtype(code) for code in ("<f4", ">f4", "<f8", ">f8")]


def probe(recording: Recording) -> np.ndarray:
    """uint8 [probes, PROBE_BYTES], spread over the longest segment. A very short one gives none."""
    segment = max(recording.segments, key=lambda segment: segment.count)
    rows = segment.count * recording.stride // PROBE_BYTES
    probes = np.zeros((min(rows, _PROBES), PROBE_BYTES), np.uint8)
    for row, out in zip(np.linspace(0, rows - 1, len(probes)), probes, strict=True):
        recording.read_bytes(segment.byte_offset + int(row) * PROBE_BYTES, out)
    return probes


def check_samples(name: str, probes: np.ndarray, declared: np.dtype) -> None:
    """Raise `RecordingError` if `probes` of the recording `name` cannot be of the type `declared`."""
    if declared.kind != "f":
        return
    actual = float_type(probes)
    # The low half of a double is random bits, and never a signal of its own.
    if _is_garbage(probes.view(declared)) or (actual is not None and actual.itemsize < declared.itemsize):
        right = "TYPE" if actual is None else datatype_of(actual)
        raise RecordingError(
            f"{name}: is said to be {datatype_of(declared)}, but its samples "
            f"{'are of another type' if actual is None else f'look like {right}'}. "
            f"Mend its name or core:datatype, or give --format {right} --override."
        )


def float_type(probes: np.ndarray) -> np.dtype | None:
    """The narrowest float as which both I and Q take many values, all of a size that signals have."""
    for kind in _FLOATS:
        sizes = np.abs(probes.view(kind).reshape(-1, 2))
        with np.errstate(invalid="ignore"):
            is_sane = ((sizes == 0) | (sizes > 1e-12) & (sizes < 1e6)).all()
        if is_sane and all(len(np.unique(part)) > 32 for part in sizes.T):
            return kind
    return None


def _is_garbage(values: Floats) -> bool:
    """Read as floats, other bytes are often huge, and small integers are subnormal or NaN by their sign."""
    sizes = np.abs(values)
    with np.errstate(invalid="ignore"):
        huge = ((sizes > 1e15) & (sizes < np.inf)).mean(axis=1)
        subnormal = ((sizes > 0) & (sizes < np.finfo(sizes.dtype).tiny)).mean(axis=1)
        wrong = huge + np.minimum(subnormal, np.isnan(sizes).mean(axis=1)) > 0.05
        return bool(wrong.sum() > 0.75 * sizes.any(axis=1).sum())
