"""The Tap block."""

import time
from collections import Counter
from functools import partial

import numpy as np

from rffi.dsp.tuning import Tuning
from rffi.events.tap import TapSender
from rffi.framing.bursts import Framed
from rffi.framing.wire import Unpacker
from rffi_blocks.base.block import Block

_FEW_BYTES = 1 << 19
_PAUSE_S = 0.05
"""The adapter can wait. Waking for each batch would take the interpreter just when the Classifier needs it."""


class Tap(Block):
    """Sends a sample of the uncorrected cuts to the adapter. A missing or stalled adapter costs the stream nothing.

    Input: the Framer's batches, cut for a model at `tuning`.

    Parameters: at most `bursts_per_s` go to `endpoint`. Those sent and dropped are added to `counts`.
    """

    def __init__(self, endpoint: str, tuning: Tuning, bursts_per_s: float, counts: Counter[str]) -> None:
        super().__init__("rffi_tap", np.uint8, None)
        self._open = partial(TapSender, endpoint, tuning, bursts_per_s, counts)
        self._sender: TapSender | None = self._open()
        self._unpacker = Unpacker(Framed)

    def step(self, *ports: np.ndarray) -> int:
        self._sender = self._sender or self._open()
        if batches := self._unpacker.feed(ports[0].data):
            self._sender.send(Framed.join(batches).cuts)
        self.consume_each(len(ports[0]))
        if batches and len(ports[0]) < _FEW_BYTES:
            time.sleep(_PAUSE_S)
        return 0

    def stop(self) -> bool:
        if self._sender:
            self._sender.close()
            self._sender = None
        return super().stop()
