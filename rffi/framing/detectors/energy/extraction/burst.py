"""From where a burst was sighted to its record and its cuts."""

import math
from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Frames, Indices, Records, Samples
from rffi.framing.bursts import Cuts, new_bursts
from rffi.framing.clipping import clipped_share
from rffi.framing.decoders.base import Packet
from rffi.framing.detectors.base import Stream
from rffi.framing.detectors.energy import Energy
from rffi.framing.detectors.energy.scan.patches import ALIKE
from rffi.framing.downconverter import USABLE_SHARE
from rffi.framing.profile import GUARD, MARGIN

from .baseband import Band, Spectrum
from .keying import demodulate
from .pulses import BLOCK, Pulses, cut, find_pulses, from_start, is_gaussian

_TICK_BLOCKS, _TICK_SILENCE = 2.5, 0.85


class Sighting(NamedTuple):
    """What the scan knows of a burst. Times count spectra, and frequencies from the input's centre."""

    start: int
    stop: int
    band: Band
    origin_hz: float
    """Where it was first seen."""
    density: float
    """Of the noise, per hertz."""
    power: float
    wide: bool
    is_tone: bool
    """Or several, which take turns."""
    neighbours: list[Band]
    """Other bursts, and steady carriers."""
    has_dc: bool


class Extractor:
    """For channels at `rate_hz`, from a scan in steps of `spectrum_s`. The model's centre is at `shift_hz`."""

    def __init__(self, stream: Stream, settings: Energy, rate_hz: float, shift_hz: float, spectrum_s: float) -> None:
        self._profile, self._settings, self._skipped = stream.profile, settings, stream.skipped
        self._packets = stream.packets
        self._input_hz, self._rate_hz, self._model_hz = stream.source.rate_hz, rate_hz, stream.target.rate_hz
        self._shift_hz, self._step = shift_hz, round(spectrum_s * self._model_hz)
        self._spectrum, self._blank = Spectrum(rate_hz, self._model_hz), new_bursts(1)
        self._length = stream.profile.cut_samples(self._model_hz)
        self.frame_reach = math.ceil(self._length * rate_hz / self._model_hz)
        """How many samples of a channel a cut takes."""

    def cuts_as_tuned(self, frequency_hz: float) -> bool:
        """Whether a burst there is cut at the model's frequency. One outside the model's band is cut at its own."""
        return self._profile.centre == "model" and abs(frequency_hz - self._shift_hz) <= self._model_hz / 2

    def __call__(self, samples: Samples, raw: Samples, span: tuple[int, int], seen: Sighting) -> Cuts | None:
        """The burst in that `span` of `samples`, with `start` counted from there; or None, if it is none after all.

        `raw` are unfiltered samples from the same time.
        """
        band, model_hz = seen.band, self._model_hz
        samples = self._spectrum.load(samples, seen.has_dc)
        passband = Band(band.centre_hz, min(band.width_hz + GUARD * model_hz, model_hz))
        baseband, zero_hz = self._spectrum.baseband(passband, seen.neighbours)
        half_hz, most_hz = self._spectrum.spreads_hz(band, seen.density)
        is_flat = half_hz > 0.3 * most_hz and not seen.is_tone
        pulses = self._pulses(baseband, span, seen, seen.density * passband.width_hz)
        if reason := self._objection(baseband, pulses, seen, is_flat):
            self._skipped[reason] += 1
            return None
        assert pulses
        bursts = self._record(pulses, raw, len(baseband))
        burst, whole = bursts[0], baseband[max(pulses.start - 2 * BLOCK, 0) : pulses.stop + 2 * BLOCK].copy()
        starts = np.minimum(np.maximum(pulses.frames, 0), max(len(baseband) - self._length + 2 * MARGIN, 0)) - MARGIN
        link = seen.density * model_hz, band.width_hz / model_hz, passband.width_hz / model_hz
        keying = demodulate(whole, *link)
        residual_hz, burst["offset_error_hz"] = keying.carrier * model_hz, keying.carrier_error * model_hz
        if is_whole := band.width_hz <= USABLE_SHARE * model_hz or self._rate_hz <= model_hz:
            burst["bandwidth_hz"] = max(most_hz, model_hz / len(baseband))
            power, noise_hz = max(pulses.power - seen.density * passband.width_hz, 1e-30), min(model_hz, self._input_hz)
        else:  # only the scan has seen all of it
            burst["bandwidth_hz"] = noise_hz = band.width_hz
            power, residual_hz = seen.power, band.centre_hz - zero_hz
        burst["offset_hz"] = math.remainder(zero_hz + residual_hz, self._input_hz) - self._shift_hz
        burst["snr_db"] = snr_db = min(10 * math.log10(power / (seen.density * noise_hz)), 100)
        if self.cuts_as_tuned(band.centre_hz):
            frames = self._as_tuned(samples, seen, starts)
        else:
            frames = cut(baseband, starts, self._length, -residual_hz / model_hz)
        if frames is None:
            return None
        if self._packets is not None:
            is_noise_like = is_flat and seen.power > ALIKE * seen.density * band.width_hz and is_gaussian(whole)
            is_keyed = keying.is_keyed and is_whole and not is_noise_like
            self._packets.append(Packet(whole, model_hz, 0, snr_db, keying=keying if is_keyed else None))
        return Cuts(bursts, frames)

    def _pulses(self, baseband: Samples, span: tuple[int, int], seen: Sighting, noise: float) -> Pulses | None:
        profile, scale = self._profile, self._model_hz / self._rate_hz
        reach = self._step + BLOCK
        within = slice(max(round(span[0] * scale) - reach, 0), round(span[1] * scale) + reach)
        # Models of unfiltered cuts have learnt frames and duties that start where a burst clears the noise.
        over_noise = seen.density * self._model_hz * 10 ** (self._settings.threshold_db / 10)
        ceiling = max(over_noise, seen.power / 1000) if profile.centre == "model" and not seen.neighbours else math.inf
        powers = noise, ceiling, ALIKE * (seen.power + noise)
        pulses = find_pulses(baseband, within, powers, *(frames := (profile.frame_samples, profile.max_frames)))
        return from_start(pulses, baseband, *frames) if pulses and self._settings.from_start else pulses

    def _objection(self, baseband: Samples, pulses: Pulses | None, seen: Sighting, is_flat: bool) -> str | None:
        """Why this is no burst: ticks that happened to add up, or noise that has merely risen."""
        if not pulses:
            return "too_short"
        is_ticking = pulses.mean_blocks < _TICK_BLOCKS and pulses.silence > _TICK_SILENCE
        is_brief = seen.wide and pulses.mean_blocks * BLOCK < 2 * self._step
        is_partly_seen = self._model_hz < seen.band.width_hz < USABLE_SHARE * self._input_hz
        if (is_ticking or is_brief) and not is_partly_seen:
            return "too_short"
        # A step in gain lifts the whole input, and may be undone before it has settled.
        patience_s = self._settings.settle_s / (8 if seen.band.width_hz >= self._input_hz else 1)
        lasts = pulses.stop - pulses.start > patience_s * self._model_hz
        if lasts and (seen.wide or is_flat) and is_gaussian(baseband[pulses.start : pulses.stop]):
            return "near_noise"
        return None

    def _record(self, pulses: Pulses, raw: Samples, count: int) -> Records:
        bursts, to_input, to_raw = self._blank.copy(), self._input_hz / self._model_hz, len(raw) / count
        burst = bursts[0]
        burst["start"], burst["count"] = round(pulses.start * to_input), round((pulses.stop - pulses.start) * to_input)
        burst["frames"], burst["silence"], burst["crowded"] = len(pulses.frames), pulses.silence, pulses.crowded
        frames = cut(raw, ((pulses.frames - MARGIN) * to_raw).astype(int), max(round(self._length * to_raw), 1))
        burst["clipped"] = 0 if frames is None else clipped_share(frames).mean()
        return bursts

    def _as_tuned(self, samples: Samples, seen: Sighting, starts: Indices) -> Frames | None:
        """Cuts of all the model's band, less what would disturb it."""
        if not seen.neighbours and self._rate_hz == self._model_hz:
            band, zero_hz = samples, 0.0
        else:
            band, zero_hz = self._spectrum.baseband(Band(self._shift_hz, 2 * self._model_hz), seen.neighbours)
        return cut(band, starts, self._length, (zero_hz - self._shift_hz) / self._model_hz)
