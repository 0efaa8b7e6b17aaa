"""`make bench`: gr-rffi against a flowgraph written the usual way, in turns, on inputs from a fresh seed."""

import argparse
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import pmt
from gnuradio import blocks

from baseline import Baseline
from harness import Bench, in_turns, share_right
from rffi.decisions.decision import only_decisions
from rffi.decisions.identify import Identifier
from rffi.recordings.recording import Recording
from rffi_blocks.aggregator import DECISIONS
from rffi_blocks.replay import Replay
from rffi_cli.output import percent, print_table

BASELINE_THRESHOLD = 3e-4  # 10 dB over the simulator's noise, and 15 dB under its packets


def paths(bench: Bench, recording: Recording, with_baseline: bool) -> tuple[dict, dict]:
    """For each way to decide on `recording`: its job, and how to get the decisions of its last run."""
    jobs, results = {}, {}

    def baseline():
        graph = Baseline(recording, bench.model, BASELINE_THRESHOLD)
        results["baseline flowgraph, messages"] = lambda: stored(graph.store)
        return graph.run

    def with_messages():
        graph, store = Replay(recording, [bench.model]), blocks.message_debug()
        graph.msg_connect(graph.aggregator, DECISIONS, store, "store")
        results["flowgraph, messages"] = lambda: stored(store)
        return graph.play

    def with_callback():
        decisions = []
        results["flowgraph, callback"] = lambda: [(d.start_sample, d.nearest) for d in only_decisions(decisions)]
        return Replay(recording, [bench.model], decisions.extend).play

    def library():
        identifier, decisions = Identifier([bench.model]), []
        results["library"] = lambda: [(d.start_sample, d.nearest) for d in decisions]
        return lambda: decisions.extend(identifier(recording))

    def command(*words):
        line = [sys.executable, "-m", "rffi_cli", *words, recording.name, "--model", str(bench.model_path), "--json"]
        return lambda: lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    if with_baseline:
        jobs["baseline flowgraph, messages"] = baseline
    jobs |= {"flowgraph, messages": with_messages, "flowgraph, callback": with_callback, "library": library}
    jobs |= {"rffi run, with start-up": command("run", "--input"), "rffi identify, with start-up": command("identify")}
    return jobs, results


def stored(store) -> list[tuple[int, str]]:
    messages = (store.get_message(index) for index in range(store.num_messages()))
    start, nearest = pmt.intern("start_sample"), pmt.intern("nearest")
    return [(pmt.to_uint64(pmt.dict_ref(m, start, m)), str(pmt.dict_ref(m, nearest, m))) for m in messages]


def report(title: str, bench: Bench, recording: Recording, rounds: int, with_baseline: bool = True) -> None:
    jobs, results = paths(bench, recording, with_baseline)
    seconds = in_turns(jobs, rounds)
    bursts, usual = len(recording.annotations), seconds.get("baseline flowgraph, messages")
    print(f"\n{title}: {bursts:,} bursts in {recording.sample_count:,} samples")
    rows = [
        (
            name,
            f"{taken:.3f}",
            f"{bursts / taken:,.0f}",
            f"{recording.sample_count / taken / 1e6:,.0f}",
            f"{usual / taken:.1f}" if usual else "-",
            percent(share_right(recording, results[name]()) if name in results else None),
        )
        for name, taken in seconds.items()
    ]
    print_table(["path", "seconds", "bursts/s", "MS/s", "times baseline", "right"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(f"Simulated inputs from seed {arguments.seed}. Medians of {arguments.rounds}.")
    with tempfile.TemporaryDirectory(prefix="rffi-bench-") as folder:
        wifi = Bench("wifi", arguments.seed, Path(folder))
        report("WiFi, back to back", wifi, wifi.recording("input", 42_000), arguments.rounds)
        report("WiFi, back to back, short", wifi, wifi.recording("input", 1_200), arguments.rounds)
        report("WiFi, 1% duty", wifi, wifi.recording("input", 1_200, duty=0.01), arguments.rounds)
        ism = Bench("ism", arguments.seed, Path(folder))
        report("ISM, 1% duty", ism, ism.recording("input", 120, duty=0.01), arguments.rounds, with_baseline=False)


if __name__ == "__main__":
    main()
