"""How much of what a feature gave is right."""

from collections.abc import Callable
from pathlib import Path

from harness import nearest_annotations, share_right
from rffi.recordings.recording import Recording


def share(recording: Recording, events: list[dict], label: Callable[[dict], str | None]) -> float:
    """Of the bursts that were sent, those that have an event whose `label` is their emitter."""
    return share_right(
        recording, [(event["start_sample"], label(event)) for event in events if "start_sample" in event]
    )


def found(recording: Recording, events: list[dict]) -> float:
    hit = nearest_annotations(recording, [event["start_sample"] for event in events])
    return len(set(hit.tolist())) / max(len(recording.annotations), len(events))


def consumed(path: Path, check: Callable[[Path], float]) -> float:
    result = check(path)
    path.unlink()
    return float(result)
