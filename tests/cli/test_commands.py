import shutil
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from rffi.models.file import Model, load_model
from rffi.models.manifest import IMPORTED
from rffi.recordings.opening import open_recording
from support import events, refusal, rffi


def test_simulate_train_evaluate_and_inspect_from_scratch(tmp_path):
    rffi("simulate", "lab", "--emitters", 3, "--bursts", 60, cwd=tmp_path)
    rffi("simulate", "air", "--emitters", 3, "--bursts", 20, "--seed", 1, cwd=tmp_path)
    trained = rffi("train", "lab", "--profile", "wifi", "--out", "m.rffi", "--epochs", 4, cwd=tmp_path)
    assert "tx2" in trained.stdout and "carrier offset alone" in trained.stdout
    (result,) = events("evaluate", "air", "--model", "m.rffi", cwd=tmp_path)
    assert result["bursts"] == 60 and result["accuracy"] > 0.95
    bursts = events("inspect", "air.sigmf-meta", "--profile", "wifi", cwd=tmp_path)
    truth = open_recording(tmp_path / "air").annotations
    np.testing.assert_allclose([burst["start_sample"] for burst in bursts], [entry.start for entry in truth], atol=2)


@pytest.mark.parametrize("band", ["wifi", "ism"])
def test_run_and_identify_agree_on_a_file_cut_at_a_bursts_last_sample(request, band):
    lab = request.getfixturevalue(band)
    recording = open_recording(lab.air)
    path = lab.folder / f"cut_{lab.tuning.rate_hz:.0f}sps.cf32"
    np.fromfile(recording.data_path, "c8")[: recording.annotations[-1].start + recording.annotations[-1].count].tofile(
        path
    )
    everything = events("identify", path, "--model", lab.model_path)
    assert events("run", "--input", path, "--model", lab.model_path) == everything
    decisions = [event for event in everything if event["event"] == "decision"]
    assert [decision["nearest"] for decision in decisions] == [entry.label for entry in recording.annotations]
    assert decisions[0]["event"] == "decision" and decisions[0]["file"] == str(path)


@pytest.mark.parametrize("command", [("identify",), ("run", "--input")])
def test_bad_input_gets_one_message(wifi, tmp_path, command):
    (tmp_path / "empty_25Msps.cf32").touch()
    (tmp_path / "slow_250k.cu8").write_bytes(b"\x80" * 100)
    (tmp_path / "half.sigmf-meta").write_bytes(wifi.air.read_bytes()[:200])
    (tmp_path / "half.rffi").write_bytes(wifi.model_path.read_bytes()[:5000])
    shutil.copy(wifi.air, tmp_path / "alone.sigmf-meta")
    causes = {
        "missing.cu8": "no such file",
        "empty_25Msps.cf32": "holds no samples",
        "slow_250k.cu8": "does not cover",
        "half.sigmf-meta": "is not SigMF",
        "alone.sigmf-meta": "are missing",
    }
    for name, cause in causes.items():
        message = refusal(*command, tmp_path / name, "--model", wifi.model_path)
        assert name in message and cause in message
    assert "half.rffi: is damaged" in refusal(*command, wifi.air, "--model", tmp_path / "half.rffi")


@pytest.mark.parametrize("command", [("identify",), ("run", "--input")])
def test_truncation_and_nan_are_reported_and_the_rest_is_decided(wifi, tmp_path, command):
    recording = open_recording(wifi.air)
    samples = np.fromfile(recording.data_path, "c8")[: recording.annotations[20].start + 100]
    samples[recording.annotations[3].start + 50] = np.nan
    (tmp_path / "cut.sigmf-data").write_bytes(samples.tobytes()[:-3])
    shutil.copy(wifi.air, tmp_path / "cut.sigmf-meta")
    result = rffi(*command, tmp_path / "cut", "--model", wifi.model_path, "--json")
    assert result.stdout.count('"decision"') == 19
    assert "looks truncated" in result.stderr and "1 samples_not_finite" in result.stderr


def test_outputs_never_replace_recordings(wifi, tmp_path):
    assert "is an input" in refusal("train", wifi.air, "--profile", "wifi", "--out", wifi.air)
    (tmp_path / "real.sigmf-data").write_bytes(b"precious")
    assert "is a recording already" in refusal("simulate", tmp_path / "real")


def test_printed_profile_works_as_ones_own(ism, tmp_path):
    (tmp_path / "mine.toml").write_text(rffi("profile", "ism").stdout.replace("max_frames = 32", "max_frames = 2"))
    assert {burst["frames"] for burst in events("inspect", ism.air, "--profile", tmp_path / "mine.toml")} == {2}


def test_real_433_mhz_transmitters_are_told_apart(captures, tmp_path):
    rffi("train", captures / "ism433/train", "--profile", "ism", "--out", tmp_path / "m")
    decisions, votes = (
        events("run", "--model", tmp_path / "m", "--input", captures / "ism433/test"),
        defaultdict(Counter),
    )
    decisions = [event for event in decisions if event["event"] == "decision"]
    for decision in decisions:
        votes[Path(decision["file"])][decision["nearest"]] += 1
    assert len(decisions) <= 110
    assert sum(count.most_common(1)[0][0] == path.parent.name for path, count in votes.items()) >= 65


def test_names_given_to_enroll_are_spelt_as_a_folders_would_be(wifi, tmp_path):
    lesson, decomposed = wifi.record("office", [0] * 5 + [10]), "Bu\u0308ro "
    rffi("enroll", lesson, "--name", decomposed, "--model", wifi.model_path, "--out", tmp_path / "with")
    assert "B\u00fcro" in load_model(tmp_path / "with").manifest.labels
    rffi("enroll", "--remove", decomposed, "--model", tmp_path / "with", "--out", tmp_path / "without")
    assert load_model(tmp_path / "without").manifest.labels == wifi.model.manifest.labels


def test_enroll_refuses_an_empty_name_rather_than_use_the_datas_own(wifi, tmp_path):
    assert "--name" in refusal("enroll", wifi.air, "--name", "", "--model", wifi.model_path, "--out", tmp_path / "m")


def test_imported_classifier_is_not_said_to_reject_and_is_refused_before_data_is_read(ism, tmp_path):
    Model.create(replace(ism.model.manifest, network=IMPORTED), ism.model.onnx, ism.model.weights).save(tmp_path / "m")
    assert "Accepts 98%" in rffi("models", "show", ism.model_path).stdout
    shown = rffi("models", "show", tmp_path / "m").stdout
    assert "Rejects nothing" in shown and "tx3" in shown and "offset" not in shown
    for command in ("adapt", "finetune"):
        assert "inference only" in refusal(command, "absent", "--model", tmp_path / "m", "--out", tmp_path / "n")
