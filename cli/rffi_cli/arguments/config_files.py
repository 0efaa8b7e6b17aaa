"""Telling a hub's TOML file from a receiver's, where a command takes both."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rffi.config.file import Config
from rffi.config.hub import HubConfig
from rffi.errors import RffiError
from rffi.system.settings import read_toml


@contextmanager
def swaps_explained(hub: Path | None, receivers: Iterable[Path] = (), remedy: str = "") -> Iterator[None]:
    """If a file was refused for being of the other kind, say so. `remedy` is for a hub's file among `receivers`."""
    try:
        yield
    except RffiError:
        if hub and _kinds(hub) == [Config]:
            raise RffiError(f"{hub}: is a receiver's file, not a hub's. Give it with --config.") from None
        for path in receivers:
            if _kinds(path) == [HubConfig]:
                raise RffiError(f"{path}: is a hub's file, not a receiver's. {remedy}") from None
        raise


def _kinds(path: Path) -> list[type]:
    """The two share no key, so a file's kind shows even if it has faults."""
    try:
        keys = read_toml(path, dict[str, Any]).keys()
    except RffiError:
        return []
    return [kind for kind in (Config, HubConfig) if keys & set(kind.__struct_fields__)]
