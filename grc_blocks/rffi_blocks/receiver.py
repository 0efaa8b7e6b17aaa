"""The Receiver block: all of a receiver but its radio."""

from gnuradio import gr

from rffi.config.file import Config
from rffi.config.radio import SETTLE_S
from rffi.events.station import Station
from rffi.tuning import Tuning
from rffi_blocks.aggregator import DECISIONS, TRACKS
from rffi_blocks.base import Block
from rffi_blocks.classifier import Classifier
from rffi_blocks.evidence import EvidenceRecorder
from rffi_blocks.framer import Framer
from rffi_blocks.reporting import ReportingAggregator
from rffi_blocks.tap import Tap


class Receiver(gr.hier_block2):
    """The blocks that `config` describes, serving the store's current model.

    Input: complex samples at `tuning` (by default the model's). Output: the Aggregator's two message ports.
    Events are published on ZeroMQ from now until `close`, so the adapter and exporter work with any flowgraph.

    Parameters: `live` is False for a file, of which nothing may be dropped. `endless` is as for the Framer.
    """

    def __init__(self, config: Config, tuning: Tuning | None = None, live: bool = True, endless: bool = False) -> None:
        super().__init__("rffi_receiver", gr.io_signature(1, 1, gr.sizeof_gr_complex), gr.io_signature(0, 0, 0))
        self._opened = Station(config)
        try:
            self._build(config, self._opened, tuning, live, endless)
        except BaseException:
            self._opened.close()
            raise

    @property
    def station(self) -> Station:
        return self.aggregator.station or self._opened

    def _build(self, config: Config, station: Station, tuning: Tuning | None, live: bool, endless: bool) -> None:
        model = station.models[0]
        target = model.manifest.tuning
        tuning = tuning or target
        settle_s = config.radio.settle_s if config.radio else SETTLE_S
        self.framer = Framer(model, tuning.rate_hz, tuning.frequency_hz, live=live, settle_s=settle_s, endless=endless)
        self.classifier = Classifier(station.models, config.model.threads, station.watched, config.model.provider)
        self.aggregator = ReportingAggregator(
            config.model.rule, config.model.accept, config.tracks.min_silence_s, station
        )
        self.blocks: list[Block] = [self.framer, self.classifier, self.aggregator]
        self.connect(self, *self.blocks)
        for port in (DECISIONS, TRACKS):
            self.message_port_register_hier_out(port)
            self.msg_connect(self.aggregator, port, self, port)
        if config.adapter.enabled:
            tap = Tap(config.tap_endpoint, target, config.adapter.tap_bursts_per_s, self.aggregator.monitor.counts)
            self.blocks.append(tap)
            self.connect(self.framer, tap)
        if config.evidence.enabled:
            folder = config.evidence.folder or config.state / "evidence"
            self.blocks.append(EvidenceRecorder(self.aggregator, model, folder, config.evidence, tuning, live))
            self.connect(self, self.blocks[-1])

    def close(self) -> None:
        """Call this once the flowgraph has stopped."""
        self.station.close()
