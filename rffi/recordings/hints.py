"""What the user says about recordings."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rffi.errors import RecordingError
from rffi.tuning import Tuning

log = logging.getLogger(__name__)

MAX_RATE_HZ = 10e9


@dataclass(frozen=True)
class Hints:
    """The options `--format`, `--rate` and `--frequency`. They fill in what a file does not say itself.

    `receivers` and `days` choose among those of a data set. Empty, they take all.
    """

    format: str | None = None
    rate_hz: float | None = None
    frequency_hz: float | None = None
    receivers: tuple[str, ...] = ()
    days: tuple[str, ...] = ()

    def refuse_choice(self, name: str) -> None:
        """For DATA that names neither receivers nor days: using all of it would pass for the choice."""
        if self.receivers or self.days:
            raise RecordingError(f"{name}: names no receivers or days to choose from. Leave out --receiver and --day.")

    def tuning(self, name: str, rate_hz: float | None, frequency_hz: float | None) -> Tuning:
        """The tuning of the recording `name`, which states `rate_hz` and `frequency_hz` or leaves them None."""
        rate_hz = _stated_or_hinted(name, "--rate", rate_hz, self.rate_hz)
        if rate_hz is None:
            raise RecordingError(f"{name}: does not say its sample rate. Give it, like --rate 250k.")
        if not 1 <= rate_hz <= MAX_RATE_HZ:
            raise RecordingError(f"{name}: {rate_hz:g} is not a sample rate. Use 1 S/s to 10 GS/s.")
        return Tuning(rate_hz, _stated_or_hinted(name, "--frequency", frequency_hz, self.frequency_hz))


def _stated_or_hinted(name: str, option: str, stated: float | None, hinted: float | None) -> float | None:
    if stated is None:
        return hinted
    if hinted is not None and not math.isclose(stated, hinted):
        log.warning("%s: says %.10g itself, so %s %.10g does not apply to it.", name, stated, option, hinted)
    return stated


def whole_samples(name: str, byte_count: int, component: np.dtype) -> int:
    """How many samples `byte_count` bytes hold. A last, partial one is reported and left out."""
    count, spare = divmod(byte_count, 2 * component.itemsize)
    if count <= 0:
        raise RecordingError(f"{name}: holds no samples. Record it again, or leave it out.")
    if spare:
        log.warning("%s: is cut off inside a sample; skipping its last %d byte(s).", name, spare)
    return count


def file_size(name: str, path: Path) -> int:
    """The size of `path`, which belongs to the recording `name`."""
    if not path.is_file():
        problem = "is not a regular file. Name a recording" if path.exists() else "no such file. Check the path"
        raise RecordingError(f"{name}: {problem}.")
    return path.stat().st_size
