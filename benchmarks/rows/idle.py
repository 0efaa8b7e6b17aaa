"""The receiver service on a silent band at 250 kS/s. The emulated radio's own time counts."""

import statistics
import time
from collections.abc import Iterator

from harness import Figure, Suite
from rows.session import ReceiverSession, print_load


def measure(suite: Suite) -> Iterator[Figure]:
    ism, loads = suite.ism, []
    with ReceiverSession(
        "idle", ism, ism.write("silence", ism.scene.record([], ism.receiver, duration_s=10))
    ) as session:
        session.serve("run")
        session.next()
        first = session.next()
        for _ in range(suite.rounds):
            before, started_s = session.cpu_s(), time.monotonic()
            for _ in range(suite.sized(5)):
                last = session.next()
            used_s, seconds = session.cpu_s() - before, time.monotonic() - started_s
            print_load(used_s, seconds)
            loads.append(used_s["rffi run"] / seconds)
    print(f"It took in {last.samples - first.samples:,} samples meanwhile.")
    yield Figure.at_most("idle band: of a core", statistics.median(loads), 0.03, "{:.1%}")
    yield Figure.at_most("idle band: false bursts and lost samples", last.bursts + last.lost_samples, 0, "{:,}")
