"""The tuning of a block's input, where its parameters and the stream's tags may disagree."""

import logging

from rffi.dsp.tuning import Tuning
from rffi.dsp.units import format_hz

log = logging.getLogger(__name__)

_LEAST_DECIMATION = 1.5
"""A radio that cannot do the rate that it was asked for comes closer than this."""


class InputTuning:
    """The newest of a tag and a setter holds, then the given `rate_hz` and `frequency_hz`, then `default`.

    A decimating filter hands `rx_rate` and `rx_freq` on as they were. Unless the input is `direct`, a first tag
    far above the given rate is taken for such a one. Behind a decimator, tags only show changes, and a setter
    outranks them for good.
    """

    def __init__(self, rate_hz: float | None, frequency_hz: float | None, default: Tuning, direct: bool) -> None:
        self._given_rate_hz, self._given_frequency_hz = rate_hz or None, frequency_hz or None
        self._default, self._direct = default, direct
        self._tagged_rate_hz = self._tagged_frequency_hz = self._first_frequency_hz = 0.0
        self._rate_is_set = self._frequency_is_set = False
        self._decimation = 1.0

    @property
    def tuning(self) -> Tuning:
        rate_hz, frequency_hz = self._stated_rate_hz, self._given_frequency_hz or self._default.frequency_hz
        if self._tagged_rate_hz and not self._rate_is_set:
            rate_hz = self._tagged_rate_hz / self._decimation
        if self._tagged_frequency_hz and not self._frequency_is_set:
            frequency_hz = self._tagged_frequency_hz
            if self._decimation != 1 and self._given_frequency_hz:
                frequency_hz += self._given_frequency_hz - self._first_frequency_hz
        return Tuning(rate_hz, frequency_hz)

    def set_rate_hz(self, rate_hz: float | None) -> None:
        self._given_rate_hz, self._rate_is_set = rate_hz or None, bool(rate_hz)

    def set_frequency_hz(self, frequency_hz: float | None) -> None:
        self._given_frequency_hz, self._frequency_is_set = frequency_hz or None, bool(frequency_hz)

    def tag(self, rate_hz: float | None, frequency_hz: float | None) -> bool:
        """Returns whether the radio has retuned. After an overflow it repeats its tags, to within 1 Hz."""
        retuned = False
        if rate_hz and abs(rate_hz - self._tagged_rate_hz) >= 1:
            retuned = bool(self._tagged_rate_hz)
            if not retuned and not self._direct:
                self._compare(rate_hz)
            self._tagged_rate_hz = rate_hz
            self._rate_is_set &= self._decimation != 1
        if frequency_hz and abs(frequency_hz - self._tagged_frequency_hz) >= 1:
            retuned |= bool(self._tagged_frequency_hz)
            self._tagged_frequency_hz, self._first_frequency_hz = frequency_hz, self._first_frequency_hz or frequency_hz
            self._frequency_is_set &= self._decimation != 1
        return retuned

    def possible_rates_hz(self, measured_hz: float) -> list[float]:
        """What the rate may be if the tag or the parameter is wrong, the likeliest first."""
        tagged_hz = self._tagged_rate_hz
        if not tagged_hz:
            return []
        decimated_hz = tagged_hz / max(round(tagged_hz / measured_hz), 1)
        unstated = not self._given_rate_hz and decimated_hz > self._default.rate_hz
        return [tagged_hz, self._stated_rate_hz, *[decimated_hz] * unstated]

    def correct(self, rate_hz: float) -> None:
        """Go by one of `possible_rates_hz`."""
        self._decimation, self._rate_is_set = self._tagged_rate_hz / rate_hz, False

    @property
    def _stated_rate_hz(self) -> float:
        return self._given_rate_hz or self._default.rate_hz

    def _compare(self, tagged_hz: float) -> None:
        ratio = tagged_hz / self._stated_rate_hz
        tagged, stated = format_hz(tagged_hz, "S/s"), format_hz(self._stated_rate_hz, "S/s")
        if self._given_rate_hz and ratio >= _LEAST_DECIMATION:
            self._decimation = ratio
            log.warning(
                "Taking the stream, tagged %s, as decimated to %s. If it is not, mend the rate.", tagged, stated
            )
        elif abs(ratio - 1) > 1e-3:
            remedy = "After a resampler, add a Tag Gate" if self._given_rate_hz else "After a decimator, give the rate"
            log.warning("Going by the stream's tag of %s, not %s. %s.", tagged, stated, remedy)
