"""From where a burst was sighted to its record and its cuts."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Frames, Indices, Samples, mean_power, phasors
from rffi.framing.bursts import Cuts, new_bursts
from rffi.framing.decoders.base import Packet
from rffi.framing.detectors.base import Stream
from rffi.framing.detectors.energy import Energy
from rffi.framing.downconverter import USABLE_SHARE
from rffi.framing.measure import clipped_share, keyed_offset_hz, spectral_offset_hz
from rffi.framing.profile import GUARD, MARGIN

from .baseband import Band, Spectrum
from .keying import Keying, demodulate
from .pulses import BLOCK, Pulses, cut, find_pulses
from .regeneration import regenerated
from .signalling import measure

_MEASURED_FRAMES = 12
_TICK_BLOCKS, _TICK_SILENCE = 2.5, 0.85


class Sighting(NamedTuple):
    """What the scan knows of a burst. Positions count in its channel, and frequencies from the input's centre."""

    start: int
    stop: int
    band: Band
    density: float
    """Of the noise, per hertz."""
    power: float
    wide: bool
    may_be_noise: bool
    """It is wider than a tone, and either faint or on nearly throughout."""
    neighbours: list[Band]
    """Other bursts, and steady carriers."""
    has_dc: bool


class Extractor:
    """For channels at `rate_hz`, from a scan in steps of `spectrum_s`. The model's centre is at `shift_hz`."""

    def __init__(self, stream: Stream, settings: Energy, rate_hz: float, shift_hz: float, spectrum_s: float) -> None:
        self._profile, self._settings, self._skipped = stream.profile, settings, stream.skipped
        self._packets = stream.packets
        self._input_hz, self._rate_hz, self._model_hz = stream.source.rate_hz, rate_hz, stream.target.rate_hz
        self._shift_hz, self._spectrum = shift_hz, round(spectrum_s * self._model_hz)
        self._length = stream.profile.cut_samples(self._model_hz)
        self.frame_reach = math.ceil(self._length * rate_hz / self._model_hz)
        """How many samples of a channel a cut takes."""

    def cuts_as_tuned(self, frequency_hz: float) -> bool:
        """Whether a burst there is cut at the model's frequency. One outside the model's band is cut at its own."""
        return self._profile.centre == "model" and abs(frequency_hz - self._shift_hz) <= self._model_hz / 2

    def __call__(self, samples: Samples, raw: Samples, seen: Sighting) -> Cuts | None:
        """The burst in `samples`, with `start` counted from there; or None, and a count, if it is none after all.

        `raw` are unfiltered samples from the same time.
        """
        if not np.isfinite(np.vdot(samples, samples)):
            samples = np.where(np.abs(samples) < 1e15, samples, np.complex64(0))
        if seen.has_dc:
            samples = samples - samples.mean()
        spectrum = Spectrum(samples, self._rate_hz, self._model_hz)
        passband = Band(seen.band.centre_hz, min(seen.band.width_hz + GUARD * self._model_hz, self._model_hz))
        baseband, zero_hz = spectrum.baseband(passband, seen.neighbours)
        edges_hz = spectrum.quantiles_hz(seen.band, seen.density)
        pulses = self._pulses(baseband, seen, seen.density * passband.width_hz)
        fits = seen.band.width_hz <= USABLE_SHARE * self._model_hz or self._rate_hz <= self._model_hz
        if reason := self._objection(baseband, pulses, seen, edges_hz):
            self._skipped[reason] += 1
            return None
        assert pulses
        starts = np.minimum(np.maximum(pulses.frames, 0), max(len(baseband) - self._length + 2 * MARGIN, 0)) - MARGIN
        cuts = Cuts(self._record(pulses, raw, len(baseband)), cut(baseband, starts, self._length))
        burst = cuts.bursts
        whole = baseband[max(pulses.start - 2 * BLOCK, 0) : pulses.stop + 2 * BLOCK]
        shares = seen.band.width_hz / self._model_hz, passband.width_hz / self._model_hz
        keying = cache(lambda: demodulate(whole, seen.density * self._model_hz, *shares))
        residual_hz = self._measure(whole, burst, keying()) if self._profile.centred else self._carrier_hz(cuts)
        residual_hz = residual_hz if fits else seen.band.centre_hz - zero_hz
        carrier_hz = math.remainder(zero_hz + residual_hz, self._input_hz)
        burst["offset_hz"] = carrier_hz - self._shift_hz
        occupied_hz = max(edges_hz[-1] - edges_hz[0], self._model_hz / len(baseband))
        burst["bandwidth_hz"] = occupied_hz if fits else seen.band.width_hz
        power = max(pulses.power - seen.density * passband.width_hz, 1e-30) if fits else seen.power
        noise = seen.density * (min(self._model_hz, self._input_hz) if fits else seen.band.width_hz)
        burst["snr_db"] = min(10 * math.log10(power / noise), 100)
        if self.cuts_as_tuned(seen.band.centre_hz):
            cuts.samples = self._as_tuned(samples, spectrum, seen, starts)
        else:
            cuts.samples *= phasors(-residual_hz / self._model_hz, self._length)
        if not (mean_power(cuts.samples) > 1e-30).all():
            return None
        if self._packets is not None:
            rate_hz, snr_db = self._model_hz, float(burst["snr_db"][0])
            self._packets.append(Packet(whole, rate_hz, 0, snr_db, lambda: regenerated(keying(), len(whole), rate_hz)))
        return cuts

    def _pulses(self, baseband: Samples, seen: Sighting, noise: float) -> Pulses | None:
        profile, scale = self._profile, self._model_hz / self._rate_hz
        reach = self._spectrum + BLOCK
        span = slice(max(round(seen.start * scale) - reach, 0), round(seen.stop * scale) + reach)
        # Models of unfiltered cuts have learnt frames and duties that start where a burst clears the noise.
        over_noise = seen.density * self._model_hz * 10 ** (self._settings.threshold_db / 10)
        ceiling = max(over_noise, seen.power / 1000) if profile.centre == "model" and not seen.neighbours else math.inf
        return find_pulses(baseband, span, ceiling, noise, profile.frame_samples, profile.max_frames)

    def _objection(self, baseband: Samples, pulses: Pulses | None, seen: Sighting, edges_hz: np.ndarray) -> str | None:
        """Why this is no burst: ticks that happened to add up, or noise that has merely risen."""
        if not pulses or (pulses.mean_blocks < _TICK_BLOCKS and pulses.silence > _TICK_SILENCE):
            return "too_short"
        if seen.wide and pulses.longest_blocks * BLOCK < 2 * self._spectrum:
            return "too_short"
        # A step in gain lifts the whole input, and may be undone before it has settled.
        patience_s = self._settings.settle_s / (8 if seen.band.width_hz >= self._input_hz else 1)
        if seen.may_be_noise and pulses.stop - pulses.start > patience_s * self._model_hz:
            is_flat = seen.wide or edges_hz[2] - edges_hz[1] > 0.3 * (edges_hz[3] - edges_hz[0])
            if is_flat and _is_gaussian(baseband[pulses.start : pulses.stop]):
                return "near_noise"
        return None

    def _record(self, pulses: Pulses, raw: Samples, count: int) -> np.ndarray:
        burst, to_input, to_raw = new_bursts(1), self._input_hz / self._model_hz, len(raw) / count
        burst["start"], burst["count"] = round(pulses.start * to_input), round((pulses.stop - pulses.start) * to_input)
        burst["frames"], burst["silence"], burst["crowded"] = len(pulses.frames), pulses.silence, pulses.crowded
        length = max(round(self._length * to_raw), 1)
        burst["clipped"] = clipped_share(cut(raw, ((pulses.frames - MARGIN) * to_raw).astype(int), length)).mean()
        return burst

    def _measure(self, whole: Samples, burst: np.ndarray, keying: Keying) -> float:
        """Give the record `burst` the features of its baseband `whole`, and return the carrier within that, in Hz."""
        rate_hz = self._model_hz
        burst["features"], burst["offset_error_hz"] = measure(whole, keying), keying.carrier_error * rate_hz
        return keying.carrier * rate_hz

    def _carrier_hz(self, cuts: Cuts) -> float:
        """From the cuts alone, as for a data set's examples, which is what a model of unfiltered cuts has learnt."""
        few = cuts.thinned(_MEASURED_FRAMES)
        return float(keyed_offset_hz(few, spectral_offset_hz(few, self._model_hz), self._model_hz)[0])

    def _as_tuned(self, samples: Samples, spectrum: Spectrum, seen: Sighting, starts: Indices) -> Frames:
        """Cuts of all the model's band, less what would disturb it."""
        if not seen.neighbours and self._rate_hz == self._model_hz:
            band, zero_hz = samples, 0.0
        else:
            band, zero_hz = spectrum.baseband(Band(self._shift_hz, 2 * self._model_hz), seen.neighbours)
        return cut(band, starts, self._length) * phasors((zero_hz - self._shift_hz) / self._model_hz, self._length)


def _is_gaussian(samples: Samples) -> bool:
    """The power of noise varies as much as its mean, from one sample to the next. That of FSK hardly does."""
    rows = samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK)
    power = np.square(np.abs(rows))
    return bool(power.var(axis=1).sum() > 0.45 * np.square(power.mean(axis=1)).sum())
