"""IQ in WAV files, with I on the left channel and Q on the right. Python's `wave` reads no floats or RF64."""

import logging
import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from rffi.errors import RecordingError
from rffi.recordings.hints import Hints, file_size, reading, whole_samples
from rffi.recordings.raw import parse_name
from rffi.recordings.recording import Recording, Segment

log = logging.getLogger(__name__)

_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_TYPES = {(_PCM, 8): "cu8", (_PCM, 16): "cs16", (_PCM, 32): "cs32", (_FLOAT, 32): "cf32", (_FLOAT, 64): "cf64"}
_MAX_CHUNKS = 1000
_FEW_BYTES, _MAX_TRAILER_BYTES = 1 << 10, 1 << 24
_UNKNOWN_SIZE = 0xFFFFFFFF
_COMPARED_SAMPLES = 1 << 14


@dataclass(frozen=True)
class _Header:
    coding: int
    channels: int
    rate_hz: int
    bits: int
    data_offset: int
    data_bytes: int


def open_wav(name: str, hints: Hints) -> Recording:
    path = Path(name)
    size = file_size(name, path)
    header = _read_header(name, path)
    if header.channels != 2:
        raise RecordingError(f"{name}: has {header.channels} channel(s), and IQ has 2. Record the baseband, not audio.")
    if (header.coding, header.bits) not in _TYPES:
        raise RecordingError(
            f"{name}: holds {header.bits}-bit samples of WAV coding {header.coding}. "
            "Convert them to 16-bit integers or 32-bit floats."
        )
    component = hints.component(name, _TYPES[header.coding, header.bits])
    hints.channel_of(name, 1)
    count = whole_samples(name, _data_bytes(name, path, header, size - header.data_offset), component)
    _, frequency_hz = parse_name(name, replace(hints, rate_hz=header.rate_hz))  # rates in the name do not matter
    tuning = hints.tuning(name, float(header.rate_hz) or None, frequency_hz)
    recording = Recording(name, path, component, [Segment(0, count, header.data_offset, tuning)])
    if not hints.override and _is_audio(recording):
        raise RecordingError(f"{name}: is demodulated audio, not IQ. Record the baseband, or give --override.")
    return recording


def may_be_iq(path: Path) -> bool:
    """False for the sound files that lie among recordings. A damaged file is left for `open_wav` to report."""
    try:
        return not path.name.startswith("audio_") and _read_header(str(path), path).channels == 2
    except RecordingError:
        return True


def _is_audio(recording: Recording) -> bool:
    """SDR++ names its audio so. Other programs write the same sound to both channels."""
    segment = recording.segments[0]
    samples = recording.read(segment, segment.count // 2, np.empty(_COMPARED_SAMPLES, np.complex64))
    twice = (samples.real == samples.imag).all() and (samples != samples[0]).any()
    return recording.data_path.name.startswith("audio_") or bool(twice)


def _data_bytes(name: str, path: Path, header: _Header, present: int) -> int:
    """A recorder that was killed left an old size or none, and one that passed 4 GB let it wrap."""
    if 0 < header.data_bytes <= present and header.data_bytes != _UNKNOWN_SIZE:
        with reading(name), path.open("rb") as file:
            file.seek(header.data_offset + header.data_bytes)
            after = file.read(_CHUNK.size)
        if present - header.data_bytes < _FEW_BYTES or _is_chunk(after, present - header.data_bytes):
            return header.data_bytes
    if present > 0:
        log.warning("%s: its header gives another length than it has. Reading it to its end.", name)
    return present


def _is_chunk(head: bytes, room: int) -> bool:
    kind, size = _CHUNK.unpack(head)
    return bool(re.fullmatch(rb"[\w ]{4}", kind)) and size <= min(room, _MAX_TRAILER_BYTES)


def _read_header(name: str, path: Path) -> _Header:
    with reading(name), path.open("rb") as file:
        try:
            return _parse(file)
        except (ValueError, struct.error) as error:
            cause = "its header is cut off" if isinstance(error, struct.error) else error
            raise RecordingError(f"{name}: is not a WAV file ({cause}). If it is raw IQ, rename it.") from error


def _parse(file: BinaryIO) -> _Header:
    start = file.read(12)
    if start[:4] not in (b"RIFF", b"RF64") or start[8:] != b"WAVE":
        raise ValueError("it does not begin with RIFF")
    bodies: dict[bytes, bytes] = {}
    for _ in range(_MAX_CHUNKS):
        kind, size = _CHUNK.unpack(file.read(_CHUNK.size))
        offset = file.tell()
        if kind == b"data":
            break
        bodies[kind] = file.read(min(size, 40))
        file.seek(offset + size + size % 2)
    if kind != b"data" or b"fmt " not in bodies:
        raise ValueError("it lacks a format or samples")
    coding, channels, rate_hz, _, _, bits = _FORMAT.unpack_from(bodies[b"fmt "])
    if coding == _EXTENSIBLE:
        (coding,) = struct.unpack_from("<H", bodies[b"fmt "], 24)
    if size == _UNKNOWN_SIZE and b"ds64" in bodies:
        (size,) = struct.unpack_from("<Q", bodies[b"ds64"], 8)
    return _Header(coding, channels, rate_hz, bits, offset, size)
