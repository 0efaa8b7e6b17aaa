"""What all blocks share: failing cleanly, and batches on a byte stream."""

import ctypes
import logging
import threading
from collections import deque

import numpy as np
from gnuradio import gr

from rffi.errors import RffiError
from rffi.wire import PADDING, pack

log = logging.getLogger(__name__)

DONE = -1
BUFFER_BYTES = 1 << 23
_FEW_ITEMS = 1 << 12
_RESERVED_BYTES = 1 << 18
"""Each call must write a byte of it, so it lasts for some minutes of a reader that is stuck."""


class Block(gr.basic_block):
    """A block with at most one stream in and one out.

    An exception in GNU Radio's thread would leave a flowgraph that neither works nor ends. Here it is
    kept in `error` and the block finishes, which finishes its neighbours.
    """

    def __init__(self, name: str, takes: type | None, gives: type | None) -> None:
        super().__init__(name, [takes] if takes else None, [gives] if gives else None)
        self.error: Exception | None = None
        self.report_errors = True
        """False where the flowgraph's owner raises `error` itself."""
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self._held: dict[int, int] = {}

    def start(self) -> bool:
        # Unless it is held, Python's state for this thread is built anew for each call, which takes 20 µs.
        self._held[threading.get_ident()] = ctypes.pythonapi.PyGILState_Ensure()
        return True

    def stop(self) -> bool:
        if (held := self._held.pop(threading.get_ident(), None)) is not None:
            ctypes.pythonapi.PyGILState_Release(held)
        return True

    def general_work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        try:
            return self.step(*input_items, *output_items)
        except Exception as error:
            self.error = error
            if self.report_errors:
                log.error("%s stopped: %s", self.name(), error, exc_info=not isinstance(error, RffiError))
            return DONE

    def step(self, *ports: np.ndarray) -> int:
        """Work on the input and then the output, whichever exist. Return the count of items written, or DONE."""
        raise NotImplementedError

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [1] * ninputs


class BatchBlock(Block):
    """A block that writes batches as bytes, so that its port does not depend on the model.

    GNU Radio makes a block wait for its reader when its output is full, and also after any call without output.
    So a block with more to do writes padding, and one that is `live` leaves some room and goes on taking.
    """

    def __init__(self, name: str, takes: type, live: bool = False) -> None:
        super().__init__(name, takes, np.uint8)
        self.live = live
        self.set_min_output_buffer(0, BUFFER_BYTES)
        self._pending: deque[np.ndarray] = deque()

    def stop(self) -> bool:
        # GNU Radio has noted the buffer's size as a maximum. With one, the next start would ignore the minimum.
        self.set_max_output_buffer(0, -1)
        return super().stop()

    def send(self, batch: object) -> None:
        self._pending.append(np.frombuffer(pack(batch), np.uint8))

    def take(self, items: np.ndarray, room: int) -> int:
        """Turn some of `items` into calls of `send`, and return how many. `room` bytes can go out at once."""
        raise NotImplementedError

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [0 if self._pending else 1]  # asking for more would lose the tail of a file

    def step(self, *ports: np.ndarray) -> int:
        items, out = ports
        room = max(len(out) - _RESERVED_BYTES * self.live, 0)
        if not self._pending or not room:
            taken = self.take(items, room)
            self.consume_each(taken)
            if not self._pending and (self.live or taken > _FEW_ITEMS):
                self._pending.append(np.frombuffer(PADDING, np.uint8))
        return self._write(out[: max(room, 1)])

    def _write(self, out: np.ndarray) -> int:
        written = 0
        while self._pending and written < len(out):
            data = self._pending.popleft()
            count = min(len(data), len(out) - written)
            out[written : written + count] = data[:count]
            written += count
            if count < len(data):
                self._pending.appendleft(data[count:])
        return written


class Graph(gr.top_block):
    """A flowgraph that raises what its blocks fail with."""

    def __init__(self) -> None:
        super().__init__("rffi")
        self.handle_sigint = False
        self.blocks: list[Block] = []

    def own(self, *blocks: Block) -> None:
        """Keep `blocks`. A Python block that nothing refers to is freed while GNU Radio still calls it."""
        for block in blocks:
            block.report_errors = False
        self.blocks += blocks

    def raise_failure(self) -> None:
        for block in self.blocks:
            if block.error:
                raise block.error

    def play(self) -> None:
        """Run until the source ends, or a block fails."""
        self.start()
        try:
            self.wait()
        except KeyboardInterrupt:
            self.stop()
            self.wait()
            raise
        self.raise_failure()
