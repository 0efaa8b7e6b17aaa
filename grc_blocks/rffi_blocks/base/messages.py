"""Events as PMT dictionaries, with the keys of their JSON form. Null is PMT's nil, and `time` is in seconds.

Each call into PMT takes a third of a microsecond, and a decision has over thirty entries. But a PMT dictionary is a
linked list, so decisions share the entries that they have in common, and only the others are made anew.
"""

from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import pmt
from pmt import PMT_NIL, acons, dcons, from_double, from_long

from rffi.decisions.decision import Decision, Parts, TrackState
from rffi.system.times import epoch_s

_UNIQUE = ("start_sample", "time", "frequency_offset_hz", "frequency_hz", "evidence", "candidates")
_START, _TIME, _OFFSET, _FREQUENCY, _EVIDENCE, _CANDIDATES = map(pmt.intern, _UNIQUE)
_VARYING = ("claimed", "clipped", "confidence", "bandwidth_hz", "snr_db")
_STEADY = [name for name in Decision.__struct_fields__ if name not in (*_UNIQUE, *_VARYING, "sample_count", "distance")]
_SHARED = (*_STEADY, *_VARYING)
_shared_values = attrgetter(*_SHARED)

_MAX_CLAIMS = 100_000
_claims: set[str] = set()


def track_message(event: TrackState) -> Any:
    entries = msgspec.to_builtins(event)
    return pmt.to_pmt({name: _plain(name, value) for name, value in entries.items()})


def decision_message(decision: Decision) -> Any:
    time, frequency_hz = decision.time, decision.frequency_hz
    message = _shared(_shared_values(decision))
    message = dcons(_count(decision.sample_count), message)
    message = dcons(_distance(decision.distance), message)
    message = acons(_CANDIDATES, _by_label(decision.candidates), message)
    message = acons(_EVIDENCE, _parts(decision.evidence), message)
    message = acons(_FREQUENCY, PMT_NIL if frequency_hz is None else from_double(frequency_hz), message)
    message = acons(_OFFSET, from_double(decision.frequency_offset_hz), message)
    message = acons(_TIME, PMT_NIL if time is None else from_double(epoch_s(time)), message)
    return acons(_START, from_long(decision.start_sample), message)


def _plain(name: str, value: Any) -> Any:
    """Text becomes a symbol, and symbols are never freed. So a time is a number, and claims past a limit are nil."""
    if name == "time" and value:
        return epoch_s(value)
    if name == "claimed" and value:
        if len(_claims) < _MAX_CLAIMS:
            _claims.add(value)
        return value if value in _claims else None
    return value


@lru_cache(4096)
def _shared(values: tuple[Any, ...]) -> Any:
    """The first entries of `_SHARED`. Each dictionary builds on a shorter one, so those that vary most come last."""
    if not values:
        return pmt.to_pmt({"event": Decision.__struct_config__.tag})
    others, name, value = _shared(values[:-1]), _SHARED[len(values) - 1], values[-1]
    return others if value is msgspec.UNSET else acons(pmt.intern(name), pmt.to_pmt(_plain(name, value)), others)


@lru_cache(4096)
def _count(sample_count: int) -> Any:
    return pmt.cons(pmt.intern("sample_count"), from_long(sample_count))


@lru_cache(4096)
def _distance(parts: Parts) -> Any:
    return pmt.cons(pmt.intern("distance"), _parts(parts))


def _parts(parts: Parts) -> Any:
    return dcons(_number("shape", parts.shape), _numbers(("carrier", parts.carrier), ("signalling", parts.signalling)))


def _by_label(values: dict[str, float]) -> Any:
    entries = [*values.items()]
    dictionary = _numbers(*entries[:2])
    for label, value in entries[2:]:
        dictionary = dcons(_number(label, value), dictionary)
    return dictionary


@lru_cache(4096)
def _numbers(*entries: tuple[str, float | None]) -> Any:
    """A dictionary of so few rounded numbers that it will be needed again."""
    return dcons(_number(*entries[-1]), _numbers(*entries[:-1])) if entries else PMT_NIL


@lru_cache(4096)
def _number(name: str, value: float | None) -> Any:
    return pmt.cons(pmt.intern(name), PMT_NIL if value is None else from_double(value))
