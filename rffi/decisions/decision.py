"""What users are told about a burst."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, Literal, TypeVar

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from rffi.dsp.arrays import Floats, Records
from rffi.fingerprint.explanation import Comparison
from rffi.framing.bursts import DETAIL, NO_TIME, VALUE, WEIGHT, all_readings, claimed_texts, places_in
from rffi.framing.measurements import CARRIER_PPM


class Burst(Struct, tag_field="event", tag="burst", kw_only=True, gc=False):
    """What the Framer measured. See docs/reference/decisions.md for each field."""

    file: str | None
    start_sample: int
    sample_count: int
    time: str | None
    frames: int
    frequency_offset_hz: float
    snr_db: float | None
    clipped: float
    bandwidth_hz: float | None = None
    frequency_hz: float | None = None
    claimed: str | None = None
    claimed_detail: str | None = None
    measurements: dict[str, float | None] = {}


class Parts(Struct, frozen=True, gc=False):
    """A number for each part of a fingerprint, or None where the model cannot give one."""

    carrier: float | None = None
    signalling: float | None = None
    shape: float | None = None


class Decision(Burst, tag="decision", kw_only=True, gc=False):
    """Who sent a burst, or why that cannot be said."""

    emitter: str | None
    nearest: str
    confidence: float
    reason: str | None
    model: str
    track: str | None = None
    claim: str | None = None
    evidence: Parts = Parts()
    distance: Parts = Parts()
    candidates: dict[str, float] = {}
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
    id: str | None = None
    """Of a known emitter. No rename changes it."""
    frequency_hz: float | None = None


class Arrived(TrackState, tag="arrived", gc=False):
    """Enough bursts have come."""


class Left(TrackState, tag="left", gc=False):
    """It has been silent for much longer than it usually is."""


class Drifted(TrackState, tag="drifted", gc=False):
    """Its carrier has moved, and is being followed."""


class Changed(TrackState, tag="changed", kw_only=True, gc=False):
    """Its bursts have taken one lasting step, which the device could have made."""

    followed: bool
    """The name has gone with them. Otherwise that waits for the operator."""
    summary: str
    explanation: list[Comparison]


Cause = Literal["two_senders", "impossible", "refused"]


class Alarm(TrackState, kw_only=True, gc=False):
    """Another sender uses its identity. `time`, `bursts` and the measurements are that sender's."""

    claimed: str
    cause: Cause = "impossible"
    forger: str | None = None
    """The other sender's own track."""
    evidence: str | None = None
    """The folder in which the receiver saves its IQ."""
    since: str | None = None
    summary: str = ""
    explanation: list[Comparison] = []


class Mismatch(Alarm, tag="mismatch", gc=False):
    """An alarm begins."""


class MismatchEnded(Alarm, tag="mismatch_ended", gc=False):
    """The other sender has fallen silent, or the operator has accepted it."""


class ReceiverMoved(Struct, tag_field="event", tag="receiver_moved", gc=False):
    """Most emitters have moved at once."""

    file: str | None
    time: str | None
    emitters: list[str]
    shift_ppm: float
    summary: str


Row = TypeVar("Row", bound=Burst)
StreamEvent = Decision | Arrived | Left | Drifted | Changed | Mismatch | MismatchEnded | ReceiverMoved


def only_decisions(events: Iterable[object]) -> list[Decision]:
    return [event for event in events if type(event) is Decision]


def from_columns(kind: type[Row], columns: Mapping[str, Sequence[Any]], **shared: Any) -> list[Row]:
    """One record for each row of `columns`, which are named for their fields. All records get the fields `shared`."""
    count = len(columns["start_sample"])
    if not count:
        return []
    # Filling copies column by column is several times as fast as a call with keywords for each row.
    first = kind(**{name: column[0] for name, column in columns.items()}, **shared)
    records = [first, *map(kind.__copy__, repeat(first, count - 1))]  # type: ignore[attr-defined]
    for name, column in columns.items() if count > 1 else ():
        deque(map(setattr, records, repeat(name), column), 0)
    return records


def parts_column(values: Floats, decimals: int) -> list[Parts]:
    """From [count, 3]."""
    return list(map(Parts, *np.where(np.isfinite(values), values.round(decimals), None).T.tolist()))  # type: ignore[call-overload]


def burst_columns(bursts: Records) -> dict[str, Sequence[Any]]:
    """The measured fields of `Burst`, as columns of plain values."""
    times = np.full(len(bursts), None)
    timed = bursts["time_ns"] != NO_TIME
    if timed.any():
        times[timed] = np.datetime_as_string(bursts["time_ns"][timed].astype("M8[ns]"), "us", "UTC")
    claims = [text.partition(DETAIL) for text in claimed_texts(bursts)]
    return {
        "start_sample": bursts["start"].tolist(),
        "sample_count": bursts["count"].tolist(),
        "time": times.tolist(),
        "frames": bursts["frames"].tolist(),
        "frequency_offset_hz": bursts["offset_hz"].astype(np.float64).round(1).tolist(),
        "snr_db": _or_none(bursts["snr_db"], 1),
        "clipped": bursts["clipped"].astype(np.float64).round(3).tolist(),
        "bandwidth_hz": _or_none(bursts["bandwidth_hz"], 0),
        "frequency_hz": _or_none(bursts["frequency_hz"], 1),
        "claimed": [identity or None for identity, _, _ in claims],
        "claimed_detail": [detail or None for _, _, detail in claims],
        "measurements": _measurements(bursts),
    }


def _measurements(bursts: Records) -> list[dict[str, float | None]]:
    """Where a burst lists several values of a quantity, the least of the common ones: which is commonest varies."""
    offsets_hz, places = bursts["offset_hz"].astype(np.float64), places_in(bursts.dtype)
    with np.errstate(all="ignore"):
        carriers_ppm = np.round(1e6 * offsets_hz / (bursts["frequency_hz"] - offsets_hz), 3)
    table, firsts = all_readings(bursts), [each.start for each in places.values()]
    commonest = table[:, [each.start for each in places.values() for _ in each], WEIGHT]
    common = np.where(4 * table[..., WEIGHT] > commonest, table[..., VALUE], np.inf)
    values = np.vstack([carriers_ppm, np.minimum.reduceat(common.T, firsts)]).round(5)
    are_known = np.isfinite(values).all(axis=1).tolist()
    columns = [own.tolist() if known else _or_none(own, 5) for own, known in zip(values, are_known, strict=True)]
    return list(map(dict, map(zip, repeat([CARRIER_PPM, *places]), zip(*columns, strict=True))))


def _or_none(values: np.ndarray, decimals: int) -> list[float | None]:
    rounded, unknown = values.astype(np.float64).round(decimals), ~np.isfinite(values)
    return (np.where(unknown, None, rounded) if unknown.any() else rounded).tolist()  # type: ignore[call-overload]
