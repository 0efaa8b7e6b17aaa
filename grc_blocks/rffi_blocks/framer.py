"""The Framer block."""

import logging
import time
from pathlib import Path

import numpy as np

from rffi.config.radio import SETTLE_S
from rffi.dsp.tuning import Tuning
from rffi.errors import BandError
from rffi.framing import framer as engine
from rffi.framing.backlog import Gatherer, shed
from rffi.framing.bursts import Framed
from rffi.framing.downconverter import Downconverter
from rffi.models.coverage import unheard_emitters
from rffi.models.file import Model, as_model
from rffi.recordings.recording import CHUNK_SAMPLES, FLAT_OUT_SAMPLES
from rffi_blocks.base.batch_block import BUFFER_BYTES, BatchBlock
from rffi_blocks.stream.input_tuning import InputTuning
from rffi_blocks.stream.pacing import Pacer, buffer_decimation
from rffi_blocks.stream.tag_reader import Break, Run, TagReader, Tunable

log = logging.getLogger(__name__)

IDLE_FLUSH_S = 1.0

_POLL_S = 0.002
_FLAT_OUT_S = 0.01
"""A file that is read flat out brings its next large chunk within this time."""
_SHEDDING_BYTES = BUFFER_BYTES // 4
"""With less room than this, the Classifier has fallen behind."""
_NOT_FINITE = "its samples are NaN or infinite. Check the source, and that it sends complex floats."


class Framer(Tunable, BatchBlock):
    """Finds bursts and cuts their frames, as the profile of `model` says.

    Input: complex samples at `rate_hz` and `frequency_hz` (by default the model's), or as the tags
    `rx_rate` and `rx_freq` say, unless a decimator has made them stale. `rx_time` gives bursts their time,
    and shows where samples were lost. `set_rate_hz` and `set_frequency_hz` announce a retune that has no tag.

    Output: batches of bursts and raw cuts, for the Classifier.

    Parameters: bursts that are still open are finished after `idle_flush_s` without input, because the
    end of another block's stream cannot be seen. It must exceed the longest pause of a working source.
    `live` is for radios: a larger buffer, and bursts are shed and counted rather than hold the source up.
    Live, `settle_s` is discarded after a retune, the host's clock stands in for an `rx_time` that is missing
    or not UTC, and the samples that arrive per second decide between the given rate and the tagged one.
    `direct` promises that the input comes straight from a radio or one of our sources. Its tags then hold, and it
    never finishes unannounced, so the block need not poll. `decoder` gives bursts their claims.
    """

    def __init__(
        self,
        model: str | Path | Model,
        rate_hz: float | None = None,
        frequency_hz: float | None = None,
        idle_flush_s: float = IDLE_FLUSH_S,
        live: bool = False,
        settle_s: float = SETTLE_S,
        direct: bool = False,
        decoder: str | None = None,
    ) -> None:
        super().__init__("rffi_framer", np.complex64, live)
        manifest = self._manifest = as_model(model).manifest
        source = InputTuning(rate_hz, frequency_hz, Tuning(manifest.input_tuning.rate_hz), direct)
        self._tuning = source.tuning
        self._stage = engine.Framer(manifest.profile, self._tuning, manifest.tuning, decoder=decoder, live=live)
        self.tag_reader = TagReader(source, live, settle_s)
        self._pacer = Pacer(manifest.profile.detector.closing_s)
        self._unsent, self._rng = Gatherer(), np.random.default_rng()
        self._direct, self._draining = direct, False
        self._off_band: str | None = None
        self._not_finite: str | None = None
        self._checked: Tuning | None = None
        self._nobody_heard: str | None = None
        self._ahead_ns, self._flat_out_until_s = 0, 0.0
        self._idle_flush_s = idle_flush_s
        # A recording tags its end, and pauses while another block holds it back. Only that tag can get lost.
        self._recording_flush_s = 0 if direct else 10 * idle_flush_s
        self._flush_at: float | None = None
        self.set_relative_rate(1, buffer_decimation(self._tuning, live))

    def begin_draining(self) -> bool:
        self._draining = not self.finished.is_set()
        return True

    def start(self) -> bool:
        self._draining = False
        return super().start()

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        if self._direct and self.live:  # GNU Radio asks again four times a second
            polling = self._flush_is_due or bool(self._unsent and self._unsent.is_due())
        else:
            polling = bool(self._flush_at or self._unsent)
        return [0] if polling or self._draining else super().forecast(noutput_items, ninputs)

    def take(self, items: np.ndarray, room: int) -> int:
        if self._draining:
            count = self._read(items, room) if len(items) else 0
            self._send(self._stage.flush())
            self._ended, self._flush_at = True, None
            return count
        if self.live and self._pacer.waited(len(items), self._tuning.rate_hz):
            return 0
        if not len(items):
            self._idle()
            return 0
        return self._read(items, room)

    def _read(self, items: np.ndarray, room: int) -> int:
        count = min(len(items), CHUNK_SAMPLES if self.live else FLAT_OUT_SAMPLES)
        for part in self.tag_reader.read(self, items, count):
            if isinstance(part, Break):
                self._follow(part)
                continue
            batch = self._frame(part)
            if self.live:
                batch.progress.clock_s -= (len(items) - count) / self._tuning.rate_hz  # they have waited that long
                if room < _SHEDDING_BYTES:
                    shed(batch, room, self._rng)
                room = max(room - batch.cuts.samples.nbytes, 0)
            self._hold(batch)
            if not self.live and count > CHUNK_SAMPLES // 4:
                self._flat_out_until_s = time.monotonic() + _FLAT_OUT_S
            if self._unsent.is_due(self._flat_out):
                self.send(self._unsent.take())
        return count

    @property
    def _flat_out(self) -> bool:
        return time.monotonic() < self._flat_out_until_s

    @property
    def _flush_is_due(self) -> bool:
        return self._flush_at is not None and time.monotonic() > self._flush_at

    def _frame(self, run: Run) -> Framed:
        self._flush_at = time.monotonic() + self._idle_flush_s if self._idle_flush_s else None
        if self.tag_reader.clock.host_timed:
            self._ahead_ns = (self.tag_reader.time_ns or 0) - (self._stage.time_ns or 0)
        if self._checked != self._tuning:  # not sooner, since tags may correct the parameters
            self._check_emitters()
        if run.settling or self._off_band:
            return self._stage.skip(len(run.samples), "samples_off_band" if self._off_band else "samples_settling")
        self._not_finite = None if np.isfinite(run.samples[:: len(run.samples) // 16 + 1]).any() else _NOT_FINITE
        return self._stage.push(run.samples)

    def _hold(self, batch: Framed) -> None:
        if self._ahead_ns:  # restarting the stage to set its clock would cut a burst in two
            batch.cuts.bursts["time_ns"] += self._ahead_ns
        batch.progress.fault = self.tag_reader.fault or self._off_band or self._not_finite or self._nobody_heard
        self._unsent.add(batch)

    def _send(self, batch: Framed) -> None:
        self._hold(batch)
        self.send(self._unsent.take())

    def _idle(self) -> None:
        if self._flat_out:
            time.sleep(_POLL_S / 8)
        elif self._unsent and (not self.live or self._unsent.is_due()):  # the source may be waiting for it
            self.send(self._unsent.take())
        elif self._flush_is_due:
            self._send(self._stage.drain())
            self._flush_at = None
        else:
            time.sleep(_POLL_S)

    def _follow(self, gap: Break) -> None:
        if gap.end:
            self._send(self._stage.flush())
            self._flush_at = None
            return
        if gap.segment:
            self._idle_flush_s = self._recording_flush_s
        tuning = self.tag_reader.tuning
        if tuning != self._tuning:
            self._tuning, self._off_band = tuning, self._band_error(tuning)
        source = None if self._off_band else tuning
        self._send(self._stage.restart(source, self.tag_reader.time_ns, gap.lost_samples, gap.gap_s))
        self._ahead_ns = 0

    def _check_emitters(self) -> None:
        """Bursts are still framed, and come out as strangers."""
        self._checked, unheard = self._tuning, unheard_emitters(self._manifest, self._tuning)
        self._nobody_heard = unheard.message if unheard and unheard.everyone else None
        if unheard and not self._off_band:
            log.warning("The %s", unheard.message)

    def _band_error(self, tuning: Tuning) -> str | None:
        try:
            Downconverter(self._stage.profile, tuning, self._stage.target)
        except BandError as error:
            log.warning("Skipping samples until the next retune: %s", error)
            return str(error)
        return None
