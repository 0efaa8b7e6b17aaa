"""What `rffi doctor` says of one check."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from rffi.errors import RffiError


class Finding(Struct, tag_field="event", tag="check"):
    check: str
    status: Literal["ok", "warning", "failed"]
    message: str


def attempt(check: str, describe: Callable[[], str | Finding]) -> Finding:
    """What `describe` says, or the refusal that it raises."""
    try:
        said = describe()
    except RffiError as error:
        return Finding(check, "failed", str(error))
    return Finding(check, "ok", said) if isinstance(said, str) else said
