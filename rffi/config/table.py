"""What the tables of the file are made of."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta, Struct

from rffi.errors import RffiError

Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class Hertz(float):
    """Written `25e6`, `25000000` or `"25M"`."""


class Table(Struct, forbid_unknown_fields=True, kw_only=True):
    """One table of the file."""


def check_endpoint(key: str, endpoint: str | None) -> None:
    if endpoint is not None and not re.fullmatch(r"ipc://.+|tcp://.+:\d+", endpoint):
        raise ValueError(f"Expected `{key}` like tcp://127.0.0.1:5555 or ipc:///path")


@contextmanager
def as_invalid() -> Iterator[None]:
    """Turn one of the engine's refusals into the ValueError to which msgspec adds the place in the file."""
    try:
        yield
    except RffiError as error:
        raise ValueError(str(error).rstrip(".")) from None
