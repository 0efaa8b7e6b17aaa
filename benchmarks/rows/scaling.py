"""Ten times the samples, files, emitters or annotations: the time of four commands, and the memory of two."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from harness import EMITTERS, Figure, Suite, repeated, share_right
from rffi.recordings.opening import open_recording
from rffi_cli.terminal.output import print_table
from rows.commands import Cost, cost
from rows.paths import written

_EPOCHS = 3
_CLOCK_ERROR_PPM = 10
_FLAT = 1.25
"""Peak memory that grows by no more than this counts as flat."""


class Data(NamedTuple):
    """`files` recordings, each with `bursts` from each of `emitters`, of which one in `every` is annotated."""

    emitters: int = EMITTERS
    bursts: int = 100
    files: int = 1
    every: int = 1

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


def dimensions(suite: Suite) -> dict[str, tuple[Data, Data]]:
    bursts, files = max(suite.sized(200), 20), max(suite.sized(30), 5)
    return {
        "samples": (Data(bursts=bursts), Data(bursts=10 * bursts)),
        "files": (Data(bursts=5, files=files), Data(bursts=5, files=10 * files)),
        "emitters": (Data(10, max(bursts // 5, 20)), Data(100, max(bursts // 5, 20))),
        "annotations": (Data(bursts=10 * bursts, every=10), Data(bursts=10 * bursts)),
    }


def write(suite: Suite, data: Data, clock_error_ppm: float = 0) -> Path:
    wifi, name = suite.wifi, f"scaling/{suite.seed}-{data.name}-{clock_error_ppm}"
    (wifi.folder / name).mkdir(parents=True, exist_ok=True)
    receiver = replace(wifi.receiver, clock_ppm=wifi.receiver.clock_ppm + clock_error_ppm)
    for number in range(data.files):
        pieces = wifi.scene.record(wifi.scene.traffic([data.bursts] * data.emitters, seed=1 + number), receiver)
        wifi.write(f"{name}/{number:04}", ((samples, labels[:: data.every]) for samples, labels in pieces))
    return wifi.folder / name


def costs(suite: Suite, data: Data) -> dict[str, tuple[Cost, str]]:
    """For each command, its cost on `data` and what came of it."""
    folder, out, trained = write(suite, data), suite.folder / "out.jsonl", suite.folder / "trained.rffi"
    model = ["--model", suite.wifi.model_path if data.emitters == EMITTERS else trained]
    lines = {
        "train": [folder, "--profile", "wifi", "--out", trained, "--epochs", _EPOCHS],
        "identify": [folder, *model],
        "evaluate": [folder, *model],
        "adapt": [write(suite, data, _CLOCK_ERROR_PPM), *model, "--out", suite.folder / "adapted.rffi"],
    }
    results = {}
    for command, line in lines.items():
        rounds = 1 if command in ("train", "adapt") else suite.rounds
        runs = [cost([command, *line, "--json"], out, warm=True) for _ in range(rounds)]
        results[command] = Cost(*map(statistics.median, zip(*runs, strict=True))), outcome(command, out)
    return results


def outcome(command: str, out: Path) -> str:
    if command == "identify":
        return f"{len(written(out)):,} decisions"
    last = msgspec.json.decode(out.read_bytes().splitlines()[-1])
    return "+".join(last["steps"]) or last["verdict"] if command == "adapt" else f"{last['accuracy']:.1%} right"


def times(suite: Suite) -> Iterator[Figure]:
    measured, rows, figures = cache(lambda data: costs(suite, data)), [], []
    for dimension, sizes in dimensions(suite).items():
        small, large = map(measured, sizes)
        for command in small:
            (one, first), (ten, second) = small[command], large[command]
            seconds, peaks = f"{one.seconds:.2f}, {ten.seconds:.2f}", f"{ten.peak_mb - one.peak_mb:+,.0f}"
            rows.append((dimension, command, seconds, peaks, f"{first}; {second}"))
            figures.append(Figure.at_most(f"{command}, 10 times the {dimension}", ten.seconds / one.seconds, 12))
    print(f"\nWithout loading libraries. train ({_EPOCHS} epochs) and adapt (a receiver 10 ppm off) run once.")
    print_table(["tenfold", "command", "seconds", "peak MB grows by", "outcomes"], rows, (0, 1, 4))
    yield from figures


def memory(suite: Suite) -> Iterator[Figure]:
    wifi, out, rows, figures = suite.wifi, suite.folder / "out.jsonl", [], []
    pieces = list(wifi.scene.record(wifi.scene.traffic([suite.sized(2000)] * EMITTERS, seed=1), wifi.receiver))
    names = [wifi.write(f"laps-{laps}", repeated(pieces, laps)).name for laps in (1, 10)]
    inputs = {"samples and annotations": names, "files": [write(suite, data) for data in dimensions(suite)["files"]]}
    for words in (["identify"], ["run", "--input"]):
        for dimension, paths in inputs.items():
            one, ten = (cost([*words, path, "--model", wifi.model_path, "--json"], out, warm=False) for path in paths)
            rows.append(
                (dimension, words[0], f"{one.seconds:.2f}, {ten.seconds:.2f}", f"{one.peak_mb:.0f}, {ten.peak_mb:.0f}")
            )
            name = f"{words[0]}, 10 times the {dimension}"
            figures.append(Figure.at_most(f"{name}: peak memory", ten.peak_mb, 450, "{:.0f} MB"))
            figures.append(Figure.at_most(f"{name}: its growth", ten.peak_mb / one.peak_mb, _FLAT))
            if paths is names:
                figures.append(Figure.right(name, share_right(open_recording(names[1]), written(out))))
    print(f"\nIn fresh processes, on {EMITTERS * suite.sized(2000):,} bursts and ten times as many.")
    print_table(["tenfold", "command", "seconds", "peak MB"], rows, (0, 1))
    open_recording(names[1]).data_path.unlink()
    yield from figures


def measure(suite: Suite) -> Iterator[Figure]:
    yield from times(suite)
    yield from memory(suite)
