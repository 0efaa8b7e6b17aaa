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
    text = read_text(path, fault)
    try:
        return msgspec.toml.decode(text, type=schema, strict=False, dec_hook=convert)
    except msgspec.ValidationError as error:
        raise fault(f"{path}: {_explain(str(error), schema, text)}") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        quoting = ", and put Windows paths in 'single quotes'" if "\\" in text else ""
        raise fault(f"{path}: is not valid TOML: {error}. Mend that line{quoting}.") from error


def read_text(path: Path, fault: type[RffiError] = RffiError) -> str:
    """A small UTF-8 file, with or without a byte-order mark and with any line ends, or raise `fault`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise fault(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeError as error:
        raise fault(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > MAX_BYTES:
        raise fault(f"{path}: is over 1 MB, too large for settings. Check the path.")
    if "\0" in text:
        raise fault(f"{path}: is not UTF-8 text. Save it as UTF-8.")
    return text


def _explain(message: str, schema: type, text: str) -> str:
    """msgspec's `message` about `text`, with a remedy."""
    message, info = message.replace("`$.", "`"), msgspec.inspect.type_info(schema)
    if unknown := re.match(r"Object contains unknown field `(.*?)`(?: - at `(.*)`)?", message, re.DOTALL):
        return _explain_unknown(unknown[1][:100], unknown[2] or "", info)
    if missing := re.match(r"Object missing required field `(.*?)`(?: - at `(.*)`)?", message):
        return _explain_missing(missing[1], missing[2] or "", text)
    wrong = re.match(r"Invalid (?:enum )?value .* - at `(.*)`$", message, re.DOTALL)
    if wrong and (choices := _choices(info, wrong[1].split("."))):
        return f"{message}. Use one of {', '.join(choices)}."
    return f"{message}. Mend that setting."


def _explain_unknown(key: str, table: str, info: msgspec.inspect.Type) -> str:
    keys = _keys(info, "")
    nearest = difflib.get_close_matches(key, [name for _, name in keys], n=1, cutoff=0)[0]
    home = table if (table, nearest) in keys else next(place for place, name in keys if name == nearest)
    where = "" if home == table else f" under [{home}]" if home else " above the first table"
    return f"unknown key `{key}`{f' in [{table}]' if table else ''}. Did you mean `{nearest}`{where}?"


def _explain_missing(key: str, table: str, text: str) -> str:
    typos = difflib.get_close_matches(key, set(re.findall(r"^\W*(\w+)", text, re.MULTILINE)) - {key}, n=1)
    remedy = f"Is `{typos[0]}` meant to be it?" if typos else "Add it."
    return f"`{key}` is missing{f' from [{table}]' if table else ''}. {remedy}"


def _choices(info: msgspec.inspect.Type, place: list[str]) -> list[str]:
    """The words that a schema admits under the keys `place`."""
    if isinstance(info, msgspec.inspect.UnionType):
        return list(dict.fromkeys(word for option in info.types for word in _choices(option, place)))
    if isinstance(info, msgspec.inspect.LiteralType):
        return list(map(str, info.values))
    if not isinstance(info, msgspec.inspect.StructType) or not place:
        return []
    if place == [info.tag_field]:
        return [str(info.tag)]
    return [word for f in info.fields if f.encode_name == place[0] for word in _choices(f.type, place[1:])]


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
