"""Reading a receiver's history and a hub's."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from harness import Suite
from hub_load import NAMES, RECEIVERS, fill
from rffi.config.file import load_config
from rffi.config.hub import HubConfig
from rffi.history import file as history_file
from rffi.history.records import Query, Visit
from rffi_hub.database import opening
from rffi_hub.database.history import read_fleet_history
from rffi_hub.page.app import Status, serving
from rows.features.inputs import receiver_file
from rows.features.interfaces import Feature
from services import fetch, free_port

_PAGE_ROWS = 200


def looking_up(suite: Suite) -> Iterator[Feature]:
    """Made-up visits, in a receiver's history and in a hub's database."""
    folder, tracks, now_s = suite.folder / "features", RECEIVERS * len(NAMES), time.time()
    counts = [small := tracks * max(suite.sized(2), 1), 10 * small]
    configs, databases = (
        {count: folder / f"visits-{count}{kind}" for count in counts} for kind in (".toml", ".sqlite")
    )
    for count in counts:
        config = load_config(receiver_file(configs[count], suite.wifi.model))
        config.history_dir.mkdir(parents=True)
        fixed = {"receiver": config.name, "known": True, "bursts": 10, "snr_db": 20.0, "frequency_offset_hz": 100.0}
        times_s = now_s - np.random.default_rng(suite.seed).uniform(600, 3e7, count)
        visits = (
            Visit(track=NAMES[k % len(NAMES)], arrived_s=time_s - 600, time_s=time_s, ended="left", **fixed)
            for k, time_s in enumerate(times_s.tolist())
        )
        with closing(history_file.connect(path := history_file.database_path(config))) as database:
            history_file.begin_run(database, path)
            history_file.store(database, visits, now_s)
        opening.migrate(engine := opening.connect(str(databases[count])))
        fill(engine, count)

    def complete(count: int, events: list[dict]) -> float:
        return float(len(events) == count)

    yield Feature(
        "history, visits",
        counts,
        {"library": lambda count: history_file.read_history(load_config(configs[count]), Query())},
        lambda count: ["history", "--config", configs[count], "--json"],
        complete,
    )
    yield Feature(
        "the hub's history, visits",
        counts,
        {"library": lambda count: read_fleet_history(str(databases[count]), Query())},
        lambda count: ["history", "--database", databases[count], "--json"],
        lambda count, events: complete(count + tracks, events),  # each track is also on a visit now
    )

    def page(count: int) -> list:
        with serving(
            opening.connect(str(databases[count])), Status(), HubConfig(listen=f"127.0.0.1:{(port := free_port())}")
        ):
            pages = [fetch(port, path) for path in ("/", "/emitter?name=tx7", "/visits?emitter=tx7")]
        return [{"emitter": name} for name in re.findall(r"<tr.*?>(tx\d+)<", pages[-1], re.DOTALL)]

    yield Feature(
        "one emitter at the hub, visits",
        counts,
        {
            "library": lambda count: read_fleet_history(str(databases[count]), Query(emitter="tx7", limit=_PAGE_ROWS)),
            "page": page,
        },
        lambda count: ["history", "--database", databases[count], "--emitter", "tx7", "--limit", _PAGE_ROWS, "--json"],
        lambda _, events: float(Counter(event["emitter"] for event in events) == {"tx7": _PAGE_ROWS}),
    )
