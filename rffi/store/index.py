"""The index of a store, `state.json`: which models it holds, and which of them serves."""

from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path

import msgspec
from msgspec import Struct

from rffi.enrolment.emitters import ENROLMENT_ACTIONS
from rffi.errors import ModelError
from rffi.events.schema import Round
from rffi.models.manifest import Manifest

FORMAT = 1


class Version(Struct):
    id: str
    time: str
    base: str
    """The model that adaptation started from. Its own id if it is a base."""
    origin: str
    """One of "imported", "enrolled" and "adapted"."""
    round: Round | None = None
    served: bool = True
    """False for a source model that got its enrolments before it served."""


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

    @property
    def ids(self) -> set[str]:
        return {version.id for version in self.versions}

    def follows(self, configured: str) -> bool:
        """Whether the store has taken up that source model. A rebuilt index can tell only that it holds it."""
        return configured == self.configured if self.configured else configured in self.ids

    def version(self, prefix: str) -> Version:
        matches = [version for version in self.versions if version.id.startswith(prefix)]
        if len(matches) != 1:
            raise ModelError(f"{prefix}: names {len(matches)} stored models. Take an id from `rffi models list`.")
        return matches[0]

    def served_before(self, version: Version) -> Version:
        earlier = [other for other in self.versions[: self.versions.index(version)] if other.served]
        if earlier and earlier[-1].origin == "enrolled" and earlier[-1].id == version.base and not version.round:
            earlier.pop()  # an enrolment stored two models, of which only the second served
        if not earlier:
            raise ModelError(f"{version.id}: is the oldest stored model, so there is none to go back to.")
        return earlier[-1]

    def drop_stale(self, kept: int) -> None:
        """Bases cannot be made again here, so only adapted models are ever dropped."""
        stale = [v for v in self.versions if v.origin == "adapted" and v.id != self.current][:-kept]
        self.versions = [version for version in self.versions if version not in stale]


class _Format(Struct):
    format: int = FORMAT


def read_index(path: Path) -> State | None:
    """None if the file is missing or damaged."""
    try:
        text = path.read_bytes()
        if (found := msgspec.json.decode(text, type=_Format).format) > FORMAT:
            raise ModelError(f"{path}: has store format {found}. Upgrade gr-rffi.")
        state = msgspec.json.decode(text, type=State)
    except (FileNotFoundError, msgspec.DecodeError, ValueError, RecursionError):
        return None
    except OSError as error:
        raise ModelError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error
    return state if {state.current, state.base} <= state.ids else None


def rebuild_index(stored: Mapping[str, tuple[Manifest, float]], linked: str) -> State:
    """From the lineage of each stored model, the time of its file, and the id to which `current.rffi` points.

    The pin and the verdicts are in the index alone.
    """
    versions: dict[str, Version] = {}
    for manifest, time_s in sorted(stored.values(), key=lambda entry: (len(entry[0].lineage), entry[1])):
        time = datetime.fromtimestamp(time_s, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        version = Version(manifest.id, time, manifest.id, "imported")
        parent, actions = descent(manifest, set(versions))
        if parent and "finetune" not in actions:
            amended = actions <= ENROLMENT_ACTIONS and versions[parent].origin != "adapted"
            version.origin, version.base = ("enrolled", manifest.id) if amended else ("adapted", versions[parent].base)
        versions[manifest.id] = version
    ordered = sorted(versions.values(), key=lambda version: version.time)
    for version in ordered:  # an enrolment also amends the adapted model, whose lineage then omits its new base
        labels = stored[version.id][0].labels
        if version.origin == "adapted" and stored[version.id][0].lineage[-1].action in ENROLMENT_ACTIONS:
            bases = [v.id for v in ordered if v.origin == "enrolled" and stored[v.id][0].labels == labels]
            earlier = [base for base in bases if versions[base].time <= version.time]
            version.base = (earlier or bases or [version.base])[-1]
    if not ordered:
        return State()
    current = versions.get(linked, ordered[-1])
    return State(current=current.id, base=current.base, versions=ordered)


def descent(manifest: Manifest, ids: set[str]) -> tuple[str | None, set[str]]:
    """The nearest of `ids` among a model's ancestors, and the actions that lie between the two."""
    actions = set()
    for step in reversed(manifest.lineage):
        actions.add(step.action)
        if step.parent in ids:
            return step.parent, actions
    return None, actions
