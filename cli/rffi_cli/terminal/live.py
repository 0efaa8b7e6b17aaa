"""The live table of a receiver's tracks and health."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rffi.decisions.decision import TrackState
from rffi.events.schema import AdapterHealth, Health
from rffi.receiver.registry import ReceiverRegistry
from rffi.system.times import format_duration
from rffi_cli.terminal.journal import listed, problems
from rffi_cli.terminal.output import printable

_LINES_BESIDE_TRACKS = 8
_HEADINGS = ("track", "state", "bursts", "last heard", "SNR dB", "offset Hz", "drift Hz")


class Panel(NamedTuple):
    """One receiver. `adapter` is None unless one is running."""

    name: str
    health: Health | None
    up: bool = True
    adapter: AdapterHealth | None = None


def panels_of(registry: ReceiverRegistry) -> list[Panel]:
    panels = []
    for name in registry.configs:
        heard, adapter = registry.receivers.get(name), registry.adapters.get(name)
        running = adapter.report if adapter and registry.is_up(adapter) else None
        panels.append(Panel(name, heard.report if heard else None, registry.is_up(heard), running))
    return panels


@contextmanager
def live_table(panels: Callable[[], Sequence[Panel]]) -> Iterator[None]:
    """Keep drawing what `panels` returns, from another thread."""
    console = Console(file=sys.stdout)
    with Live(
        console=console,
        get_renderable=lambda: draw(panels(), console.height),
        refresh_per_second=2,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield


def draw(panels: Sequence[Panel], height: int) -> RenderableType:
    rows = max(height // len(panels) - _LINES_BESIDE_TRACKS, 1)
    return Group(*(part for panel in panels for part in _parts(panel, rows)))


def _parts(panel: Panel, rows: int) -> Iterator[RenderableType]:
    health, name = panel.health, (printable(panel.name), "bold")
    if health is None:
        yield Text.assemble(name, ("  waiting for the receiver\n", "yellow"))
        return
    state = ("up", "green") if panel.up else ("stopped" if health.stopped else "down", "red")
    fault = health.fault if panel.up else None
    state = ("unhealthy", "red") if fault else state
    floor = "" if health.noise_floor_db is None else f"  noise floor {health.noise_floor_db:.1f} dBFS"
    model = f"  model {printable(health.model)}" if health.model else ""
    yield Text.assemble(name, "  ", state, f"  {format_duration(health.stream_s)} on the air{model}{floor}")
    if fault:
        yield Text(printable(fault), "red")
        rows = max(rows - 2, 1)
    rejected = sum(health.rejected.values())
    yield Text(f"{health.bursts:,} bursts: {sum(health.decisions.values()):,} named, {rejected:,} rejected")
    if health.claims:
        yield Text(f"claims: {listed(Counter(health.claims))}")
    if health.mismatches:
        yield Text(
            printable(f"MISMATCH: packets have posed as {', '.join(health.mismatches)}"), "bold red", no_wrap=True
        )
    rows = max(rows - bool(health.claims) - bool(health.mismatches), 1)
    if trouble := problems(health):
        yield Text(listed(trouble), "red")
    if adapter := panel.adapter:
        last = f"last round {adapter.last_verdict}" if adapter.last_verdict else "no round yet"
        held = f"{adapter.buffer_bursts:,} of {adapter.buffer_capacity:,} bursts"
        yield Text(f"adapter: {held}, {last}" + (", model pinned" if adapter.pinned else ""))
    yield _tracks(health, panel.up, rows)
    yield Text(f"and {len(health.tracks) - rows} more" if len(health.tracks) > rows else "")


def _tracks(health: Health, up: bool, rows: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(_HEADINGS):
        table.add_column(
            heading, justify="left" if index < 2 else "right", no_wrap=True, max_width=None if index else 22
        )
    # Strangers on the air come first, since a short terminal must not hide them.
    for track in sorted(health.tracks, key=lambda track: (not track.present, track.known, track.track))[:rows]:
        style = "dim" if not (up and track.present) else "" if track.known else "yellow"
        table.add_row(*map(Text, _cells(track, health.stream_s, up)), style=style)
    return table


def _cells(track: TrackState, stream_s: float, up: bool) -> list[str]:
    return [
        printable(track.track),
        "?" if not up else "present" if track.present else "absent",
        f"{track.bursts:,}",
        f"{format_duration(stream_s - track.last_seen_s)} ago",
        "-" if track.snr_db is None else f"{track.snr_db:.1f}",
        f"{track.frequency_offset_hz:+,.0f}",
        f"{track.drift_hz:+.0f}" if track.drift_hz else "-",
    ]
