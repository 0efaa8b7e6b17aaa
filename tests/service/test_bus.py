"""Events between processes."""

from contextlib import closing

import zmq

from rffi.events import bus
from rffi.events.sockets import attach, open_socket
from services import eventually, health


def test_stalled_subscriber_is_let_go_and_comes_back_when_it_reads(monkeypatch, tmp_path):
    monkeypatch.setattr(bus, "_STALLED_MS", 500)
    endpoint = f"ipc://{tmp_path}/events"
    with closing(bus.Publisher(endpoint, "roof")) as publisher, open_socket(zmq.SUB, 1) as deaf:
        partings = publisher._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        deaf.subscribe("")
        attach(deaf, endpoint, bind=False)

        def is_let_go():
            publisher.publish([health()])
            return partings.poll(50)

        def hears_new_events():
            publisher.publish([health(samples=12345)])
            return deaf.poll(50) and bus.decode(deaf.recv()).event.samples == 12345

        eventually(is_let_go, "the publisher to disconnect it")
        publisher._socket.disable_monitor()
        partings.close()
        eventually(hears_new_events, "it to connect again")
