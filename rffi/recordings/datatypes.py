"""The types of stored samples, under the names that raw files and SigMF give them."""

import io
import re

import numpy as np
import soundfile

from rffi.errors import RecordingError

FORMATS = {"cu8": "u1", "cs8": "i1", "cs16": "<i2", "cs32": "<i4", "cf32": "<f4", "cf64": "<f8"}
UHD_FORMATS = {"sc8": "cs8", "sc16": "cs16", "fc32": "cf32", "fc64": "cf64"}

_INT24 = np.dtype("V3")
"""Of WAV files. Neither NumPy nor SigMF has such integers."""
_SIGMF = re.compile(r"([cr])(f32|f64|[iu]8|[iu]16|[iu]32)(_le|_be)?")


def component_of(name: str, datatype: str) -> np.dtype:
    """The type of one I or Q value of the recording `name`. Without a byte order, it is little-endian.

    >>> [component_of("x", datatype).str for datatype in ("cu8", "sc16", "cf64_be")]
    ['|u1', '<i2', '>f8']
    """
    key = datatype.strip().lower()
    if key == "cs24":
        return _INT24
    if code := FORMATS.get(UHD_FORMATS.get(key, key)):
        return np.dtype(code)
    match = _SIGMF.fullmatch(key)
    if not match:
        raise RecordingError(
            f"{name}: the sample format {datatype[:40]!r} is unknown. "
            f"Use one of {', '.join(FORMATS)}, or a SigMF datatype like ci16_be."
        )
    if match[1] == "r":
        raise RecordingError(f"{name}: holds real samples ({key}). Convert them to IQ, as a Hilbert filter does.")
    return np.dtype(f"{'>' if match[3] == '_be' else '<'}{match[2][0]}{int(match[2][1:]) // 8}")


def datatype_of(component: np.dtype) -> str:
    """SigMF's name for pairs of `component`."""
    if component == _INT24:
        return "cs24"
    order = {"<": "_le", ">": "_be", "|": ""}[component.str[0]]
    return f"c{component.kind}{8 * component.itemsize}{order}"


def to_full_scale(stored: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill `out` (float32) with `stored`, scaled so that integers reach from -1 to 1."""
    if stored.dtype == _INT24:
        packed = io.BytesIO(stored.tobytes())
        soundfile.read(packed, out=out, samplerate=1, channels=1, format="RAW", subtype="PCM_24", endian="LITTLE")
        return out
    if stored.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            out[:] = stored
        return out
    from rffi.recordings.scaling import scale  # numba is slow to load

    stored, half_range = stored.astype(stored.dtype.newbyteorder("="), copy=False), 2.0 ** (8 * stored.itemsize - 1)
    if stored.dtype == np.uint32:  # float32 is too coarse around 2³¹
        stored = (stored ^ np.uint32(1 << 31)).view(np.int32)
    scale(stored, half_range - 0.5 if stored.dtype.kind == "u" else 0.0, half_range, out)
    return out
