"""Finding bursts, which needs no model."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from pathlib import Path

from rffi.api.data import as_profile, open_recordings
from rffi.datasets.sources import Data
from rffi.decisions.decision import Burst, burst_columns, from_columns
from rffi.framing.profile import Profile
from rffi.framing.replay import frame_recording
from rffi.framing.tally import Tally
from rffi.recordings.hints import Hints


def find_bursts(
    recording: Data,
    profile: str | Path | Profile | None = None,
    *,
    decoder: str | None = None,
    hints: Hints | None = None,
) -> list[Burst]:
    """The bursts that `profile`, a built-in name or a TOML file, finds in each recording, in order of start."""
    settings, recordings = as_profile(profile, decoder), open_recordings(recording, hints)
    found = (chain.from_iterable(stream_bursts(each, settings, decoder=decoder)) for each in recordings)
    return [burst for bursts in found for burst in sorted(bursts, key=attrgetter("start_sample"))]


def stream_bursts(
    recording: Data,
    profile: str | Path | Profile | None = None,
    *,
    decoder: str | None = None,
    hints: Hints | None = None,
    tally: Tally | None = None,
) -> Iterator[list[Burst]]:
    """The same as they end, in memory that does not grow. `tally` gets the totals, and what was skipped."""
    settings = as_profile(profile, decoder)
    for each in open_recordings(recording, hints):
        for batch in frame_recording(each, settings, decoder=decoder):
            if tally:
                tally.add(batch.progress, len(batch.cuts))
            if len(batch.cuts):
                yield from_columns(Burst, burst_columns(batch.cuts.bursts), file=each.name)
