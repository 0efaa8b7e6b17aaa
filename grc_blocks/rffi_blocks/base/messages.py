"""Events as PMT dictionaries.

Each call into PMT costs a quarter of a microsecond, and a decision has over thirty entries. But a PMT dictionary is a
linked list, so messages share the entries that they have in common, and only the others are made anew.
"""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import pmt
from pmt import PMT_NIL, acons, dcons

from rffi.decisions.decision import Parts
from rffi.system.times import epoch_s

_MAX_CLAIMS = 100_000
_claims: set[str] = set()


def _may_be_symbol(claimed: str) -> bool:
    """Anyone can send new identities without end, and symbols are never freed. Past a limit, new ones are nil."""
    if len(_claims) < _MAX_CLAIMS:
        _claims.add(claimed)
    return claimed in _claims


@lru_cache(4096)
def _shared(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    """A dictionary, built on the one that lacks its last entry. So the names that vary most should come last."""
    if not names:
        return PMT_NIL
    others, name, value = _shared(names[:-1], values[:-1]), names[-1], values[-1]
    if name == "claimed" and value and not _may_be_symbol(value):
        value = None
    return others if value is msgspec.UNSET else acons(pmt.intern(name), pmt.to_pmt(value), others)


@lru_cache(4096)
def _number(entry: tuple[str, float | None]) -> Any:
    """The entry for a name and a rounded number."""
    name, value = entry
    return pmt.cons(pmt.intern(name), PMT_NIL if value is None else pmt.from_double(value))


@lru_cache(4096)
def _first_parts(carrier: float | None, signalling: float | None) -> Any:
    return dcons(_number(("signalling", signalling)), dcons(_number(("carrier", carrier)), PMT_NIL))


def _parts(parts: Parts) -> Any:
    return dcons(_number(("shape", parts.shape)), _first_parts(parts.carrier, parts.signalling))


def _by_label(values: dict[str, float]) -> Any:
    entries = PMT_NIL
    for entry in values.items():
        entries = dcons(_number(entry), entries)
    return entries


def _seconds(time: str) -> Any:
    """Since the Unix epoch. Text would be a symbol, and symbols are never freed."""
    return pmt.from_double(epoch_s(time))


_UNIQUE: dict[str, Callable[[Any], Any]] = {
    "start_sample": pmt.from_long,
    "sample_count": lru_cache(4096)(pmt.from_long),
    "time": _seconds,
    "frequency_offset_hz": pmt.from_double,
    "frequency_hz": pmt.from_double,
    "evidence": _parts,
    "distance": _parts,
    "candidates": _by_label,
}
"""The fields that differ from burst to burst."""
_VARYING = ["claimed", "clipped", "confidence", "bandwidth_hz", "snr_db"]
"""Those of the others that vary most."""


class _Form:
    """Makes the messages of one type of event."""

    def __init__(self, event_type: type[msgspec.Struct]) -> None:
        fields = event_type.__struct_fields__
        self._unique = [(name, pmt.intern(name), _UNIQUE[name]) for name in fields if name in _UNIQUE]
        others = [name for name in fields if name not in {*_UNIQUE, *_VARYING}]
        others += [name for name in _VARYING if name in fields]
        self._names, self._values = ("event", *others), attrgetter("__struct_config__.tag", *others)

    def __call__(self, event: msgspec.Struct) -> Any:
        message = _shared(self._names, self._values(event))
        for name, key, convert in self._unique:
            value = getattr(event, name)
            message = acons(key, PMT_NIL if value is None else convert(value), message)
        return message


_form = lru_cache(_Form)


def to_message(event: msgspec.Struct) -> Any:
    """`event` with the keys of its JSON form. Null is PMT's nil, and `time` is in seconds."""
    return _form(type(event))(event)
