"""What users are told about a burst."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from rffi.dsp.arrays import Records
from rffi.framing.bursts import NO_TIME


class Burst(Struct, tag_field="event", tag="burst", gc=False):
    """What the Framer measured. See docs/decisions.md for each field."""

    file: str | None
    start_sample: int
    sample_count: int
    time: str | None
    frames: int
    frequency_offset_hz: float
    snr_db: float | None
    clipped: float


class Decision(Burst, tag="decision", gc=False):
    """Who sent a burst, or why that cannot be said."""

    emitter: str | None
    nearest: str
    confidence: float
    reason: str | None
    model: str
    track: str | None = None
    modulation: str | UnsetType = UNSET


class TrackState(Struct, tag_field="event", tag="track", gc=False):
    """What is known of one emitter, or of one stranger that keeps coming back."""

    file: str | None
    track: str
    known: bool
    present: bool
    time: str | None
    """Of the last burst, as is `last_seen_s`."""
    last_seen_s: float
    bursts: int
    snr_db: float | None
    frequency_offset_hz: float
    drift_hz: float


class Arrived(TrackState, tag="arrived", gc=False):
    """Enough bursts have come."""


class Left(TrackState, tag="left", gc=False):
    """It has been silent for much longer than it usually is."""


class Drifted(TrackState, tag="drifted", gc=False):
    """Its carrier has moved, and is being followed."""


StreamEvent = Decision | Arrived | Left | Drifted


def only_decisions(events: Iterable[object]) -> list[Decision]:
    return [event for event in events if type(event) is Decision]


def burst_columns(bursts: Records, file: str | None) -> list[Iterable[Any]]:
    """The fields of `Burst`, in order, as columns of plain values. Rows are quickest built from these."""
    times = np.full(len(bursts), None)
    timed = bursts["time_ns"] != NO_TIME
    if timed.any():
        times[timed] = np.datetime_as_string(bursts["time_ns"][timed].astype("M8[ns]"), "us", "UTC")
    snr_db = bursts["snr_db"].astype(np.float64).round(1)
    return [
        repeat(file),
        bursts["start"].tolist(),
        bursts["count"].tolist(),
        times.tolist(),
        bursts["frames"].tolist(),
        bursts["offset_hz"].astype(np.float64).round(1).tolist(),
        np.where(np.isnan(snr_db), None, snr_db).tolist(),  # type: ignore[call-overload]
        bursts["clipped"].astype(np.float64).round(3).tolist(),
    ]
