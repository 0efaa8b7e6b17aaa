"""Tags that passed through a decimating filter, which hands `rx_rate` and `rx_freq` on as they were."""

import logging
from dataclasses import replace

from rffi.tuning import Tuning
from rffi.units import format_hz
from rffi_blocks.tags import Mark

log = logging.getLogger(__name__)

_LEAST_DECIMATION = 1.5
"""A radio that cannot do the rate that it was asked for comes closer than this."""


class StaleTags:
    """Corrects the tags of a stream whose first `rx_rate` is far above the `rate_hz` that the user gave, if any."""

    def __init__(self, rate_hz: float | None = None, frequency_hz: float | None = None) -> None:
        self._given = Tuning(rate_hz, frequency_hz or None) if rate_hz else None
        self._decimation, self._shift_hz = 1.0, 0.0

    def __call__(self, mark: Mark) -> Mark:
        if self._given and mark.rate_hz:
            self._compare(self._given, mark.rate_hz, mark.frequency_hz)
            self._given = None
        rate_hz = mark.rate_hz and mark.rate_hz / self._decimation
        return replace(mark, rate_hz=rate_hz, frequency_hz=mark.frequency_hz and mark.frequency_hz + self._shift_hz)

    def _compare(self, given: Tuning, rate_hz: float, frequency_hz: float | None) -> None:
        tagged, stated = format_hz(rate_hz, "S/s"), format_hz(given.rate_hz, "S/s")
        if rate_hz >= _LEAST_DECIMATION * given.rate_hz:
            self._decimation = rate_hz / given.rate_hz
            if given.frequency_hz and frequency_hz:
                self._shift_hz = given.frequency_hz - frequency_hz
            log.warning(
                "Taking the stream, tagged %s, as decimated to %s. If it is not, mend the rate.", tagged, stated
            )
        elif abs(rate_hz / given.rate_hz - 1) > 1e-3:
            log.warning("Going by the stream's tag of %s, not %s. After a resampler, add a Tag Gate.", tagged, stated)
