"""What each page shows. Every list is cut short, so a hundred receivers make no longer a page than a few."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from flask import abort
from sqlalchemy import Connection

from rffi.history.records import Query
from rffi_hub.database.history import find
from rffi_hub.fleet import as_name
from rffi_hub.page import queries

SPANS = {"hour": (3600, 10), "day": (86_400, 300), "month": (30 * 86_400, 7200)}
"""How far back an emitter's plots go, and the step of their samples."""

_ON_AIR, _GONE, _LANES, _PLOTTED, _ROWS, _FEW = 40, 10, 20, 6, 200, 10

_RETIRED_S = 7 * 86_400
"""A receiver that has been silent for this long was probably taken down, and is no longer worth an alarm."""

Arguments = Mapping[str, str]
Context = dict[str, Any]


def now(connection: Connection, arguments: Arguments, now_s: float) -> Context:
    search = as_name(arguments.get("q", ""))
    here, gone = queries.emitter_names(connection, search, now_s)
    shown = queries.emitters_named(connection, here[:_ON_AIR] + gone[:_GONE], now_s)
    known = queries.all_receivers(connection, now_s)
    lanes = [
        _lane(each.best.emitter, each.best.known, queries.latest_visits(connection, each.best, now_s - 86_400))
        for each in shown[:_LANES]
    ]
    return {
        "search": search,
        "receivers": [each for each in known if not 0 < each.report.heard_s < now_s - _RETIRED_S] or known,
        "here": [each for each in shown if each.on_air],
        "gone": [each for each in shown if not each.on_air],
        "here_count": len(here),
        "gone_count": len(gone),
        "lanes": [lane for lane in lanes if lane["visits"]],
        "mismatches": find(connection, Query(table="mismatches", since_s=now_s - 86_400, limit=5), now_s),
    }


def emitter(connection: Connection, arguments: Arguments, now_s: float) -> Context:
    name, span = as_name(arguments.get("name", "")), arguments.get("span", "hour")
    found = queries.emitters_named(connection, [name], now_s)
    if not found or span not in SPANS:
        abort(404, "No such emitter. A stranger takes an older one's name once the hub finds that they are the same.")
    (span_s, step_s), tracks = SPANS[span], found[0].tracks
    configs = {receiver.name: receiver.report.config for receiver in queries.all_receivers(connection, now_s)}
    series, lanes = [], []
    for track in tracks[:_PLOTTED]:
        samples = [*queries.signal(connection, track, step_s, now_s - span_s)]
        if track.time_s >= now_s - span_s:
            samples.append(track)
            points = [(sample.time_s, sample.snr_db, sample.frequency_offset_hz / 1e3) for sample in samples]
            series.append({"name": track.receiver, "points": points})
        lanes.append(_lane(track.receiver, track.known, queries.latest_visits(connection, track, now_s - span_s)))
    strangers = [track for track in tracks if not (track.known or track.retired)]
    return {
        "emitter": found[0],
        "name": name,
        "span": span,
        "spans": SPANS,
        "bursts": queries.pooled_bursts(connection, name),
        "series": series,
        "lanes": [lane for lane in lanes if lane["visits"]],
        "commands": {track.receiver: _enrol(track, configs.get(track.receiver)) for track in strangers[::-1]},
        "visits": find(connection, Query(emitter=name, limit=_FEW), now_s),
        "mismatches": find(connection, Query(table="mismatches", emitter=name, limit=_FEW), now_s),
    }


def visits(connection: Connection, arguments: Arguments, now_s: float) -> Context:
    context = _records(connection, "visits", arguments, now_s)
    lanes = defaultdict(list)
    for visit in context["records"]:
        lanes[visit.receiver if "emitter" in context["filters"] else visit.emitter, visit.known].append(
            (visit.arrived_s, visit.time_s)
        )
    return context | {"lanes": [_lane(name, known, spans) for (name, known), spans in lanes.items()][: 2 * _LANES]}


def mismatches(connection: Connection, arguments: Arguments, now_s: float) -> Context:
    return _records(connection, "mismatches", arguments, now_s)


def receivers(connection: Connection, _arguments: Arguments, now_s: float) -> Context:
    changes = find(connection, Query(table="models", limit=2 * _FEW), now_s)
    return {"receivers": queries.all_receivers(connection, now_s), "changes": changes}


def _records(connection: Connection, table: str, arguments: Arguments, now_s: float) -> Context:
    filters: Context = {key: as_name(arguments[key]) for key in ("emitter", "receiver") if arguments.get(key)}
    try:
        until_s = float(arguments["until"]) if "until" in arguments else None
    except ValueError:
        abort(400, "`until` must be a time in seconds since 1970.")
    found = find(connection, Query(table=table, until_s=until_s, limit=_ROWS + 1, **filters), now_s, overlapping=False)
    return {"records": found[:_ROWS], "filters": filters, "older_s": found[-1].time_s if len(found) > _ROWS else None}


def _lane(name: str, known: bool, spans: list[tuple[float, float]]) -> Context:
    return {"name": name, "known": known, "visits": spans}


def _enrol(track: Any, config: str | None) -> str:
    """The hub knows the files of local receivers. The others are taken to be installed services."""
    config = config or f"/etc/rffi/{track.receiver}.toml"
    as_service = ["sudo", "-u", "rffi"] if config.startswith("/etc/rffi/") else []
    return shlex.join([*as_service, "rffi", "enroll", "--config", config, "--track", track.track, "--name", "NAME"])


PAGES = {view.__name__: view for view in (now, emitter, visits, mismatches, receivers)}
