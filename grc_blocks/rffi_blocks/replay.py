"""The flowgraph of `rffi run --input`."""

from collections.abc import Callable, Sequence

from gnuradio import gr

from rffi.decisions.decision import Decision
from rffi.decisions.rules import DEFAULT_RULE
from rffi.framing.replay import check_coverage
from rffi.models.file import Model
from rffi.recordings.recording import Recording
from rffi_blocks.aggregator import Aggregator
from rffi_blocks.classifier import Classifier
from rffi_blocks.framer import Framer
from rffi_blocks.recording_source import RecordingSource


class Replay(gr.top_block):
    """A recording through the three blocks. Nothing is dropped."""

    def __init__(
        self,
        recording: Recording,
        models: Sequence[Model],
        on_decisions: Callable[[list[Decision]], None] | None = None,
        rule: str = DEFAULT_RULE,
        accept: float | None = None,
    ) -> None:
        super().__init__("rffi")
        self.handle_sigint = False
        classifier = Classifier(models)
        check_coverage(recording, models[0].manifest.profile, models[0].manifest.tuning)
        tuning = recording.segments[0].tuning
        self.aggregator = Aggregator(rule, accept, recording.name, on_decisions)
        # A Python block that nothing refers to is freed while GNU Radio still calls it.
        self.blocks = [
            RecordingSource(recording),
            Framer(models[0], tuning.rate_hz, tuning.frequency_hz),
            classifier,
            self.aggregator,
        ]
        for block in self.blocks:
            block.report_errors = False
        self.connect(*self.blocks)

    def play(self) -> None:
        """Run to the end of the recording, and raise what any block failed with."""
        self.start()
        try:
            self.wait()
        except KeyboardInterrupt:
            self.stop()
            self.wait()
            raise
        for block in self.blocks:
            if block.error:
                raise block.error
