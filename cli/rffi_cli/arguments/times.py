"""Moments, as people type them."""

import re
import time

from rffi.errors import RffiError
from rffi.system.times import epoch_s

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def moment_s(option: str, text: str | None) -> float | None:
    """Seconds since 1970, from an age like 7d or a date, which is local unless it says otherwise."""
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text):
        return time.time() - float(age[1]) * _UNITS_S[age[2]]
    try:
        return epoch_s(text)
    except (ValueError, OverflowError):
        raise RffiError(
            f"{option}: {text!r} is not a time. Give an age like 90m, 12h or 7d, or a date like '2026-05-01 14:00'."
        ) from None
