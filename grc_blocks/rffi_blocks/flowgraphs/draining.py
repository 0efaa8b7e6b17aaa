"""Stopping a flowgraph without losing bursts. GNU Radio's own `stop` drops whatever is on its way."""

import time
from collections.abc import Sequence
from typing import Any

from rffi_blocks.base.block import Block

DRAIN_S = 2.0


def drain(blocks: Sequence[Block]) -> None:
    """End the stream at the Framers among `blocks`, and wait until the rest is decided on, or for `DRAIN_S`."""
    deadline_s = time.monotonic() + DRAIN_S
    for block in [block for block in blocks if block.begin_draining()]:
        block.finished.wait(deadline_s - time.monotonic())


def drain_on_stop(flowgraph: Any, *blocks: Any) -> None:
    """Make `flowgraph.stop()` drain `blocks` first: a Receiver, or a Framer and its Aggregator."""
    if not hasattr(flowgraph, "stop"):  # a hierarchical block, which does not know its flowgraph
        return
    if not isinstance(flowgraph.stop, _DrainingStop):
        flowgraph.stop = _DrainingStop(flowgraph.stop)
    flowgraph.stop.blocks += [part for block in blocks for part in getattr(block, "blocks", [block])]


class _DrainingStop:
    def __init__(self, stop: Any) -> None:
        self.blocks: list[Block] = []
        self._stop = stop

    def __call__(self) -> None:
        drain(self.blocks)
        self._stop()
