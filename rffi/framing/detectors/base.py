"""What all burst detectors share."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Frames, Indices, Records, Samples, mean_power
from rffi.dsp.tuning import Tuning
from rffi.framing.bursts import Cuts, burst_mean, first_rows
from rffi.framing.clipping import clipped_share
from rffi.framing.decoders.base import Packet
from rffi.framing.downconverter import Downconverter
from rffi.framing.history import History
from rffi.framing.profile import Profile


class Stream(NamedTuple):
    """Input at `source`, to be cut for a model at `target`. What is left out is counted in `skipped`, by reason."""

    profile: Profile
    source: Tuning
    target: Tuning
    skipped: Counter[str]
    packets: list[Packet] | None = None
    """If a decoder or a measurement needs it: the whole of each burst, in the order of the cuts."""


class Detector(ABC):
    """Finds the bursts in one unbroken stretch of samples, cuts them for the model, and measures them.

    It raises `BandError` when it is made, if the input does not cover the model's band.
    Detectors work on a grid fixed to the stretch, never to the chunk, so chunk sizes change nothing.
    """

    largest = 1e15
    """A larger sample counts as not finite, since what is worked out from it might not be."""

    def __init__(self, stream: Stream) -> None:
        self.noise_floor: float | None = None
        self._profile, self._skipped, self._packets = stream.profile, stream.skipped, stream.packets
        self._ddc = Downconverter(stream.profile, stream.source, stream.target)
        self._history = History()
        self._none = Cuts.none(stream.profile.cut_samples(stream.target.rate_hz))
        clipped_share(self._none.samples)  # it loads the kernel, for which a radio would not wait

    def continue_from(self, earlier: "Detector") -> None:  # noqa: B027
        """Take over what `earlier`, the detector of the stretch before a gap, has learnt about the band."""

    @abstractmethod
    def push(self, samples: Samples, last: bool = False) -> Cuts:
        """The bursts that ended in `samples`, or all that remain if these are the `last`.

        Their records are complete but for their times, and `start` counts from the start of the stretch.
        """

    def _append_finite(self, samples: Samples) -> None:
        """To the history, with 0 for those that are not finite, which are counted."""
        if not np.vdot(samples, samples).real < self.largest**2:
            broken = ~(np.abs(samples) < self.largest)
            self._skipped["samples_not_finite"] += int(broken.sum())
            samples = np.where(broken, np.complex64(0), samples)
        self._history.append(samples)


class InBandDetector(Detector):
    """A detector of bursts that fill the model's band. It cuts at the input's rate, and only cuts are resampled."""

    def push(self, samples: Samples, last: bool = False) -> Cuts:
        self._history.append(samples)
        with np.errstate(all="ignore"):  # NaN and zeros are dealt with where they matter
            cuts, needed_from = self._detect(last)
            cuts = self._usable(cuts) if len(cuts) else cuts
        if self._packets is not None:
            self._packets += self._whole(cuts.bursts) if len(cuts) else []
        self._history.keep_from(needed_from - self._ddc.lead)
        return self._extract(cuts) if len(cuts) else self._none

    @abstractmethod
    def _detect(self, last: bool) -> tuple[Cuts, int]:
        """The finished bursts, cut at the input's rate, and the earliest position at which a later frame can start."""

    def _whole(self, bursts: Records) -> list[Packet]:
        """All of each, for decoders and measurements, if this kind has any."""
        raise NotImplementedError

    def _extract(self, raw: Cuts) -> Cuts:
        """`raw` at the model's tuning, with its clipping measured. Extend this to measure more."""
        raw.bursts["bandwidth_hz"] = self._profile.bandwidth_hz or np.nan
        raw.bursts["clipped"] = burst_mean(raw.bursts, clipped_share(raw.samples))
        if (channel_hz := self._ddc.channel_hz) and (model_hz := self._ddc.target.frequency_hz):
            raw.bursts["channel_hz"] = channel_hz
            raw.bursts["lacking_hz"] = raw.bursts["offset_hz"] * (model_hz / channel_hz - 1)
        return Cuts(raw.bursts, self._ddc(raw.samples))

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

    def _cut(self, starts: Indices) -> Frames:
        return self._history.cut(starts - self._ddc.lead, self._ddc.width)
