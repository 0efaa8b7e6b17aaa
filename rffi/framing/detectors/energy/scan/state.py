"""What the compiled loops are told, and what they keep from one cell to the next."""

from typing import NamedTuple

import numpy as np

from rffi.dsp.arrays import Floats, Frames, Indices, Mask, Records, Samples

from .components import COMPONENT
from .pedestal import SEGMENT
from .spectra import CELL

MAX_COMPONENTS = 256

SKIPS = ("too_short", "near_noise", "too_many")
STATUS = np.dtype(
    [
        # These are fixed. Times count spectra.
        ("threshold", "f8"),
        ("least_floor", "f8"),
        ("hang", "i8"),
        ("settle", "i8"),
        ("longest", "i8"),
        ("budget", "i8"),  # for the lengths of all open components together
        # These change.
        ("now", "i8"),  # the first spectrum of the cell
        ("slots", "i8"),  # of `components` that have been used
        ("open", "i8"),
        ("finished", "i8"),
        *[(reason, "i8") for reason in SKIPS],
    ]
)


class State(NamedTuple):
    status: Records
    """One STATUS."""
    floor: Floats
    dc: Samples
    """One value, as in bin 0."""
    components: Records
    envelopes: Floats
    """[components, spectra]."""
    finished: Records
    """The bursts that the last cell ended, each as its last component."""
    lifted: Floats
    """[segments, 2]: for how many spectra the pedestal has been up, and the sum of its logarithm."""
    # The rest is room to work in.
    cell: Floats
    """[CELL, bins]: each power over its floor."""
    middle: Frames
    """[CELL, 3]: the `DC_BINS`."""
    levels: Floats
    lifts: Floats
    coarse: Floats
    """[2, segments]: the mean lift, and the floor."""
    marked: Mask
    standing: Indices
    rows: Floats
    """The envelope of each component in this cell, and two rows to spare."""

    @classmethod
    def on(cls, floor: Floats, dc: Samples, **fixed: float) -> "State":
        status, bins, segments = np.zeros(1, STATUS), len(floor), len(floor) // SEGMENT
        for name, value in fixed.items():
            status[name] = value
        kept = int(fixed["longest"]) + CELL
        return cls(
            status=status,
            floor=floor,
            dc=dc,
            components=np.zeros(MAX_COMPONENTS, COMPONENT),
            envelopes=np.zeros((MAX_COMPONENTS, kept), np.float32),
            finished=np.zeros(3 * MAX_COMPONENTS, COMPONENT),
            lifted=np.zeros((segments, 2)),
            cell=np.zeros((CELL, bins), np.float32),
            middle=np.zeros((CELL, 3), np.complex64),
            levels=np.zeros(bins, np.float32),
            lifts=np.ones((segments, CELL + 1), np.float32),
            coarse=np.zeros((2, segments), np.float32),
            marked=np.zeros(bins, bool),
            standing=np.zeros(bins, np.int64),
            rows=np.zeros((MAX_COMPONENTS + 2, 2 * SEGMENT), np.float32),
        )
