"""A burst's pulses in its baseband: where it is on, and which frames of it are the strongest."""

from dataclasses import dataclass

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Mask, Samples, mean_power

BLOCK = 16
"""Samples over which power is averaged."""
_PLATEAU_BLOCKS = 4
_WEAKEST_FRAME = 0.25
"""Of the energy of the burst's best frame. Weaker ones are tails and spikes of noise."""
_UNEVEN_DB = 1.0
"""One transmitter holds its level more steadily than this, from frame to frame."""


@dataclass(frozen=True)
class Pulses:
    """Positions count samples of the baseband."""

    start: int
    stop: int
    power: float
    """While it is on, with the noise."""
    silence: float
    frames: Indices
    """Where each starts, in order."""
    crowded: bool
    mean_blocks: float
    longest_blocks: int
    """Of a pulse."""


def find_pulses(baseband: Samples, span: slice, ceiling: float, noise: float, frame: int, most: int) -> Pulses | None:
    """The pulses within `span`, with the `most` strongest frames of `frame` samples; None if there is only a spike.

    It is on above half its amplitude, or above the power `ceiling` if that is less. `noise` is the power in `baseband`.
    Frames start a block before each rising edge, and follow one another while it stays on.
    """
    first = span.start // BLOCK
    power = mean_power(baseband[first * BLOCK : min(span.stop, len(baseband)) // BLOCK * BLOCK].reshape(-1, BLOCK))
    power = power.astype(np.float64)
    level = np.square(power).sum() / (power.sum() + 1e-300)
    is_on = power > min(level / 4 + noise, ceiling)
    on = np.flatnonzero(is_on)
    if len(on) < _PLATEAU_BLOCKS:
        return None
    length = max(frame // BLOCK, 1)
    rise = np.maximum.accumulate(np.where(np.diff(on, prepend=-2) > 1, on, 0))
    starts = on[(on - rise) % length == 0]
    blocks = np.concatenate([power, np.zeros(length)])[starts[:, None] + np.arange(length)]
    energy = blocks.sum(axis=1)
    best = np.argsort(-energy, kind="stable")[:most]
    best = np.sort(best[energy[best] >= _WEAKEST_FRAME * energy[best[0]]])
    return Pulses(
        start=(first + on[0]) * BLOCK,
        stop=(first + on[-1] + 1) * BLOCK,
        power=float(blocks[best][blocks[best] > min(level / 4 + noise, ceiling)].mean()),
        silence=1 - len(on) / (on[-1] + 1 - on[0]),
        frames=(first + starts[best] - 1) * BLOCK,
        mean_blocks=len(on) / np.count_nonzero(on == rise),
        longest_blocks=int((on - rise).max()) + 1,
        crowded=_is_uneven(blocks, np.sort(blocks, axis=1)[:, -_PLATEAU_BLOCKS:][:, 0] > level / 8 + 6 * noise),
    )


def _is_uneven(blocks: Floats, clear: Mask) -> bool:
    plateaus = np.sort(blocks[clear], axis=1)[:, -_PLATEAU_BLOCKS:].mean(axis=1)
    return len(plateaus) > 1 and bool(np.std(10 * np.log10(plateaus)) > _UNEVEN_DB)
