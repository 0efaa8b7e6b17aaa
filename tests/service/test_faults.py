"""Damaged files, malformed messages and silent senders, one at a time. The soak run has them together."""

import errno
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
import zmq

from rffi.config.file import load_config
from rffi.dsp.tuning import Tuning
from rffi.events.bus import Publisher, Subscriber
from rffi.events.schema import Round
from rffi.events.sockets import attach, open_socket
from rffi.events.tap import Tapped, TapReceiver
from rffi.framing.bursts import Cuts
from rffi.framing.wire import pack
from rffi.models.file import load_model
from rffi.store.models import Store
from rffi_adaptation.adapter.process import Adapter
from services import eventually, health, write_config


@pytest.fixture
def config(ism, tmp_path):
    return load_config(write_config(tmp_path / "roof.toml", ism, adapter={"interval_s": 0.05, "min_new_bursts": 1}))


@pytest.fixture
def store(ism, config):
    """It serves an adapted model."""
    store = Store(config.store_dir)
    store.adopt(ism.model_path)
    store.publish(Round(verdict="accepted", reason="", base=ism.model.id), ism.model.derive("test"))
    return store


def damage(store):
    for path in store.folder.glob("????????.rffi"):
        path.write_bytes(path.read_bytes()[:1000])


def is_served(store, model):
    return store.current_path.stat().st_size > 1000 and load_model(store.current_path).id == model.id


@contextmanager
def adapter(config, on_round=None):
    """Once it reports. What it fails with is raised at the end."""
    stopping = threading.Event()
    with ThreadPoolExecutor() as pool, closing(Subscriber([config.adapter_endpoint])) as bus:
        running = pool.submit(Adapter(config, on_round).run, stopping)
        try:
            eventually(lambda: running.done() or bus.receive(0.1), "the adapter")
            yield running
        finally:
            stopping.set()
            running.result()


def test_running_adapter_writes_damaged_models_again(ism, config, store):
    with adapter(config):
        damage(store)
        eventually(lambda: is_served(store, ism.model.derive("test")), "the adapted model")
    assert store.load(ism.model.id).onnx == ism.model.onnx


def test_adapter_starts_on_a_damaged_store_and_goes_back_to_the_base(ism, config, store):
    damage(store)
    with adapter(config) as running:
        eventually(lambda: running.done() or is_served(store, ism.model), "the base model")
    assert store.state().current == ism.model.id


def test_damaged_model_stays_pinned(ism, store):
    pinned = store.pin()
    damage(store)
    store.mend([ism.model])
    assert store.state().current == pinned != ism.model.id


def test_adapter_outlives_a_log_on_a_full_disk(ism, config):
    verdicts = []

    def log(verdict):
        verdicts.append(verdict.verdict)
        raise OSError(errno.ENOSPC, "No space left on device")

    with adapter(config, log) as running, open_socket(zmq.PUSH, 10) as tap:
        attach(tap, config.tap_endpoint, bind=False)
        tap.send(pack(Tapped(ism.tuning, ism.corpus([1]).cuts)))
        eventually(lambda: verdicts or running.done(), "a round")
    assert verdicts == ["waiting"]


def test_empty_and_silent_tap_messages_are_counted_as_bad(tmp_path):
    endpoint, tuning, frames = f"ipc://{tmp_path}/tap", Tuning(1e6), np.ones((1, 16), np.complex64)
    with closing(TapReceiver(endpoint)) as receiver, open_socket(zmq.PUSH, 10) as tap:
        attach(tap, endpoint, bind=False)
        for cuts in (Cuts.none(16), Cuts.of_frames(0 * frames), Cuts.of_frames(frames)):
            tap.send(pack(Tapped(tuning, cuts)))
        (cuts,) = eventually(lambda: receiver.receive(tuning, 16, 0.1), "the sound message")
    assert (cuts.samples == frames).all() and receiver.bad_messages == 2


@pytest.mark.parametrize("changes", [{"samples": 10**400}, {"skipped": {"overload": 10**400}}, {"bursts": -1}])
def test_health_with_an_impossible_count_is_malformed(tmp_path, changes):
    endpoint = f"ipc://{tmp_path}/events"
    with closing(Publisher(endpoint, "roof")) as publisher, closing(Subscriber([endpoint])) as bus:
        heard = []

        def refused():
            publisher.publish([health(**changes)])
            heard.extend(bus.receive(0.1))
            return heard or bus.bad_messages

        eventually(refused, "the event")
    assert not heard


def test_stall_limit_is_the_radios_own(ism, processes, tmp_path):
    config = tmp_path / "roof.toml"
    config.write_text(
        f'state_dir = "state"\n[model]\npath = "{ism.model_path}"\n'
        f'[radio]\nkind = "zeromq"\naddress = "ipc://{tmp_path}/nobody"\nstall_s = 0.5\n'
    )
    assert processes.rffi("run", "run", "--config", config).wait(120) == 1
    assert "for 0.5 s" in processes.err("run") and "`stall_s`" in processes.err("run")


def test_pause_of_a_sender_splits_no_burst_and_its_last_is_decided_before_the_stall(ism, processes, tmp_path):
    samples, truth = ism.stream([4] * 4)
    middle, end = truth[-2].start + truth[-2].count // 2, truth[-1].start + truth[-1].count
    assert middle > 0.5 * ism.tuning.rate_hz  # nothing is decided until the noise floor is known
    config = tmp_path / "roof.toml"
    config.write_text(
        f'state_dir = "state"\n[model]\npath = "{ism.model_path}"\n'
        f'[radio]\nkind = "zeromq"\naddress = "ipc://{tmp_path}/iq"\nsocket = "pull"\nstall_s = 10\n'
    )
    with open_socket(zmq.PUSH, 10) as sender:
        attach(sender, f"ipc://{tmp_path}/iq", bind=True)
        process = processes.rffi("run", "run", "--config", config, "--json")
        sender.send(samples[:middle].tobytes())
        eventually(lambda: processes.events("run"), "the first decision")
        time.sleep(2)
        sender.send(samples[middle:end].tobytes())
        assert process.wait(120) == 1
    decisions = [event for event in processes.events("run") if event["event"] == "decision"]
    assert [decision["nearest"] for decision in decisions] == [entry.label for entry in truth]
    assert "Pass Tags" in processes.err("run")


def test_subscriber_that_was_there_first_gets_a_publishers_first_event(tmp_path):
    def first_heard(endpoint):
        with closing(Subscriber([endpoint])) as bus:
            assert not bus.receive(0.05)
            with closing(Publisher(endpoint, "roof")) as publisher:
                heard = eventually(lambda: publisher.publish([health()]) or bus.receive(0.5), "an event")
        return heard[0].origin.sequence

    assert any(first_heard(f"ipc://{tmp_path}/{attempt}") == 1 for attempt in range(3))  # a busy machine may be late
