"""Running totals of a stream."""

from collections import Counter
from dataclasses import dataclass, field

from rffi.framing.bursts import Progress


@dataclass
class Tally:
    samples: int = 0
    lost_samples: int = 0
    bursts: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, progress: Progress, bursts: int) -> None:
        self.samples += progress.samples
        self.lost_samples += progress.lost_samples
        self.bursts += bursts
        self.skipped.update(progress.skipped)
