import os
import runpy
import shutil
import subprocess
import sys
from itertools import pairwise

import msgspec
import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr

from rffi.decisions.identify import Identifier
from rffi.recordings.opening import open_recording
from rffi.shipped import shipped
from rffi_blocks.aggregator import Aggregator
from rffi_blocks.classifier import Classifier
from rffi_blocks.framer import Framer
from rffi_blocks.replay import Replay
from rffi_blocks.tags import Mark


def decide(lab, samples, marks):
    """`samples` from one of GNU Radio's own sources. Returns the messages as dictionaries, and the tally."""
    tags = [
        gr.python_to_tag((position, key, value, pmt.PMT_F))
        for position, mark in marks.items()
        for key, value in mark.to_tags()
    ]
    graph, store = gr.top_block(), blocks.message_debug()
    chain = [Framer(lab.model_path, idle_flush_s=0.3), Classifier(lab.model_path), Aggregator()]
    graph.connect(blocks.vector_source_c(samples, False, 1, tags), *chain)
    graph.msg_connect(chain[-1], "decisions", store, "store")
    graph.run()
    return [pmt.to_python(store.get_message(k)) for k in range(store.num_messages())], chain[-1].monitor.tally


def test_messages_match_identify_even_when_the_source_ends_unannounced_on_a_burst(ism):
    recording = open_recording(ism.air)
    last = recording.annotations[-1]
    samples = np.fromfile(recording.data_path, "c8")[: last.start + last.count]
    samples.tofile(ism.folder / "cut_250k.cf32")
    expected = Identifier([ism.model])(open_recording(ism.folder / "cut_250k.cf32"))
    messages, _ = decide(ism, samples, {})
    assert len(messages) == 40
    assert messages == [msgspec.to_builtins(decision) | {"file": None} for decision in expected]


def test_overflow_is_counted_to_the_sample_and_the_packet_across_it_is_dropped(wifi):
    samples, truth = wifi.stream([3] * 4)
    gap, lost = truth[5].start + 150, truth[6].start - truth[5].start  # the halves would make a perfect preamble
    marks = {0: Mark(25e6, 2462e6, 5 * 10**9), gap: Mark(25e6, 2462e6 + 1e-3, 5 * 10**9 + 40 * (gap + lost))}
    messages, tally = decide(wifi, np.delete(samples, slice(gap, gap + lost)), marks)
    kept = truth[:5] + truth[7:]
    assert tally.lost_samples == lost
    assert [message["nearest"] for message in messages] == [entry.label for entry in kept]
    np.testing.assert_allclose([m["time"] for m in messages], [5 + entry.start / 25e6 for entry in kept], atol=2e-6)


def test_retune_out_of_band_skips_samples_until_the_radio_is_back(wifi):
    samples, truth = wifi.stream([3] * 4)
    away, back = truth[4].start - 50, truth[8].start - 50
    messages, tally = decide(wifi, samples, {away: Mark(frequency_hz=2412e6), back: Mark(frequency_hz=2462e6)})
    np.testing.assert_allclose([m["start_sample"] for m in messages], [a.start for a in truth[:4] + truth[8:]], atol=2)
    assert tally.skipped["samples_off_band"] == back - away


def test_failure_in_a_block_ends_the_flowgraph_and_is_raised(wifi):
    def fail(_):
        raise OSError("downstream is gone")

    with pytest.raises(OSError, match="downstream is gone"):
        Replay(open_recording(wifi.air), [wifi.model], fail).play()


def test_block_definitions_compile_to_a_flowgraph_that_decides(wifi, tmp_path):
    def block(name, **parameters):
        return {"name": name, "id": f"rffi_{name}", "parameters": parameters, "states": {"state": "enabled"}}

    model = str(wifi.model_path)
    options = {"id": "chain", "generate_options": "no_gui", "run_options": "run", "output_language": "python"}
    chain = ["recording_source", "framer", "classifier", "aggregator"]
    flowgraph = {
        "options": {"parameters": options, "states": {"state": "enabled"}},
        "blocks": [
            block("recording_source", recording=str(wifi.air)),
            block("framer", model=model, rate_hz="0"),
            block("classifier", model=model),
            block("aggregator"),
        ],
        "connections": [[a, "0", b, "0"] for a, b in pairwise(chain)],
        "metadata": {"file_format": 1},
    }
    (tmp_path / "chain.grc").write_bytes(msgspec.yaml.encode(flowgraph))
    environment = os.environ | {"GRC_BLOCKS_PATH": str(shipped("grc_blocks/grc")), "HOME": str(tmp_path)}
    subprocess.run([sys.executable, shutil.which("grcc"), "chain.grc"], cwd=tmp_path, env=environment, check=True)
    graph = runpy.run_path(str(tmp_path / "chain.py"))["chain"]()
    graph.run()
    assert graph.aggregator.monitor.tally.bursts == 40
