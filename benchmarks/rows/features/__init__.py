"""Each feature beyond naming bursts: through the library, the command and the block, on small and tenfold inputs."""

import shutil
from collections.abc import Iterator

from harness import Figure, Suite
from rows.features.identifying import decoding, wideband
from rows.features.interfaces import compare
from rows.features.learning import enrolling, heaps
from rows.features.looking_up import looking_up
from rows.features.reporting import reporting


def measure(suite: Suite) -> Iterator[Figure]:
    folder = suite.folder / "features"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    groups = wideband, decoding, heaps, enrolling, reporting, looking_up
    yield from compare((feature for group in groups for feature in group(suite)), folder / "out.jsonl")
