"""Moving cuts from the input's rate and centre frequency to the model's."""

import math
from fractions import Fraction

import numpy as np

from rffi.arrays import Frames, phasors
from rffi.errors import BandError
from rffi.framing.profile import MARGIN, Profile
from rffi.tuning import Tuning
from rffi.units import format_hz

USABLE_SHARE = 0.8
"""Of a sample rate. The rest lies on the skirts of the receiver's filter."""

MAX_DECIMATION = 1000
_ZERO_CROSSINGS = 16
_SAME_FREQUENCY_HZ = 1.0


class Tuner:
    """Says what to cut from input at `source`, and turns it into cuts at `target`.

    Only cuts are resampled. Resampling the whole stream would cost more than everything else together.
    """

    def __init__(self, profile: Profile, source: Tuning, target: Tuning) -> None:
        self.source, self.target = source, target
        self.shift_hz = 0.0
        """Where the model's centre lies in the input."""
        if source.frequency_hz is not None and target.frequency_hz is not None:
            apart_hz = target.frequency_hz - source.frequency_hz
            self.shift_hz = apart_hz if abs(apart_hz) > _SAME_FREQUENCY_HZ else 0.0
        self._check_coverage(profile.bandwidth_hz or USABLE_SHARE * target.rate_hz)

        self.ratio = Fraction(source.rate_hz / target.rate_hz).limit_denominator(1000)
        self._guard = 0 if self.ratio == 1 else math.ceil(_ZERO_CROSSINGS * max(1.0, 1 / float(self.ratio)))
        self._length = profile.cut_samples(target.rate_hz)
        self.frame = round(profile.frame_samples * self.ratio)
        """Input samples in a frame."""
        self.lead = round((MARGIN + self._guard) * self.ratio)
        """Input samples to cut before a frame's start."""
        self.width = math.ceil((self._length + 2 * self._guard) * self.ratio)
        """Input samples to cut in all."""
        self._mixer = phasors(-self.shift_hz / source.rate_hz, self.width)
        self._taps = _low_pass(max(self.ratio.numerator, self.ratio.denominator))

    def __call__(self, cuts: Frames) -> Frames:
        """[count, `width`] at the input's tuning to [count, cut length] at the model's."""
        if self.shift_hz:
            cuts = cuts * self._mixer
        if self.ratio != 1 and len(cuts):
            from scipy.signal import resample_poly  # slow to import, and most streams never need it

            cuts = resample_poly(cuts, self.ratio.denominator, self.ratio.numerator, 1, self._taps)
        return np.ascontiguousarray(cuts[:, self._guard : self._guard + self._length], np.complex64)

    def _check_coverage(self, bandwidth_hz: float) -> None:
        if abs(self.shift_hz) + bandwidth_hz / 2 > self.source.rate_hz / 2:
            raise BandError(
                f"input of {self.source} does not cover the {format_hz(bandwidth_hz)} band of {self.target} "
                "that is needed. Record that band, or train a model on this one."
            )
        if self.source.rate_hz > MAX_DECIMATION * self.target.rate_hz:
            raise BandError(
                f"input of {self.source} is over {MAX_DECIMATION} times as fast as the {self.target} "
                "that is needed. Decimate it first."
            )


def _low_pass(oversampling: int) -> np.ndarray:
    offsets = np.arange(-_ZERO_CROSSINGS * oversampling, _ZERO_CROSSINGS * oversampling + 1)
    taps = np.sinc(offsets / oversampling) * np.kaiser(len(offsets), 5.0)
    return (taps / taps.sum()).astype(np.float32)
