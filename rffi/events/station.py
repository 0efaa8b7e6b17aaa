"""A receiver's dealings with the world outside its flowgraph: its store, its saved strangers and its events."""

import logging
import time
from contextlib import ExitStack
from pathlib import Path

from rffi.allocator import return_free_pages
from rffi.config.file import Config
from rffi.decisions.strangers import Saved, load_strangers
from rffi.errors import ModelError, RffiError
from rffi.events.bus import Publisher
from rffi.events.monitor import Monitor
from rffi.events.sockets import private_folder
from rffi.files import atomic_write, locked, remove_partials, writing
from rffi.heartbeat import Heartbeat
from rffi.models.file import Model, load_model
from rffi.models.inference import Scorer
from rffi.models.store import Store
from rffi.wire import pack

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 60.0


def serving_model(config: Config) -> Model:
    """The store's current model. A full disk or a damaged file must not keep a receiver off the air."""
    configured, store = load_model(config.model.path), Store(config.store_dir)
    try:
        store.adopt(config.model.path)
    except RffiError as error:
        log.warning("%s", error)
    try:
        state = store.state()
        return Scorer(store.load(state.current)).model if state.configured == configured.id else configured
    except ModelError as error:
        log.warning("Using %s instead of the store's model. %s", config.model.path, error)
        return configured


def _strangers(path: Path) -> Saved:
    try:
        return load_strangers(path)
    except RffiError as error:
        with writing(path):
            aside = path.replace(path.with_suffix(".unread"))
        log.warning("Starting without saved strangers, whose file is now %s. %s", aside, error)
        return Saved()


class Station:
    """Only one can be open on a state folder."""

    def __init__(self, config: Config) -> None:
        self._config = config
        with ExitStack() as stack:
            private_folder(config.socket_dir)
            busy = f"{config.state}: another receiver is using it. Stop that one, or set another name or state_dir."
            stack.enter_context(locked(config.socket_dir / "receiver.lock", busy))
            modulation = config.model.modulation
            self.models = [serving_model(config), *([load_model(modulation)] if modulation else [])]
            self.watched = [Store(config.store_dir).current_path, modulation]
            remove_partials(config.strangers_path)
            self.strangers = _strangers(config.strangers_path)
            self.publisher = Publisher(config.receiver_endpoint, config.name)
            stack.callback(self.publisher.close)
            self.closing = stack.pop_all()
        self._saved_changes, self._saved_names, self._saved_s = 0, self.strangers.last_number, time.monotonic()

    def report_on(self, monitor: Monitor) -> None:
        """Publish its health, and save its strangers, from now until `close`."""
        heartbeat = Heartbeat(lambda: self._report(monitor), self._config.events.health_s)
        heartbeat.start()
        self.closing.callback(self._report, monitor, stopped=True)
        self.closing.callback(heartbeat.stop)

    def close(self) -> None:
        self.closing.close()

    def _report(self, monitor: Monitor, stopped: bool = False) -> None:
        return_free_pages()
        self.publisher.publish([monitor.health(self._config.events.health_s, stopped)])
        with monitor.lock:
            changes, saved = monitor.aggregator.strangers.changes, monitor.aggregator.strangers.saved()
        # A new name is saved at once, since a crash must not give it out again.
        due = stopped or saved.last_number != self._saved_names or time.monotonic() - self._saved_s > _SAVE_EVERY_S
        if due and changes != self._saved_changes:
            self._saved_names, self._saved_s = saved.last_number, time.monotonic()
            try:
                with atomic_write(self._config.strangers_path) as file:
                    file.write(pack(saved))
                self._saved_changes = changes
            except RffiError as error:
                log.warning("%s", error)
