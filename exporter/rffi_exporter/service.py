"""The exporter process."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack

from prometheus_client import CollectorRegistry, start_http_server

from rffi.config.exporter import ExporterTable
from rffi.config.file import Config
from rffi.errors import RffiError
from rffi.receiver.registry import ReceiverRegistry
from rffi.system import notify
from rffi_exporter.home_assistant import HomeAssistant
from rffi_exporter.metrics import Metrics
from rffi_exporter.mqtt import Forwarder

log = logging.getLogger(__name__)

_BEAT_S = 1.0


class Exporter:
    """Serves the metrics of all `configs`, and forwards their events, as `table` says."""

    def __init__(self, configs: Sequence[Config], table: ExporterTable) -> None:
        for config in configs:
            if config.exporter.mqtt not in (None, table.mqtt):
                log.warning("Ignoring [exporter.mqtt] of %s: the first configuration's holds for all.", config.name)
        with ExitStack() as stack:
            # Decisions are the bulk of the events, and are not even decoded unless they are to be forwarded.
            self._registry = ReceiverRegistry(configs, table.mqtt.events if table.mqtt else ())
            stack.callback(self._registry.close)
            self._forwarder = Forwarder(table.mqtt, list(self._registry.configs)) if table.mqtt else None
            self._home_assistant = None
            if self._forwarder and table.mqtt and table.mqtt.home_assistant:
                prefix = table.mqtt.discovery_prefix
                self._home_assistant = HomeAssistant(self._registry, self._forwarder, prefix, table.max_emitters)
            collectors = CollectorRegistry()
            collectors.register(Metrics(self._registry, table.max_emitters, self._forwarder))
            host, port = table.address()
            try:
                server, _ = start_http_server(port, host, collectors)
            except OSError as error:
                raise RffiError(
                    f"{configs[0].name}: cannot listen on {table.listen} ({error.strerror}). Give each exporter a "
                    "`listen` port of its own under [exporter], or let one serve all receivers by repeating --config."
                ) from error
            stack.callback(server.server_close)
            stack.callback(server.shutdown)
            if self._forwarder:
                self._forwarder.start()
                stack.callback(self._forwarder.close)
            self._closing = stack.pop_all()

    def run(self) -> None:
        """Until the process is interrupted."""
        notify.ready()
        due_s = 0.0
        while True:
            messages = self._registry.receive(_BEAT_S)
            if self._forwarder:
                self._forwarder.forward(messages)
            if time.monotonic() >= due_s:
                due_s = time.monotonic() + _BEAT_S
                notify.alive()
                if self._home_assistant:
                    self._home_assistant.update()

    def close(self) -> None:
        notify.stopping()
        self._closing.close()
