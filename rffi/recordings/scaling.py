"""Integer samples as floats, in one pass. numpy takes three, which is a seventh of the time of a dongle's recording."""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import kernel


@kernel
def scale(stored: np.ndarray, zero: float, full_scale: float, out: Floats) -> None:
    offset, gain = np.float32(zero), np.float32(1 / full_scale)
    for k in range(len(out)):
        out[k] = (np.float32(stored[k]) - offset) * gain
