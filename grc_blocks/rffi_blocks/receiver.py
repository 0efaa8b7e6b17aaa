"""The Receiver block: all of a receiver but its radio."""

from gnuradio import gr

from rffi.config.file import Config
from rffi.events.station import Station
from rffi.tuning import Tuning
from rffi_blocks.aggregator import DECISIONS, TRACKS, Aggregator
from rffi_blocks.base import Block
from rffi_blocks.classifier import Classifier
from rffi_blocks.framer import Framer
from rffi_blocks.tap import Tap


class Receiver(gr.hier_block2):
    """Framer, Classifier, Aggregator and Tap as `config` describes them, serving the store's current model.

    Input: complex samples at `tuning` (by default the model's). Output: the Aggregator's two message ports.
    Events are published on ZeroMQ from now until `close`, so the adapter and exporter work with any flowgraph.

    Parameters: `live` is False for a file, of which nothing may be dropped.
    """

    def __init__(self, config: Config, tuning: Tuning | None = None, live: bool = True) -> None:
        super().__init__("rffi_receiver", gr.io_signature(1, 1, gr.sizeof_gr_complex), gr.io_signature(0, 0, 0))
        self.station = station = Station(config)
        try:
            target = station.models[0].manifest.tuning
            tuning = tuning or target
            self.framer = Framer(station.models[0], tuning.rate_hz, tuning.frequency_hz, live=live)
            self.classifier = Classifier(station.models, config.model.threads, station.watched)
            self.aggregator = Aggregator(
                config.model.rule, config.model.accept, config.tracks.min_silence_s, strangers=station.strangers
            )
        except BaseException:
            station.close()
            raise
        self.blocks: list[Block] = [self.framer, self.classifier, self.aggregator]
        self.connect(self, *self.blocks)
        for port in (DECISIONS, TRACKS):
            self.message_port_register_hier_out(port)
            self.msg_connect(self.aggregator, port, self, port)
        if config.adapter.enabled:
            tap = Tap(config.tap_endpoint, target, config.adapter.tap_bursts_per_s, self.aggregator.monitor.counts)
            station.closing.callback(tap.close)
            self.blocks.append(tap)
            self.connect(self.framer, tap)
        self.aggregator.listeners.append(station.publisher.publish)
        station.report_on(self.aggregator.monitor)

    def close(self) -> None:
        """Call this once the flowgraph has stopped."""
        self.station.close()
