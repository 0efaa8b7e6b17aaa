"""`kind = "energy"`: bursts are stretches above the noise floor, whatever their modulation."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta

from rffi.dsp.arrays import Floats, Mask
from rffi.framing.detectors.entry import Entry, Impairments

if TYPE_CHECKING:
    from rffi.framing.detectors.base import Detector, Stream

_Seconds = Annotated[float, Meta(ge=0, le=60)]


class Energy(Entry, frozen=True, tag="energy"):
    threshold_db: Annotated[float, Meta(ge=1, le=100)] = 6.0
    hang_s: _Seconds = 0.015
    settle_s: _Seconds = 0.024

    impairments = Impairments(clipping=0.5)  # nearby sensors overdrive the converter

    def start(self, stream: "Stream") -> "Detector":
        from rffi.framing.detectors.energy.detector import EnergyDetector

        return EnergyDetector(stream, self)

    @property
    def closing_s(self) -> float:
        return self.hang_s

    def margin_s(self, rate_hz: float) -> float:
        return max(512 / rate_hz, self.hang_s)  # it shows the noise floor, and no other burst is within the hang time

    def kept_frames(self, power: Floats, most: int) -> Mask:
        """The strongest that are not pauses."""
        rank = np.argsort(np.argsort(-power, axis=1, kind="stable"), axis=1)
        return (rank < most) & (power >= power.max(axis=1, keepdims=True) / 4)
