"""Which label each burst gets from a recording's annotations and its folder."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from rffi.dsp.arrays import Records
from rffi.recordings.recording import Annotation

Task = Literal["emitter", "modulation"]

UNLABELLED = ""


class Labelling(NamedTuple):
    """The fields are as for a `Corpus` of one source."""

    labels: np.ndarray
    source_label: str
    annotated: int
    missed: int
    guessed: int


def label_bursts(bursts: Records, annotations: list[Annotation], folder: str | None, task: Task) -> Labelling:
    """The user's annotations say more than the folder does. A model's count only where neither says anything."""
    own = _spans(
        [a for a in annotations if not a.guessed], lambda a: (task == "modulation" and a.modulation) or a.label
    )
    guesses = _spans([a for a in annotations if a.guessed], lambda a: a.modulation if task == "modulation" else a.label)
    fallback = UNLABELLED if own else folder or UNLABELLED
    labels, missed = _by_overlap(bursts, own) if own else (np.full(len(bursts), fallback, object), 0)
    free = np.zeros(len(bursts), bool)
    if guesses and not fallback:
        offered = _by_overlap(bursts, guesses)[0]
        free = offered != UNLABELLED
        if own:  # also where two of the user's labels disagree
            free &= _by_overlap(bursts, [(start, end, "taken") for start, end, _ in own])[0] == UNLABELLED
        labels[free] = offered[free]
    return Labelling(labels, fallback, len(own), missed, int(free.sum()))


def _spans(annotations: list[Annotation], label_of: Callable[[Annotation], str | None]) -> list[tuple[int, int, str]]:
    return [(entry.start, entry.start + entry.count, label) for entry in annotations if (label := label_of(entry))]


def _by_overlap(bursts: Records, spans: list[tuple[int, int, str]]) -> tuple[np.ndarray, int]:
    """Each burst's label, and how many spans have no burst.

    A span labels a burst when they share half of the shorter one. A burst with two labels gets none.
    """
    starts, ends = bursts["start"], bursts["start"] + bursts["count"]
    lows, highs = np.array([span[:2] for span in spans]).T
    firsts = np.searchsorted(np.maximum.accumulate(ends), lows, "right")
    counts = np.maximum(np.searchsorted(starts, highs) - firsts, 0)
    span = np.repeat(np.arange(len(spans)), counts)
    burst = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(len(span))
    shared = np.minimum(ends[burst], highs[span]) - np.maximum(starts[burst], lows[span])
    fits = 2 * shared >= np.minimum(bursts["count"][burst], (highs - lows)[span])
    span, burst = span[fits], burst[fits]
    offered = np.array([label for _, _, label in spans], object)[span]
    labels = np.full(len(bursts), UNLABELLED, object)
    labels[burst] = offered
    labels[burst[labels[burst] != offered]] = UNLABELLED
    return labels, len(spans) - len(np.unique(span))
