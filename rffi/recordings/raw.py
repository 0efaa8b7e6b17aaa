"""Headerless IQ, described by its file name: `g001_433.92M_250k.cu8`."""

import re
from pathlib import Path

import numpy as np

from rffi.errors import RecordingError
from rffi.recordings.hints import Hints, file_size, whole_samples
from rffi.recordings.recording import Recording, Segment
from rffi.units import parse_hz

FORMATS = {"cu8": "u1", "cs8": "i1", "cs16": "<i2", "cf32": "<f4"}
EXTENSIONS = {f".{name}": name for name in FORMATS} | {".cfile": "cf32", ".fc32": "cf32", ".sc16": "cs16"}

_QUANTITY = re.compile(r"(?<![a-z0-9])(?<!\d[.,])(\d+(?:[.,]\d+)?)([kmg]?(?:hz|sps)|[km])(?![a-z0-9])")


def open_raw(name: str, hints: Hints) -> Recording:
    path = Path(name)
    size = file_size(name, path)
    sample_format = EXTENSIONS.get(path.suffix.lower(), hints.format)
    if sample_format not in FORMATS:
        raise RecordingError(f"{name}: the sample format is unknown. Give --format with one of {', '.join(FORMATS)}.")
    component = np.dtype(FORMATS[sample_format])
    count = whole_samples(name, size, component)
    return Recording(name, path, component, [Segment(0, count, 0, hints.tuning(name, *parse_name(name)))])


def parse_name(name: str) -> tuple[float | None, float | None]:
    """The rate and frequency in a file name. As for rtl_433, `k` and `sps` mark a rate, `M` and `Hz` a frequency.

    >>> parse_name("g001_433.92M_250k.cu8"), parse_name("ap_2462MHz_25Msps.cs16"), parse_name("at_3m.cu8")
    ((250000.0, 433920000.0), (25000000.0, 2462000000.0), (None, None))
    """
    rates: set[float] = set()
    frequencies: set[float] = set()
    file_name = Path(name).name
    for match in _QUANTITY.finditer(file_name.lower()):
        number, unit = match.groups()
        if unit == "m" and f"{number}M" not in file_name and float(number.replace(",", ".")) < 100:
            continue  # metres
        is_rate = unit == "k" or unit.endswith("sps")
        (rates if is_rate else frequencies).add(parse_hz(number.replace(",", ".") + unit))
    if len(rates) > 1 or len(frequencies) > 1:
        raise RecordingError(
            f"{name}: the name gives two rates or two frequencies. Rename it like x_433.92M_250k or x_2462M_25Msps."
        )
    return next(iter(rates), None), next(iter(frequencies), None)
