"""The Framer block."""

import logging
import time
from pathlib import Path

import numpy as np

from rffi.errors import BandError
from rffi.framing import framer as engine
from rffi.framing.bursts import Framed
from rffi.framing.tuner import Tuner
from rffi.models.file import Model, as_model
from rffi.recordings.recording import CHUNK_SAMPLES
from rffi.tuning import Tuning
from rffi_blocks.base import BUFFER_BYTES, BatchBlock
from rffi_blocks.tags import Mark, read_marks

log = logging.getLogger(__name__)

_POLL_S = 0.002
_LIVE_BUFFER_S = 0.1
_RESERVED_BYTES = 1 << 18
"""Room that bursts never take, so that the count of shed ones always gets through."""


class Framer(BatchBlock):
    """Finds bursts and cuts their frames, as the profile of `model` says.

    Input: complex samples at `rate_hz` and `frequency_hz` (by default the model's), or as the tags
    `rx_rate` and `rx_freq` say. `rx_time` gives bursts their time, and shows where samples were lost.

    Output: batches of bursts and raw cuts, for the Classifier.

    Parameters: bursts that are still open are finished after `idle_flush_s` without input, because the
    end of another block's stream cannot be seen. It must exceed the longest pause of a working source.
    `live` is for radios: a larger buffer, and bursts are shed and counted rather than hold the source up.
    """

    def __init__(
        self,
        model: str | Path | Model,
        rate_hz: float | None = None,
        frequency_hz: float | None = None,
        idle_flush_s: float = 1.0,
        live: bool = False,
    ) -> None:
        super().__init__("rffi_framer", np.complex64)
        manifest = as_model(model).manifest
        self._tuning = Tuning(rate_hz or manifest.tuning.rate_hz, frequency_hz or None)
        self._stage = engine.Framer(manifest.profile, self._tuning, manifest.tuning)
        self._in_band, self._live, self._room = True, live, 0
        self._rng = np.random.default_rng()
        self._idle_flush_s = idle_flush_s
        self._flush_at: float | None = None
        # GNU Radio sizes the buffer before a block by its decimation. Its default holds Python to 55 MS/s.
        self.set_relative_rate(1, max(CHUNK_SAMPLES, round(live * _LIVE_BUFFER_S * self._tuning.rate_hz / 2)))

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [0] if self._flush_at else super().forecast(noutput_items, ninputs)

    def take(self, items: np.ndarray, room: int) -> int:
        samples, first = items[:CHUNK_SAMPLES], self.nitems_read(0)
        if not len(samples):
            self._idle()
            return 0
        done, self._room = 0, room - _RESERVED_BYTES
        for position, mark in read_marks(self.get_tags_in_window(0, 0, len(samples))).items():
            self._push(samples[done : position - first])
            done = position - first
            self._follow(mark)
        self._push(samples[done:])
        return len(samples)

    def _push(self, samples: np.ndarray) -> None:
        if len(samples):
            batch = self._stage.push(samples) if self._in_band else self._stage.skip(len(samples), "samples_off_band")
            self.send(self._shed(batch) if self._live else batch)
            self._flush_at = time.monotonic() + self._idle_flush_s if self._idle_flush_s else None

    def _shed(self, batch: Framed) -> Framed:
        """Keep the share of the bursts that fits, chosen at random so that no emitter is favoured."""
        size = batch.cuts.samples.nbytes + batch.cuts.bursts.nbytes
        if size > max(self._room, 0) and self._room < BUFFER_BYTES // 4:
            kept = self._rng.permutation(len(batch.cuts)) < len(batch.cuts) * max(self._room, 0) // size
            batch.progress.skipped["overload"] = int((~kept).sum())
            batch.cuts = batch.cuts.select(kept)
        self._room -= batch.cuts.samples.nbytes
        return batch

    def _idle(self) -> None:
        if self._flush_at and time.monotonic() > self._flush_at:
            self.send(self._stage.restart())
            self._flush_at = None
        else:
            time.sleep(_POLL_S)

    def _follow(self, mark: Mark) -> None:
        if mark.end:
            self.send(self._stage.flush())
            self._flush_at = None
            return
        if mark.segment:
            self._idle_flush_s = 0  # this source will tag its end
        tuning, due_ns = mark.tuning_after(self._tuning), self._stage.time_ns
        late = 0
        if mark.time_ns is not None and due_ns is not None and not mark.segment:
            late = round((mark.time_ns - due_ns) * self._tuning.rate_hz / 1e9)
        if tuning != self._tuning:
            self._tuning, self._in_band = tuning, self._covers(tuning)
        elif not (late or mark.segment or (due_ns is None and mark.time_ns is not None)):
            return
        self.send(self._stage.restart(tuning if self._in_band else None, mark.time_ns, max(late, 0)))

    def _covers(self, tuning: Tuning) -> bool:
        try:
            Tuner(self._stage.profile, tuning, self._stage.target)
        except BandError as error:
            log.warning("Skipping samples until the next retune: %s", error)
            return False
        return True
