"""Batches as bytes, for the streams between blocks and the sockets between processes. No pickle."""

import struct
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from rffi.framing.bursts import BURST

T = TypeVar("T")

_LENGTH = struct.Struct("<Q")
PADDING = _LENGTH.pack(0)
"""It may stand between the batches of a stream, and means nothing."""
_TYPES = [BURST, np.dtype("<c8"), np.dtype("<f4"), np.dtype("<f8")]


def _from_array(array: np.ndarray) -> tuple[int, int, memoryview]:
    """The type, the length of a row (0 for a flat array), and the bytes."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return _TYPES.index(array.dtype), array.shape[1] if array.ndim == 2 else 0, data


def _to_array(_: type, packed: Any) -> np.ndarray:
    match packed:
        case [int(kind), int(width), bytes(data)] if 0 <= kind < len(_TYPES) and 0 <= width < 1 << 32:
            array = np.frombuffer(data, _TYPES[kind])
            return array.reshape(-1, width) if width else array
    raise ValueError("not a packed array")


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_from_array)


def pack(batch: object) -> bytearray:
    """`batch` as MessagePack, after its length in 8 bytes."""
    data = bytearray(_LENGTH.size)
    _ENCODER.encode_into(batch, data, _LENGTH.size)
    _LENGTH.pack_into(data, 0, len(data) - _LENGTH.size)
    return data


class Unpacker(Generic[T]):
    """Turns what `pack` made back into batches of one type, whose arrays are read-only."""

    def __init__(self, batch_type: type[T]) -> None:
        self._decoder = msgspec.msgpack.Decoder(batch_type, dec_hook=_to_array)
        self._buffer = bytearray()

    def one(self, data: bytes | memoryview) -> T:
        """The batch in one whole message. Raises `msgspec.DecodeError` for anything else."""
        try:
            return self._decoder.decode(memoryview(data)[_LENGTH.size :])
        except (RecursionError, UnicodeDecodeError) as error:
            raise msgspec.DecodeError(str(error)) from error

    def feed(self, data: bytes | memoryview) -> list[T]:
        """The batches that `data`, the next part of a byte stream, completes."""
        if self._buffer:
            self._buffer += data
        batches, start = [], 0
        with memoryview(self._buffer or data) as view:  # whole batches are read where they lie
            while len(view) - start >= _LENGTH.size:
                end = start + _LENGTH.size + _LENGTH.unpack_from(view, start)[0]
                if end > len(view):
                    break
                if end > start + len(PADDING):
                    batches.append(self.one(view[start:end]))
                start = end
            if start or not self._buffer:
                self._buffer = bytearray(view[start:])
        return batches
