"""The flowgraph of `rffi record`."""

import math
import threading
from pathlib import Path

from rffi.config.radio import HardwareRadio, Radio
from rffi.dsp.tuning import Tuning
from rffi.errors import RffiError
from rffi_blocks.base.block import Block
from rffi_blocks.flowgraphs.graph import Graph
from rffi_blocks.radios.opening import open_radio
from rffi_blocks.recorder import Recorder

_POLL_S, _STOP_S = 0.1, 10.0
_ANSWER_S = 2.0
"""Longer than a working radio takes between two deliveries."""


class Capture(Graph):
    """A radio and a Recorder. It fails, leaving a whole recording, when no samples have come for `stall_s`."""

    def __init__(
        self,
        radio: Radio,
        model_tuning: Tuning | None,
        path: Path,
        label: str | None = None,
        seconds: float | None = None,
        datatype: str = "cf32",
        stall_s: float = 10.0,
    ) -> None:
        super().__init__()
        self.source = source = open_radio(radio, model_tuning)
        tuning = source.tuning
        self.recorder = Recorder(
            path,
            tuning.rate_hz,
            tuning.frequency_hz,
            label,
            seconds,
            datatype,
            source.live,
            radio.settle_s,
            direct=True,
        )
        self.own(*[block for block in (source.block, self.recorder) if isinstance(block, Block)])
        self.connect(source.block, self.recorder)
        self._stall_s, self._is_hardware = stall_s, isinstance(radio, HardwareRadio)
        self._ended = threading.Event()
        self.abandoned = False
        """The flowgraph was left running. Python's own exit would stop it, so only `os._exit` ends the process."""

    def play(self) -> None:
        """Record until the end, a stall or Ctrl-C. The recording is saved before the radio is told to stop.

        A radio that has gone silent is never told: if it is unplugged, its driver aborts the process.
        """
        self.start()
        try:
            threading.Thread(target=self._await_end, name="rffi-capture", daemon=True).start()
            while self._samples_come(self._stall_s):
                pass
            if not (self._ended.is_set() or self.recorder.stopped):
                self.recorder.error = RffiError(
                    f"{self.recorder.stream.meta_path}: the radio sent nothing for {self._stall_s:g} s. "
                    "Check its cable or its sender."
                )
        finally:
            self.abandoned = True  # also if a second Ctrl-C cuts this short
            self._save()
            if not self._is_hardware or self._samples_come(_ANSWER_S) or self.recorder.stopped:
                self.stop()
                self._ended.wait(_STOP_S)
            self.abandoned = not self._ended.is_set()
        self.raise_failure()

    def _await_end(self) -> None:
        self.wait()
        self._ended.set()

    def _samples_come(self, within_s: float) -> bool:
        before = self.recorder.stream.samples_offered
        for _ in range(math.ceil(within_s / _POLL_S)):  # not by the clock, which goes on while the process is suspended
            if self._ended.wait(_POLL_S) or self.recorder.stopped:  # a silent source would not notice the latter
                break
            if self.recorder.stream.samples_offered > before:
                return True
        return False

    def _save(self) -> None:
        try:
            self.recorder.stream.close()
        except RffiError as error:
            self.recorder.error = self.recorder.error or error
