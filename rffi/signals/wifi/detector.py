"""Bursts as 802.11a/g/n packets, found by their preamble, so that the channel need never fall silent."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from rffi.dsp import ofdm
from rffi.dsp.arrays import Records, join_records
from rffi.framing.bursts import Cuts, new_bursts
from rffi.framing.decoders.base import Packet
from rffi.framing.detectors.base import InBandDetector, Stream
from rffi.framing.measurements import Measurer
from rffi.signals.wifi import Preamble
from rffi.signals.wifi.alignment import PACKET, Aligner
from rffi.signals.wifi.ending import EndFinder
from rffi.signals.wifi.predetector import CANDIDATE, SYMBOLS, PreDetector

_CANDIDATES_IN_CACHE = 256
_NO_PACKETS = np.zeros(0, PACKET)


class PreambleDetector(InBandDetector):
    """Screens every block of a few short symbols cheaply, and aligns only on those that repeat."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        profile, ddc = stream.profile, self._ddc
        aligner = self._aligner = Aligner(ddc.source.rate_hz, ddc.shift_hz, _CANDIDATES_IN_CACHE)
        block = self._block = SYMBOLS * aligner.short
        self._min_snr = 10 ** (cast(Preamble, profile.detector).min_snr_db / 10)
        self._look_ahead = math.ceil(max(aligner.reach, aligner.after + ddc.width) / block)
        longest = max(2 * aligner.length, profile.max_burst_s * ddc.source.rate_hz)
        self._predetector = PreDetector(aligner.short, _CANDIDATES_IN_CACHE, self._skipped)
        self._ends = EndFinder(block, aligner.length, round(longest / block) * block)
        self._seam = 0  # where the next chunk begins
        nothing = self._history.span(0, 0)  # loading the compiled loops later would hold up a live stream
        self._predetector(nothing, 0, -1)
        self._ends(nothing, 0, aligner(nothing, 0, np.zeros(0, CANDIDATE)), 0)
        silence = np.zeros((1, profile.cut_samples(stream.target.rate_hz)), np.complex64)
        measure = Measurer(profile.measurements, stream.target.rate_hz)
        measure(Cuts.of_frames(silence), [Packet(silence[0], ddc.source.rate_hz)])

    def _detect(self, last: bool) -> tuple[Cuts, int]:
        ready = self._history.end // self._block + (1 if last else -self._look_ahead)
        # Only the blocks near the start of the chunk need a copy that joins it to the last.
        clear = math.ceil((self._seam + self._aligner.before) / self._block)
        ended = [*self._packets_before(min(clear, ready)), *self._packets_before(ready)]
        packets = join_records([*ended, self._ends.open if last else _NO_PACKETS])
        self._seam, self.noise_floor = self._history.end, self._predetector.noise_floor
        cuts = self._cuts(packets) if len(packets) else self._none
        return cuts, min([self._first_needed(), *self._ends.open["start"].tolist()])

    def _first_needed(self) -> int:
        return self._predetector.decided * self._block - self._aligner.before

    def _packets_before(self, stop: int) -> Iterator[Records]:
        """Those that end before the block `stop`."""
        while self._predetector.decided < stop:
            origin = self._first_needed()
            samples = self._history.view(origin, (stop + self._look_ahead) * self._block)
            candidates = self._predetector(samples, origin, stop)
            found = self._aligner(samples, origin, candidates) if len(candidates) else _NO_PACKETS
            yield self._ends(samples, origin, found, self._predetector.decided * self._block)

    def _cuts(self, packets: Records) -> Cuts:
        length, end = self._aligner.length, self._history.end
        whole = (packets["start"] >= -self._aligner.short // 2) & (packets["start"] + length <= end + 2)
        usable = whole & (packets["snr"] >= self._min_snr)
        if not usable.all():
            self._skipped.update(cut_off=int((~whole).sum()), too_weak=int((whole & ~usable).sum()))
            packets = packets[usable]
        bursts, starts = new_bursts(len(packets)), packets["start"]
        bursts["start"] = np.maximum(starts, 0)
        bursts["count"] = np.minimum(np.maximum(packets["end"], starts + length), end) - bursts["start"]
        bursts["snr_db"], bursts["offset_hz"] = 10 * np.log10(packets["snr"]), packets["offset_hz"]
        pairs = 2 * (ofdm.FIELD_S - 1.4 * ofdm.LONG_PERIOD_S) * self._ddc.source.rate_hz  # which gave the carrier
        bursts["offset_error_hz"] = ofdm.SPACING_HZ / (2 * np.pi * np.sqrt(pairs * packets["snr"]))
        bursts["frames"], bursts["crowded"] = 1, packets["crowded"]
        return Cuts(bursts, self._cut(starts))

    def _whole(self, bursts: Records) -> list[Packet]:
        stops, rate_hz = bursts["start"] + bursts["count"] + 2 * self._block, self._ddc.source.rate_hz
        spans = map(self._history.view, bursts["start"].tolist(), stops.tolist())
        carriers_hz = (bursts["offset_hz"].astype(float) + self._ddc.shift_hz).tolist()
        return [Packet(span, rate_hz, hz) for span, hz in zip(spans, carriers_hz, strict=True)]
