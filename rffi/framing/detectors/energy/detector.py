"""Bursts anywhere in the band: each is found in time and frequency, and then extracted alone."""

import math
from collections import Counter
from functools import cache
from typing import Literal

import numpy as np

from rffi.dsp.arrays import Records, Samples, phasors
from rffi.dsp.tuning import Tuning
from rffi.framing.bursts import Cuts
from rffi.framing.detectors.base import Detector, Stream
from rffi.framing.detectors.energy import MIN_BINS, Energy
from rffi.framing.profile import Profile

from .extraction.baseband import Band
from .extraction.burst import Extractor, Sighting
from .extraction.channels import Channels
from .scan.components import Component
from .scan.grouping import MARGINAL
from .scan.scanner import Scanner
from .scan.spectra import CELL, PAST
from .scan.surroundings import DISTURBING

_MIN_HANG_SAMPLES = 128
_WARM_UP_S, _MAX_WARM_UP_SAMPLES = 0.5, 1 << 21
_MAX_BURST_SAMPLES, _MAX_HELD_SAMPLES = 1 << 22, 1 << 24
"""In channels: of one burst, and of all that are open."""
_PADDING = 4
"""Spectra that are extracted before and after a burst."""
_TONE_BINS, _UNBROKEN = 5, 0.8


class EnergyDetector(Detector):
    """The scanner counts in spectra and bins, the channels in their own samples, and the extractor in hertz."""

    def __init__(self, stream: Stream, settings: Energy) -> None:
        super().__init__(stream)
        profile, rate_hz, model_hz = stream.profile, stream.source.rate_hz, stream.target.rate_hz
        self._bins = max(MIN_BINS, 1 << round(math.log2(max(rate_hz * settings.spectrum_s(model_hz), 1))))
        self._bin_hz = rate_hz / self._bins
        self._reach = model_hz / self._bin_hz * (1 if profile.centre == "model" else 0.5)
        channels = self._channels = Channels(self._history, self._bins, rate_hz, model_hz)
        per_s = rate_hz / channels.spectra.hop
        self._extractor = Extractor(stream, settings, channels.rate_hz, self._ddc.shift_hz, 1 / per_s)
        self._scanner = Scanner(
            self._history,
            channels.spectra,
            max(min(round(_WARM_UP_S * per_s), _MAX_WARM_UP_SAMPLES // self._bins), CELL),
            self._skipped,
            threshold=10 ** (settings.threshold_db / 10),
            hang=max(round(max(settings.hang_s, _MIN_HANG_SAMPLES / model_hz) * per_s), 2),
            settle=max(round(settings.settle_s * per_s), 2 * CELL),
            longest=max(round(min(profile.max_burst_s * per_s, _MAX_BURST_SAMPLES / channels.hop)), CELL),
            budget=_MAX_HELD_SAMPLES // channels.hop if channels.decimation > 1 else 1 << 60,
        )

    def continue_from(self, earlier: Detector) -> None:
        if isinstance(earlier, EnergyDetector):
            self._scanner.floor, self._scanner.dc = earlier._scanner.floor, earlier._scanner.dc

    def push(self, samples: Samples, last: bool = False) -> Cuts:
        self._history.append(samples)
        found = [self._none]
        with np.errstate(all="ignore"):
            for entry in self._scanner.finished(last, self._reach):
                if entry is None:
                    self._keep_channels()
                elif cuts := self._burst(*entry):
                    found.append(cuts)
        if self._channels.decimation == 1:  # then they read the history, and not the spectra
            self._keep_channels()
        self._history.keep_from((self._scanner.now - PAST) * self._channels.spectra.hop)
        if self._scanner.floor is not None:
            self.noise_floor = float(self._scanner.floor.mean())
        return Cuts.join(found)

    def _keep_channels(self) -> None:
        needs = [(self._channel_hz(entry), self._first(entry)) for entry in self._scanner.open_components()]
        self._channels.keep(needs, self._scanner.now)

    def _first(self, component: Component) -> int:
        return max(int(component["start"]) - _PADDING, 0)

    def _hz(self, place: float) -> float:
        return math.remainder(place, self._bins) * self._bin_hz

    def _channel_hz(self, component: Component) -> float:
        origin_hz = self._hz(component["origin"])
        return self._ddc.shift_hz if self._extractor.cuts_as_tuned(origin_hz) else self._channels.nearest_hz(origin_hz)

    def _burst(self, component: Component, around: list[list[float]]) -> Cuts | None:
        channels, bins, first = self._channels, self._bins, self._first(component)
        start, stop = (component["start"] - first) * channels.hop, (component["stop"] - first) * channels.hop
        origin = first * channels.spectra.hop + channels.lead
        known = min((self._scanner.now - first) * channels.hop, (self._history.end - origin) // channels.decimation)
        wanted = stop + _PADDING * channels.hop + self._extractor.frame_reach
        samples, raw = channels.read(self._channel_hz(component), first, min(wanted, known))
        width = min(component["high"] - component["low"], bins)
        centre_hz = self._hz((component["low"] + component["high"]) / 2) if width < bins else 0.0
        duty = component["on_count"] / (component["last"] + 1 - component["first"])
        marginal = component["strength"] < MARGINAL * width * component["noise"]
        sighting = Sighting(
            start=start,
            stop=stop,
            band=Band(centre_hz, width * self._bin_hz),
            density=component["noise"] / (bins * self._bin_hz),
            power=component["strength"] / bins,
            wide=bool(component["wide"]),
            may_be_noise=bool(component["wide"]) or (width > _TONE_BINS and (duty > _UNBROKEN or marginal)),
            neighbours=[Band(centre_hz + apart * self._bin_hz, size * self._bin_hz) for apart, size in around],
            has_dc=abs(self._scanner.dc[0]) ** 2 > DISTURBING * component["strength"],
        )
        cuts = self._extractor(samples, raw, sighting)
        if cuts:
            bursts: Records = cuts.bursts
            bursts["start"] += origin
            bursts["count"] = np.minimum(bursts["count"], self._history.end - bursts["start"])
        return cuts


@cache
def load_kernels(centre: Literal["model", "burst"]) -> None:
    """Find one made-up burst, so that no radio waits for the compiled loops. The very first time takes some seconds."""
    profile = Profile(settings := Energy(hang_s=0.005), centre=centre)
    samples = np.random.default_rng(0).standard_normal(1 << 16, np.float32).view(np.complex64)
    samples[10_000:20_000] += 10 * phasors(0.02, 10_000)
    EnergyDetector(Stream(profile, Tuning(1e6), Tuning(250e3), Counter()), settings).push(samples, last=True)
