"""What a receiver's tracker remembers over a restart, and the operator's verdicts on its way to the tracker."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from rffi.config.file import Config
from rffi.decisions.decision import Changed, Mismatch
from rffi.decisions.tracking.strangers import Saved, load_strangers
from rffi.decisions.tracking.watches import SavedStates, load_states
from rffi.errors import RffiError
from rffi.framing.wire import pack
from rffi.receiver.monitor import Monitor
from rffi.system.files import atomic_write, remove_partials, writing

log = logging.getLogger(__name__)

T = TypeVar("T")

_SAVE_EVERY_S = 60.0
_VERDICT = "verdict-"


class Keeper:
    """For the receiver of `config`, whose model is at `rate_hz`. It needs that receiver's lock."""

    def __init__(self, config: Config, rate_hz: float) -> None:
        self._config = config
        self.strangers = _loaded(config.strangers_path, lambda path: load_strangers(path, rate_hz), Saved())
        self.states = _loaded(config.states_path, load_states, SavedStates())
        self._saved_s, self._names, self._edits = time.monotonic(), self.strangers.last_number, 0
        self._stranger_changes = self._bursts = 0

    def keep(self, monitor: Monitor, stopped: bool) -> None:
        """Pass on new verdicts, and save what is due."""
        tracker = monitor.aggregator.tracker
        verdicts = {} if stopped else _verdicts(self._config)
        with monitor.lock:
            for verdict in filter(None, verdicts.values()):
                tracker.watches.settle(*verdict)
            strangers, changes, bursts = tracker.strangers.saved(), tracker.strangers.changes, monitor.tally.bursts
            # A crash must not give a name out again, nor forget an alarm.
            is_urgent = strangers.last_number != self._names or tracker.watches.edits != self._edits
            is_due = stopped or is_urgent or time.monotonic() - self._saved_s > _SAVE_EVERY_S
            has_news = bursts != self._bursts or tracker.watches.edits != self._edits
            states = pack(tracker.watches.saved()) if is_due and has_news else None
            self._names, self._edits = strangers.last_number, tracker.watches.edits
        try:
            with writing(self._config.state):
                for path in verdicts:
                    path.unlink(missing_ok=True)
            if is_due:
                self._saved_s = time.monotonic()
                if changes != self._stranger_changes:
                    _save(self._config.strangers_path, pack(strangers))
                if states:
                    _save(self._config.states_path, states)
                self._stranger_changes, self._bursts = changes, bursts
        except RffiError as error:
            log.warning("%s", error)


def open_cases(config: Config) -> dict[str, Changed | Mismatch]:
    """By emitter id, each alarm that is open and each change that has had no verdict, as the receiver last saved."""
    settled = dict(filter(None, _verdicts(config).values()))
    cases = {
        key: memory.alarm if memory.alarm and not settled.get(key) else None if key in settled else memory.change
        for key, memory in load_states(config.states_path).emitters.items()
    }
    return {key: case for key, case in cases.items() if case}


def give_verdict(config: Config, name: str, accept: bool, force: bool = False) -> Changed | Mismatch:
    """Tell the receiver whether the new sender under `name` is that emitter. One that is off learns it at its start."""
    cases = open_cases(config)
    key = next((key for key, case in cases.items() if case.track == name), None)
    if key is None:
        others = ", ".join(case.track for case in cases.values())
        raise RffiError(f"{name}: has no change and no alarm. {f'These have: {others}.' if others else 'None has.'}")
    memory = load_states(config.states_path).emitters[key]
    if accept and not force and memory.is_contested(config.tracks.min_silence_s):
        raise RffiError(
            f"{name}: is still on the air beside the new sender, and would be taken for the forger. "
            "Switch it off and wait until it has left, or add --force if it is the forger."
        )
    _save(config.state / f"{_VERDICT}{time.time_ns()}-{secrets.token_hex(4)}", msgspec.json.encode([key, accept]))
    return cases[key]


def _verdicts(config: Config) -> dict[Path, tuple[str, bool] | None]:
    """In the order in which they were given. One that cannot be read is None."""
    verdicts: dict[Path, tuple[str, bool] | None] = dict.fromkeys(sorted(config.state.glob(f"{_VERDICT}*")))
    for path in verdicts:
        with suppress(OSError, msgspec.DecodeError):
            verdicts[path] = msgspec.json.decode(path.read_bytes(), type=tuple[str, bool])
    return verdicts


def _save(path: Path, data: bytes | bytearray) -> None:
    with atomic_write(path, private=True) as file:
        file.write(data)


def _loaded(path: Path, load: Callable[[Path], T], nothing: T) -> T:
    remove_partials(path)
    try:
        return load(path)
    except RffiError as error:
        with writing(path):
            aside = path.replace(path.with_suffix(".unread"))
        log.warning("Starting without saved %s, whose file is now %s. %s", path.name, aside, error)
        return nothing
