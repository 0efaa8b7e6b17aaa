"""Where a receiver listens."""

from msgspec import Struct

from rffi.dsp.units import format_hz


class Tuning(Struct, frozen=True):
    """A sample rate and, where it is known, a centre frequency."""

    rate_hz: float
    frequency_hz: float | None = None

    def __str__(self) -> str:
        centre = "" if self.frequency_hz is None else f" at {format_hz(self.frequency_hz)}"
        return format_hz(self.rate_hz, "S/s") + centre
