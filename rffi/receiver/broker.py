"""A connection to the MQTT broker through which a fleet's events travel."""

import logging
import ssl
import sys
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from rffi.config.exporter import BrokerTable
from rffi.errors import RffiError

log = logging.getLogger(__name__)

AT_LEAST_ONCE = 1


class BrokerLink:
    """Connects, and connects again, in a thread of its own, which calls `on_connect` each time.

    Under a `session` name, the broker holds messages for the client while that is away.
    """

    def __init__(self, table: BrokerTable, on_connect: Callable[[], None], session: str = "") -> None:
        self._table, self._connected, self._problem, self._closing = table, on_connect, "", False
        protocol = MQTTProtocolVersion.MQTTv5 if session else MQTTProtocolVersion.MQTTv311
        self.client = client = Client(CallbackAPIVersion.VERSION2, table.client_id or session, protocol=protocol)
        if table.tls:
            client.tls_set_context(_tls_context(table))
        if table.username:
            password = table.secret()
            client.username_pw_set(table.username, password)
            if password and not table.tls:
                log.warning("%s: the password travels unencrypted. Use mqtts:// beyond this machine.", table.broker)
        client.reconnect_delay_set(1, 30)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect = self._on_disconnect

    def start(self) -> None:
        self.client.connect_async(*self._table.address())
        self.client.loop_start()

    def close(self) -> None:
        """The client's thread is not joined: it may be stuck in a handshake."""
        self._closing = True
        self.client.disconnect()

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._report(f"refused the connection ({reason}). Check `username` and the password.")
            return
        if self._problem:
            log.warning("%s: connected.", self._table.broker)
        self._problem = ""
        self._connected()

    def _on_connect_fail(self, _client: Client, _data: Any) -> None:
        error = sys.exc_info()[1]  # paho calls this while it handles the error, but does not pass it
        remedy = "`ca_file` and the broker's host name" if isinstance(error, ssl.SSLError) else "`broker`"
        self._report(f"cannot be reached ({error}). Check {remedy}.")

    def _on_disconnect(self, *_: Any) -> None:
        if not (self._problem or self._closing):
            self._report("closed the connection. If it always does, check mqtt:// or mqtts://, and `cert_file`.")

    def _report(self, problem: str) -> None:
        if problem != self._problem:  # once, however often it is tried again
            self._problem = problem
            log.warning("%s: %s Trying again.", self._table.broker, problem)


def _tls_context(table: BrokerTable) -> ssl.SSLContext:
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
