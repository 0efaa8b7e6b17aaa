"""The flowgraph of `rffi run --config`."""

from rffi.config.file import Config
from rffi.events.station import serving_model
from rffi_blocks.aggregator import Listener
from rffi_blocks.base import Block, Graph
from rffi_blocks.radios import open_radio
from rffi_blocks.receiver import Receiver


class Service(Graph):
    """A radio and a Receiver."""

    def __init__(self, config: Config, listener: Listener | None = None) -> None:
        super().__init__()
        self.source = open_radio(config.radio, serving_model(config).manifest.tuning)
        self.receiver = Receiver(config, self.source.tuning, self.source.live)
        self.receiver.aggregator.listeners += [listener] if listener else []
        self.own(*self.receiver.blocks, *[block for block in [self.source.block] if isinstance(block, Block)])
        self.connect(self.source.block, self.receiver)

    def play(self) -> None:
        try:
            super().play()
        finally:
            self.receiver.close()
