"""Soft-decision decoding of the convolutional code of 802.11."""

import numpy as np

from rffi.dsp.arrays import Floats
from rffi.dsp.compiled import kernel
from rffi.dsp.wlan import GENERATORS

STATES = 64
_HALF = STATES // 2
_SIGNS = np.array([[(2 * k & g).bit_count() % 2 * 2 - 1 for k in range(_HALF)] for g in GENERATORS], np.float32)
"""The two coded bits that a 0 gives in state 2k. A 1, or state 2k + 1, inverts both."""


@kernel
def viterbi(soft: Floats, scores: Floats, octets: np.ndarray) -> None:
    """Fill `octets`, lowest bit first, with the bits whose code is most like `soft`. That is positive for a 1.

    They end in a tail of zeros. `scores` is room for `STATES` at each bit: keeping them costs less than the choices.
    """
    scores[0], scores[1:STATES], state, octets[:] = 0, -1e30, 0, 0
    for n in range(len(soft) // 2):
        first, second, old = soft[2 * n], soft[2 * n + 1], scores[STATES * n :]
        zeros, ones = old[STATES:], old[STATES + _HALF :]  # written through one array, they would not be vectorised
        for k in range(_HALF):
            match, even, odd = first * _SIGNS[0, k] + second * _SIGNS[1, k], old[2 * k], old[2 * k + 1]
            zeros[k], ones[k] = max(even + match, odd - match), max(even - match, odd + match)
    for n in range(len(soft) // 2 - 1, -1, -1):
        bit, k = state >> 5, state & _HALF - 1
        match = (soft[2 * n] * _SIGNS[0, k] + soft[2 * n + 1] * _SIGNS[1, k]) * np.float32(2 - 4 * bit)
        octets[n >> 3] |= bit << (n & 7)
        state = 2 * k + (scores[STATES * n + 2 * k + 1] - scores[STATES * n + 2 * k] > match)
