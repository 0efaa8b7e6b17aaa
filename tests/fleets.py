"""Made-up receivers for the hub's tests."""

from collections import Counter

from rffi.decisions.decision import Arrived, Left
from rffi.events.bus import decode, encode
from rffi.events.schema import VERSION, Health, Origin, kind_of
from services import iso, track_event
from support import decision_at


class Sender:
    """Numbers events as a receiver's process does."""

    def __init__(self, name, run="first"):
        self.name, self._run, self._published = name, run, Counter()

    def __call__(self, *events):
        messages = []
        for event in events:
            self._published[kind := kind_of(event)] += 1
            published = self._published if isinstance(event, Health) else {}
            messages.append(
                decode(encode(event, Origin(VERSION, self.name, self._run, self._published[kind], published)))
            )
        return messages


def stay(name, arrived_s, left_s, **changes):
    return [track_event(Arrived, name, arrived_s, **changes), track_event(Left, name, left_s, **changes)]


def heard(time_s, emitter=None, **fields):
    measured = {"frequency_hz": 433.92e6, "bandwidth_hz": 20e3, "track": emitter, "nearest": emitter or "tx0"}
    return decision_at(0, 100, emitter, time=iso(time_s), **measured | fields)
