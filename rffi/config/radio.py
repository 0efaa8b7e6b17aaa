"""The `[radio]` table."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from rffi.config.table import Hertz, Seconds, Table


class Radio(Table, tag_field="kind"):
    """Rate and frequency default to the recording's, or else to the model's."""

    rate: Hertz | None = None
    frequency: Hertz | None = None


class FileRadio(Radio, tag="file", kw_only=True):
    """A recording, once, as fast as it can be decided on."""

    path: Path
    format: Literal["cu8", "cs8", "cs16", "cf32"] | None = None


class EmulatedRadio(FileRadio, tag="emulated", kw_only=True):
    """A recording, paced and tagged like a USRP."""

    repeat: bool = True
    speed: Annotated[float, Meta(gt=0, le=1e6)] = 1.0
    buffer_s: Seconds = 0.1


AnyRadio = FileRadio | EmulatedRadio
