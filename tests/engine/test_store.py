import multiprocessing
import random
import time

import pytest

from rffi.config.file import load_config
from rffi.enrolment.emitters import Changes
from rffi.errors import ModelError, RffiError
from rffi.events.schema import Round
from rffi.models.classifier import Classifier
from rffi.models.file import load_model
from rffi.models.providers import ProviderError
from rffi.models.watcher import ModelWatcher
from rffi.store.models import KEPT_VERSIONS, Store
from services import eventually


@pytest.fixture
def store(wifi, tmp_path):
    store = Store(tmp_path / "models")
    store.adopt(wifi.model_path)
    return store


def publish(store, base, note):
    model = base.derive("test", str(note))
    return store.publish(Round(verdict="accepted", reason="", base=base.id, model=model.id), model)


def test_history_is_bounded_and_the_source_is_kept(wifi, store):
    last = [publish(store, wifi.model, number).model for number in range(KEPT_VERSIONS + 10)][-1]
    assert load_model(store.current_path).id == last
    assert len(list(store.folder.glob("????????.rffi"))) == len(store.state().versions) == KEPT_VERSIONS + 2
    assert store.load(wifi.model.id).onnx == wifi.model.onnx


def test_rollback_is_undone_by_neither_a_round_nor_a_restart(wifi, store):
    first, _ = publish(store, wifi.model, 1).model, publish(store, wifi.model, 2)
    assert store.roll_back() == first
    assert publish(store, wifi.model, 3).verdict == "discarded"
    store.adopt(wifi.model_path)
    assert load_model(store.current_path).id == first
    store.unpin()
    assert publish(store, wifi.model, 4).model == load_model(store.current_path).id


def test_rollback_passes_over_an_enrolled_base_that_never_served(wifi, store):
    adapted = publish(store, wifi.model, 1).model
    store.amend(Changes(remove=["tx0"]))
    assert store.roll_back() == adapted


def test_rollback_never_wraps_round_to_the_newest_model(wifi, store):
    adapted = store.load(publish(store, wifi.model, 1).model)
    enrolled = store.amend(Changes(remove=["tx0"]))
    for model in (wifi.model, adapted):  # which makes them the newest
        store.add_base(model, as_is=True)
    store.pin(enrolled.id)
    with pytest.raises(ModelError, match="oldest"):
        store.roll_back()


def test_round_on_an_older_base_is_discarded(wifi, store):
    newer = wifi.model.derive("enroll")
    store.add_base(newer)
    assert publish(store, wifi.model, 1).verdict == "discarded" and store.state().current == newer.id


def publish_forever(folder, model_path):
    base = load_model(model_path)
    while True:
        publish(Store(folder), base, random.random())


def test_killing_a_writer_at_random_moments_never_damages_the_store(wifi, store):
    rng, context = random.Random(0), multiprocessing.get_context("fork")
    for _ in range(25):
        writer = context.Process(target=publish_forever, args=(store.folder, wifi.model_path))
        writer.start()
        eventually(lambda: store.state().rounds, "a first round")
        time.sleep(rng.uniform(0.02, 0.08))
        writer.kill()
        writer.join()
        assert all(store.load(version.id).id == version.id for version in store.state().versions)
        assert load_model(store.current_path).onnx == wifi.model.onnx
    publish(store, wifi.model, "last")
    assert len(store.state().rounds) > 1
    assert len(list(store.folder.iterdir())) == len(store.state().versions) + 3  # the state, the link and the lock


def test_watcher_swaps_good_files_and_counts_each_bad_one_once(wifi, ism, tmp_path):
    classifier, path = Classifier([wifi.model]), tmp_path / "model"
    watcher, child = ModelWatcher(classifier, [path]), wifi.model.derive("test")
    for content in (b"broken", ism.model_path.read_bytes()):
        path.write_bytes(content)
        for _ in range(4):
            watcher.poll()
    assert (classifier.scorers[0].model.id, classifier.refused_models) == (wifi.model.id, 2)
    child.save(path)
    watcher.poll()
    assert classifier.scorers[0].model.id == child.id


def test_watcher_outlives_a_provider_that_no_longer_starts(wifi, tmp_path, monkeypatch):
    def fail(*_):
        raise ProviderError("cuda: did not start")

    classifier, path = Classifier([wifi.model]), tmp_path / "model"
    watcher = ModelWatcher(classifier, [path])
    monkeypatch.setattr(classifier, "swap", fail)
    wifi.model.derive("test").save(path)
    for _ in range(3):
        watcher.poll()
    assert classifier.refused_models == 1


def test_store_of_a_later_release_is_refused_by_name(store):
    path = store.folder / "state.json"
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(ModelError, match="store format 2"):
        store.state()


RADIO = '[model]\npath = "m.rffi"\n[radio]\nkind = "emulated"\npath = "air"\n'


@pytest.mark.parametrize("rate", ["25e6", "25000000", '"25M"', '"25 MS/s"', "25_000_000"])
def test_rates_may_be_written_in_any_usual_way(tmp_path, rate):
    (tmp_path / "roof.toml").write_text(f"{RADIO}rate = {rate}\n")
    config = load_config(tmp_path / "roof.toml")
    assert (config.radio.rate, config.name, config.model.path) == (25e6, "roof", tmp_path / "m.rffi")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frequncy = 1", r"`frequncy` in \[radio\]. Did you mean `frequency`\?"),
        ("[adaptor]", "`adaptor`. Did you mean `adapter`"),
        ("[model.x]", "unknown key `x`"),
        ("interval_s = 5", r"`interval_s` under \[adapter\]"),
        ('rate = "fast"', "'fast' is not a frequency.*radio.rate"),
    ],
)
def test_mistake_in_the_configuration_is_named(tmp_path, line, message):
    (tmp_path / "roof.toml").write_text(f"{RADIO}{line}\n")
    with pytest.raises(RffiError, match=message):
        load_config(tmp_path / "roof.toml")


def test_misspelt_required_key_is_named(tmp_path):
    (tmp_path / "roof.toml").write_text(RADIO.replace("kind", "knd"))
    with pytest.raises(RffiError, match=r"`kind` is missing from \[radio\]. Is `knd`"):
        load_config(tmp_path / "roof.toml")
