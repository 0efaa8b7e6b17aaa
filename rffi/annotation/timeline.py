"""When each label was on the air, as finely as a picture of the recording can show it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from rffi.annotation.sigmf import shown_label
from rffi.decisions.decision import Burst, Decision
from rffi.dsp.arrays import Mask
from rffi.recordings.recording import Recording
from rffi.recordings.spectrogram import column_count, columns_of

FEW = 500
"""Bursts that can each be drawn with a box."""

REJECTED = ""


class Timeline:
    """The bursts of `recording`, in memory that does not grow with their number."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.counts: Counter[str] = Counter()
        self.on_air: defaultdict[str, Mask] = defaultdict(lambda: np.zeros(column_count(recording), bool))
        """For each label, the columns of the spectrogram that its bursts touch."""
        self.few: list[Burst] = []
        """All bursts, or none if they are more than `FEW`."""

    def add(self, bursts: Sequence[Burst]) -> None:
        edges = np.array([(burst.start_sample, burst.start_sample + burst.sample_count - 1) for burst in bursts])
        for burst, (first, last) in zip(bursts, columns_of(self.recording, edges).tolist(), strict=True):
            label = label_of(burst)
            self.counts[label] += 1
            self.on_air[label][first : last + 1] = True
        self.few = [*self.few, *bursts] if self.counts.total() <= FEW else []


def label_of(burst: Burst) -> str:
    return shown_label(burst) or REJECTED if isinstance(burst, Decision) else "burst"
