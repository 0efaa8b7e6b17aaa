"""What the TOML file says, as the commands take it."""

import json
from pathlib import Path

import numpy as np
import pytest

from rffi.config.file import load_config
from rffi.errors import RffiError
from rffi.recordings.opening import open_recording
from services import write_config
from support import decisions, events, refusal


def samples_of(lab):
    return np.fromfile(open_recording(lab.air).data_path, np.complex64)


def second_of_two_channels(lab, folder):
    document = json.loads(lab.air.read_text())
    document["global"]["core:num_channels"] = 2
    (folder / "both.sigmf-meta").write_text(json.dumps(document))
    np.stack([np.zeros_like(samples := samples_of(lab)), samples], axis=1).tofile(folder / "both.sigmf-data")
    return {"path": "both.sigmf-meta", "channel": 1}


def misnamed(lab, folder):
    samples_of(lab).tofile(folder / "resistor_10k.cu8")
    return {"path": "resistor_10k.cu8", "format": "cf32", "rate": "250k", "override": True}


def doubles(lab, folder):
    samples_of(lab).astype(np.complex128).tofile(folder / "air.dat")
    return {"path": "air.dat", "format": "cf64", "rate": "250k", "frequency": "433.92M"}


def long_integers(lab, folder):
    (samples_of(lab).view(np.float32) * 2**30).astype("<i4").tofile(folder / "air.dat")
    return {"path": "air.dat", "format": "cs32", "rate": "250k"}


@pytest.mark.parametrize("save", [second_of_two_channels, misnamed, doubles, long_integers])
def test_radio_table_describes_a_recording_as_the_options_do(ism, tmp_path, save):
    radio = save(ism, tmp_path) | {"repeat": False, "speed": 100}
    found = decisions("run", "--config", write_config(tmp_path / "roof.toml", ism, radio))
    assert [decision["nearest"] for decision in found] == [entry.label for entry in open_recording(ism.air).annotations]


def test_file_radio_is_recorded_from_its_channel_and_asks_for_the_key(ism, tmp_path):
    path, config = second_of_two_channels(ism, tmp_path)["path"], tmp_path / "roof.toml"
    config.write_text(f'[model]\npath = "m"\n[radio]\nkind = "file"\npath = "{path}"\n')
    assert "`channel` under [radio]" in refusal("record", tmp_path / "take", "--config", config)
    config.write_text(config.read_text() + "channel = 1")
    events("record", tmp_path / "take", "--config", config)
    np.testing.assert_array_equal(np.fromfile(tmp_path / "take.sigmf-data", np.complex64), samples_of(ism))


@pytest.mark.parametrize(("setting", "message"), [('format = "cs12"', "Use one of cu8"), ("channel = -1", "channel")])
def test_bad_description_of_a_recording_is_refused_on_loading(tmp_path, setting, message):
    (tmp_path / "roof.toml").write_text(f'[model]\npath = "m"\n[radio]\nkind = "file"\npath = "air"\n{setting}')
    with pytest.raises(RffiError, match=f"roof.toml.*{message}"):
        load_config(tmp_path / "roof.toml")


def test_state_dir_serves_a_user_without_a_home(tmp_path, monkeypatch):
    def no_home():
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setattr(Path, "home", no_home)
    (tmp_path / "roof.toml").write_text('state_dir = "state"\n[model]\npath = "m"')
    assert load_config(tmp_path / "roof.toml").state == tmp_path / "state"
