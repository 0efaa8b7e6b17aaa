"""Bursts as stretches of power above the noise floor: FSK packets and whole trains of OOK pulses."""

import math

import numpy as np

from rffi.dsp.arrays import Floats, Frames, Indices, Records, join_records, mean_power, steps
from rffi.framing.bursts import Cuts, burst_mean, new_bursts
from rffi.framing.detectors.base import Detector, Stream
from rffi.framing.detectors.energy import Energy
from rffi.framing.detectors.energy.noise_floor import NoiseFloor, looks_like_noise, rounding_floor
from rffi.framing.measure import MEASURED_FRAMES, keyed_offset_hz, spectral_offset_hz

BLOCK = 16
"""Samples, at the model's rate, over which power is averaged. A block above the threshold is *on*."""

_CELL_BLOCKS = 64
_MIN_HANG_BLOCKS = 8
_MIN_ON_BLOCKS = 4
_MARGIN = 1.5
"""How far a burst's level must clear the threshold. Restless noise only just crosses it."""
_MAX_WARM_UP_SAMPLES = 1 << 22
_WEAKEST_FRAME = 0.25
"""Of the energy of the burst's best frame. Weaker ones are tails and spikes of noise."""

_MIN_IN_BAND = 0.1
"""Of a burst's power, after resampling. With less, it was sent on another frequency."""
_UNEVEN_DB = 1.0
"""One transmitter holds its level more steadily than this, from frame to frame."""

# `plateaus` is the count, sum and sum of squares of the frames' levels, in whole hundredths of a dB.
# All positions in blocks. A burst is known by its first block.
_SPAN = np.dtype([("first", "i8"), ("last", "i8"), ("on_blocks", "i8"), ("plateaus", "i8", 3)])
_FRAME = np.dtype([("burst", "i8"), ("block", "i8"), ("energy", "f8"), ("on_power", "f8"), ("plateau", "f8")])


class EnergyDetector(Detector):
    """Joins pulses less than `hang_s` apart into a burst, and keeps its strongest frames.

    Frames start at each rising edge and follow one another while the signal stays on. They are cut as
    they pass, so a long burst takes no more memory than a short one.
    """

    def __init__(self, stream: Stream, settings: Energy) -> None:
        super().__init__(stream)
        profile, ddc = stream.profile, self._ddc
        self._block = max(1, round(BLOCK * ddc.ratio))
        self._cell = self._block * _CELL_BLOCKS
        blocks_per_s = ddc.source.rate_hz / self._block
        self._threshold = 10 ** (settings.threshold_db / 10)
        self._hang = max(_MIN_HANG_BLOCKS, round(settings.hang_s * blocks_per_s))
        self._longest = max(_CELL_BLOCKS, round(profile.max_burst_s * blocks_per_s))
        self._frame_blocks = max(1, ddc.frame // self._block)
        self._look_ahead = math.ceil(ddc.width / self._block)
        memory = math.ceil(self._longest / _CELL_BLOCKS)
        settle = max(2, round(settings.settle_s * blocks_per_s / _CELL_BLOCKS))
        self._noise = NoiseFloor(settle, memory, min(memory, _MAX_WARM_UP_SAMPLES // self._cell))

        self._next = 0  # the first block not yet examined, and the first in the two arrays below
        self._powers: Floats = np.zeros(0, np.float32)
        self._floors: Floats = np.zeros(0)
        self._least_floors: Floats = np.zeros(0)  # of the cells that have no floor yet
        self._last_on = self._train_first = self._run_first = -2 * self._hang
        self._open: Records = np.zeros(0, _SPAN)
        self._frames: Records = np.zeros(0, _FRAME)
        self._cuts: Frames = np.zeros((0, ddc.width), np.complex64)

    def _detect(self, last: bool) -> tuple[Cuts, int]:
        self._measure(last)
        ready = len(self._floors) - (0 if last else self._look_ahead)
        cuts = Cuts.none(self._ddc.width)
        if ready > 0:
            on = np.flatnonzero(self._powers[:ready] > self._threshold * self._floors[:ready])
            if len(on):
                self._extend(on + self._next)
            if len(self._open):
                cuts = self._close(self._next + ready, last)
            self.noise_floor = float(self._floors[ready - 1])
            self._powers, self._floors = self._powers[ready:], self._floors[ready:]
            self._next += ready
        return cuts, (self._next - 1) * self._block - self._ddc.frame

    def _extract(self, raw: Cuts) -> Cuts:
        cuts, rate_hz = super()._extract(raw), self._ddc.target.rate_hz
        few = cuts.thinned(MEASURED_FRAMES)
        cuts.bursts["offset_hz"] = keyed_offset_hz(few, spectral_offset_hz(few, rate_hz), rate_hz)
        if self._ddc.ratio <= 1:
            return cuts
        in_band = burst_mean(cuts.bursts, mean_power(cuts.samples) / mean_power(raw.samples)) > _MIN_IN_BAND
        self._skipped["out_of_band"] += int((~in_band).sum())
        return cuts.select(in_band)

    def _measure(self, last: bool) -> None:
        """Add the block powers and floors of all new whole cells."""
        start = (self._next + len(self._powers)) * self._block
        count, spare = divmod(self._history.end - start, self._cell)
        if not count and not last:
            return
        powers, noise_like = [np.zeros((0, _CELL_BLOCKS), np.float32)], [np.zeros(0, bool)]
        for cells in self._history.rows(start, count, self._cell):
            powers.append(self._power(cells.reshape(-1, self._block)).reshape(-1, _CELL_BLOCKS))
            noise_like.append(looks_like_noise(cells, powers[-1], max(1, self._block // BLOCK)))
            self._least_floors = np.concatenate([self._least_floors, rounding_floor(cells)])
        power = np.concatenate(powers)
        floors = self._noise.push(power, np.concatenate(noise_like), last)
        floors = np.maximum(floors, self._least_floors[: len(floors)])
        self._least_floors = self._least_floors[len(floors) :]
        self._powers = np.concatenate([self._powers, power.ravel()])
        self._floors = np.concatenate([self._floors, np.repeat(floors, _CELL_BLOCKS)])
        if last and spare and len(self._floors):  # too little for a floor of its own
            tail = self._history.rows(start + count * self._cell, math.ceil(spare / self._block), self._block)
            self._powers = np.concatenate([self._powers, *map(self._power, tail)])
            self._floors = np.pad(self._floors, (0, len(self._powers) - len(self._floors)), "edge")

    def _extend(self, on: Indices) -> None:
        """Add the blocks `on` to the open burst, or to new ones."""
        silence = steps(on, self._last_on) - 1
        train_first = np.maximum.accumulate(np.where(silence >= self._hang, on, self._train_first))
        run_first = np.maximum.accumulate(np.where(silence > 0, on, self._run_first))
        self._last_on, self._train_first, self._run_first = on[-1], train_first[-1], run_first[-1]
        burst = on - (on - train_first) % self._longest

        index = steps(burst, -1).nonzero()[0]
        firsts = burst[index]
        counts = burst.searchsorted(firsts, "right") - index
        spans = np.zeros(len(firsts), _SPAN)
        spans["first"], spans["last"], spans["on_blocks"] = firsts, on[index + counts - 1], counts
        starts_frame = (on - run_first) % self._frame_blocks == 0
        frames = self._rate_frames(burst[starts_frame], on[starts_frame])
        clear = frames[frames["plateau"] > 0]
        levels = np.rint(1000 * np.log10(clear["plateau"])).astype(np.int64)
        np.add.at(spans["plateaus"], np.searchsorted(firsts, clear["burst"]), levels[:, None] ** np.arange(3))
        if len(self._open) and self._open["first"][0] == firsts[0]:
            spans["on_blocks"][0] += self._open["on_blocks"][0]
            spans["plateaus"][0] += self._open["plateaus"][0]
            self._open = self._open[:0]
        self._open = join_records([self._open, spans])
        self._keep_strongest(frames)

    def _rate_frames(self, burst: Indices, block: Indices) -> Records:
        rows = block[:, None] - self._next + np.arange(self._frame_blocks)
        present = rows < len(self._floors)
        rows = np.minimum(rows, len(self._floors) - 1)
        power = self._powers[rows].astype(np.float64) * present
        is_on = power > self._threshold * self._floors[rows]
        frames = np.empty(len(block), _FRAME)
        frames["burst"], frames["block"], frames["energy"] = burst, block, power.sum(axis=1)
        frames["on_power"] = (power * is_on).sum(axis=1) / is_on.sum(axis=1)
        top = np.sort(power, axis=1)[:, -_MIN_ON_BLOCKS:]
        frames["plateau"] = top.mean(axis=1) * (top[:, 0] > _MARGIN * self._threshold * self._floors[rows[:, 0]])
        return frames[np.isfinite(frames["energy"])]

    def _keep_strongest(self, new: Records) -> None:
        frames = join_records([self._frames, new])
        order = np.lexsort((-frames["energy"], frames["burst"]))
        burst = frames["burst"][order]
        rank = np.arange(len(order)) - np.searchsorted(burst, burst)
        kept = np.sort(order[rank < self._profile.max_frames])
        held = kept[kept < len(self._frames)]
        starts = (frames["block"][kept[len(held) :]] - 1) * self._block  # a block early, for the rising edge
        starts = np.maximum(np.minimum(starts, self._history.end - self._ddc.frame), 0)
        self._frames, self._cuts = frames[kept], np.concatenate([self._cuts[held], self._cut(starts)])

    def _close(self, examined: int, last: bool) -> Cuts:
        """Finish the bursts that cannot grow any more."""
        over_at = np.minimum(self._open["last"] + self._hang, self._open["first"] + self._longest - 1)
        done = (over_at < examined) | last
        spans, self._open = self._open[done], self._open[~done]
        if not len(spans):
            return Cuts.none(self._ddc.width)
        count = np.searchsorted(self._frames["burst"], spans["first"][-1], "right")
        frames, self._frames = self._frames[:count], self._frames[count:]
        cuts, self._cuts = self._cuts[:count], self._cuts[count:]

        owner = np.searchsorted(spans["first"], frames["burst"])
        best_energy, level = np.zeros(len(spans)), np.zeros(len(spans))
        np.maximum.at(best_energy, owner, frames["energy"])
        strong = frames["energy"] >= _WEAKEST_FRAME * best_energy[owner]
        frame_counts = np.bincount(owner[strong], minlength=len(spans))
        np.add.at(level, owner[strong], frames["on_power"][strong] / frame_counts[owner[strong]])

        # Judged by the floor at its end, a step up in gain turns out to have been no burst.
        floor = self._floors[np.minimum(over_at[done], examined - 1) - self._next]
        long_enough = (spans["on_blocks"] >= _MIN_ON_BLOCKS) & (frame_counts > 0)
        real = long_enough & (level > _MARGIN * self._threshold * floor)
        self._skipped.update(too_short=int((~long_enough).sum()), near_noise=int((long_enough & ~real).sum()))

        bursts = new_bursts(len(spans))
        bursts["start"] = spans["first"] * self._block
        bursts["count"] = np.minimum((spans["last"] + 1) * self._block, self._history.end) - bursts["start"]
        bursts["snr_db"] = np.minimum(10 * np.log10(level / floor - 1), 100)
        bursts["frames"] = frame_counts
        bursts["silence"] = 1 - spans["on_blocks"] / (spans["last"] + 1 - spans["first"])
        mean, mean_square = spans["plateaus"].T[1:] / spans["plateaus"][:, 0]
        bursts["crowded"] = mean_square - np.square(mean) > (100 * _UNEVEN_DB) ** 2
        return Cuts(bursts[real], cuts[strong & real[owner]])
