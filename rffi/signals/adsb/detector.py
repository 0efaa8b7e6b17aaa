"""Bursts as Mode S frames. Only the preamble is cut, so a fingerprint sees neither the address nor the payload."""

import math

import numpy as np

from rffi.dsp.arrays import Floats, Frames, Indices, Records, Samples, join_records, mean_power, phasors
from rffi.dsp.mode_s import CHIP_S, LONG_BITS, PREAMBLE_CHIPS
from rffi.framing.bursts import Cuts, new_bursts
from rffi.framing.clipping import clipped_share
from rffi.framing.decoders.base import Packet
from rffi.framing.detectors.base import Detector, Stream
from rffi.framing.measure import strongest_lines
from rffi.framing.profile import MARGIN
from rffi.signals.adsb.search import FRAME, NOISE_CHIPS, PHASES, SEEN_CHIPS, fill_envelope, search

_SEARCH_RATE_HZ = 2.4e6
"""Faster input has its envelope averaged down, to no less than this."""
_BLOCK = 1 << 16
"""Of the envelope: what is searched at once. It stays in the cache."""
_LEAD_CHIPS = 2
_HALF_TAPS = 4


class ModeSDetector(Detector):
    """Searches the envelope, in which it counts its places. A frame is a burst only if its CRC is right."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._rate_hz, self._model_hz = stream.source.rate_hz, stream.target.rate_hz
        self._decimation, self._chip = max(int(self._rate_hz / _SEARCH_RATE_HZ), 1), CHIP_S * self._rate_hz
        self._step = self._chip / self._decimation
        self._lead = math.ceil(NOISE_CHIPS * self._step)
        self._reach = math.ceil((PREAMBLE_CHIPS + 2 * LONG_BITS + 4) * self._step)
        self._seen = np.arange(-int(_LEAD_CHIPS * self._chip), int((SEEN_CHIPS - 1) * self._chip))
        """The samples round a frame's first that all lie before its first bit."""
        length = stream.profile.cut_samples(self._model_hz)
        self._interpolators = _interpolators(self._seen, self._chip, self._rate_hz / self._model_hz, length)
        self._next = -1
        self._search(0, 0)  # it loads the kernels, for which a radio would not wait

    def push(self, samples: Samples, last: bool = False) -> Cuts:
        self._append_finite(samples)
        found, end = [np.zeros(0, FRAME)], self._history.end // self._decimation + last * self._reach
        while end - self._reach > self._next:
            frames, self._next = self._search(self._next - self._lead, min(self._next + _BLOCK, end))
            found.append(frames)
        with np.errstate(all="ignore"):
            cuts = self._extract(frames) if len(frames := join_records(found)) else self._none
        self._history.keep_from((self._next - self._lead) * self._decimation)
        return cuts

    def _search(self, first: int, stop: int) -> tuple[Records, int]:
        """The frames in that part of the envelope, and where to go on."""
        samples = self._history.view(first * self._decimation, stop * self._decimation)
        envelope = np.empty(stop - first, np.float32)
        fill_envelope(samples.view(np.float32), self._decimation, envelope)
        frames, searched = search(envelope, self._lead, len(envelope) - self._reach, self._step)
        frames["start"] += first
        return frames, first + searched

    def _extract(self, frames: Records) -> Cuts:
        starts, lead = frames["start"] * self._decimation + (self._decimation - 1) / 2, self._lead * self._decimation
        firsts = np.floor(starts + 0.5).astype(int)
        counts = np.rint((PREAMBLE_CHIPS + 2 * frames["bits"]) * self._chip).astype(int)
        heard = self._history.cut(firsts - lead, lead + round((PREAMBLE_CHIPS + 2 * LONG_BITS) * self._chip))
        whole = heard[:, lead:] * (np.arange(heard.shape[1] - lead) < counts[:, None])
        sizes = np.abs(whole)  # as weights, they mute the noise between pulses
        turns, _ = strongest_lines(whole * (sizes / sizes.max(axis=1, keepdims=True)))
        bursts = new_bursts(len(frames))
        bursts["start"], bursts["frames"] = np.maximum(firsts, 0), 1
        bursts["count"] = np.minimum(counts, self._history.end - bursts["start"])
        bursts["offset_hz"] = turns * self._rate_hz - self._ddc.shift_hz
        bursts["bandwidth_hz"] = min(self._rate_hz, self._model_hz)  # its pulses are wider than most receivers
        snr = np.clip(np.square(frames["level"]) / self._noise(heard[:, :lead], whole) - 1, 0.1, 1e10)
        bursts["snr_db"] = 10 * np.log10(snr * self._rate_hz / self._model_hz)  # in the band of the model
        bursts["offset_error_hz"] = np.sqrt(3 / (snr * counts**3.0)) * self._rate_hz / np.pi  # the Cramér-Rao bound
        bursts["clipped"] = clipped_share(whole[:, : round(SEEN_CHIPS * self._chip)])
        if self._packets is not None:
            self._packets += [Packet(frame["octets"][: frame["bits"] // 8], self._rate_hz) for frame in frames]
        shift = turns if self._profile.centred else self._ddc.shift_hz / self._rate_hz
        preambles = heard[:, lead + self._seen] * phasors(-shift, len(self._seen))
        weights = self._interpolators[np.rint((starts - firsts + 0.5) * PHASES).astype(int)]
        return Cuts(bursts, np.einsum("fos,fs->fo", weights, preambles))

    def _noise(self, before: Frames, whole: Frames) -> Floats:
        """Its power `before` each frame, by the lower quartile of the envelope, which other frames hardly raise.

        At the start of a stream, it is that in the preamble's last gap.
        """
        sizes = np.abs(before[:, 3 * self._decimation :: self._decimation])
        quartile = np.partition(sizes, sizes.shape[1] // 4, axis=1)[:, sizes.shape[1] // 4].astype(np.float64)
        gap = mean_power(whole[:, round(11 * self._chip) : self._seen[-1] + 1])
        noise = np.where(quartile > 0, np.square(quartile) / -math.log(0.75), gap)
        self.noise_floor = float(noise[-1])
        return noise


def _interpolators(seen: Indices, chip: float, ratio: float, length: int) -> Floats:
    """[phases, outputs, inputs]: from the samples `seen` to a cut, for each time within a sample at which it starts."""
    lateness = np.arange(PHASES) / PHASES - 0.5 - chip  # a frame begins a chip early, to show the first rising edge
    times = lateness[:, None] + (np.arange(length) - MARGIN) * ratio
    apart = (times[:, :, None] - seen) / max(ratio, 1)
    return (np.sinc(apart) * np.sinc(np.clip(apart / _HALF_TAPS, -1, 1)) / max(ratio, 1)).astype(np.float32)
