"""The first stage: samples in, bursts with their raw cuts out."""

import math
import time
from collections import Counter

import numpy as np

from rffi.dsp.arrays import Samples, mean_power
from rffi.dsp.tuning import Tuning
from rffi.framing.bursts import NO_TIME, Cuts, Framed, Progress, burst_mean, first_rows
from rffi.framing.detectors.base import Detector
from rffi.framing.detectors.energy.detector import EnergyDetector
from rffi.framing.detectors.preamble.detector import PreambleDetector
from rffi.framing.detectors.windows.detector import WindowDetector
from rffi.framing.downconverter import Downconverter
from rffi.framing.measure import clipped_share, keyed_offset_hz, spectral_offset_hz
from rffi.framing.profile import Energy, Preamble, Profile

_NO_SAMPLES = np.zeros(0, np.complex64)
_MEASURED_FRAMES = 12
_MIN_IN_BAND = 0.1
"""Of a burst's power, after resampling. With less, it was sent on another frequency."""


class Framer:
    """Finds the bursts of `profile` in input at `source`, and cuts them for a model at `target`.

    Raises `BandError` if the input does not cover the model's band.
    """

    def __init__(
        self, profile: Profile, source: Tuning, target: Tuning | None = None, time_ns: int | None = None
    ) -> None:
        self.profile, self.target = profile, target or profile.tuning_for(source)
        self.position = 0
        """How many input samples have been pushed."""
        self._clock_s = time.monotonic()
        self._skipped: Counter[str] = Counter()
        self._ddc = Downconverter(profile, source, self.target)
        self._begin(time_ns, stream_s=0.0)

    @property
    def source(self) -> Tuning:
        return self._ddc.source

    @property
    def time_ns(self) -> int | None:
        """When the next sample is due, if the stream has a clock."""
        return None if self._time_ns is None else self._time_ns + round(self._elapsed_s * 1e9)

    def push(self, samples: Samples) -> Framed:
        """The bursts that ended in `samples`, which the caller may then overwrite."""
        self.position += len(samples)
        self._clock_s = time.monotonic()
        cuts = self._detector.push(np.ascontiguousarray(samples, np.complex64))
        return self._finish(cuts, Progress(samples=len(samples)))

    def restart(
        self, source: Tuning | None = None, time_ns: int | None = None, lost_samples: int = 0, gap_s: float = 0.0
    ) -> Framed:
        """Mark a gap or a retune before the next sample, taken at `time_ns`. No frame will span it.

        Stream time passes over `lost_samples`, and over the `gap_s` that a recording leaves out, which is no loss.
        """
        ddc = self._ddc if source in (None, self.source) else Downconverter(self.profile, source, self.target)
        batch = self._finish(self._detector.push(_NO_SAMPLES, last=True), Progress(lost_samples=lost_samples))
        lost_s = lost_samples / self.source.rate_hz + gap_s
        if time_ns is None and self.time_ns is not None:
            time_ns = self.time_ns + round(lost_s * 1e9)
        self._ddc = ddc
        self._begin(time_ns, batch.progress.stream_s + lost_s)
        return batch

    def skip(self, count: int, reason: str) -> Framed:
        """Pass over `count` samples that cannot be used, and count them under `reason`."""
        self._skipped[reason] += count
        batch = self.restart()
        self.position += count
        self._begin(self.time_ns, self._stream_s + self._elapsed_s)
        batch.progress.samples, batch.progress.stream_s = count, self._stream_s
        return batch

    def flush(self) -> Framed:
        """The bursts still open at the end of the input."""
        batch = self.restart()
        batch.progress.end = True
        return batch

    def _begin(self, time_ns: int | None, stream_s: float) -> None:
        self._origin, self._time_ns, self._stream_s = self.position, time_ns, stream_s
        settings = self.profile.detector
        self._detector: Detector
        if isinstance(settings, Energy):
            self._detector = EnergyDetector(self.profile, settings, self._ddc, self._skipped)
        elif isinstance(settings, Preamble):
            self._detector = PreambleDetector(self.profile, settings, self._ddc, self._skipped)
        else:
            self._detector = WindowDetector(self.profile, self._ddc, self._skipped)

    @property
    def _elapsed_s(self) -> float:
        return (self.position - self._origin) / self.source.rate_hz

    def _finish(self, cuts: Cuts, progress: Progress) -> Framed:
        cuts = self._usable(cuts) if len(cuts) else cuts
        cuts = self._tune(cuts) if len(cuts) else Cuts.none(self.profile.cut_samples(self.target.rate_hz))
        progress.stream_s, progress.clock_s = self._stream_s + self._elapsed_s, self._clock_s
        progress.rate_hz = self.source.rate_hz
        if self._detector.noise_floor:
            progress.noise_floor_db = 10 * math.log10(self._detector.noise_floor)
        progress.skipped = dict(+self._skipped)
        self._skipped.clear()
        return Framed(cuts, progress)

    def _usable(self, cuts: Cuts) -> Cuts:
        """Leave out frames that are silent or not finite, and bursts that have no others."""
        power = mean_power(cuts.samples)
        good = np.isfinite(power) & (power > 1e-30)
        if good.all():
            return cuts
        firsts = first_rows(cuts.bursts)
        cuts.bursts["frames"] = np.add.reduceat(good.astype(int), firsts)
        lost, broken = cuts.bursts["frames"] == 0, ~np.isfinite(power[firsts])
        self._skipped.update(not_finite=int((lost & broken).sum()), silent=int((lost & ~broken).sum()))
        return Cuts(cuts.bursts[~lost], cuts.samples[good])

    def _tune(self, raw: Cuts) -> Cuts:
        """Move cuts to the model's tuning, and complete the records of their bursts."""
        bursts = raw.bursts
        cuts = Cuts(bursts, self._ddc(raw.samples))
        since_origin_s = bursts["start"] / self.source.rate_hz
        bursts["stream_s"] = self._stream_s + since_origin_s
        bursts["time_ns"] = (
            NO_TIME if self._time_ns is None else self._time_ns + np.rint(since_origin_s * 1e9).astype(np.int64)
        )
        bursts["start"] += self._origin
        bursts["clipped"] = burst_mean(bursts, clipped_share(raw.samples))
        if not self._detector.measures_offset:
            few = cuts.thinned(_MEASURED_FRAMES)
            offsets_hz = spectral_offset_hz(few, self.target.rate_hz)
            if isinstance(self.profile.detector, Energy):
                offsets_hz = keyed_offset_hz(few, offsets_hz, self.target.rate_hz)
            bursts["offset_hz"] = offsets_hz
        if isinstance(self.profile.detector, Energy) and self._ddc.ratio > 1:
            in_band = burst_mean(bursts, mean_power(cuts.samples) / mean_power(raw.samples)) > _MIN_IN_BAND
            self._skipped["out_of_band"] += int((~in_band).sum())
            return cuts.select(in_band)
        return cuts
