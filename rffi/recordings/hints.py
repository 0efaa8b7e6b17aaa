"""What the user says about recordings."""

import logging
import math
import os
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from pathlib import Path

import numpy as np

from rffi.dsp.tuning import Tuning
from rffi.dsp.units import parse_hz
from rffi.errors import RecordingError
from rffi.recordings.datatypes import FORMATS, component_of, datatype_of
from rffi.system import files

log = logging.getLogger(__name__)
reading = partial(files.reading, fault=RecordingError)

MAX_RATE_HZ = 10e9
MAX_FREQUENCY_HZ = 1e13
LOWEST_RADIO_HZ = 8300
"""Where the ITU's allocations begin. Anything lower was meant in MHz."""


def as_hz(value: float | str | None) -> float | None:
    """A rate or a frequency that a program gives as a number, or as text that the command takes."""
    if value is None:
        return None
    return float(value) if isinstance(value, Real) else parse_hz(str(value))


@dataclass(frozen=True)
class Hints:
    """The options `--format`, `--rate` and `--frequency`. They fill in what a file does not say itself.

    With `override` they replace what it says, and its samples are not checked against their type.
    `receivers` and `days` choose among those of a data set. Empty, they take all.
    """

    format: str | None = None
    rate_hz: float | None = None
    frequency_hz: float | None = None
    receivers: tuple[str, ...] = ()
    days: tuple[str, ...] = ()
    channel: int | None = None
    override: bool = False
    _applied: set[str] = field(default_factory=set, init=False, repr=False, compare=False)
    _contradicted: dict[str, dict[str, str]] = field(default_factory=dict, init=False, repr=False, compare=False)
    """For each option, the files that say something else, and what, among those that are being opened together."""

    def __post_init__(self) -> None:
        for name in ("rate_hz", "frequency_hz"):
            object.__setattr__(self, name, as_hz(getattr(self, name)))

    def check_applied(self) -> None:
        """Once all files are open: refuse an option that applied to none, and warn of one that some contradict."""
        applied, contradicted = self._applied.copy(), self._contradicted.copy()
        self._applied.clear()
        self._contradicted.clear()
        for option in sorted(contradicted, key=lambda option: option in applied):
            (name, stated), *others = contradicted[option].items()
            problem = f"{name}: says {stated} itself, so {option} does not apply to it"
            problem += f", nor to {len(others):,} other file(s)" if others else ""
            if option not in applied:
                raise RecordingError(f"{problem}. Leave the option out, or add --override if the file is wrong.")
            log.warning("%s. If the file is wrong, add --override.", problem)

    def given(
        self, datatype: str | None = None, rate_hz: float | None = None, frequency_hz: float | None = None
    ) -> dict[str, str | float]:
        """What the options fill in or replace in a file that states these values, by SigMF's keys."""
        options = {
            "core:datatype": (datatype, self.format and datatype_of(component_of("--format", self.format))),
            "core:sample_rate": (rate_hz, self.rate_hz),
            "core:frequency": (frequency_hz, self.frequency_hz),
        }
        return {key: value for key, (stated, value) in options.items() if value and (stated is None or self.override)}

    def refuse_choice(self, name: str) -> None:
        """For DATA that names neither receivers nor days: using all of it would pass for the choice."""
        if self.receivers or self.days:
            raise RecordingError(f"{name}: names no receivers or days to choose from. Leave out --receiver and --day.")

    def tuning(self, name: str, rate_hz: float | None, frequency_hz: float | None) -> Tuning:
        """The tuning of the recording `name`, which states `rate_hz` and `frequency_hz` or leaves them None."""
        rate_hz = self._stated_or_hinted(name, "--rate", rate_hz, self.rate_hz)
        if rate_hz is None:
            raise RecordingError(f"{name}: does not say its sample rate. Give it, like --rate 250k or --rate 20M.")
        if not 1 <= rate_hz <= MAX_RATE_HZ:
            raise RecordingError(f"{name}: {rate_hz:g} is not a sample rate. Use 1 S/s to 10 GS/s.")
        if 0 < (given_hz := self.frequency_hz or 0) < LOWEST_RADIO_HZ:
            raise RecordingError(f"--frequency {given_hz:g} is below any radio band. For MHz, write {given_hz:g}M.")
        frequency_hz = self._stated_or_hinted(name, "--frequency", frequency_hz, self.frequency_hz)
        if frequency_hz is not None and not abs(frequency_hz) <= MAX_FREQUENCY_HZ:
            raise RecordingError(f"{name}: {frequency_hz:g} is not a centre frequency. Give it in Hz, up to 10 THz.")
        return Tuning(rate_hz, frequency_hz)

    def component(self, name: str, datatype: str | None) -> np.dtype:
        """The type of one I or Q value of the recording `name`, which states `datatype` or leaves it None."""
        if self.format and (self.override or datatype is None):
            datatype = self.format
        if datatype is None:
            raise RecordingError(
                f"{name}: the sample format is unknown. Give --format with one of {', '.join(FORMATS)}: "
                "rtl_sdr writes cu8, hackrf_transfer cs8, UHD cs16 by default, and GNU Radio cf32."
            )
        stated = component_of(name, datatype)
        if self.format:
            self._note(name, f"--format {self.format}", datatype, component_of(name, self.format) == stated)
        return stated

    def channel_of(self, name: str, count: int) -> int:
        """Which to read of the `count` channels of the recording `name`."""
        if (self.channel is None and count > 1) or not 0 <= (self.channel or 0) < count:
            raise RecordingError(f"{name}: has {count} channel(s). Choose one with --channel, from 0 to {count - 1}.")
        return self.channel or 0

    def _stated_or_hinted(self, name: str, option: str, stated: float | None, hinted: float | None) -> float | None:
        if hinted is None:
            return stated
        used = hinted if stated is None or self.override else stated
        self._note(name, f"{option} {hinted:.10g}", f"{used:.10g}", math.isclose(used, hinted))
        return used

    def _note(self, name: str, option: str, used: str, applies: bool) -> None:
        if applies:
            self._applied.add(option)
        else:
            self._contradicted.setdefault(option, {})[name] = used


def whole_samples(name: str, byte_count: int, component: np.dtype, channels: int = 1) -> int:
    """How many samples `byte_count` bytes hold. A last, partial one is reported and left out."""
    count, spare = divmod(byte_count, 2 * component.itemsize * channels)
    if count <= 0:
        raise RecordingError(f"{name}: holds no samples. Record it again, or leave it out.")
    if spare:
        log.warning("%s: is cut off inside a sample; skipping its last %d byte(s).", name, spare)
    return count


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, it also takes a name that is too long to exist."""
    return os.path.isfile(path)  # noqa: PTH113


def file_size(name: str, path: Path) -> int:
    """The size of `path`, which belongs to the recording `name`."""
    if is_file(path):
        return path.stat().st_size
    if os.path.exists(path):  # noqa: PTH110
        raise RecordingError(f"{name}: is not a regular file. Name a recording, or pipe it in and name `-`.")
    raise RecordingError(f"{name}: no such file. Check the path.")


def read_head(name: str, path: Path) -> bytes:
    """Enough of the start of a file to tell its kind."""
    with reading(name), path.open("rb") as file:
        return file.read(512)
