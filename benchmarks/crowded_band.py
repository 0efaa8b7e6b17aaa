"""The recording in the README's picture: `python benchmarks/crowded_band.py FOLDER`.

Real captures from $RFFI_CAPTURES are added together, each on its own carrier and at its own level: the first test
capture of each of the 13 sensors, and of two devices that the model does not know. Only their start times are made up.
"""

import sys
from pathlib import Path

import numpy as np

from captures import RATE_HZ, captures_root, read_capture

STEP_S = 0.3
STRANGERS = ("acurite606-163", "wh1080-5")

if __name__ == "__main__":
    root = captures_root() / "ism433"
    folders = [*sorted((root / "test").iterdir()), *(root / "unknown" / name for name in STRANGERS)]
    parts = [read_capture(min(folder.glob("*.cu8"))) for folder in folders]
    starts = np.random.default_rng(0).permutation(len(parts)) * int(STEP_S * RATE_HZ)
    band = np.zeros(max(starts + [len(part) for part in parts]), np.complex64)
    for start, part in zip(starts, parts, strict=True):
        band[start : start + len(part)] += part / 4  # headroom for the sum
    band.tofile(Path(sys.argv[1]) / "band_433.92M_250k.cf32")
