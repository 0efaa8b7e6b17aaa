"""The public names, used as docs/reference/python.md shows."""

import re
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

import rffi
import rffi_adaptation
from support import decisions

PAGE = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
RATE_HZ, CENTRE_HZ = 250e3, 433.92e6


def test_examples_of_the_page_train_identify_evaluate_adapt_and_enrol(ism, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    air, annotations = ism.stream([10, 10], seed=3)
    labels = {"tx0": "garage", "tx1": "gate"}
    names = {
        "garage": ism.stream([30], seed=1)[0],
        "gate": ism.stream([0, 30], seed=2)[0],
        "doorbell": ism.stream([0, 0, 10], seed=4)[0],
        "roof": ism.stream([30, 30], seed=5, receiver=ism.scene.receiver(1))[0],
        "air": air,
        "sent": [(entry.start, entry.count, labels[entry.label]) for entry in annotations],
    }
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        assert len(example.splitlines()) < 10
        exec(example, names)
    assert [decision.nearest for decision in names["decisions"]] == [label for *_, label in names["sent"]]
    assert (names["scores"].bursts, names["scores"].accuracy) == (20, 1)
    assert names["adapted"].round.bursts == 60 and rffi.load_model("roof.rffi").id == names["adapted"].id
    assert names["larger"].manifest.labels == ("garage", "gate", "doorbell")


def test_page_shows_every_public_name():
    for package in (rffi, rffi_adaptation):
        for name in package.__all__:
            assert getattr(package, name).__name__ == name and f"{package.__name__}.{name}" in PAGE


def test_import_loads_nothing_heavy():
    code = (
        "import sys, rffi, rffi_adaptation; assert 'numpy' not in sys.modules; rffi.find_bursts, rffi_adaptation.train"
    )
    code += "; assert not {'onnxruntime', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_array_gets_the_decisions_that_the_command_gives_its_file(ism):
    printed = decisions("identify", ism.air, "--model", ism.model_path)
    assert msgspec.to_builtins(rffi.identify(ism.air, ism.model_path)) == printed
    recording = rffi.open_recording(ism.air)
    samples = np.concatenate([chunk.copy() for chunk in recording.chunks(recording.segments[0])])
    heard = rffi.identify(rffi.from_array(samples.astype(np.complex128), RATE_HZ, CENTRE_HZ), ism.model)
    assert msgspec.to_builtins(heard) == [decision | {"file": "array", "time": None} for decision in printed]


def test_examples_in_memory_train_and_score_as_their_file_does(tmp_path):
    rng, labels = np.random.default_rng(0), np.repeat([7, 8], 20)
    iq = np.exp(0.3j * labels[:, None] * np.arange(256)) + 0.1 * rng.standard_normal((40, 256))
    np.savez(tmp_path / "set.npz", iq=iq, labels=labels, rate_hz=1e6)
    data = rffi.from_array(iq, np.int64(10**6), labels=labels)
    model = rffi_adaptation.train(data, "burst", epochs=1)
    assert model.id == rffi_adaptation.train(tmp_path / "set.npz", "burst", epochs=1).id
    assert rffi.evaluate(data, model) == rffi.evaluate(tmp_path / "set.npz", model)
    tuned = rffi_adaptation.finetune(data, model, epochs=1)
    assert tuned.manifest.labels == ("7", "8") and rffi.evaluate(tuned.held_out, tuned).accuracy == 1


def test_keys_label_recordings_and_an_emitter_is_removed_by_name(ism):
    scores = rffi.evaluate({"tx1": rffi.from_array(ism.stream([0, 5])[0], RATE_HZ, CENTRE_HZ)}, ism.model)
    assert (scores.recordings_right, scores.bursts) == (1, 5)
    assert rffi.enroll(None, ism.model, remove="tx1").manifest.labels == ("tx0", "tx2", "tx3")


IQ = np.ones(1000, np.complex64)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: rffi.identify(IQ, model), "from_array"),
        (lambda model: rffi.identify([], model), "No data"),
        (lambda model: rffi.identify(rffi.from_array(IQ[None], RATE_HZ), model), "is a data set"),
        (lambda model: rffi.identify(rffi.from_array(IQ, 1e3), model), "does not cover"),
        (lambda model: rffi.from_array(IQ.real, RATE_HZ), "Give complex samples"),
        (lambda model: rffi.from_array(IQ, 0), "not a sample rate"),
        (lambda model: rffi.from_array(IQ, "fast"), "'fast' is not a frequency"),
        (lambda model: rffi.Hints(frequency_hz=[433.92e6]), "is not a frequency"),
        (lambda model: rffi.from_array(IQ, RATE_HZ, labels="gate"), "start, count, label"),
        (lambda model: rffi.from_array(IQ, RATE_HZ, labels=[(2000, 5, "a")]), "outside"),
        (lambda model: rffi.from_array(IQ[None], RATE_HZ, labels=["a", "b"]), "1 examples, but 2 labels"),
        (lambda model: rffi.evaluate(rffi.load_corpus(rffi.from_array(IQ[None], 1e6), "burst"), model), "not cut for"),
        (lambda model: rffi_adaptation.adapt("air", model, method="best"), "no such method"),
        (lambda model: rffi_adaptation.train("air", "ism", epochs=0), "1 or more"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(ism, call, message):
    with pytest.raises(rffi.RffiError, match=message):
        call(ism.model)


def test_rates_and_frequencies_are_taken_as_the_command_takes_them(tmp_path):
    IQ.astype(np.complex64).tofile(tmp_path / "air.cf32")
    from_file = rffi.open_recording(tmp_path / "air.cf32", rffi.Hints(rate_hz="250k", frequency_hz="433.92 MHz"))
    for recording in (
        from_file,
        rffi.from_array(IQ, "250k", "433.92M"),
        rffi.from_array(IQ, np.int32(250e3), "433.92e6"),
    ):
        assert msgspec.structs.astuple(recording.segments[0].tuning) == (RATE_HZ, CENTRE_HZ)
