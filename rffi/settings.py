"""TOML files that users edit."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rffi.errors import RffiError

T = TypeVar("T")

MAX_BYTES = 1 << 20


def read_toml(
    path: Path,
    schema: type[T],
    fault: type[RffiError] = RffiError,
    convert: Callable[[type, Any], Any] | None = None,
) -> T:
    """Read and validate `path`, or raise `fault`. `convert` builds the schema's own types."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise fault(f"{path}: is over 1 MB, too large for settings. Check the path.")
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=schema, strict=False, dec_hook=convert)
    except OSError as error:
        raise fault(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeError as error:
        raise fault(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    except msgspec.ValidationError as error:
        raise fault(f"{path}: {_explain(str(error), schema)}") from error
    except msgspec.DecodeError as error:
        raise fault(f"{path}: is not valid TOML: {error}. Mend that line.") from error


def _explain(message: str, schema: type) -> str:
    message = message.replace("`$.", "`")
    unknown = re.match(r"Object contains unknown field `(.*?)`(?: - at `(.*)`)?", message)
    if not unknown:
        return f"{message}. Mend that setting."
    key, table = unknown[1], unknown[2] or ""
    keys = _keys(msgspec.inspect.type_info(schema), "")
    nearest = difflib.get_close_matches(key, [name for _, name in keys], n=1, cutoff=0)[0]
    home = table if (table, nearest) in keys else next(place for place, name in keys if name == nearest)
    where = "" if home == table else f" under [{home}]" if home else " above the first table"
    return f"unknown key `{key}`{f' in [{table}]' if table else ''}. Did you mean `{nearest}`{where}?"


def _keys(info: msgspec.inspect.Type, table: str) -> list[tuple[str, str]]:
    """Every (table, key) of a schema."""
    if isinstance(info, msgspec.inspect.UnionType):
        return [key for option in info.types for key in _keys(option, table)]
    if not isinstance(info, msgspec.inspect.StructType):
        return []
    keys = []
    for field in info.fields:
        keys += [(table, field.encode_name), *_keys(field.type, f"{table}.{field.encode_name}".lstrip("."))]
    return keys
