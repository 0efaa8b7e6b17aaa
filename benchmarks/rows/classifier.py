"""The Classifier block against one that works as gr-dnn does, on the same weights."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from gnuradio import blocks, gr

from baseline import FixedBatchClassifier, file_to_null
from harness import BRIEFLY, Figure, Job, Suite, nearest_annotations, timings_in_turns
from plain_export import plain_export
from rffi.decisions.open_set import OpenSetClassifier
from rffi.framing.bursts import Cuts, Framed, Progress
from rffi.framing.conditioning import condition
from rffi.framing.replay import frame_recording
from rffi.framing.wire import Unpacker, pack
from rffi.models.classifier import Scored
from rffi.models.file import Model
from rffi_blocks.base.batch_block import BUFFER_BYTES
from rffi_blocks.classifier import Classifier
from rffi_blocks.flowgraphs.graph import Graph
from rffi_cli.terminal.output import percent, print_table

_BURSTS_PER_BATCH = 256


class Race:
    """File source, one of the two blocks, null sink. Only the baseline gets its frames conditioned for free."""

    def __init__(self, suite: Suite, model: Model, count: int) -> None:
        manifest, recording = model.manifest, suite.dense
        heard = Framed.join(list(frame_recording(recording, manifest.profile, manifest.tuning))).cuts
        cuts = heard.select(np.arange(count) % len(heard))
        rows = nearest_annotations(recording, cuts.bursts["start"])
        self.truth = np.array([annotation.label for annotation in recording.annotations])[rows]
        self.model, self._plain = model, plain_export(model)
        self._frames, self._batches, self._out = (suite.folder / name for name in ("frames", "batches", "scores"))
        condition(cuts, manifest.profile, manifest.tuning.rate_hz).tofile(self._frames)
        with self._batches.open("wb") as file:
            file.writelines(pack(Framed(part, Progress())) for part in cuts.split(_BURSTS_PER_BATCH))

    def baseline(self, batch: int, count: int = 0, keep: bool = False) -> Job:
        def prepare():
            block = FixedBatchClassifier(self._plain, self.model.manifest, batch)
            size = block.input_signature().sizeof_stream_item(0)
            return self._graph(blocks.file_source(size, str(self._frames), False, 0, count), block, keep)

        return prepare

    def product(self, threads: int | None, keep: bool = False) -> Job:
        source = partial(blocks.file_source, gr.sizeof_char, str(self._batches))
        return lambda: self._graph(source(), Classifier(self.model, threads), keep)

    def no_block(self) -> Callable[[], None]:
        """What feeding the Classifier costs."""
        return file_to_null(self._batches, gr.sizeof_char, BUFFER_BYTES)

    def shares_right(self, batch: int) -> tuple[float, float, float]:
        """Of the baseline, of the product's logits, and of the product's decisions."""
        labels = np.array(self.model.manifest.classifier_labels)
        self.baseline(batch, keep=True)()()
        theirs = np.fromfile(self._out, np.float32).reshape(-1, len(labels))
        self.product(None, keep=True)()()
        scored = Unpacker(Scored).feed(self._out.read_bytes())
        logits, embeddings = (
            np.concatenate([getattr(part.scores[0], name) for part in scored]) for name in ("logits", "embeddings")
        )
        open_set = OpenSetClassifier(self.model)
        nearest = open_set.of_scores(Cuts.join([part.cuts for part in scored]), logits, embeddings).nearest
        names = labels[theirs.argmax(axis=1)], labels[logits.argmax(axis=1)], open_set.labels[nearest]
        return tuple(float((each == self.truth).mean()) for each in names)

    def _graph(self, source, block, keep: bool):
        size = block.output_signature().sizeof_stream_item(0)
        source.set_min_output_buffer(0, BUFFER_BYTES // source.output_signature().sizeof_stream_item(0))
        sink = blocks.file_sink(size, str(self._out)) if keep else blocks.null_sink(size)
        graph = Graph()
        graph.connect(source, block, sink)

        def play() -> None:
            graph.play()
            if error := getattr(block, "error", None):
                raise error
            if keep:
                sink.close()

        return play


def race(
    suite: Suite, name: str, model: Model, batches: list[int], laps: int, targets: tuple[float, float]
) -> Iterator[Figure]:
    count = max(batches) * suite.sized(laps)
    trial = max(batches) * suite.sized(laps // 6)
    runner = Race(suite, model, count)
    tried = timings_in_turns({batch: runner.baseline(batch, trial) for batch in batches}, suite.rounds)
    best = sorted({min(tried, key=lambda batch: tried[batch][clock]) for clock in range(2)})
    baselines = {f"baseline, batches of {batch}": runner.baseline(batch) for batch in best}
    jobs = baselines | {"Classifier": runner.product(None), "Classifier, 1 thread": runner.product(1)}
    timings = timings_in_turns(jobs | {"source and sink alone": runner.no_block}, suite.rounds)
    theirs, logits, decided = runner.shares_right(best[0])

    print(f"\n{name}, {count:,} frames. Trained on: {model.manifest.lineage[-1].note}.")
    print(
        "Baseline frames a second by batch size:", ", ".join(f"{b}: {trial / t.wall_s:,.0f}" for b, t in tried.items())
    )
    right = {job: theirs if job in baselines else logits for job in jobs}
    rows = [
        (job, f"{count / t.cpu_s:,.0f}", f"{count / t.wall_s:,.0f}", percent(right.get(job)))
        for job, t in timings.items()
    ]
    print_table(["block", "frames per CPU-second", "frames per wall second", "largest logit right"], rows)
    ours, usual = timings["Classifier"], [timings[job] for job in baselines]
    yield Figure.at_least(f"{name}: frames per CPU-second", min(t.cpu_s for t in usual) / ours.cpu_s, targets[0])
    yield Figure.at_least(f"{name}: frames per wall second", min(t.wall_s for t in usual) / ours.wall_s, targets[1])
    yield Figure.right(name, decided)


def measure(suite: Suite) -> Iterator[Figure]:
    yield from race(suite, "compact", suite.wifi.model, [16, 32, 64, 128, 256, 1024], 192, (3.5, 2.5))
    yield from race(suite, "ResNet18-1D", suite.resnet, [1, 8, 32, 128], 12, (3, 2))
    print(BRIEFLY)
