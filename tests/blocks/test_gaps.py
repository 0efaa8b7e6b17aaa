"""Stream time over the gaps of a recording."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest

from rffi.decisions.decision import Left, only_decisions
from rffi.decisions.identify import Identifier
from rffi.dsp.arrays import phasors
from rffi.recordings.opening import open_recording
from rffi_blocks.aggregator import Aggregator
from rffi_blocks.classifier import Classifier
from rffi_blocks.emulated_radio import EmulatedRadio
from rffi_blocks.flowgraphs.replay import Replay
from rffi_blocks.framer import Framer
from sources import play

STAMPS = {
    "core:global_index": lambda time_s, rate_hz: round(time_s * rate_hz),
    "core:datetime": lambda time_s, _: f"{datetime(2024, 1, 1) + timedelta(seconds=time_s):%Y-%m-%dT%H:%M:%S.%f}Z",
}


def triggered(lab, path, counts, times_s, key="core:global_index", drift_hz=0.0):
    """A recording that holds only each burst, at `times_s`, on a carrier that drifts by `drift_hz` in all."""
    samples, truth = lab.stream(counts)
    rate_hz, starts = lab.tuning.rate_hz, [0, *(entry.start + entry.count + 100 for entry in truth[:-1])]
    for part, shift_hz in zip(np.split(samples, starts[1:]), np.linspace(0, drift_hz, len(starts)), strict=True):
        part *= phasors(shift_hz / rate_hz, len(part))
    samples.tofile(path.with_suffix(".sigmf-data"))
    captures = [
        {"core:sample_start": start, key: STAMPS[key](float(time_s), rate_hz)}
        for start, time_s in zip(starts, times_s, strict=True)
    ]
    general = {"core:datatype": "cf32_le", "core:sample_rate": rate_hz}
    path.with_suffix(".sigmf-meta").write_text(json.dumps({"global": general, "captures": captures}))
    return open_recording(path)


def identify(lab, recording):
    return [event for batch in Identifier([lab.model]).events(recording) for event in batch]


@pytest.mark.parametrize("key", STAMPS)
def test_slow_drift_is_followed_over_gaps_alike_by_identify_and_run(wifi, tmp_path, key):
    recording = triggered(wifi, tmp_path / "night", [150], np.arange(150) * 30, key, drift_hz=30e3)
    events, played = identify(wifi, recording), []
    assert np.mean([decision.emitter == "tx0" for decision in only_decisions(events)]) > 0.85
    replay = Replay(recording, [wifi.model], played.extend)
    replay.play()
    health = replay.aggregator.monitor.health(1.0)
    assert [(type(e), e.track, e.time) for e in played] == [(type(e), e.track, e.time) for e in events]
    assert health.stream_s == pytest.approx(149 * 30, abs=0.1) and health.lost_samples == 0


def test_emitter_leaves_in_a_long_gap_also_on_the_emulated_radio(wifi, tmp_path):
    recording = triggered(wifi, tmp_path / "visits", [9], [*range(8), 3600])
    aggregator, played = Aggregator(), []
    aggregator.listeners.append(played.extend)
    radio = EmulatedRadio(recording, repeat=False, buffer_s=1e4)
    play([radio, Framer(wifi.model, idle_flush_s=0, live=True), Classifier(wifi.model), aggregator])
    for events in (identify(wifi, recording), played):
        assert [event.last_seen_s for event in events if type(event) is Left] == [pytest.approx(7, abs=1.1)]


def test_counter_that_goes_back_or_wraps_is_no_gap(wifi, tmp_path):
    recording = triggered(wifi, tmp_path / "wrapped", [4], [100, 0, 2**62 / 25e6, 5])
    assert [segment.gap_s for segment in recording.segments] == [0] * 4
