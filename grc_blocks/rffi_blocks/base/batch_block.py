"""What the blocks that write batches share."""

from collections import deque

import numpy as np

from rffi.framing.wire import PADDING, pack
from rffi_blocks.base.block import DONE, Block

BUFFER_BYTES = 1 << 23

_FEW_ITEMS = 1 << 12
"""After no more than these, a block may as well wait for its reader, and need not wake it."""
_RESERVED_BYTES = 1 << 18
"""Each call must write a byte of it, so it lasts for some minutes of a reader that is stuck."""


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
        self._ended = False
        """Set this to finish once all that was sent is written."""

    def stop(self) -> bool:
        # GNU Radio has noted the buffer's size as a maximum. With one, the next start would ignore the minimum.
        self.set_max_output_buffer(0, -1)
        self._ended = False
        return super().stop()

    def send(self, batch: object) -> None:
        self._pending.append(np.frombuffer(pack(batch), np.uint8))

    def take(self, items: np.ndarray, room: int) -> int:
        """Turn some of `items` into calls of `send`, and return how many. `room` bytes can go out at once."""
        raise NotImplementedError

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [0 if self._pending or self._ended else 1]  # asking for more would lose the tail of a file

    def step(self, *ports: np.ndarray) -> int:
        items, out = ports
        room = max(len(out) - _RESERVED_BYTES * self.live, 0)
        if self._ended and not self._pending:
            return DONE
        if not self._ended and (not self._pending or not room):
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
