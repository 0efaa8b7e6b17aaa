"""Whether a file's bytes can be samples of the type that it declares. Only a plain contradiction counts."""

import numpy as np

from rffi.arrays import Floats, Mask
from rffi.errors import RecordingError
from rffi.recordings.datatypes import datatype_of, to_full_scale
from rffi.recordings.recording import Recording

PROBE_BYTES = 2048
_PROBES = 16
_FLOATS = [np.dtype(code) for code in ("<f4", ">f4", "<f8", ">f8")]
_INTEGERS = [np.dtype(code) for code in ("u1", "i1", "<i2", ">i2", "<u2", ">u2", "<i4", ">i4", "<u4", ">u4")]
_FEW_BYTES = 6
"""Silence, or a made-up signal of so few different bytes, fits many types."""
_QUIETER = 3
"""A wrong sign, byte order or width turns weak noise into loud values, so the right reading is by far the quietest."""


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
    likely = likely_type(probes, declared)
    if likely is not None and likely == declared:
        return
    looks, right = ("are of another type", "TYPE") if likely is None else ("look like {0}", datatype_of(likely))
    raise RecordingError(
        f"{name}: is said to be {datatype_of(declared)}, but its samples {looks.format(right)}. "
        f"Mend its name or core:datatype, or give --format {right} --override."
    )


def likely_type(probes: np.ndarray, declared: np.dtype) -> np.dtype | None:
    """`declared` unless `probes` contradict it. If they do, the type that they look like, or None."""
    if np.count_nonzero(np.bincount(probes.ravel())) <= _FEW_BYTES:
        return declared
    with np.errstate(all="ignore"):
        if declared.kind != "f":
            if (floats := _tidy_floats(probes)) is not None and _is_lopsided(probes, declared):
                return floats
            return _likely_integers(probes) if _is_too_loud(probes, declared) else declared
        if not _is_wild(probes.view(declared)) and not _has_other_width(probes, declared):
            return declared
        if (floats := _tidy_floats(probes)) is not None:
            return floats
        return _likely_integers(probes)


def _is_wild(values: Floats) -> bool:
    """Other bytes, read as floats, have exponents that no signal has. Zeros and NaN are a radio's own faults."""
    sizes = np.abs(values)
    counted = (np.isfinite(sizes) & (sizes > 0)).sum(axis=1)
    wild = ((sizes > 1e15) & np.isfinite(sizes) | (sizes < 1e-15) & (sizes > 0)).sum(axis=1)
    return bool((wild > 0.2 * counted).sum() > 0.75 * np.count_nonzero(counted))


def _is_tidy(values: Floats) -> bool:
    """Whether I and Q are both alive, with many values, nearly all of a size that signals have."""
    sizes = np.abs(values[values != 0])
    if not len(sizes) or np.mean((sizes > 1e-9) & (sizes < 1e5)) < 0.98:
        return False
    parts = values[:, 0::2], values[:, 1::2]
    return all(min(np.mean(part > 0), np.mean(part < 0)) > 0.02 and len(np.unique(part)) > 5 for part in parts)


def _tidy_floats(probes: np.ndarray) -> np.dtype | None:
    return next((kind for kind in _FLOATS if _is_tidy(probes.view(kind))), None)


def _has_other_width(probes: np.ndarray, declared: np.dtype) -> bool:
    """Two floats make a double that may pass. So may a double with few digits, as a zero and a float."""
    singles, doubles = (probes.view(f"{declared.str[0]}f{size}") for size in (4, 8))
    if declared.itemsize == 8:
        return _is_tidy(singles)
    return not singles[:, int(declared.str[0] == ">") :: 2].any() and _is_tidy(doubles)


def _is_lopsided(probes: np.ndarray, declared: np.dtype) -> bool:
    """A loud, steady signal can pass for floats. But it lacks the small values that their mantissas would give."""
    return declared.itemsize == 4 or bool(np.mean(np.abs(_scaled(probes, declared)) < 0.25) > 0.1)


def _is_too_loud(probes: np.ndarray, declared: np.dtype) -> bool:
    rms, calm = _levels(_scaled(probes, declared))
    own = rms[calm].min() if calm.any() else np.median(rms)
    if declared.itemsize == 1:
        others = [kind for kind in _INTEGERS if kind != declared and kind.itemsize <= 2]
    else:
        others = [declared.newbyteorder(), np.dtype(declared.str.translate(str.maketrans("iu", "ui")))]
    return any(_QUIETER * _calm_level(probes, kind) < own for kind in others)


def _likely_integers(probes: np.ndarray) -> np.dtype | None:
    """The narrowest of the quietest readings. Two narrow values make a wide one of the same level."""
    levels = {kind: _calm_level(probes, kind) for kind in _INTEGERS}
    least = min(levels.values())
    return next((kind for kind, level in levels.items() if level < 2 * least), None)


def _scaled(probes: np.ndarray, kind: np.dtype) -> Floats:
    stored = probes.view(kind)
    return to_full_scale(stored, np.empty(stored.shape, np.float32))


def _levels(values: Floats) -> tuple[Floats, Mask]:
    """Each probe's RMS, and whether it is calm: well under full scale, and without the spikes of misread clipping."""
    squares = np.square(values)
    power = squares.mean(axis=1)
    kurtosis = np.square(squares / power[:, None]).mean(axis=1)
    return np.sqrt(power), (power < 0.1) & (kurtosis < 4) & (kurtosis > 1.1)


def _calm_level(probes: np.ndarray, kind: np.dtype) -> float:
    """The RMS of the quietest probe that is calm and centred on zero, or infinity. Of many, one may be chance."""
    values = _scaled(probes, kind)
    rms, calm = _levels(values)
    if kind.itemsize > 1:  # 8-bit samples that were scaled up look quiet once swapped, but lack the small values
        sizes, step = np.abs(values), 2.0 ** (1 - 8 * kind.itemsize)
        calm &= ((sizes > 0.75 * step) & (sizes < rms[:, None] / 2)).mean(axis=1) > 0.1
    levels = np.where(calm & (np.abs(values.mean(axis=1)) < rms / 2), rms, np.inf)
    return float(np.sort(levels)[len(levels) // _PROBES])
