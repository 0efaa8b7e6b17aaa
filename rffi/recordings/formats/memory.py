"""An array of samples as a recording."""

from dataclasses import dataclass, field

import numpy as np

from rffi.dsp.arrays import Samples
from rffi.recordings.recording import Recording, Segment


@dataclass(frozen=True, eq=False)
class InMemory(Recording):
    samples: np.ndarray = field(kw_only=True, repr=False)
    """Complex, [length]. It is neither copied nor changed."""

    def read(self, segment: Segment, first: int, out: Samples) -> Samples:
        out = out[: segment.count - first]
        out[:] = self.samples[first : first + len(out)]
        return out
