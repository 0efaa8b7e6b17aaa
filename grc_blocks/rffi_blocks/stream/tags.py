"""Stream tags: the three that a USRP sends, and four for recordings."""

from dataclasses import dataclass
from typing import Any

import pmt

from rffi.dsp.tuning import Tuning

_SEGMENT = "rffi_segment"
"""On the first sample of each segment of a recording. The jump in time before it is no loss."""
_GAP = "rffi_gap"
"""On the first sample after a gap in a recording: the seconds that are left out."""
_END = "rffi_end"
"""On the last sample of a recording. Python blocks cannot see the end of their input otherwise."""
_SPEED = "rffi_speed"
"""Stream time per second, of an emulated radio. A fast one can lose hours in a moment."""


@dataclass
class StreamTag:
    """What the tags on one sample say."""

    rate_hz: float | None = None
    frequency_hz: float | None = None
    time_ns: int | None = None
    segment: bool = False
    end: bool = False
    speed: float | None = None
    gap_s: float | None = None

    def to_tags(self) -> list[tuple[Any, Any]]:
        """(key, value) pairs of PMTs."""
        values = {
            "rx_rate": None if self.rate_hz is None else pmt.from_double(self.rate_hz),
            "rx_freq": None if self.frequency_hz is None else pmt.from_double(self.frequency_hz),
            "rx_time": None if self.time_ns is None else _time_to_pmt(self.time_ns),
            _SEGMENT: pmt.PMT_T if self.segment else None,
            _END: pmt.PMT_T if self.end else None,
            _SPEED: None if self.speed is None else pmt.from_double(self.speed),
            _GAP: pmt.from_double(self.gap_s) if self.gap_s else None,
        }
        return [(pmt.intern(key), value) for key, value in values.items() if value is not None]

    def tuning_after(self, before: Tuning) -> Tuning:
        """A radio reports the same tuning with different rounding, so differences under 1 Hz are none."""

        def newer(new: float | None, old: float | None) -> float | None:
            return old if new is None or (old is not None and abs(new - old) < 1) else new

        return Tuning(
            newer(self.rate_hz, before.rate_hz) or before.rate_hz,
            newer(self.frequency_hz, before.frequency_hz),
        )


def add_tag(block: Any, index: int, tag: StreamTag) -> None:
    """Tag item `index` of what `block` is about to write."""
    for key, value in tag.to_tags():
        block.add_item_tag(0, block.nitems_written(0) + index, key, value)


def read_tags(tags: list[Any]) -> dict[int, StreamTag]:
    """What `tags` say, in order of the stream position from which each holds."""
    found: dict[int, StreamTag] = {}
    for tag in tags:
        key = str(tag.key)
        if key == "rx_rate":
            found.setdefault(tag.offset, StreamTag()).rate_hz = pmt.to_double(tag.value)
        elif key == "rx_freq":
            found.setdefault(tag.offset, StreamTag()).frequency_hz = pmt.to_double(tag.value)
        elif key == "rx_time":
            seconds, fraction = pmt.to_python(tag.value)
            found.setdefault(tag.offset, StreamTag()).time_ns = int(seconds) * 10**9 + round(fraction * 1e9)
        elif key == _SEGMENT:
            found.setdefault(tag.offset, StreamTag()).segment = True
        elif key == _SPEED:
            found.setdefault(tag.offset, StreamTag()).speed = pmt.to_double(tag.value)
        elif key == _GAP:
            found.setdefault(tag.offset, StreamTag()).gap_s = pmt.to_double(tag.value)
        elif key == _END:
            found.setdefault(tag.offset + 1, StreamTag()).end = True
    return dict(sorted(found.items()))


def _time_to_pmt(time_ns: int) -> Any:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    return pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(nanoseconds / 1e9))
