"""Swapping a model in when its file changes."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rffi.errors import RffiError
from rffi.models.classifier import Classifier
from rffi.models.file import load_model
from rffi.system.heartbeat import Heartbeat

log = logging.getLogger(__name__)

POLL_S = 0.5


class ModelWatcher(Heartbeat):
    """Keeps each model of `classifier` in step with its file in `paths`, from a thread of its own.

    A file that is broken or does not fit is refused and counted once, and the old model keeps serving.
    """

    def __init__(self, classifier: Classifier, paths: Sequence[Path | None]) -> None:
        self._classifier = classifier
        self._paths = {index: path for index, path in enumerate(paths) if path}
        self._handled: dict[int, object] = {}
        self._failed: dict[int, object] = {}
        super().__init__(self.poll, POLL_S)

    def poll(self) -> None:
        for index, path in self._paths.items():
            try:
                status = path.stat()
            except OSError:
                continue  # a model that has gone keeps serving
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            if stamp != self._handled.get(index):
                self._load(index, path, stamp)

    def _load(self, index: int, path: Path, stamp: object) -> None:
        try:
            model = load_model(path)
            if model.id != self._classifier.scorers[index].model.id:
                self._classifier.swap(index, model)
                log.info("Swapped in model %s.", model.id)
        except RffiError as error:  # the file, or an execution provider that no longer starts
            if self._failed.get(index) != stamp:  # `cp` may still be writing it, so look once more
                self._failed[index] = stamp
                return
            self._classifier.refused_models += 1
            log.warning("Keeping model %s. %s", self._classifier.scorers[index].model.id, error)
        self._handled[index] = stamp
