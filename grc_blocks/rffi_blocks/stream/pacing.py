"""How much a Python block takes at once, and how often. Each call costs the same however little it brings."""

import time

from rffi.dsp.tuning import Tuning
from rffi.recordings.recording import CHUNK_SAMPLES, FLAT_OUT_SAMPLES

_LIVE_BUFFER_S = 0.1


def buffer_decimation(tuning: Tuning, live: bool) -> int:
    """GNU Radio sizes the buffer before a block by its decimation. Its default holds Python to 55 MS/s."""
    return max(CHUNK_SAMPLES, round(_LIVE_BUFFER_S * tuning.rate_hz / 2)) if live else FLAT_OUT_SAMPLES


def pace_s(rate_hz: float) -> float:
    """How long to let live samples gather. Slow bands have long bursts, whose decisions can wait a little."""
    return min(max(20_000 / rate_hz, 0.004), 0.08)


class Pacer:
    """Keeps a block from working on each small packet of a radio."""

    def __init__(self) -> None:
        self._due_s = 0.0

    def waited(self, samples: int, rate_hz: float) -> bool:
        """If only a few `samples` have come since the last work, sleep until the next is due, and say so."""
        few = samples < min(CHUNK_SAMPLES, pace_s(rate_hz) * rate_hz / 2)
        if few and (early_s := self._due_s - time.monotonic()) > 0:
            time.sleep(early_s)
            return True
        self._due_s = time.monotonic() + pace_s(rate_hz)
        return False
