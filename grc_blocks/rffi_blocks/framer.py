"""The Framer block."""

import logging
import time
from pathlib import Path

import numpy as np

from rffi.config.radio import SETTLE_S
from rffi.errors import BandError
from rffi.framing import framer as engine
from rffi.framing.bursts import Framed
from rffi.framing.tuner import Tuner
from rffi.models.file import Model, as_model
from rffi.recordings.recording import CHUNK_SAMPLES
from rffi.tuning import Tuning
from rffi_blocks.base import BUFFER_BYTES, BatchBlock
from rffi_blocks.follower import Break, Follower, Run, buffer_decimation, pace_s

log = logging.getLogger(__name__)

_POLL_S = 0.002
_GATHERED_FRAMES = 256
_TICK_S = 0.2
"""How often the blocks downstream hear of a silent band."""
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
    Live, `settle_s` is discarded after a retune, and the host's clock stands in for a missing `rx_time`.
    """

    def __init__(
        self,
        model: str | Path | Model,
        rate_hz: float | None = None,
        frequency_hz: float | None = None,
        idle_flush_s: float = 1.0,
        live: bool = False,
        settle_s: float = SETTLE_S,
    ) -> None:
        super().__init__("rffi_framer", np.complex64)
        manifest = as_model(model).manifest
        self._tuning = Tuning(rate_hz or manifest.tuning.rate_hz, frequency_hz or None)
        self._stage = engine.Framer(manifest.profile, self._tuning, manifest.tuning)
        self._in_band, self._live, self._room = True, live, 0
        self.follower = Follower(self._tuning, live, settle_s)
        self._ahead_ns = 0
        self._rng = np.random.default_rng()
        self._idle_flush_s = idle_flush_s
        self._flush_at: float | None = None
        self._tags_its_end = False
        self._unsent: Framed | None = None
        self._due_s = self._tick_s = self._behind_s = 0.0
        self.set_relative_rate(1, buffer_decimation(self._tuning, live))

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [0] if self._flush_at or self._unsent else super().forecast(noutput_items, ninputs)

    def take(self, items: np.ndarray, room: int) -> int:
        gather_s = pace_s(self._tuning.rate_hz)
        few = len(items) < min(CHUNK_SAMPLES, gather_s * self._tuning.rate_hz / 2)
        if self._live and few and (early_s := self._due_s - time.monotonic()) > 0:
            time.sleep(early_s)  # each call costs the same however little it brings, so let more arrive
            return 0
        self._due_s = time.monotonic() + gather_s
        if not len(items):
            self._idle()
            return 0
        self._room = room - _RESERVED_BYTES
        self._behind_s = self._live * max(len(items) - CHUNK_SAMPLES, 0) / self._tuning.rate_hz
        for part in self.follower.read(self, items, CHUNK_SAMPLES):
            if isinstance(part, Break):
                self._follow(part)
            else:
                self._push(part)
        return min(len(items), CHUNK_SAMPLES)

    def _push(self, run: Run) -> None:
        if self.follower.host_timed:
            self._ahead_ns = (self.follower.time_ns or 0) - (self._stage.time_ns or 0)
        if run.settling or not self._in_band:
            batch = self._stage.skip(len(run.samples), "samples_settling" if self._in_band else "samples_off_band")
        else:
            batch = self._stage.push(run.samples)
        batch.progress.clock_s -= self._behind_s  # they were waiting for that long already
        # A file that is read flat out has more coming at once, and the later stages gain from fewer, larger batches.
        flat_out = not self._live and self._tags_its_end and len(run.samples) > CHUNK_SAMPLES // 4
        self._send(self._shed(batch) if self._live else batch, least_frames=_GATHERED_FRAMES if flat_out else 1)
        self._flush_at = time.monotonic() + self._idle_flush_s if self._idle_flush_s else None

    def _send(self, batch: Framed, least_frames: int = 0) -> None:
        if self._ahead_ns:  # restarting the stage to set its clock would cut a burst in two
            batch.cuts.bursts["time_ns"] += self._ahead_ns
        if self._unsent:
            batch = Framed.join([self._unsent, batch])
        if len(batch.cuts.samples) >= least_frames or time.monotonic() > self._tick_s:
            self.send(batch)
            self._unsent, self._tick_s = None, time.monotonic() + _TICK_S
        else:
            self._unsent = batch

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
        if self._unsent and (not self._live or time.monotonic() > self._tick_s):  # the source may be waiting for it
            self.send(self._unsent)
            self._unsent = None
        elif self._flush_at and time.monotonic() > self._flush_at:
            self._send(self._stage.restart())
            self._flush_at = None
        else:
            time.sleep(_POLL_S)

    def _follow(self, gap: Break) -> None:
        if gap.end:
            self._send(self._stage.flush())
            self._flush_at = None
            return
        if gap.segment:
            self._idle_flush_s, self._tags_its_end = 0, True
        tuning = self.follower.tuning
        if tuning != self._tuning:
            self._tuning, self._in_band = tuning, self._covers(tuning)
        self._send(self._stage.restart(tuning if self._in_band else None, self.follower.time_ns, gap.lost_samples))
        self._ahead_ns = 0

    def _covers(self, tuning: Tuning) -> bool:
        try:
            Tuner(self._stage.profile, tuning, self._stage.target)
        except BandError as error:
            log.warning("Skipping samples until the next retune: %s", error)
            return False
        return True
