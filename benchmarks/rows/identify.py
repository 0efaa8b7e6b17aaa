"""`rffi identify` against the flowgraph on the same file, and its start-up."""

from collections.abc import Iterator

from harness import EMITTERS, Figure, Suite
from rows.paths import Paths

IDENTIFY, RUN = "rffi identify, with start-up", "rffi run, with start-up"


def measure(suite: Suite) -> Iterator[Figure]:
    wifi = suite.wifi
    sparse = wifi.recording("sparse", 240, duty=0.01, laps=suite.sized(6))
    for title, recording in (("back to back", suite.dense), ("1% duty", sparse)):
        paths = Paths(recording, wifi.model)
        paths.with_callback("flowgraph")
        paths.library("library")
        paths.command(RUN, "run", "--input")
        paths.command(IDENTIFY, "identify")
        paths.race(f"WiFi, {title}", suite.rounds)
        speed = paths.bursts_per_s
        yield Figure.at_least(f"{title}: rffi identify against rffi run", speed(IDENTIFY) / speed(RUN), 1)
        yield Figure.at_least(f"{title}: the same without start-up or output", speed("library") / speed("flowgraph"), 1)
        yield Figure.right(f"rffi identify, {title}", paths.right[IDENTIFY])
    sparse.data_path.unlink()

    start = Paths(wifi.recording("tiny", EMITTERS), wifi.model)
    start.command(IDENTIFY, "identify")
    start.race("Start-up", suite.rounds)
    yield Figure.at_most("rffi identify, from start to end on 6 bursts", start.timings[IDENTIFY].wall_s, 1, "{:.2f} s")
