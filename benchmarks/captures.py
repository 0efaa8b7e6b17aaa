"""The real captures, which lie in the folder that RFFI_CAPTURES names."""

import os
from pathlib import Path

import numpy as np

from rffi.dsp.arrays import Samples
from rffi.recordings.opening import open_recording

RATE_HZ, FREQUENCY_HZ = 250e3, 433.92e6
"""Of those at 433 MHz."""


def captures_root() -> Path:
    if not os.environ.get("RFFI_CAPTURES"):
        raise SystemExit("Set RFFI_CAPTURES to the folder of real captures, which holds ism433/.")
    return Path(os.environ["RFFI_CAPTURES"])


def capture_paths(split: str) -> list[Path]:
    """The captures of a `split` like "ism433/test". Each lies in a folder that is named for its emitter."""
    return sorted((captures_root() / split).glob("*/*.cu8"))


def read_capture(path: str | Path) -> Samples:
    recording = open_recording(path)
    return recording.read(recording.segments[0], 0, np.empty(recording.sample_count, np.complex64))


def labelled_captures(split: str) -> list[tuple[str, Samples]]:
    return [(path.parent.name, read_capture(path)) for path in capture_paths(split)]
