"""The Classifier block."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rffi.framing.bursts import Framed
from rffi.framing.wire import Unpacker
from rffi.models import classifier as engine
from rffi.models.file import Model, as_model
from rffi.models.watcher import ModelWatcher
from rffi_blocks.base.batch_block import BUFFER_BYTES, BatchBlock

_BYTES_PER_CALL = 1 << 20
"""The copies of a larger backlog would leave the cache, and take twice as long."""


class Classifier(BatchBlock):
    """Runs the networks of `models` on whatever has arrived. It never waits for a batch to fill.

    Input: the Framer's batches. Output: batches of scores, for the Aggregator.

    Parameters: `models` is a model file, or one for each task. `threads` share a backlog of frames; by default,
    as many as suit the network. `provider` is an execution provider of ONNX Runtime, like "cuda".
    When one of the files changes, or one of `watch` in their place, the new model is swapped in between bursts.
    """

    def __init__(
        self,
        models: str | Path | Model | Sequence[str | Path | Model],
        threads: int | None = None,
        watch: Sequence[Path | None] = (),
        provider: str | None = None,
    ) -> None:
        super().__init__("rffi_classifier", np.uint8)
        several = [models] if isinstance(models, str | Path | Model) else models
        self.stage = engine.Classifier([as_model(model) for model in several], threads, provider)
        paths = watch or [None if isinstance(model, Model) else Path(model) for model in several]
        self._watcher = ModelWatcher(self.stage, paths)
        self._unpacker = Unpacker(Framed)
        # Before it lets a block wait, GNU Radio asks for a forecast for half the room, and half again, down to this.
        self.set_output_multiple(BUFFER_BYTES // 2)
        threadpool_limits(1, "blas")  # its idle threads would spin on the cores that the other blocks need

    def start(self) -> bool:
        self._watcher.start()
        return super().start()

    def stop(self) -> bool:
        self._watcher.stop()
        return super().stop()

    def take(self, items: np.ndarray, room: int) -> int:
        batches, taken = self._unpacker.take(items.data, _BYTES_PER_CALL)
        if batches:
            self.send(self.stage.push(Framed.join(batches)))
        return taken
