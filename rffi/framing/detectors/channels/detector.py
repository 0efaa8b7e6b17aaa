"""Searching channels block by block, and reading each packet as its samples arrive."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from rffi.dsp.arrays import Samples, mean_power
from rffi.dsp.tuner import Tuner
from rffi.framing.bursts import MARGIN, Cuts, new_bursts
from rffi.framing.clipping import clipped_share
from rffi.framing.decoders.base import Packet
from rffi.framing.detectors.base import Detector, Stream
from rffi.framing.detectors.channels import ChannelEntry
from rffi.framing.history import History

_LEVEL_SAMPLES = 256
"""From a packet's start: enough to see clipping."""
_PARTS, _DC_SHARE = 16, 0.03
"""A packet that fills a block has up to 0.01 of its power at DC."""


class Heard(NamedTuple):
    """A packet. Times count from the start of the stretch, and `carrier_hz` from the input's centre."""

    start_s: float
    stop_s: float
    carrier_hz: float
    error_hz: float
    bandwidth_hz: float
    cut: Samples
    """It begins `MARGIN` samples before the frame, and may be longer than it need be."""
    packet: Packet


Reader = Generator[float, None, Heard | None]
"""Reads one packet. Before it tunes to any samples, it yields the time up to which it needs them."""


@dataclass
class _Waiting:
    reader: Reader
    sighted_s: float
    due_s: float = 0.0


class ChannelDetector(Detector):
    """A subclass sets the three times below, and has `search`. Both that and its readers get samples from `tune`."""

    block_s: float
    """What one search covers."""
    before_s: float
    """How far before its block a search, or a reader that it starts, may tune."""
    after_s: float
    """How far past its block a search may tune, with the filter's guard."""
    largest = 1e6

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self.rate_hz, self._input_hz = stream.target.rate_hz, stream.source.rate_hz
        self.channels_hz = stream.profile.detector.channels_in(stream.profile, stream.source, stream.target)
        """It is [0] if the input's frequency is not known."""
        self.centres_hz = [hz - (stream.source.frequency_hz or 0) for hz in self.channels_hz]
        """The same, from the input's centre."""
        self.blank = cast(ChannelEntry, stream.profile.detector).blank
        self.end_s = math.inf
        """Of the stretch, once that is known."""
        self.tune = Tuner(self._read, self._input_hz)
        self._blocks = self._horizon = 0
        self._waiting: list[_Waiting] = []
        self._recent: deque[Heard] = deque(maxlen=8)

    @abstractmethod
    def search(self, start_s: float) -> Iterable[Reader]:
        """A reader for each packet that may have been sighted in the block from `start_s`."""

    def push(self, samples: Samples, last: bool = False) -> Cuts:
        with np.errstate(all="ignore"):
            found = self._find(samples, last)
        cuts = self.cuts_of(found) if found else self._none
        oldest_s = self._waiting[0].sighted_s if self._waiting else self._blocks * self.block_s
        # In steps, because what is kept is copied each time that its start moves.
        self._history.keep_from(round((oldest_s // self.before_s - 1) * self.before_s * self._input_hz))
        return cuts

    def read_example(self, example: Samples) -> Heard | None:
        """The first packet in an example of a data set, which is a stretch of its own."""
        self._history, self._blocks = History(), 0
        self._recent.clear()
        return next(iter(self._find(example, last=True)), None)

    def _find(self, samples: Samples, last: bool) -> list[Heard]:
        self._append_finite(samples)
        found, end = list[Heard](), self._history.end
        while True:
            start_s = self._blocks * self.block_s
            horizon = round((start_s + self.block_s + self.after_s) * self._input_hz)
            if horizon > end and not (last and (start_s - self.block_s) * self._input_hz < end):
                return found + self._resume(math.inf) if last else found
            self._horizon, self.end_s = horizon, end / self._input_hz if horizon > end else math.inf
            if horizon <= end:
                self._note_silence(round(start_s * self._input_hz))
            self._waiting += [_Waiting(reader, start_s) for reader in self.search(start_s)]
            self._blocks += 1
            found += self._resume(start_s + self.block_s)

    def _read(self, start: int, stop: int) -> Samples:
        """Zeros past the present block, so that it makes no difference how much more has arrived."""
        if stop <= self._horizon:
            return self._history.view(start, stop)
        samples = self._history.span(start, stop)
        samples[max(self._horizon - start, 0) :] = 0
        return samples

    def _note_silence(self, start: int) -> None:
        """The quiet parts of a block give the noise floor, and the receiver's DC if that stands out."""
        length = int(self.block_s * self._input_hz / _PARTS)
        parts = self._read(start, start + _PARTS * length).reshape(_PARTS, length)
        means = parts @ np.full(length, 1 / length, np.complex64)
        variances = np.maximum(mean_power(parts) - np.abs(means) ** 2, 1e-30, dtype=np.float64)
        dc, self.noise_floor = np.average(means, weights=1 / variances), float(variances.min())
        self.tune.dc = np.complex64(dc * (abs(dc) ** 2 > _DC_SHARE * self.noise_floor))

    def _resume(self, now_s: float) -> list[Heard]:
        found, waiting, self._waiting = [], self._waiting, []
        for each in waiting:
            try:
                while each.due_s <= now_s:
                    each.due_s = next(each.reader)
                self._waiting.append(each)
            except StopIteration as finished:
                if finished.value and not any(_are_one(finished.value, other) for other in self._recent):
                    found.append(finished.value)
                    self._recent.append(finished.value)
        return found

    def cuts_of(self, found: list[Heard]) -> Cuts:
        starts_s, stops_s, carriers_hz, errors_hz, widths_hz, cuts, packets = zip(*found, strict=True)
        bursts, centres_hz = new_bursts(len(found)), np.array(self.centres_hz)
        starts, stops = np.rint(np.array([starts_s, stops_s]) * self._input_hz).clip(0, self._history.end)
        nearest = np.abs(np.subtract.outer(carriers_hz, centres_hz)).argmin(axis=1)
        bursts["start"], bursts["count"], bursts["frames"] = starts, np.maximum(stops - starts, 1), 1
        bursts["channel_hz"] = np.take(self.channels_hz, nearest)
        bursts["offset_hz"] = carriers_hz - centres_hz[nearest]
        bursts["offset_error_hz"], bursts["bandwidth_hz"] = errors_hz, widths_hz
        bursts["snr_db"] = [packet.snr_db for packet in packets]
        raw = [self._read(start, start + _LEVEL_SAMPLES) for start in bursts["start"].tolist()]
        bursts["clipped"] = clipped_share(np.stack(raw))
        samples = np.stack([cut[: self._none.samples.shape[1]] for cut in cuts])
        if any(self.blank):
            first, last = self.blank
            samples[:, : MARGIN + first] = samples[:, -MARGIN - last :] = 0
        if self._packets is not None:
            self._packets += packets
        return Cuts(bursts, samples)


def _are_one(a: Heard, b: Heard) -> bool:
    """One packet may be sighted twice, or from two channels that overlap."""
    apart_s = min(abs(a.start_s - b.start_s), abs(a.stop_s - b.stop_s))
    return apart_s * a.bandwidth_hz < 2 and abs(a.carrier_hz - b.carrier_hz) < a.bandwidth_hz / 20


def aligned_packet(
    values: Samples,
    ideal: Samples,
    rate_hz: float,
    width_hz: float,
    carrier_hz: float,
    coherent: int,
    quiet: Samples | None = None,
    **more: object,
) -> Packet:
    """Of `values` that a filter of `width_hz` let through. Their phase follows `ideal` for `coherent` samples.

    Noise is all that does not fit `ideal`, or what the `quiet` samples hold if that is less: echoes do not fit either.
    """
    known = np.flatnonzero(ideal)
    coherent = min(coherent, len(known))
    part = slice(known[0], known[0] + len(known) // coherent * coherent)
    heard, sent = values[part].reshape(-1, coherent), ideal[part].reshape(-1, coherent)
    fitted = np.mean(np.abs((heard * sent.conj()).mean(axis=1)) ** 2) / mean_power(sent).mean()
    noise = mean_power(heard).mean() - fitted
    if quiet is not None and len(quiet):
        noise = min(noise, mean_power(quiet[None])[0])
    noise = max(noise, 1e-6 * fitted, 1e-30)
    snr_db = 10 * math.log10(max(fitted / noise * min(width_hz / rate_hz, 1) - 1 / coherent, 1e-4))
    return Packet(values, rate_hz, snr_db=snr_db, ideal=ideal, receiver_hz=-carrier_hz, **more)  # type: ignore[arg-type]
