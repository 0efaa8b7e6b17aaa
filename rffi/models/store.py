"""A receiver's models: the one that serves, those that it came from, and the verdict on every round.

`state.json` is the truth. A model file is written before the state names it, and the link `current.rffi`,
which the Classifier watches, is moved afterwards. So a crash at any point leaves a store that opens.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from rffi.config.file import Config
from rffi.errors import ModelError
from rffi.events.schema import Round, now
from rffi.files import PARTIAL_SUFFIX, atomic_write, locked, writing
from rffi.models.file import Model, load_model
from rffi.models.inference import Scorer

log = logging.getLogger(__name__)

FORMAT = 1
KEPT_VERSIONS = 20
KEPT_ROUNDS = 200


class Version(Struct):
    id: str
    time: str
    base: str
    """The model that adaptation started from. Its own id if it is a base."""
    origin: str
    """One of "imported", "enrolled" and "adapted"."""
    round: Round | None = None


class State(Struct):
    format: int = FORMAT
    current: str | None = None
    base: str | None = None
    configured: str | None = None
    """The model that the configuration named when it was last read."""
    pinned: bool = False
    versions: list[Version] = []
    """Oldest first."""
    rounds: list[Round] = []

    def version(self, prefix: str) -> Version:
        matches = [version for version in self.versions if version.id.startswith(prefix)]
        if len(matches) != 1:
            raise ModelError(f"{prefix}: names {len(matches)} stored models. Take an id from `rffi models list`.")
        return matches[0]

    def served_before(self, version: Version) -> Version:
        earlier = self.versions[: self.versions.index(version)]
        if earlier and earlier[-1].origin == "enrolled" and earlier[-1].id == version.base and not version.round:
            earlier.pop()  # an enrolment stored two models, of which only the second served
        if not earlier:
            raise ModelError(f"{version.id}: is the oldest stored model, so there is none to go back to.")
        return earlier[-1]

    def drop_stale(self) -> None:
        """Bases cannot be made again here, so only adapted models are ever dropped."""
        stale = [v for v in self.versions if v.origin == "adapted" and v.id != self.current][:-KEPT_VERSIONS]
        self.versions = [version for version in self.versions if version not in stale]


class Store:
    """Any number of processes may use one store at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.current_path = folder / "current.rffi"
        self._state_path = folder / "state.json"

    def state(self) -> State:
        try:
            state = msgspec.json.decode(self._state_path.read_bytes(), type=State)
        except FileNotFoundError:
            return State()
        except (OSError, msgspec.DecodeError) as error:
            raise ModelError(
                f"{self._state_path}: cannot be read ({error}). Check its permissions, or move its folder aside."
            ) from error
        if state.format > FORMAT:
            raise ModelError(f"{self._state_path}: has store format {state.format}. Upgrade gr-rffi.")
        return state

    def load(self, model_id: str | None) -> Model:
        if model_id is None:
            raise ModelError(f"{self.folder}: holds no model yet. Add one with `rffi models import`.")
        return load_model(self._path(model_id))

    def adopt(self, path: Path) -> None:
        """Import the model that the configuration names, unless it was the same one last time."""
        model = load_model(path)
        with self._changing() as state:
            if state.configured != model.id:
                state.configured = model.id
                self._import(state, model, keep_pin=True)
            else:
                self._restore(model)

    def mend(self, copies: Iterable[Model]) -> None:
        """Write damaged files again from `copies`. A current model that has no copy gives way to its base."""
        with self._changing() as state:
            for model in copies:
                if model.id in (state.base, state.current):
                    self._restore(model)
            if not state.pinned and not self._is_whole(state.current) and self._is_whole(state.base):
                log.warning("Model %s is damaged. Going back to its base, %s.", state.current, state.base)
                state.current = state.base

    def add_base(self, model: Model) -> None:
        """Serve `model`, and start all further rounds from it."""
        with self._changing() as state:
            self._import(state, model, keep_pin=False)

    def amend(self, change: Callable[[Model, Model], tuple[Model, Model]]) -> Model:
        """Replace the base and the current model with what `change` makes of them. Returns the new current one."""
        with self._changing() as state:
            base, current = change(self.load(state.version(state.current or "").base), self.load(state.current))
            state.base = state.current = self._add(state, base, base.id, "enrolled")
            if current.id != base.id:
                state.current = self._add(state, current, base.id, "adapted")
        return current

    def publish(self, verdict: Round, model: Model | None) -> Round:
        """Record a round and serve its `model`, if it has one. Returns the verdict as it was recorded."""
        with self._changing() as state:
            if model and (state.pinned or verdict.base != state.base):
                reason = "a model is pinned" if state.pinned else "a new base model came while it ran"
                verdict = msgspec.structs.replace(verdict, verdict="discarded", reason=reason, model=None)
            elif model:
                state.current = self._add(state, model, verdict.base, "adapted", verdict)
            state.rounds = [*state.rounds, verdict][-KEPT_ROUNDS:]
        return verdict

    def pin(self, prefix: str | None = None) -> str:
        """Serve that model, or the current one, whatever later rounds find."""
        with self._changing() as state:
            return self._pin(state, state.version(prefix or state.current or ""))

    def roll_back(self) -> str:
        """Pin the model before the current one."""
        with self._changing() as state:
            return self._pin(state, state.served_before(state.version(state.current or "")))

    def unpin(self) -> None:
        with self._changing() as state:
            state.pinned = False

    def _is_whole(self, model_id: str | None) -> bool:
        try:
            return self.load(model_id).id == model_id
        except ModelError:
            return False

    def _restore(self, model: Model) -> None:
        if not self._is_whole(model.id):
            model.save(self._path(model.id))
            log.warning("%s: was missing or damaged, and has been written again.", self._path(model.id))

    def _pin(self, state: State, version: Version) -> str:
        _check_runs(self.load(version.id))
        state.current, state.base, state.pinned = version.id, version.base, True
        return version.id

    def _warn_of_enrolments(self, state: State, model: Model) -> None:
        """Enrolments live in the embedding of the base that they were made on, so they cannot move to `model`."""
        with suppress(ModelError):
            base = self.load(state.base).manifest
            if lost := sorted(set(base.labels) - set(base.classifier_labels) - set(model.manifest.labels)):
                message = "Model %s lacks the enrolled %s. Enrol again, or go back with `rffi models pin %s`."
                log.warning(message, model.id, ", ".join(lost), state.current)

    def _import(self, state: State, model: Model, keep_pin: bool) -> None:
        _check_runs(model)
        self._warn_of_enrolments(state, model)
        state.base = self._add(state, model, model.id, "imported")
        if keep_pin and state.pinned:
            log.warning("Model %s stays pinned in place of %s. See `rffi models`.", state.current, model.id)
        else:
            state.current, state.pinned = model.id, False

    def _add(self, state: State, model: Model, base: str, origin: str, verdict: Round | None = None) -> str:
        model.save(self._path(model.id))
        earlier = next((version for version in state.versions if version.id == model.id), None)
        if earlier:
            state.versions.remove(earlier)
            origin = earlier.origin if origin == "adapted" else origin  # a round may go back to the base
        state.versions.append(Version(model.id, now(), base, origin, verdict))
        return model.id

    @contextmanager
    def _changing(self) -> Iterator[State]:
        """The state, under the lock. Unless the caller raises, it is written and the folder is made to match it."""
        with writing(self.folder), locked(self.folder / "lock"):
            state = self.state()
            before = msgspec.json.encode(state)
            yield state
            state.drop_stale()
            if msgspec.json.encode(state) != before:
                with atomic_write(self._state_path) as file:
                    file.write(msgspec.json.format(msgspec.json.encode(state)))
            self._link(state)
            self._sweep(state)

    def _sweep(self, state: State) -> None:
        """Delete the models that `state` does not name, and what a crash left."""
        models = {*self.folder.glob("[0-9a-f]" * 8 + ".rffi")} - {self._path(v.id) for v in state.versions}
        for path in [*models, *self.folder.glob(f".*{PARTIAL_SUFFIX}")]:
            path.unlink(missing_ok=True)

    def _link(self, state: State) -> None:
        if state.current and self.current_path.resolve() != self._path(state.current).resolve():
            link = self.folder / f".current{PARTIAL_SUFFIX}"
            link.unlink(missing_ok=True)
            link.symlink_to(self._path(state.current).name)
            link.replace(self.current_path)

    def _path(self, model_id: str) -> Path:
        return self.folder / f"{model_id}.rffi"


def open_store(config: Config) -> Store:
    """The store of a receiver. It is set up here if the receiver has never run."""
    store = Store(config.store_dir)
    if store.state().current is None:
        store.adopt(config.model.path)
    return store


def _check_runs(model: Model) -> None:
    """Raise `ModelError` now, rather than leave the receiver to refuse `model`."""
    Scorer(model)
