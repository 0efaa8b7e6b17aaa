"""The source block for the `[radio]` table of a configuration."""

from dataclasses import dataclass
from typing import Any

from rffi.config.radio import EmulatedRadio, FileRadio, Radio
from rffi.errors import RffiError
from rffi.tuning import Tuning
from rffi_blocks import emulated_radio
from rffi_blocks.recording_source import RecordingSource


@dataclass
class Source:
    block: Any
    tuning: Tuning
    live: bool = True
    """Whether samples are lost if they are not taken in time."""


def open_radio(radio: Radio | None, model_tuning: Tuning) -> Source:
    """`model_tuning` stands in for a rate or frequency that neither `radio` nor its recording gives."""
    if isinstance(radio, FileRadio):
        described = radio.path, radio.format, radio.rate, radio.frequency
        if isinstance(radio, EmulatedRadio):
            block: RecordingSource = emulated_radio.EmulatedRadio(*described, radio.repeat, radio.speed, radio.buffer_s)
        else:
            block = RecordingSource(*described)
        return Source(block, block.recording.segments[0].tuning, live=isinstance(radio, EmulatedRadio))
    raise RffiError("The configuration has no [radio] table. Add one: see docs/configuration.md.")
