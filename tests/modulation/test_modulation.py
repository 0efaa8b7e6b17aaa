import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rffi import from_array, identify
from rffi.datasets.corpus import load_corpus, stream_corpus
from rffi.evaluation.metrics import Outcome
from rffi.framing.profile import load_profile
from rffi.models.file import load_model
from rffi.recordings.opening import open_recording
from rffi.simulation.hardware import complex_noise
from rffi_adaptation.training.recipes import Recipe
from rffi_adaptation.training.trainer import Options, train
from support import events, refusal, rffi


@pytest.fixture(scope="module")
def modulation_path(ism):
    data, path = ism.record("modulations", [0] * 10 + [8] * 15, seed=5), ism.folder / "modulation.rffi"
    rffi("train", data, "--profile", "ism", "--task", "modulation", "--epochs", 10, "--out", path)
    return path


def decisions(*arguments):
    return [event for event in events(*arguments) if event["event"] == "decision"]


def test_modulation_of_unseen_transmitters_at_10_db(ism, modulation_path):
    model = load_model(modulation_path)
    air = ism.record("unseen", [0] * 30 + [4] * 20, seed=6, snr_db=10, receiver=ism.scene.receiver(1), multipath=1)
    result = Outcome(model, load_corpus([air], ism.profile, ism.tuning, task="modulation")).summary()
    assert model.manifest.labels == ("2fsk", "4fsk", "gfsk", "msk", "ook")
    assert result.bursts >= 60 and result.accuracy >= 0.95


def test_modulation_is_named_anywhere_in_the_band(ism, modulation_path):
    samples, sent = ism.stream([5] * 4, seed=7)
    shifts = np.repeat(
        np.linspace(-0.3, 0.3, len(sent)), np.diff([0, *(a.start - 2000 for a in sent[1:]), len(samples)])
    )
    corpus = stream_corpus(
        [((samples * np.exp(2j * np.pi * np.cumsum(shifts))).astype(np.complex64), sent)],
        ism.profile,
        ism.tuning,
        "modulation",
    )
    assert len(corpus) >= 20 and Outcome(load_model(modulation_path), corpus).summary().accuracy >= 0.95


def test_pulses_longer_than_a_frame_are_still_ook(ism, modulation_path):
    rng = np.random.default_rng(0)
    keying = np.concatenate([np.repeat([1, 0], [rng.choice([600, 1200]), 600]) for _ in range(30)])
    samples = 0.3 * np.pad(keying, 30_000) * np.exp(0.3j * np.arange(len(keying) + 60_000))
    samples += 0.01 * complex_noise(len(samples), rng)
    (decision,) = identify(from_array(samples, ism.tuning.rate_hz, ism.tuning.frequency_hz), modulation_path)
    assert decision.modulation == "ook" and decision.evidence.signalling > 3


def test_new_modulation_model_works_beside_an_emitter_model_of_format_1(ism, modulation_path):
    frozen = Path(__file__).parents[1] / "released/format-1/ism.rffi"
    found, truth = (
        decisions("identify", ism.air, "--model", frozen, "--model", modulation_path),
        open_recording(ism.air).annotations,
    )
    assert np.mean([d["modulation"] == sent.modulation for d, sent in zip(found, truth, strict=True)]) >= 0.9
    assert "emitter model first" in refusal("identify", ism.air, "--model", modulation_path, "--model", frozen)


def test_two_models_give_emitter_and_modulation_in_one_decision(ism, modulation_path):
    found = decisions("identify", ism.air, "--model", modulation_path, "--model", ism.model_path)
    truth = open_recording(ism.air).annotations
    assert [event["modulation"] for event in found] == [entry.modulation for entry in truth]
    assert np.mean([event["nearest"] == entry.label for event, entry in zip(found, truth, strict=True)]) >= 0.95


def test_gnu_radio_gives_the_same_emitters_and_modulations(ism, modulation_path):
    pytest.importorskip("gnuradio")
    models = ("--model", ism.model_path, "--model", modulation_path)
    live, offline = (
        [(event["start_sample"], event["emitter"], event["modulation"]) for event in decisions(*command, *models)]
        for command in (("run", "--input", ism.air), ("identify", ism.air))
    )
    assert len(live) == 40 and live == offline


def test_modulation_model_alone_names_and_annotates_no_emitter(ism, modulation_path):
    air = ism.record("alone", [1] * 5, seed=7)
    metadata, truth = json.loads(air.read_text()), [entry.modulation for entry in open_recording(air).annotations]
    air.write_text(json.dumps({**metadata, "annotations": []}))
    found = decisions("identify", air, "--model", modulation_path, "--annotate")
    assert [(e["emitter"], e["reason"], e["modulation"]) for e in found] == [
        (None, "no_emitter_model", modulation) for modulation in truth
    ]
    assert load_corpus([air], ism.profile, task="modulation").labels.tolist() == truth
    assert load_corpus([air], ism.profile).labels.tolist() == [""] * 5


def test_ook_is_told_from_fsk_on_real_units_left_out_of_training(captures):
    modulations = {"sl109h": "ook", "watchman": "fsk"}
    folders = [path for product in modulations for path in sorted((captures / "ism433/train").glob(f"{product}-*"))]
    corpus = load_corpus(folders, load_profile("ism"))
    left_out = np.isin(corpus.labels, ["sl109h-140", "watchman-684148751"])
    labels = np.array([modulations[label.split("-")[0]] for label in corpus.labels], object)
    corpus = replace(corpus, labels=labels, source_labels=[""] * len(corpus.names))
    model = train(corpus.select(~left_out), Options(task="modulation", recipe=replace(Recipe(), epochs=4))).model
    scores = Outcome(model, corpus.select(left_out)).summary().labels
    assert [score.label for score in scores] == ["fsk", "ook"] and min(score.accuracy for score in scores) >= 0.85
