"""Times as text."""

from datetime import datetime

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def epoch_s(text: str) -> float:
    """Seconds since 1970, from ISO 8601. Before Python 3.11, `fromisoformat` does not take the Z."""
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def format_duration(seconds: float) -> str:
    """In whole units, of the largest that fits twice.

    >>> [format_duration(seconds) for seconds in (-1, 119.9, 170, 7200, 250_000)]
    ['0 s', '119 s', '2 min', '2 h', '2 d']
    """
    unit, size_s = next(((unit, size_s) for unit, size_s in _UNITS if seconds >= 2 * size_s), ("s", 1))
    return f"{max(seconds, 0) // size_s:.0f} {unit}"
