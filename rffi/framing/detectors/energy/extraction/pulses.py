"""A burst's pulses in its baseband: where it is on, and which frames of it are the strongest."""

from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Floats, Frames, Indices, Samples
from rffi.dsp.compiled import inner, kernel

BLOCK = 16
"""Samples over which power is averaged."""
_PLATEAU_BLOCKS = 4
_WEAKEST_FRAME = 0.25
"""Of the energy of the burst's best frame. Weaker ones are tails and spikes of noise."""
_UNEVEN_DB = 1.0
"""One transmitter holds its level more steadily than this, from frame to frame."""


class Pulses(NamedTuple):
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
    offset = span.start // BLOCK
    values = baseband[offset * BLOCK : span.stop].view(np.float32)
    power = np.empty(len(values) // (2 * BLOCK))
    table = np.empty((len(power), 5))
    count, first, last, on, pulses, longest = _rate_frames(values, ceiling, noise, max(frame // BLOCK, 1), power, table)
    if on < _PLATEAU_BLOCKS:
        return None
    starts, energy, on_energy, on_blocks, plateaus_db = table[:count].T
    best = (-energy).argsort(kind="stable")[:most]
    best = best[energy[best] >= _WEAKEST_FRAME * energy[best[0]]]
    best.sort()
    plateaus_db = plateaus_db[plateaus_db < np.inf]
    deviations_db = plateaus_db - plateaus_db.sum() / max(len(plateaus_db), 1)
    return Pulses(
        start=(offset + first) * BLOCK,
        stop=(offset + last + 1) * BLOCK,
        power=float(on_energy[best].sum() / on_blocks[best].sum()),
        silence=1 - on / (last + 1 - first),
        frames=(starts[best].astype(np.int64) + (offset - 1)) * BLOCK,
        crowded=bool(deviations_db @ deviations_db > _UNEVEN_DB**2 * len(plateaus_db)),
        mean_blocks=on / pulses,
        longest_blocks=longest,
    )


def cut(samples: Samples, starts: Indices, length: int) -> Frames:
    """`length` samples from each of `starts`, with zeros where `samples` has none."""
    cuts = np.zeros((len(starts), length), np.complex64)
    _copy(samples, starts, cuts)
    return cuts


@kernel
def _copy(samples: Samples, starts: Indices, out: Frames) -> None:
    for row, start in enumerate(starts):
        source, target = samples[max(start, 0) : max(start + out.shape[1], 0)], out[row, max(-start, 0) :]
        for k in range(len(source)):
            target[k] = source[k]


@kernel
def _rate_frames(
    values: Floats, ceiling: float, noise: float, length: int, power: Floats, table: Floats
) -> tuple[int, int, int, int, int, int]:
    """Fill in the `power` of each block of I and Q `values`, and a row of `table` for each frame of `length` blocks.

    Returns the count of frames; the first, the last and the count of blocks that are on; the count of pulses; and
    the longest.
    """
    total = squares = 0.0
    for block in range(len(power)):
        energy = np.float32(0)
        for value in values[2 * BLOCK * block : 2 * BLOCK * (block + 1)]:
            energy += value * value
        power[block] = energy / BLOCK
        total, squares = total + power[block], squares + power[block] ** 2
    level = squares / total
    threshold = min(level / 4 + noise, ceiling)
    count = first = last = on = pulses = run = longest = 0
    for block in range(len(power)):
        run = run + 1 if power[block] > threshold else 0
        if run:
            first, last, on = first if on else block, block, on + 1
            pulses, longest = pulses + (run == 1), max(longest, run)
        if run and (run - 1) % length == 0:
            table[count, 0] = block
            _rate_frame(power[block : block + length], threshold, level / 8 + 6 * noise, table[count])
            count += 1
    return count, first, last, on, pulses, longest


@inner
def _rate_frame(power: Floats, threshold: float, clear: float, row: Floats) -> None:
    """Its energy, that and the count of its blocks that are on, and its plateau in dB, or infinity if it has none."""
    energy = on_energy = on = top = 0.0
    for value in power:
        energy, top = energy + value, max(top, value)
        on_energy, on = on_energy + value * (value > threshold), on + (value > threshold)
    plateau = flat = 0.0
    for value in power:
        if value > max(top / 2, clear):
            plateau, flat = plateau + value, flat + 1
    row[1], row[2], row[3] = energy, on_energy, on
    row[4] = 10 * np.log10(plateau / flat) if flat >= _PLATEAU_BLOCKS else np.inf
