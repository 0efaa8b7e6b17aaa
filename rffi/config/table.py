"""What the tables of the file are made of."""

from typing import Annotated

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Endpoint = Annotated[str, Meta(pattern="^(ipc|tcp)://.")]


class Hertz(float):
    """Written `25e6`, `25000000` or `"25M"`."""


class Table(Struct, forbid_unknown_fields=True, kw_only=True):
    """One table of the file."""
