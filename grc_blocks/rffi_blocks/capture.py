"""The flowgraph of `rffi record`."""

from pathlib import Path

from rffi.config.radio import Radio
from rffi.errors import RffiError
from rffi.heartbeat import Heartbeat
from rffi.tuning import Tuning
from rffi_blocks.base import Block
from rffi_blocks.graph import Graph
from rffi_blocks.radios import open_radio
from rffi_blocks.recorder import Recorder

_POLL_S = 0.1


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
        self._stall_s, self._written, self._idle_s = stall_s, 0, 0.0

    def play(self) -> None:
        watch = Heartbeat(self._check, _POLL_S)
        watch.start()
        try:
            super().play()
        finally:
            watch.stop()

    def _check(self) -> None:
        stream = self.recorder.stream
        self._idle_s = self._idle_s + _POLL_S if stream.sample_count == self._written else 0.0
        self._written = stream.sample_count
        if self.recorder.stopped:
            self.stop()  # a silent source would not notice that its reader has finished
        elif self._idle_s >= self._stall_s:
            self.recorder.error = RffiError(
                f"{stream.meta_path}: the radio sent nothing for {self._stall_s:g} s. Check its cable or its sender."
            )
            self.stop()
