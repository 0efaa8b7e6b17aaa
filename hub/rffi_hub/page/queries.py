"""What the page asks the database, besides records."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, and_, case, func, select

from rffi_hub.database.schema import emitters, receivers, signals, tracks, visits
from rffi_hub.fleet import Report

_RECENT_S = 3600
_VISITS_PER_LANE = 100


@dataclass
class ReceiverRow:
    name: str
    state: str
    """`up`, `unhealthy`, `stopped`, `down`, or `waiting` until its first report."""
    received: int
    lost: int
    repeated: int
    report: Report


@dataclass
class Emitter:
    tracks: list[Row]
    """The best heard first."""

    @property
    def best(self) -> Row:
        return self.tracks[0]

    @property
    def on_air(self) -> list[Row]:
        return [track for track in self.tracks if track.on_air]

    @property
    def time_s(self) -> float:
        return float(max(track.time_s for track in self.tracks))


def all_receivers(connection: Connection, now_s: float) -> list[ReceiverRow]:
    """Those in trouble first."""
    found = []
    for row in connection.execute(select(*(column for column in receivers.c if column.name != "sequences"))):
        report = msgspec.json.decode(row.report, type=Report)
        if not report.health:
            state = "waiting"
        elif row.up_until_s > now_s:
            state = "unhealthy" if report.health.fault else "up"
        else:
            state = "stopped" if report.health.stopped else "down"
        found.append(ReceiverRow(row.name, state, row.received, row.lost, row.repeated, report))
    return sorted(found, key=lambda receiver: (receiver.state == "up", receiver.name))


def emitter_names(connection: Connection, search: str, now_s: float) -> tuple[list[str], list[str]]:
    """Those on the air, strangers first, and the others, the latest first."""
    on_air = func.max(case((_on_air(now_s), 1), else_=0))
    summary = select(tracks.c.emitter, on_air, func.max(case((tracks.c.known, 1), else_=0)), func.max(tracks.c.time_s))
    if search:
        summary = summary.where(tracks.c.emitter.icontains(search, autoescape=True))
    rows = connection.execute(summary.group_by(tracks.c.emitter)).all()
    here = sorted((known, name) for name, present, known, _ in rows if present)
    gone = sorted((-time_s, name) for name, present, _, time_s in rows if not present)
    return [name for _, name in here], [name for _, name in gone]


def emitters_named(connection: Connection, names: Sequence[str], now_s: float) -> list[Emitter]:
    """The best receiver is the one with the highest SNR, among those that hear it now or else heard it last."""
    columns = [column for column in tracks.c if column.name != "presence"]
    rows = (
        select(*columns, _on_air(now_s).label("on_air")).where(tracks.c.emitter.in_(names)).order_by(tracks.c.emitter)
    )
    found = {}
    for name, group in groupby(connection.execute(rows), lambda row: row.emitter):
        found[name] = emitter = Emitter(list(group))
        since_s = emitter.time_s - _RECENT_S
        emitter.tracks.sort(key=lambda track: (not track.on_air, track.time_s < since_s, -(track.snr_db or 0)))
    return [found[name] for name in names if name in found]


def pooled_bursts(connection: Connection, name: str) -> int:
    return connection.scalar(select(emitters.c.bursts).where(emitters.c.name == name)) or 0


def latest_visits(connection: Connection, track: Row, since_s: float) -> list[tuple[float, float]]:
    found = select(visits.c.arrived_s, visits.c.time_s).where(visits.c.track_id == track.id)
    rows = connection.execute(found.order_by(visits.c.arrived_s.desc()).limit(_VISITS_PER_LANE))
    return [(max(arrived_s, since_s), time_s) for arrived_s, time_s in rows if time_s >= since_s]


def signal(connection: Connection, track: Row, step_s: int, since_s: float) -> Sequence[Row]:
    found = select(signals.c.time_s, signals.c.snr_db, signals.c.frequency_offset_hz).order_by(signals.c.time_s)
    chosen = signals.c.track_id == track.id, signals.c.step_s == step_s, signals.c.time_s >= since_s
    return connection.execute(found.where(*chosen)).all()


def _on_air(now_s: float) -> Any:
    """A receiver that is down knows nothing of the present."""
    return and_(tracks.c.present, tracks.c.receiver.in_(select(receivers.c.name).where(receivers.c.up_until_s > now_s)))
