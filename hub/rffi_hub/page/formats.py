"""Values as the page writes them."""

import shlex
from datetime import datetime, timezone

from flask import g
from markupsafe import Markup

from rffi.system.times import format_duration


def ago(time_s: float) -> str:
    return f"{format_duration(g.now_s - time_s)} ago"


def moment(time_s: float) -> Markup:
    """The script turns it into the reader's own time."""
    utc = datetime.fromtimestamp(time_s, timezone.utc)
    return Markup('<time datetime="{0:%Y-%m-%dT%H:%M:%SZ}">{0:%Y-%m-%d %H:%M:%S} UTC</time>').format(utc)


def decibels(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f} dB"


FILTERS = {
    "duration": format_duration,
    "ago": ago,
    "moment": moment,
    "db": decibels,
    "khz": lambda hz: f"{hz / 1e3:+.2f} kHz",
    "quoted": shlex.quote,
    "thousands": "{:,}".format,
}
