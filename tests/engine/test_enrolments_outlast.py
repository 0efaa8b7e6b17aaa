"""Enrolments and removals outlast a new source model, a damaged file and a lost index."""

import shutil
import stat
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec import structs

from rffi.config.file import load_config
from rffi.decisions.open_set import OpenSetClassifier
from rffi.enrolment.emitters import Changes, enrol
from rffi.errors import ModelError
from rffi.events.schema import Round
from rffi.models.correction import Correction, shift_cuts
from rffi.models.file import load_model
from rffi.receiver.session import ReceiverSession
from rffi.store.models import Store
from rffi_adaptation.adapter.process import Adapter
from rffi_adaptation.training.recipes import Recipe
from rffi_adaptation.training.trainer import Options, train
from support import events, rffi

FROZEN = Path(__file__).parents[1] / "released/format-1"
GATE = [0] * 5 + [30]


@pytest.fixture(scope="module")
def retrained(wifi):
    """The same four emitters in another embedding."""
    options = Options(recipe=replace(Recipe(), epochs=10), seed=1)
    train(wifi.corpus([120] * 4, seed=200), options).model.save(wifi.folder / "retrained.rffi")
    return load_model(wifi.folder / "retrained.rffi")


@pytest.fixture
def store(wifi, tmp_path):
    """`gate` is enrolled and `tx0` is removed."""
    store = Store(tmp_path / "state/models")
    store.adopt(wifi.model_path)
    store.amend(Changes({"gate": wifi.corpus(GATE).cuts}, ["tx0"]))
    return store


@pytest.fixture
def released(tmp_path):
    """The same as the first release left it, with no cuts, and adapted."""
    shutil.copytree(FROZEN / "state", tmp_path / "state", symlinks=True)
    return Store(tmp_path / "state/models")


def configure(store, model_path):
    path = store.folder.parents[1] / "roof.toml"
    path.write_text(f'state_dir = "state"\n[model]\npath = "{model_path}"')
    return path


def served(store, model_path):
    with closing(ReceiverSession(load_config(configure(store, model_path)))) as session:
        return session.models[0]


def share_named(model, label, cuts):
    predictions = OpenSetClassifier(model).of_cuts(cuts)
    return np.mean(predictions.accepted & (np.array(model.manifest.labels)[predictions.nearest] == label))


def damage(store, *ids):
    for model_id in ids:
        (store.folder / f"{model_id}.rffi").write_bytes(b"PK")


def snapshot(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_mode) for path in [folder, *folder.rglob("*")]}


def test_new_source_model_gets_the_enrolments_and_the_removals(wifi, retrained, store):
    for source in (retrained, load_model(wifi.model_path), retrained):
        before, model = store.state().current, served(store, source.name)
        assert model.onnx == source.onnx and set(model.manifest.labels) == {"tx1", "tx2", "tx3", "gate"}
        assert share_named(model, "gate", wifi.corpus(GATE, seed=5).cuts) > 0.7
    assert store.roll_back() == before


def test_import_carries_them_over_unless_told_not_to(wifi, retrained, store):
    config = configure(store, wifi.model_path)
    rffi("models", "import", retrained.name, "--config", config)
    assert set(load_model(store.current_path).manifest.labels) == {"tx1", "tx2", "tx3", "gate"}
    rffi("models", "import", retrained.name, "--config", config, "--as-is")
    assert load_model(store.current_path).id == retrained.id


def test_enrolment_that_was_rolled_back_or_removed_stays_undone(wifi, retrained, store):
    store.amend(Changes(remove=["gate"]))
    assert store.add_base(retrained).manifest.labels == ("tx1", "tx2", "tx3")
    store.pin(wifi.model.id)
    assert store.add_base(retrained).id == retrained.id


def test_source_that_knows_the_emitter_keeps_its_own_statistics(wifi, retrained, store):
    source = enrol(retrained, "gate", wifi.corpus(GATE, seed=6).cuts)
    np.testing.assert_array_equal(
        store.add_base(source).manifest.statistics.means, source.manifest.statistics.means[1:]
    )


@pytest.mark.parametrize("trained_here", [False, True])
def test_carried_enrolment_lies_among_the_carriers_of_the_new_source(wifi, retrained, tmp_path, trained_here):
    store, cuts, error_hz = Store(tmp_path), wifi.corpus(GATE).cuts, 30e3
    store.adopt(wifi.model_path)
    adapted = wifi.model.derive("correction", correction=Correction(error_hz))
    store.publish(Round(verdict="accepted", reason="", base=wifi.model.id), adapted)
    store.amend(Changes({"gate": shift_cuts(cuts, error_hz, wifi.tuning.rate_hz)}))
    statistics, shift_hz = retrained.manifest.statistics, error_hz * trained_here
    source = retrained.derive(
        "test", statistics=structs.replace(statistics, offsets_hz=statistics.offsets_hz + shift_hz)
    )
    gate_hz = store.add_base(source).manifest.statistics.offsets_hz[-1]
    assert gate_hz == pytest.approx(np.median(cuts.bursts["offset_hz"]) + shift_hz, abs=2e3)


def test_enrolment_waits_for_a_source_that_its_cuts_fit(ism, retrained, store, caplog):
    assert "gate" not in served(store, ism.model_path).manifest.labels and "lacks the enrolled gate" in caplog.text
    assert "gate" in served(store, retrained.name).manifest.labels


def test_cuts_of_an_enrolment_are_private(store):
    (path,) = store.folder.glob("*.cuts")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_record_of_a_later_release_is_refused_by_name(retrained, store):
    (path,) = store.folder.glob("*.cuts")
    path.write_bytes(path.read_bytes().replace(b"format\x01", b"format\x02"))
    with pytest.raises(ModelError, match="has format 2"):
        store.add_base(retrained)


def test_enrolment_without_cuts_moves_to_a_source_with_the_same_network(released, tmp_path):
    load_model(FROZEN / "wifi.rffi").derive("test").save(tmp_path / "new")
    before = released.load(released.state().base).manifest
    after = served(released, tmp_path / "new").manifest
    assert after.id != before.id and after.labels == before.labels
    np.testing.assert_array_equal(after.statistics.means, before.statistics.means)


def test_enrolment_without_cuts_is_reported_until_it_is_given_up(released, retrained, caplog):
    enrolled = released.state().base
    for _ in range(2):
        caplog.clear()
        assert served(released, retrained.name).manifest.labels == ("tx1", "tx2", "tx3")
        assert "lacks the enrolled gate" in caplog.text and f"pin {enrolled}" in caplog.text
    config = configure(released, retrained.name)
    assert "lacks the enrolled gate" in rffi("models", "list", "--config", config).stderr
    rffi("enroll", "--remove", "gate", "--config", config)
    assert not rffi("models", "list", "--config", config).stderr
    assert "gate" in released.load(enrolled).manifest.labels


def test_damaged_enrolled_base_is_rebuilt_as_it_was(wifi, store):
    whole = store.current_path.read_bytes()
    damage(store, *store.state().ids)
    assert "gate" in served(store, wifi.model_path).manifest.labels
    assert store.current_path.read_bytes() == whole


@pytest.mark.parametrize("started_since", [False, True])
def test_adapter_starts_on_a_damaged_base_of_the_first_release(released, started_since):
    if started_since:
        served(released, FROZEN / "wifi.rffi")
    state, stopping = released.state(), threading.Event()
    damage(released, state.base, *[state.current] * started_since)
    stopping.set()
    Adapter(load_config(configure(released, FROZEN / "wifi.rffi"))).run(stopping)
    for path in (released.current_path, released.folder / f"{released.state().base}.rffi"):
        assert load_model(path).manifest.labels == ("tx1", "tx2", "tx3", "gate")


@pytest.mark.parametrize("index", [None, b"", b'{"current": "0', b"{}"])
def test_lost_index_is_rebuilt_and_reading_changes_nothing(released, index):
    before, config, path = released.state(), configure(released, FROZEN / "wifi.rffi"), released.folder / "state.json"
    path.unlink() if index is None else path.write_bytes(index)
    files = snapshot(released.folder.parent)
    (listed,) = events("models", "list", "--config", config)
    assert (listed["current"], listed["base"]) == (before.current, before.base)
    assert snapshot(released.folder.parent) == files
    assert served(released, FROZEN / "wifi.rffi").id == before.current
    after = msgspec.json.decode(path.read_bytes())["versions"]
    assert {(v["id"], v["base"], v["origin"]) for v in after} == {(v.id, v.base, v.origin) for v in before.versions}


def test_index_from_an_old_backup_costs_no_base(wifi, retrained, tmp_path):
    store = Store(tmp_path)
    store.adopt(wifi.model_path)
    backup = (tmp_path / "state.json").read_bytes()
    later = [store.amend(Changes(remove=["tx0"])).id, store.add_base(retrained).id, retrained.id]
    (tmp_path / "state.json").write_bytes(backup)
    store.unpin()
    assert all((tmp_path / f"{model_id}.rffi").exists() for model_id in later)


@pytest.mark.parametrize("command", ["list", "show"])
def test_reading_sets_no_store_up(wifi, tmp_path, command):
    config = configure(Store(tmp_path / "state/models"), wifi.model_path)
    assert wifi.model.id in rffi("models", command, "--config", config).stdout
    assert not (tmp_path / "state").exists()
