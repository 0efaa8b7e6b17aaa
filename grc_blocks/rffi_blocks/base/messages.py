"""Events as PMT dictionaries."""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import pmt

from rffi.decisions.decision import Parts
from rffi.system.times import epoch_s


def _seconds(time: str) -> Any:
    """Since the Unix epoch. Text would be a symbol, and symbols are never freed."""
    return pmt.from_double(epoch_s(time))


_rounded = lru_cache(4096)(pmt.from_double)

_PARTS = [(name, pmt.intern(name)) for name in Parts.__struct_fields__]


@lru_cache(4096)
def _parts(parts: Parts) -> Any:
    entries = pmt.PMT_NIL
    for name, key in _PARTS:
        value = getattr(parts, name)
        entries = pmt.acons(key, pmt.PMT_NIL if value is None else _rounded(value), entries)
    return entries


_MAX_CLAIMS = 100_000
_claims: dict[str, Any] = {}


def _claim(text: str) -> Any:
    """Anyone can send new identities without end, and symbols are never freed. Past a limit, new ones are nil."""
    if text not in _claims and len(_claims) < _MAX_CLAIMS:
        _claims[text] = pmt.intern(text)
    return _claims.get(text, pmt.PMT_NIL)


_symbol = lru_cache(4096)(pmt.intern)


def _by_label(values: dict[str, float]) -> Any:
    entries = pmt.PMT_NIL
    for label, value in values.items():
        entries = pmt.acons(_symbol(label), _rounded(value), entries)
    return entries


_MEASURED: dict[str, Callable[[Any], Any]] = {
    "start_sample": pmt.from_long,
    "sample_count": lru_cache(4096)(pmt.from_long),
    "time": _seconds,
    "frequency_offset_hz": pmt.from_double,
    "frequency_hz": pmt.from_double,
    "bandwidth_hz": _rounded,
    "snr_db": _rounded,
    "confidence": _rounded,
    "claimed": _claim,
    "evidence": _parts,
    "distance": _parts,
    "candidates": _by_label,
}
"""The fields that differ from burst to burst. The others come again and again."""


class _Form:
    """A PMT dictionary is a linked list, so messages of one type can share the entries that they have in common."""

    def __init__(self, event_type: type[msgspec.Struct]) -> None:
        fields = event_type.__struct_fields__
        self._tag = event_type.__struct_config__.tag
        self._measured = [(name, pmt.intern(name), _MEASURED[name]) for name in fields if name in _MEASURED]
        self._others = [name for name in fields if name not in _MEASURED]
        self._other_values = attrgetter(*self._others)
        self._shared = lru_cache(4096)(self._dictionary)

    def __call__(self, event: msgspec.Struct) -> Any:
        message, add = self._shared(self._other_values(event)), pmt.acons
        for name, key, convert in self._measured:
            value = getattr(event, name)
            message = add(key, pmt.PMT_NIL if value is None else convert(value), message)
        return message

    def _dictionary(self, values: tuple[Any, ...]) -> Any:
        entries = {name: value for name, value in zip(self._others, values, strict=True) if value is not msgspec.UNSET}
        return pmt.to_pmt({"event": self._tag, **entries})


_form = lru_cache(_Form)


def to_message(event: msgspec.Struct) -> Any:
    """`event` with the keys of its JSON form. Null is PMT's nil, and `time` is in seconds."""
    return _form(type(event))(event)
