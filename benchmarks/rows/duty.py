"""The whole flowgraph at 1% duty, against what GNU Radio carries from a file source to a null sink."""

from collections.abc import Iterator
from functools import partial

from gnuradio import gr

from baseline import file_to_null
from harness import Figure, Suite
from rows.paths import Paths

_BUFFER_SAMPLES = (1 << 16, 1 << 18, 1 << 20, 1 << 22)


def measure(suite: Suite) -> Iterator[Figure]:
    for bench, bursts in ((suite.wifi, 240), (suite.ism, 36)):
        recording = bench.recording("sparse", bursts, duty=0.01, laps=suite.sized(6))
        paths = Paths(recording, bench.model)
        to_null = partial(file_to_null, recording.data_path, gr.sizeof_gr_complex)
        references = {f"file to null, buffer of {n:,}": partial(to_null, n) for n in _BUFFER_SAMPLES}
        paths.jobs |= references
        paths.with_messages("flowgraph")
        paths.race(f"{bench.band}, {bench.model.manifest.tuning}", suite.rounds)
        share = paths.bursts_per_s("flowgraph") / max(map(paths.bursts_per_s, references))
        yield Figure.at_least(f"{bench.band} at 1% duty: of the fastest file to null", share, 1 / 3, "{:.1%}")
        yield Figure.right(f"{bench.band} at 1% duty", paths.right["flowgraph"])
        recording.data_path.unlink()
