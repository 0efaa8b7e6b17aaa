"""Frequencies as people write them."""

import math
from decimal import Decimal, DecimalException

from rffi.errors import RffiError

_PREFIXES = {"G": 10**9, "M": 10**6, "k": 10**3}


def parse_hz(text: str) -> float:
    """Read a rate or frequency.

    >>> parse_hz("25e6"), parse_hz("250k"), parse_hz("433.92 MHz")
    (25000000.0, 250000.0, 433920000.0)
    """
    number = text.strip().lower()
    for unit in ("hz", "sps", "s/s"):
        number = number.removesuffix(unit)
    scale = next((value for prefix, value in _PREFIXES.items() if number.endswith(prefix.lower())), 1)
    try:
        hz = float(Decimal(number[:-1] if scale > 1 else number) * scale)
    except (DecimalException, ValueError):
        hz = math.nan
    if not 0 <= hz < math.inf:
        raise RffiError(f"{text!r} is not a frequency. Write it like 25e6, 25000000 or 25M.")
    return hz


def format_hz(hz: float, unit: str = "Hz") -> str:
    """The inverse of `parse_hz`, for messages.

    >>> format_hz(433.92e6), format_hz(250e3, "S/s")
    ('433.92 MHz', '250 kS/s')
    """
    prefix, scale = next((item for item in _PREFIXES.items() if abs(hz) >= item[1]), ("", 1))
    return f"{hz / scale:.9g} {prefix}{unit}"
