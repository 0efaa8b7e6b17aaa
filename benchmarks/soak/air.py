"""A simulated band whose truth is known, and the radio that sends it to a receiver."""

import struct
import time
from dataclasses import dataclass, replace
from itertools import chain, cycle
from typing import Any

import numpy as np
import pmt
import zmq

from rffi.dsp.arrays import Samples
from rffi.events.sockets import attach, open_socket
from rffi.simulation.scene import Scene
from rffi_blocks.stream.tags import StreamTag

SLOT_S = 0.5
"""The stream is a row of slots, each with one burst."""

_CLIP_S = 0.1
_BURSTS_PER_EMITTER = 60
_HEADER = struct.Struct("<HBQQ")  # gr-zeromq's: magic, version, the position of the first sample, the count of tags
_MAGIC, _VERSION = 0x5FF0, 1


@dataclass(frozen=True)
class Slot:
    parts: tuple[Samples, ...]
    start: int
    """Of the burst, in the slot."""
    count: int
    label: str | None
    """None for the stranger."""


class Air:
    """The first `known` emitters of `scene` and one stranger, heard by a receiver that is `error_ppm` off."""

    def __init__(self, scene: Scene, known: int, error_ppm: float, seed: int) -> None:
        self.tuning = scene.band.tuning
        receiver = replace(scene.receiver(0), clock_ppm=scene.receiver(0).clock_ppm + error_ppm)
        traffic = scene.traffic([_BURSTS_PER_EMITTER] * known + [_BURSTS_PER_EMITTER // 2], seed)
        traffic = [replace(packet, start_s=(index + 0.35) * _CLIP_S) for index, packet in enumerate(traffic)]
        quiet_s = SLOT_S - _CLIP_S
        chunks, labels = zip(*scene.record(traffic, receiver, duration_s=len(traffic) * _CLIP_S + quiet_s), strict=True)
        clip, samples = round(_CLIP_S * self.tuning.rate_hz), np.concatenate(chunks)
        quiet = samples[len(traffic) * clip :]
        self.slots = cycle(
            Slot(
                (samples[index * clip :][:clip], quiet),
                burst.start % clip,
                burst.count,
                burst.label if packet.emitter < known else None,
            )
            for index, (packet, burst) in enumerate(zip(traffic, chain(*labels), strict=True))
        )


class Radio:
    """What a USRP into a ZMQ PUSH Sink with *Pass Tags* would send. `position` and `lost` count per connection."""

    def __init__(self, endpoint: str, air: Air) -> None:
        self._endpoint, self._rate_hz, self._frequency_hz = endpoint, air.tuning.rate_hz, air.tuning.frequency_hz
        self.time_ns = time.time_ns()
        """Of the next sample, by the radio's own clock."""
        self._open()

    def _open(self) -> None:
        self._socket = open_socket(zmq.PUSH, 0)  # the soak itself limits what is in flight
        attach(self._socket, self._endpoint, bind=True)
        self.position = self.lost = 0
        self._tags_due = True

    def reopen(self) -> None:
        """Drop what a dead receiver did not take."""
        self.close()
        self._open()

    @property
    def connected(self) -> bool:
        return bool(self._socket.poll(0, zmq.POLLOUT))

    def send(self, *parts: Samples) -> None:
        tags = StreamTag(self._rate_hz, self._frequency_hz, self.time_ns).to_tags() if self._tags_due else []
        header = _HEADER.pack(_MAGIC, _VERSION, self.position, len(tags)) + b"".join(
            struct.pack("<Q", self.position) + b"".join(map(pmt.serialize_str, (*tag, pmt.PMT_F))) for tag in tags
        )
        # Tags count only if their sample is in the header's own frame. The others are sent without a copy.
        frames: list[Any] = [header + parts[0][:1].tobytes(), parts[0][1:], *parts[1:]]
        self._socket.send_multipart(frames, zmq.NOBLOCK, copy=False)
        self._tags_due, count = False, sum(map(len, parts))
        self.position += count
        self.time_ns += self.nanoseconds(count)

    def overflow(self, count: int) -> None:
        self.lost += count
        self.set_clock(self.nanoseconds(count))

    def set_clock(self, step_ns: int) -> None:
        self.time_ns += step_ns
        self._tags_due = True

    def tune(self, frequency_hz: float | None) -> None:
        self._frequency_hz, self._tags_due = frequency_hz, True

    def nanoseconds(self, samples: int) -> int:
        return round(samples / self._rate_hz * 1e9)

    def close(self) -> None:
        self._socket.close()
