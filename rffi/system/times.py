"""Times as text."""

from datetime import datetime


def epoch_s(text: str) -> float:
    """Seconds since 1970, from ISO 8601. Before Python 3.11, `fromisoformat` does not take the Z."""
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
