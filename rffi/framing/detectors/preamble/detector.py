"""Bursts as 802.11a/g/n packets, found by their preamble, so that the channel need never fall silent."""

import math

import numpy as np

from rffi.dsp.arrays import Floats, Frames, Records, correlate, join_records, steps
from rffi.framing.bursts import Cuts, new_bursts
from rffi.framing.decoders.base import Packet
from rffi.framing.detectors.base import InBandDetector, Stream
from rffi.framing.detectors.preamble import Preamble
from rffi.framing.detectors.preamble.alignment import Aligner
from rffi.framing.detectors.preamble.predetector import PreDetector

_MIN_REPETITION = 0.45
"""Correlation with the next short symbol. A packet at 3 dB has 0.67; noise passes in 1 block of 30,000."""
_NEVER = 1 << 48
"""A block that no stream reaches."""

_PACKET = np.dtype(
    [
        ("block", "i8"),
        ("start", "i8"),
        ("power", "f8"),
        ("snr", "f8"),
        ("offset_hz", "f8"),
        ("body", "i8"),
        ("crowded", "?"),
    ]
)


class PreambleDetector(InBandDetector):
    """Screens every block of four short symbols cheaply, and aligns only on those that repeat.

    Ten short symbols always cover one whole block. A packet ends where the power falls or the next one starts.
    """

    def __init__(self, stream: Stream, settings: Preamble) -> None:
        super().__init__(stream)
        profile, ddc = stream.profile, self._ddc
        self._aligner = Aligner(ddc.source.rate_hz, ddc.shift_hz)
        self._block = 4 * self._aligner.short
        self._min_snr = 10 ** (settings.min_snr_db / 10)
        longest = max(2 * self._aligner.length, profile.max_burst_s * ddc.source.rate_hz)
        self._longest = round(longest / self._block)
        reach = max(self._aligner.reach, self._aligner.after + max(self._aligner.length, ddc.width))
        self._look_ahead = math.ceil(reach / self._block)

        self._next = 0  # the first block not yet examined; the two arrays below start one before it
        self._powers: Floats = np.zeros(1, np.float32)
        self._repeats: np.ndarray = np.zeros(1, np.complex64)
        self._predetector = PreDetector(self._block, self._aligner.short)
        self._last_start = -2 * self._aligner.length
        self._open: Records = np.zeros(0, _PACKET)
        self._cuts: Frames = np.zeros((0, ddc.width), np.complex64)

    def _detect(self, last: bool) -> tuple[Cuts, int]:
        self._measure(last)
        ready = len(self._powers) - 1 - (1 if last else self._look_ahead)
        cuts = Cuts.none(self._ddc.width)
        if ready > 0:
            self._find(ready)
            if len(self._open):
                cuts = self._close(ready, last)
            self._powers, self._repeats = self._powers[ready:], self._repeats[ready:]
            self._next += ready
        needed_from = self._next * self._block - self._aligner.before
        return cuts, needed_from if self._packets is None else int(self._open["start"].min(initial=needed_from))

    def _packet(self, burst: Records) -> Packet:
        start, ddc = int(burst["start"]), self._ddc
        samples = self._history.span(start, start + int(burst["count"]) + 2 * self._block)
        return Packet(samples, ddc.source.rate_hz, ddc.shift_hz + float(burst["offset_hz"]))

    def _measure(self, last: bool) -> None:
        start = (self._next + len(self._powers) - 1) * self._block
        count = (self._history.end - start) // self._block + (2 if last else 0)
        known = len(self._powers)
        self._powers = np.concatenate([self._powers, *map(self._power, self._history.rows(start, count, self._block))])
        self._repeats = np.concatenate([self._repeats, self._predetector(self._history, self._powers[known:])])
        self.noise_floor = self._predetector.noise_floor

    def _find(self, ready: int) -> None:
        """Open a packet for each preamble in the next `ready` blocks."""
        score = np.abs(self._repeats[: ready + 2]) / self._powers[: ready + 2]
        rows = 1 + (score[1:-1] > _MIN_REPETITION).nonzero()[0]
        rows = rows[~(score[rows - 1] > score[rows]) & ~(score[rows + 1] >= score[rows])]
        if len(rows):
            # Carriers and DC repeat at every lag. Short symbols do not repeat at half their period.
            blocks = self._history.cut((self._next + rows - 1) * self._block, self._block)
            halfway = correlate(blocks, 0, self._block, self._aligner.short // 2)
            rows = rows[np.abs(halfway) < 0.75 * np.abs(self._repeats[rows])]
        if not len(rows):
            return
        block = self._next + rows - 1
        found = self._aligner(self._history, block * self._block, self._repeats[rows])
        packets: Records = np.zeros(len(rows), _PACKET)
        packets["block"], packets["start"], packets["offset_hz"] = block, found.start, found.offset_hz
        packets["power"], packets["snr"] = found.power, found.snr
        packets["body"] = np.maximum((found.start + self._aligner.length) // self._block, block + 1)
        packets = packets[found.confirmed & (found.snr > 1)]
        repeated = steps(packets["start"], self._last_start) < self._aligner.length
        if len(packets):
            self._last_start = packets["start"][-1]
        packets = packets[~repeated]
        self._open = join_records([self._open, packets])
        self._cuts = np.concatenate([self._cuts, self._cut(packets["start"])])

    def _close(self, ready: int, last: bool) -> Cuts:
        ends, over = self._ends(ready)
        count = len(ends) - (0 if over or last else 1)
        packets, self._open = self._open[:count], self._open[count:]
        cuts, self._cuts = self._cuts[:count], self._cuts[count:]

        starts = packets["start"]
        whole = (starts >= -self._aligner.short // 2) & (starts + self._aligner.length <= self._history.end + 2)
        usable = whole & (packets["snr"] >= self._min_snr)
        bursts = new_bursts(count)
        bursts["start"] = np.maximum(starts, 0)
        ends = np.minimum(np.maximum(ends[:count], starts + self._aligner.length), self._history.end)
        bursts["count"] = ends - bursts["start"]
        bursts["snr_db"], bursts["offset_hz"] = 10 * np.log10(packets["snr"]), packets["offset_hz"]
        bursts["frames"], bursts["crowded"] = 1, packets["crowded"]
        if usable.all():
            return Cuts(bursts, cuts)
        self._skipped.update(cut_off=int((~whole).sum()), too_weak=int((whole & ~usable).sum()))
        return Cuts(bursts[usable], cuts[usable])

    def _ends(self, ready: int) -> tuple[np.ndarray, bool]:
        """Where each open packet ends, and whether the last one really has."""
        packets, examined = self._open, self._next + ready
        noise = packets["power"] / (1 + packets["snr"])
        signal = packets["power"] - noise
        edges = np.minimum(np.maximum(np.concatenate([packets["body"], [examined]]), self._next), examined)
        threshold = (noise + signal / 4).repeat(edges[1:] - edges[:-1])
        quiet = edges[0] + (~(self._powers[1 + edges[0] - self._next : 1 + ready] > threshold)).nonzero()[0]
        falls = np.concatenate([quiet, [_NEVER]])[quiet.searchsorted(packets["body"])]

        # The power of the two blocks at the edge says how much of them the packet fills.
        row = np.minimum(falls, examined - 1) - self._next
        filled = np.fmax((self._powers[row] + self._powers[row + 1] - 2 * noise) / signal, 0)
        ends = (falls - 1) * self._block + np.rint(np.minimum(filled, 1.25) * self._block).astype(np.int64)

        limit = packets["block"] + self._longest
        ends = np.where(falls < limit, ends, packets["start"] + self._longest * self._block)
        stops = np.minimum(falls, limit)
        interrupted = packets["block"][1:] <= stops[:-1]
        ends[:-1][interrupted] = packets["start"][1:][interrupted]
        # A packet that merely follows closely leaves a silence. One that collides has its own noise raised.
        packets["crowded"][1:] |= interrupted & (noise[1:] > packets["power"][:-1] / 4)
        return ends, bool(stops[-1] < examined)
