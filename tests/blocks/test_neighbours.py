"""Our blocks among other people's."""

import time

import numpy as np
import pytest
from gnuradio import blocks, filter, gr
from scipy.signal import resample_poly

from rffi.decisions.decision import only_decisions
from rffi.dsp.arrays import phasors
from rffi.dsp.tuning import Tuning
from rffi.recordings.opening import open_recording
from rffi_blocks.aggregator import Aggregator
from rffi_blocks.classifier import Classifier
from rffi_blocks.emulated_radio import EmulatedRadio
from rffi_blocks.framer import Framer
from rffi_blocks.recording_source import RecordingSource
from rffi_blocks.stream.input_tuning import InputTuning
from rffi_blocks.stream.tags import StreamTag
from services import eventually
from sources import play, tagged_source


def names(lab, *chain):
    aggregator, events = Aggregator(), []
    aggregator.listeners.append(events.extend)
    play([*chain, Classifier(lab.model), aggregator])
    return [decision.nearest for decision in only_decisions(events)]


def test_given_tuning_holds_behind_a_decimator_that_hands_the_radios_tags_on(ism, caplog):
    samples, truth = ism.stream([2] * 4)
    wide = resample_poly(samples, 4, 1).astype(np.complex64) * phasors(0.2, 4 * len(samples))
    source = tagged_source(wide, {0: StreamTag(1e6, 433.72e6)})
    channel = filter.freq_xlating_fir_filter_ccf(4, filter.firdes.low_pass(1, 1e6, 125e3, 10e3), 200e3, 1e6)
    framer = Framer(ism.model, 250e3, 433.92e6, idle_flush_s=0.5)
    assert names(ism, source, channel, framer) == [entry.label for entry in truth]
    assert "decimated to 250 kS/s" in caplog.text


def test_file_behind_a_decimator_is_told_to_give_its_rate(ism, caplog):
    source = tagged_source(np.zeros(4000, np.complex64), {0: StreamTag(1e6, 433.92e6)})
    names(ism, source, filter.fir_filter_ccf(4, [1.0]), Framer(ism.model, idle_flush_s=0.2))
    assert "tag of 1 MS/s, not 250 kS/s. After a decimator, give the rate" in caplog.text


@pytest.mark.parametrize("given_hz", [None, 56e6, 40e6])
def test_tags_hold_for_a_radio_that_rounded_its_rate(given_hz):
    source = InputTuning(given_hz, 2.4e9, Tuning(25e6), direct=False)
    source.tag(50e6, 2.5e9)
    assert source.tuning == Tuning(50e6, 2.5e9)


@pytest.mark.parametrize(("radio_hz", "shift_hz"), [(250e3, 0), (1e6, 200e3)], ids=["direct", "behind a decimator"])
def test_retune_that_is_both_set_and_tagged_counts_once(radio_hz, shift_hz):
    source = InputTuning(250e3, 433e6 + shift_hz, Tuning(250e3), direct=False)
    source.tag(radio_hz, 433e6)
    source.set_frequency_hz(868e6 + shift_hz)
    source.tag(radio_hz, 868e6)
    assert source.tuning == Tuning(250e3, 868e6 + shift_hz)


def test_last_burst_is_decided_when_a_head_block_drops_the_end_of_a_recording(ism):
    recording = open_recording(ism.air)
    truth = recording.annotations[:5]
    head = blocks.head(gr.sizeof_gr_complex, truth[-1].start + truth[-1].count)
    framer = Framer(ism.model, idle_flush_s=0.2)
    assert names(ism, RecordingSource(recording), head, framer) == [entry.label for entry in truth]


def test_time_stays_right_when_a_lock_loses_samples(ism):
    radio, framer, graph = EmulatedRadio(ism.air, buffer_s=100), Framer(ism.model, live=True), gr.top_block()
    classifier, aggregator = Classifier(ism.model), Aggregator()
    graph.connect(radio, framer, classifier, aggregator)
    graph.start()
    eventually(lambda: framer.tag_reader.position, "samples")
    for _ in range(3):
        graph.lock()
        graph.unlock()
        time.sleep(0.2)
    position = framer.tag_reader.position
    eventually(lambda: framer.tag_reader.position > position, "more samples")
    graph.stop()
    graph.wait()
    waiting = radio.nitems_written(0) - framer.nitems_read(0)
    assert framer.tag_reader.time_ns - radio._epoch_ns == pytest.approx((radio._taken - waiting) * 4000, abs=4000)
