"""The hub's process, behind a real exporter's forwarder and a real Mosquitto, while each part restarts."""

import signal
import sqlite3
from contextlib import closing, contextmanager, suppress
from itertools import count

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from fleets import Sender, heard, stay
from rffi.config.exporter import MqttTable
from rffi.history.records import Query
from rffi_exporter.mqtt import Forwarder
from rffi_hub.database import opening, schema
from rffi_hub.database.history import read_fleet_history
from services import eventually, fetch, free_port, health


@contextmanager
def away(database, request):
    if opening.sqlite_path(database):
        with closing(sqlite3.connect(database, timeout=60)) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            yield
    else:
        server = request.getfixturevalue("postgresql")
        server.stop()
        try:
            yield
        finally:
            server.start()


def test_restarts_store_nothing_twice_and_count_what_is_lost(processes, database, request):
    port, page, engine = free_port(), free_port(), opening.connect(database)
    roof, times_s, sent = Sender("roof"), count(10**9 * 2, 10), []
    request.addfinalizer(engine.dispose)

    def start_hub():
        line = "hub", "--broker", f"mqtt://127.0.0.1:{port}", "--database", database, "--listen", f"127.0.0.1:{page}"
        hub = processes.rffi("hub", *line)
        eventually(lambda: "not connected" not in fetch(page, "/"), "the hub to connect")
        return hub

    def send(visits):
        news = [event for _ in range(visits) for event in stay("gate", next(times_s), next(times_s))]
        filtered_out = roof(heard(1.0))
        sent.extend(messages := roof(*news, health()))
        forwarder.forward(filtered_out + messages)
        eventually(lambda: not forwarder.queued, "the broker to take them")

    def counts():
        with suppress(DBAPIError), engine.connect() as connection:
            return connection.execute(select(schema.receivers)).first()

    def settled():
        """Once every event is either stored or counted as lost."""
        return eventually(lambda: (row := counts()) and row.received + row.lost == len(sent) and row, "the counts")

    broker = processes.mosquitto(port, "allow_anonymous true")
    hub = start_hub()
    forwarder = Forwarder(MqttTable(broker=f"mqtt://127.0.0.1:{port}", events=("arrived", "left", "health")), ["roof"])
    forwarder.start()
    with closing(forwarder):
        send(5)
        assert settled().lost == 0

        hub.kill()
        hub.wait()
        send(5)  # the broker holds these
        forwarder.forward(sent[:11])  # as after a lost acknowledgement
        hub = start_hub()
        eventually(lambda: counts().repeated >= 11, "the repeats")
        assert settled().lost == 0

        with away(database, request):
            send(5)
            eventually(lambda: "cannot be written" in processes.err("hub"), "the hub to notice")
        assert settled().lost == 0

        processes.stop("hub", hub)
        send(3)  # these die with the broker
        broker.send_signal(signal.SIGKILL)
        broker.wait()
        processes.mosquitto(port, "allow_anonymous true")
        hub = start_hub()
        send(5)
        assert settled().lost == 7
    processes.stop("hub", hub)
    visits = read_fleet_history(database, Query())
    assert len(visits) == 20 and {(visit.time_s - visit.arrived_s, visit.ended) for visit in visits} == {(10, "left")}
