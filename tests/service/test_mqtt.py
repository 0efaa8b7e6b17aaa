from contextlib import closing

import msgspec
import pytest

from rffi.config.exporter import PASSWORD_VARIABLE, MqttTable
from rffi.decisions.decision import Arrived
from rffi.errors import RffiError
from rffi.events.bus import Message
from rffi.events.schema import VERSION, Origin
from rffi_exporter.mqtt import Forwarder
from services import eventually, free_port, health, run_tool

PASSWORD = "a pass#word"


def message(event):
    return Message(Origin(VERSION, "roof+1", "run"), event, msgspec.json.encode(event))


def arrival(name):
    return message(Arrived(None, name, True, True, None, 0.0, 3, 20.0, 100.0, 0.0))


def certificate(folder, name):
    """A self-signed one for loopback, and its key."""
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -addext subjectAltName=IP:127.0.0.1"
    run_tool("openssl", "req", *options.split(), "-subj", f"/CN={name}", "-out", paths[0], "-keyout", paths[1])
    return paths


@pytest.fixture
def secured(processes, tmp_path):
    """The settings for a broker that wants TLS and a password."""
    port, (cert, key) = free_port(), certificate(tmp_path, "broker")
    run_tool("mosquitto_passwd", "-b", "-c", tmp_path / "passwords", "roof", PASSWORD)
    processes.mosquitto(port, f"certfile {cert}", f"keyfile {key}", f"password_file {tmp_path}/passwords")
    return {"broker": f"mqtts://127.0.0.1:{port}", "ca_file": cert, "username": "roof"}


def started(**settings):
    forwarder = Forwarder(MqttTable(**settings), ["roof+1"])
    forwarder.start()
    return closing(forwarder)


@pytest.mark.parametrize("source", ["file", "environment"])
def test_events_arrive_over_tls_with_labels_as_one_level(processes, secured, tmp_path, monkeypatch, source):
    if source == "file":
        secured["password_file"] = tmp_path / "password"
        secured["password_file"].write_text(f"{PASSWORD}\r\n")
    else:
        monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    heard = processes.subscribe(MqttTable(**secured).address()[1], secured["ca_file"], ("roof", PASSWORD))
    event = arrival("gate/#\0é")
    with started(**secured, events=("arrived",)) as forwarder:
        eventually(lambda: heard, "the exporter's status")
        forwarder.forward([message(health()), event])
    eventually(lambda: len(heard) >= 3, "the messages")
    assert heard[:3] == [
        ("rffi/roof%2B1/exporter", b"online"),
        ("rffi/roof%2B1/arrived/gate%2F%23%00é", event.json),
        ("rffi/roof%2B1/exporter", b"offline"),
    ]


def test_wrong_password_and_untrusted_broker_are_reported(secured, tmp_path, caplog):
    untrusted = {"password": PASSWORD, "ca_file": certificate(tmp_path, "other")[0]}
    for changes, cause in [({"password": "wrong"}, "Not authorized"), (untrusted, "certificate verify failed")]:
        with started(**(secured | changes)) as forwarder:
            eventually(lambda: cause in caplog.text, cause)  # noqa: B023
            assert not forwarder.connected
    assert PASSWORD not in caplog.text


def test_client_certificate_is_presented(processes, tmp_path):
    port, (cert, key), (own_cert, own_key) = free_port(), certificate(tmp_path, "broker"), certificate(tmp_path, "roof")
    demands = f"cafile {own_cert}", "require_certificate true", "use_identity_as_username true"
    processes.mosquitto(port, f"certfile {cert}", f"keyfile {key}", *demands)
    with started(broker=f"mqtts://127.0.0.1:{port}", ca_file=cert, cert_file=own_cert, key_file=own_key) as forwarder:
        forwarder.forward([arrival("a")])
        assert eventually(lambda: forwarder.sent, "the acknowledgement") == 1


def test_outage_keeps_a_bounded_queue_with_room_for_news(processes):
    port = free_port()
    with started(broker=f"mqtt://127.0.0.1:{port}", queue=20) as forwarder:
        forwarder.forward([message(health())] * 100 + [arrival("a")] * 15)
        assert (forwarder.queued, forwarder.dropped) == (20, 95)
        processes.mosquitto(port, "allow_anonymous true")
        eventually(lambda: not forwarder.queued, "the queue to drain")
        assert forwarder.sent == 20


@pytest.mark.parametrize("key", ["password_file", "ca_file", "cert_file"])
def test_missing_file_is_named(tmp_path, key):
    with pytest.raises(RffiError, match="gone: cannot be"):
        Forwarder(MqttTable(broker="mqtts://127.0.0.1", username="roof", **{key: tmp_path / "gone"}), ["roof"])


@pytest.mark.parametrize("password", [None, PASSWORD])
def test_plain_connection_is_warned_of_only_if_it_carries_a_password(monkeypatch, caplog, password):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    Forwarder(MqttTable(broker="mqtt://127.0.0.1", username="roof", password=password), ["roof"])
    assert ("unencrypted" in caplog.text) == bool(password)
