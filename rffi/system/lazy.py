"""A package's public names, each imported when it is first used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, sources: dict[str, str]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` for `package`. `sources` lists the names in each module."""
    modules = {name: module for module, names in sources.items() for name in names.split()}

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name]), name)

    return sorted(modules), find, lambda: sorted(modules)
