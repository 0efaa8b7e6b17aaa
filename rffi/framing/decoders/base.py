"""What passes from a detector to its decoder, and to measurements of the whole burst."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from rffi.framing.detectors.energy.extraction.keying import Keying


class Packet(NamedTuple):
    """One whole burst: its samples at `rate_hz` with the carrier at `carrier_hz`, or its bytes if those are known."""

    values: np.ndarray
    """Valid only during the call that is given them, and not to be changed."""
    rate_hz: float
    carrier_hz: float = 0.0
    snr_db: float = math.inf
    keying: "Keying | None" = None
    """If it is OOK or FSK, and its detector has demodulated it."""
    octets: bytes = b""
    """If its detector has read it, and found its checksum right."""
    ideal: np.ndarray | None = None
    """What `values` would be from a perfect transmitter, sample for sample, and 0 where that is not known."""
    receiver_hz: float = math.inf
    """Where the receiver's own centre frequency lies in `values`."""
    found: Mapping[str, float] = {}
    """Whatever else its detector has worked out, by name."""


class DecoderFailure(Exception):
    """A decoder gave no answer for one packet. The argument is the reason under which that is counted."""


class Decoder(ABC):
    takes_options = False
    """Whether it is made with the words that follow its name."""

    @abstractmethod
    def __call__(self, packet: Packet) -> str:
        """The identity that `packet` claims, or an empty string. Further readings follow on lines of their own."""

    def close(self) -> None:  # noqa: B027
        """Let go of what it holds. It may be called on again afterwards."""
