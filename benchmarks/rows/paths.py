"""The ways to decide on a recording, as jobs that keep their decisions."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec
import pmt
from gnuradio import blocks

from baseline import Baseline
from harness import Job, Named, Timing, share_right, timings_in_turns
from rffi.decisions.decision import only_decisions
from rffi.decisions.identify import Identifier
from rffi.models.file import Model
from rffi.recordings.recording import Recording
from rffi_blocks.aggregator import DECISIONS
from rffi_blocks.flowgraphs.replay import Replay
from rffi_cli.terminal.output import percent, print_table

BASELINE_THRESHOLD = 3e-4  # 10 dB over the simulator's noise, and 15 dB under its packets


class Paths:
    """Each method adds one path over `recording`. `race` then fills `timings` and `right`."""

    def __init__(self, recording: Recording, model: Model) -> None:
        self.recording, self._model = recording, model
        self.jobs: dict[str, Job] = {}
        self.timings: dict[str, Timing] = {}
        self.right: dict[str, float] = {}
        self._results: dict[str, Callable[[], Named]] = {}

    def baseline(self, name: str, model: Model, onnx: bytes) -> None:
        def prepare():
            graph = Baseline(self.recording, model, BASELINE_THRESHOLD, onnx)
            self._results[name] = lambda store=graph.store: _stored(store)
            return graph.run

        self.jobs[name] = prepare

    def with_messages(self, name: str) -> None:
        def prepare():
            graph, store = Replay(self.recording, [self._model]), blocks.message_debug()
            graph.msg_connect(graph.aggregator, DECISIONS, store, "store")
            self._results[name] = lambda: _stored(store)
            return graph.play

        self.jobs[name] = prepare

    def with_callback(self, name: str) -> None:
        self.jobs[name] = lambda: Replay(self.recording, [self._model], self._events(name).extend).play

    def library(self, name: str) -> None:
        def prepare():
            identifier, events = Identifier([self._model]), self._events(name)
            return lambda: events.extend(identifier(self.recording))

        self.jobs[name] = prepare

    def command(self, name: str, *words: str) -> None:
        line = [sys.executable, "-m", "rffi_cli", *words, self.recording.name, "--model", self._model.name, "--json"]
        out = self.recording.data_path.with_name(f"{words[0]}.jsonl")

        def run() -> None:
            with out.open("wb") as file:
                subprocess.run(line, check=True, stdout=file, stderr=subprocess.DEVNULL)

        self.jobs[name], self._results[name] = lambda: run, lambda: written(out)

    def race(self, title: str, rounds: int) -> None:
        self.timings = timings_in_turns(self.jobs, rounds)
        self.right = {name: share_right(self.recording, result()) for name, result in self._results.items()}
        samples = self.recording.sample_count
        print(f"\n{title}: {len(self.recording.annotations):,} bursts in {samples:,} samples")
        rows = [
            (
                name,
                f"{timing.wall_s:.3f}",
                "-" if name.startswith("rffi ") else f"{timing.cpu_s:.3f}",
                f"{self.bursts_per_s(name):,.0f}",
                f"{samples / timing.wall_s / 1e6:,.1f}",
                percent(self.right.get(name)),
            )
            for name, timing in self.timings.items()
        ]
        print_table(["path", "seconds", "CPU-seconds", "bursts/s", "MS/s", "right"], rows)

    def bursts_per_s(self, name: str) -> float:
        return len(self.recording.annotations) / self.timings[name].wall_s

    def _events(self, name: str) -> list:
        events = []
        self._results[name] = lambda: [(d.start_sample, d.nearest) for d in only_decisions(events)]
        return events


def written(path: Path) -> Named:
    """The decisions in the output of `--json`."""
    events = msgspec.json.Decoder().decode_lines(path.read_bytes())
    return [(event["start_sample"], event["nearest"]) for event in events if event["event"] == "decision"]


def _stored(store) -> Named:
    messages = (store.get_message(index) for index in range(store.num_messages()))
    start, nearest = pmt.intern("start_sample"), pmt.intern("nearest")
    return [(pmt.to_uint64(pmt.dict_ref(m, start, m)), str(pmt.dict_ref(m, nearest, m))) for m in messages]
