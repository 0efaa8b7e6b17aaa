"""The registry of burst detectors: one folder for each `kind` that a profile can name.

A folder's `__init__` holds its `Entry`, which stays quick to import, and its `detector` holds the signal processing.
"""

from rffi.framing.detectors.energy import Energy
from rffi.framing.detectors.mode_s import ModeS
from rffi.framing.detectors.preamble import Preamble
from rffi.framing.detectors.windows import Windows

AnyDetector = Energy | ModeS | Preamble | Windows
