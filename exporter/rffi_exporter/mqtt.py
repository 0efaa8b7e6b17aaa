"""Events on their way to an MQTT broker."""

import logging
import ssl
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from rffi.config.exporter import MqttTable
from rffi.decisions.decision import Decision, TrackState
from rffi.errors import RffiError
from rffi.events.bus import Message
from rffi.events.schema import AdapterHealth, Health

log = logging.getLogger(__name__)

_AT_LEAST_ONCE = 1
_MAX_LEVEL = 200
_PARTING_S = 2.0


def topic_level(text: str) -> str:
    """`text` as one level of a topic. What MQTT would take for syntax, or refuse, is percent-encoded.

    >>> topic_level("gate/2 #1+"), topic_level("Küche")
    ('gate%2F2 %231%2B', 'Küche')
    """
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in text[:_MAX_LEVEL])


class Forwarder:
    """Never waits for the broker, and holds at most `table.queue` events for it. `names` are the receivers'."""

    def __init__(self, table: MqttTable, names: list[str]) -> None:
        self.sent = self.dropped = self._taken = 0
        self._table, self._problem, self._closing = table, "", False
        self._prefix = table.topic.rstrip("/")
        self._status_topic = f"{self._prefix}/{topic_level(names[0])}/exporter"
        self._status_ids: set[int] = set()
        self._client = client = Client(CallbackAPIVersion.VERSION2, table.client_id)
        if table.tls:
            client.tls_set_context(_tls_context(table))
        if table.username:
            password = table.secret()
            client.username_pw_set(table.username, password)
            if password and not table.tls:
                log.warning("%s: the password travels unencrypted. Use mqtts:// beyond this machine.", table.broker)
        client.will_set(self._status_topic, "offline", _AT_LEAST_ONCE, retain=True)
        client.reconnect_delay_set(1, 30)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_publish = self._on_disconnect, self._on_publish

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    @property
    def queued(self) -> int:
        return max(self._taken - self.sent, 0)

    def start(self) -> None:
        self._client.connect_async(*self._table.address())
        self._client.loop_start()

    def forward(self, messages: Iterable[Message]) -> None:
        for message in messages:
            event, kind = message.event, str(message.event.__struct_config__.tag)
            if kind not in self._table.events:
                continue
            # The frequent kinds get half of the queue, so that an outage does not cost the news of who came and left.
            frequent = isinstance(event, Decision | Health | AdapterHealth)
            if self.queued >= self._table.queue // (2 if frequent else 1):
                self.dropped += 1
                continue
            track = event.track if isinstance(event, Decision | TrackState) else None
            levels = map(topic_level, [message.origin.receiver, kind, *([track] if track else [])])
            result = self._client.publish("/".join([self._prefix, *levels]), message.json, _AT_LEAST_ONCE)
            if result.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
                self.dropped += 1
            else:
                self._taken += 1

    def close(self) -> None:
        """Give the queue a moment to drain. The client's thread is not joined: it may be stuck in a handshake."""
        self._closing, deadline_s = True, time.monotonic() + _PARTING_S
        while self.connected and self.queued and time.monotonic() < deadline_s:
            time.sleep(0.05)
        with suppress(RuntimeError):  # not connected
            self._client.publish(self._status_topic, "offline", _AT_LEAST_ONCE, True).wait_for_publish(_PARTING_S)
        self._client.disconnect()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._report(f"refused the connection ({reason}). Check `username` and the password.")
            return
        if self._problem:
            log.warning("%s: connected.", self._table.broker)
        self._problem = ""
        self._status_ids.add(client.publish(self._status_topic, "online", _AT_LEAST_ONCE, retain=True).mid)

    def _on_connect_fail(self, _client: Client, _data: Any) -> None:
        error = sys.exc_info()[1]  # paho calls this while it handles the error, but does not pass it
        remedy = "`ca_file` and the broker's host name" if isinstance(error, ssl.SSLError) else "`broker`"
        self._report(f"cannot be reached ({error}). Check {remedy}.")

    def _on_disconnect(self, *_: Any) -> None:
        if not (self._problem or self._closing):
            self._report("closed the connection. If it always does, check mqtt:// or mqtts://, and `cert_file`.")

    def _on_publish(self, _client: Client, _data: Any, message_id: int, *_: Any) -> None:
        if message_id in self._status_ids:
            self._status_ids.remove(message_id)
        else:
            self.sent += 1

    def _report(self, problem: str) -> None:
        if problem != self._problem:  # once, however often it is tried again
            self._problem = problem
            log.warning("%s: %s Trying again.", self._table.broker, problem)


def _tls_context(table: MqttTable) -> ssl.SSLContext:
    """The broker's certificate and name are always checked: against `ca_file`, or else the system's authorities."""
    files = [table.ca_file]
    try:
        context = ssl.create_default_context(cafile=table.ca_file)
        if table.cert_file:
            files = [table.cert_file, table.key_file]
            context.load_cert_chain(table.cert_file, table.key_file, password="")
    except OSError as error:
        raise RffiError(
            f"{' or '.join(str(file) for file in files if file)}: cannot be used for TLS ({error.strerror}). "
            "Give PEM files without a passphrase that this user may read."
        ) from error
    return context
