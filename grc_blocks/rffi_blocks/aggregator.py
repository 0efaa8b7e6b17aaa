"""The Aggregator block."""

from collections.abc import Callable

import numpy as np
import pmt

from rffi.decisions import aggregator as engine
from rffi.decisions.decision import Decision
from rffi.decisions.rules import DEFAULT_RULE
from rffi.decisions.tally import Tally
from rffi.models.classifier import Scored
from rffi.wire import Unpacker
from rffi_blocks.base import Block
from rffi_blocks.messages import to_message

PORT = "decisions"


class Aggregator(Block):
    """Makes one decision per burst.

    Input: the Classifier's batches. Output: a PMT dictionary per decision, on the message port `decisions`.

    Parameters: `rule` combines a burst's frames. `accept` is the share of known bursts to accept, if not
    the model's own. `file` is copied into decisions. `on_decisions` gets each batch of them in the
    block's thread; unlike a message queue, it holds a file back rather than grow.
    """

    def __init__(
        self,
        rule: str = DEFAULT_RULE,
        accept: float | None = None,
        file: str | None = None,
        on_decisions: Callable[[list[Decision]], None] | None = None,
    ) -> None:
        super().__init__("rffi_aggregator", np.uint8, None)
        self.stage = engine.Aggregator(rule, accept or None, file or None)
        self.tally = Tally()
        self._on_decisions = on_decisions
        self._unpacker = Unpacker(Scored)
        self._port = pmt.intern(PORT)
        self.message_port_register_out(self._port)

    def step(self, *ports: np.ndarray) -> int:
        for batch in self._unpacker.feed(ports[0].data):
            self.tally.add(batch.progress, len(batch.bursts))
            if decisions := self.stage.push(batch):
                self._publish(decisions)
        self.consume_each(len(ports[0]))
        return 0

    def _publish(self, decisions: list[Decision]) -> None:
        if self._on_decisions:
            self._on_decisions(decisions)
        if not pmt.is_null(self.message_subscribers(self._port)):
            publish = self.message_port_pub
            for decision in decisions:
                publish(self._port, to_message(decision))
