"""How much a Python block takes at once, and how often. Each call costs the same however little it brings."""

import time

from rffi.dsp.tuning import Tuning
from rffi.recordings.recording import CHUNK_SAMPLES, FLAT_OUT_SAMPLES

_LIVE_BUFFER_S, _LEAST_BUFFER_S, _AMPLE_SAMPLES = 0.4, 0.1, 1 << 23
"""What a live block may fall behind by. At high rates it is less, to save memory."""
_CLOSINGS = 5


def buffer_decimation(tuning: Tuning, live: bool) -> int:
    """GNU Radio sizes the buffer before a block by its decimation. Its default holds Python to 55 MS/s."""
    samples = max(min(_LIVE_BUFFER_S * tuning.rate_hz, _AMPLE_SAMPLES), _LEAST_BUFFER_S * tuning.rate_hz)
    return max(CHUNK_SAMPLES, round(samples / 2)) if live else FLAT_OUT_SAMPLES


def pace_s(rate_hz: float, closing_s: float = 0.0) -> float:
    """How long to let live samples gather, for a detector that takes `closing_s` to see that a burst has ended.

    Slow bands have long bursts, whose decisions can wait a little. So can those that have to wait anyway.
    """
    patience_s = min(_CLOSINGS * closing_s, CHUNK_SAMPLES / 2 / rate_hz)
    return min(max(50_000 / rate_hz, patience_s, 0.004), 0.2)


class Pacer:
    """Keeps a block from working on each small packet of a radio."""

    def __init__(self, closing_s: float) -> None:
        self._closing_s, self._due_s = closing_s, 0.0

    def waited(self, samples: int, rate_hz: float) -> bool:
        """If only a few `samples` have come since the last work, sleep until the next is due, and say so."""
        gather_s = pace_s(rate_hz, self._closing_s)
        few = samples < min(CHUNK_SAMPLES, gather_s * rate_hz / 2)
        if few and (early_s := self._due_s - time.monotonic()) > 0:
            time.sleep(early_s)
            return True
        self._due_s = time.monotonic() + gather_s
        return False
