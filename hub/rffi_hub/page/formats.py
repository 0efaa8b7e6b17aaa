"""Values as the page writes them."""

import shlex
from datetime import datetime, timezone

from flask import g
from markupsafe import Markup

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{max(seconds, 0) / size:.0f} {unit}"


def ago(time_s: float) -> str:
    return f"{duration(g.now_s - time_s)} ago"


def moment(time_s: float) -> Markup:
    """The script turns it into the reader's own time."""
    utc = datetime.fromtimestamp(time_s, timezone.utc)
    return Markup('<time datetime="{0:%Y-%m-%dT%H:%M:%SZ}">{0:%Y-%m-%d %H:%M:%S} UTC</time>').format(utc)


def decibels(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f} dB"


FILTERS = {
    "duration": duration,
    "ago": ago,
    "moment": moment,
    "db": decibels,
    "khz": lambda hz: f"{hz / 1e3:+.2f} kHz",
    "quoted": shlex.quote,
    "thousands": "{:,}".format,
}
