"""What a history holds, and how it is asked for. Times are in seconds since 1970, UTC."""

from typing import Literal

from msgspec import Struct

Ending = Literal["left", "interrupted"]


class Visit(Struct, kw_only=True, gc=False):
    """One stay of an emitter at one receiver."""

    receiver: str
    track: str
    known: bool
    arrived_s: float
    time_s: float
    """Of its last burst."""
    bursts: int
    snr_db: float | None
    frequency_offset_hz: float
    ended: Ending | None = None
    """It is `interrupted` if the receiver stopped first, and None while it lasts."""
    emitter: str | None = None
    """Its name across the fleet, which only a hub knows."""


class MismatchRecord(Struct, kw_only=True, gc=False):
    receiver: str
    track: str
    known: bool
    time_s: float
    claimed: str
    snr_db: float | None
    frequency_offset_hz: float
    emitter: str | None = None


class ModelChange(Struct, kw_only=True, gc=False):
    receiver: str
    time_s: float
    model: str
    previous: str | None


Record = Visit | MismatchRecord | ModelChange
TABLES: dict[str, type[Record]] = {"visits": Visit, "mismatches": MismatchRecord, "models": ModelChange}


class Query(Struct, kw_only=True):
    """A visit counts if any of it lies between `since_s` and `until_s`."""

    table: str = "visits"
    emitter: str | None = None
    receiver: str | None = None
    since_s: float | None = None
    until_s: float | None = None
    limit: int | None = None
    """The latest are kept."""
