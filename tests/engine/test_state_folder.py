"""One receiver to a state folder, and one user."""

import os
import shutil
import stat
import threading
from contextlib import closing
from pathlib import Path

import pytest

from rffi.config.file import load_config
from rffi.errors import RffiError
from rffi.receiver.session import ReceiverSession, serving_model
from rffi.store.models import Store
from rffi_adaptation.adapter.buffer import Buffer
from rffi_adaptation.adapter.process import Adapter
from services import write_config
from support import refusal, rffi

FROZEN = Path(__file__).parents[1] / "released/format-1"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    usual = os.umask(0o022)
    yield tmp_path / "home/rffi"
    os.umask(usual)


def configure(path, model="wifi", top=""):
    path.parent.mkdir(exist_ok=True)
    radio = f'[radio]\nkind = "file"\npath = "{FROZEN / "roof"}"'
    path.write_text(f'{top}\n[model]\npath = "{FROZEN / model}.rffi"\n{radio}')
    return load_config(path)


def run_adapter(config):
    stopping = threading.Event()
    stopping.set()
    Adapter(config).run(stopping)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_nothing_that_starts_beside_a_receiver_swaps_its_model(tmp_path):
    config = configure(tmp_path / "roof.toml")
    with closing(ReceiverSession(config)):
        state, edited = Store(config.store_dir).state(), configure(tmp_path / "roof.toml", "adapted")
        assert "another receiver" in refusal("run", "--config", tmp_path / "roof.toml")
        serving_model(edited)
        run_adapter(edited)
        assert Store(config.store_dir).state() == state
    assert serving_model(edited).id == Store(config.store_dir).state().current != state.current


@pytest.mark.parametrize("command", ["run", "adapter", "watch", "models list", "models pin", "enroll --remove tx1"])
def test_namesake_in_another_folder_is_refused(tmp_path, command):
    first = configure(tmp_path / "a/receiver.toml")
    ReceiverSession(first).close()
    state = Store(first.store_dir).state()
    configure(tmp_path / "b/receiver.toml", "adapted")
    assert "a/receiver.toml" in refusal(*command.split(), "--config", tmp_path / "b/receiver.toml", timeout=60)
    assert Store(first.store_dir).state() == state


def test_folder_of_the_first_release_is_found_and_follows_its_configuration(tmp_path, home):
    shutil.copytree(FROZEN / "state", home / "receiver", symlinks=True)
    assert "gate" in serving_model(configure(tmp_path / "a/receiver.toml")).manifest.labels
    (tmp_path / "link").symlink_to("a")
    assert "gate" in serving_model(load_config(tmp_path / "link/receiver.toml")).manifest.labels
    (tmp_path / "a").rename(tmp_path / "b")
    assert "gate" in serving_model(load_config(tmp_path / "b/receiver.toml")).manifest.labels
    with pytest.raises(RffiError, match=r"belongs to .*b/receiver\.toml"):
        ReceiverSession(configure(tmp_path / "a/receiver.toml"))


def test_folder_that_two_configurations_name_is_shared_with_a_warning(tmp_path, caplog):
    for name in ("day", "night"):
        assert not caplog.text
        ReceiverSession(configure(tmp_path / f"{name}.toml", top='state_dir = "state"')).close()
    assert "shares" in caplog.text and "day.toml" in caplog.text


def test_raw_cuts_are_written_for_their_owner_alone(wifi, tmp_path):
    wifi.record("strangers", [0] * 5 + [30])
    radio = {"path": str(wifi.folder / "strangers"), "repeat": False}
    rffi("run", "--config", write_config(tmp_path / "roof.toml", wifi, radio))
    Buffer(wifi.model, 10, 1).save(tmp_path / "buffer")
    assert [mode(tmp_path / name) for name in ("roof", "roof/strangers", "buffer")] == [0o700, 0o600, 0o600]


@pytest.mark.parametrize("start", [serving_model, run_adapter])
@pytest.mark.parametrize("has_other_uses", [False, True])
def test_files_of_the_first_release_are_closed_to_other_users(tmp_path, start, has_other_uses):
    state = shutil.copytree(FROZEN / "state", tmp_path / "state", symlinks=True)
    paths = {state: 0o755, state / "buffer": 0o644, state / "strangers": 0o644}
    for path, released in paths.items():
        path.chmod(released)
    if has_other_uses:
        (state / "notes.txt").touch()
    start(configure(tmp_path / "roof.toml", top='state_dir = "state"'))
    assert list(map(mode, paths)) == [0o755 if has_other_uses else 0o700, 0o600, 0o600]
