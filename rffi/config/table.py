"""What the tables of the file are made of."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta, Struct

from rffi.errors import RffiError

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Endpoint = Annotated[str, Meta(pattern="^(ipc|tcp)://.")]


class Hertz(float):
    """Written `25e6`, `25000000` or `"25M"`."""


class Table(Struct, forbid_unknown_fields=True, kw_only=True):
    """One table of the file."""


@contextmanager
def as_invalid() -> Iterator[None]:
    """Turn one of the engine's refusals into the ValueError to which msgspec adds the place in the file."""
    try:
        yield
    except RffiError as error:
        raise ValueError(str(error).rstrip(".")) from None
