"""Events as PMT dictionaries."""

import struct
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec
import pmt

# Building a dictionary call by call takes longer than deciding on a burst. Writing it in PMT's own
# serial form and having that read in one call is several times faster.
_ENTRY, _NIL, _TRUE, _FALSE = b"\x09\x07", b"\x06", b"\x00", b"\x01"
_DOUBLE, _INT64 = struct.Struct(">Bd"), struct.Struct(">Bq")


def to_message(event: msgspec.Struct) -> Any:
    """`event` with the keys of its JSON form. Null is PMT's nil.

    `time` is in seconds since the Unix epoch, because text would be a symbol, and symbols are never freed.
    """
    header, keys = _keys(type(event))
    parts = [header]
    for key, value in zip(keys, msgspec.structs.astuple(event), strict=True):
        kind = type(value)
        if kind is bool:
            parts += (key, _TRUE if value else _FALSE)
        elif kind is float:
            parts += (key, _DOUBLE.pack(0x04, value))
        elif kind is int:
            parts += (key, _INT64.pack(0x0D, value))
        elif value is None:
            parts += (key, _NIL)
        elif kind is str and key == _TIME:
            parts += (key, _DOUBLE.pack(0x04, datetime.fromisoformat(value[:-1] + "+00:00").timestamp()))
        elif kind is str:
            parts += (key, _symbol(value))
    parts.append(_NIL)
    return pmt.deserialize_str(b"".join(parts))


@lru_cache(4096)
def _symbol(text: str) -> bytes:
    return pmt.serialize_str(pmt.intern(text))


@lru_cache
def _keys(event_type: type[msgspec.Struct]) -> tuple[bytes, list[bytes]]:
    header = _ENTRY + _symbol("event") + _symbol(event_type.__struct_config__.tag)
    return header, [_ENTRY + _symbol(name) for name in event_type.__struct_fields__]


_TIME = _ENTRY + _symbol("time")
