"""One feature through each interface that it has, on a small and a tenfold input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from harness import Figure, timings_in_turns
from rffi_cli.terminal.output import note, percent, print_table
from rows.commands import costs_in_turn

COMMAND = "command"
_GROWTH, _GAP, _RIGHT = 12, 2, 0.9
_INSTANT_S = 0.1
"""Ratios count a shorter time as this. Nobody waits for it, and it is mostly noise."""


@dataclass
class Feature:
    name: str
    inputs: Sequence[Any]
    """The small one and the tenfold one."""
    calls: dict[str, Callable[[Any], Any]]
    """For each interface but the command, what gives the events for an input."""
    words: Callable[[Any], list[object]]
    """The command line for an input. It writes the same events as JSON, if any."""
    right: Callable[[Any, list[dict]], float]
    """The share of the results for an input that are right. It removes any file that it checks."""


@dataclass
class Measured:
    small_s: float
    tenfold_s: float
    right: float
    start_up_s: float | None = None
    peaks_mb: tuple[float, float] | None = None
    """Like `start_up_s`, only for the command, which has a process to itself."""


def measured(feature: Feature, out: Path) -> dict[str, Measured]:
    """Each interface runs on the small input twice, the first time to load what it needs."""
    (small, tenfold), results = feature.inputs, {}
    for interface, call in feature.calls.items():
        events: list[Any] = []
        jobs = {
            run: lambda data=data, call=call, events=events: partial(_keep, call, data, events)
            for run, data in (("loading", small), ("small", small), ("tenfold", tenfold))
        }
        _, one, ten = timings_in_turns(jobs, 1).values()
        results[interface] = Measured(one.cpu_s, ten.cpu_s, feature.right(tenfold, msgspec.to_builtins(events[-1])))
    cold, one, ten = costs_in_turn([feature.words(data) for data in (small, small, tenfold)], out, warm=False)
    right = feature.right(tenfold, msgspec.json.Decoder().decode_lines(out.read_bytes()))
    return results | {
        COMMAND: Measured(one.cpu_s, ten.cpu_s, right, cold.cpu_s - one.cpu_s, (one.peak_mb, ten.peak_mb))
    }


def _keep(call: Callable[[Any], Any], data: Any, events: list[Any]) -> None:
    events.append(call(data))


def compare(features: Iterator[Feature], out: Path) -> Iterator[Figure]:
    rows, figures = [], []
    for feature in features:
        results = measured(feature, out)
        note(f"{feature.name}: " + ", ".join(f"{name} {each.tenfold_s:.2f} s" for name, each in results.items()))
        fastest_s = max(min(result.tenfold_s for result in results.values()), _INSTANT_S)
        growth = {name: each.tenfold_s / max(each.small_s, _INSTANT_S) for name, each in results.items()}
        gap = {name: max(each.tenfold_s / fastest_s, 1) for name, each in results.items()}
        for name, each in results.items():
            times = f"{each.small_s:.3f}, {each.tenfold_s:.3f}", f"{each.tenfold_s / each.small_s:.1f}"
            start_up = "-" if each.start_up_s is None else f"{each.start_up_s:.2f}"
            peaks = "{:.0f}, {:.0f}".format(*each.peaks_mb) if each.peaks_mb else "-"
            rows.append((feature.name, name, *times, f"{gap[name]:.1f}", start_up, peaks, percent(each.right)))
        steepest, slowest = max(growth, key=growth.get), max(gap, key=gap.get)
        figures += [
            Figure.at_most(f"{feature.name}: growth ({steepest})", growth[steepest], _GROWTH),
            Figure.at_most(f"{feature.name}: gap ({slowest})", gap[slowest], _GAP),
            Figure.at_least(f"{feature.name}: right", min(each.right for each in results.values()), _RIGHT, "{:.1%}"),
        ]
    print("\nCPU-seconds of one run each, without rtl_433's own. The gap is to the fastest interface, at tenfold.")
    headings = ["feature, tenfold", "interface", "seconds", "growth", "gap", "start-up", "peak MB", "right"]
    print_table(headings, rows, (0, 1))
    yield from figures
