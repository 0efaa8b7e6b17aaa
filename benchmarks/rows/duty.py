"""The whole flowgraph at 1% duty, against what GNU Radio carries from a file source to a null sink."""

from collections.abc import Callable, Iterator
from functools import partial

from gnuradio import blocks, gr

from harness import Figure, Suite
from rffi.recordings.recording import Recording
from rows.paths import Paths

_BUFFER_SAMPLES = (1 << 16, 1 << 18, 1 << 20, 1 << 22)


def file_to_null(recording: Recording, buffer_samples: int) -> Callable[[], None]:
    graph, source = gr.top_block(), blocks.file_source(gr.sizeof_gr_complex, str(recording.data_path))
    source.set_min_output_buffer(0, buffer_samples)
    graph.connect(source, blocks.null_sink(gr.sizeof_gr_complex))
    return graph.run


def measure(suite: Suite) -> Iterator[Figure]:
    for bench, bursts in ((suite.wifi, 240), (suite.ism, 36)):
        recording = bench.recording("sparse", bursts, duty=0.01, laps=suite.sized(6))
        paths = Paths(recording, bench.model)
        references = {f"file to null, buffer of {n:,}": partial(file_to_null, recording, n) for n in _BUFFER_SAMPLES}
        paths.jobs |= references
        paths.with_messages("flowgraph")
        paths.race(f"{bench.band}, {bench.model.manifest.tuning}", suite.rounds)
        share = paths.bursts_per_s("flowgraph") / max(map(paths.bursts_per_s, references))
        yield Figure.at_least(f"{bench.band} at 1% duty: of the fastest file to null", share, 1 / 3, "{:.1%}")
        yield Figure.right(f"{bench.band} at 1% duty", paths.right["flowgraph"])
        recording.data_path.unlink()
