"""Simulated recordings of two sizes, models of their senders, and receivers' files."""

from functools import partial
from pathlib import Path

import msgspec

import rffi
import rffi_adaptation
from harness import EMITTERS, Suite, repeated
from rffi.recordings.formats.sigmf.writer import write_sigmf
from rffi.recordings.recording import Recording
from rffi.simulation.scene import Scene

_EPOCHS = 3


class Air:
    """Recordings of `scene`, in which each emitter sends `bursts` a lap."""

    def __init__(self, suite: Suite, name: str, scene: Scene, bursts: int, duty: float | None = None) -> None:
        self.scene, self._name, self._folder = scene, name, suite.folder
        self._traffic = partial(scene.traffic, [max(suite.sized(bursts), 10)] * EMITTERS, duty=duty)

    def recording(self, seed: int, laps: int = 1) -> Recording:
        pieces = repeated(self.scene.record(self._traffic(seed), self.scene.receiver(0)), laps)
        path = self._folder / f"features/{self._name}-{seed}-{laps}"
        return rffi.open_recording(write_sigmf(path, pieces, self.scene.tuning, "Simulated"))

    def sizes(self, laps: int = 1) -> list[Recording]:
        return [self.recording(1, laps), self.recording(1, 10 * laps)]

    def model(self, profile: str, **options: str) -> rffi.Model:
        """Trained briefly, on other bursts. One that is in the folder is not trained again."""
        path = self._folder / f"{self._name}-{options.get('task', 'emitter')}-{self.scene.seed}.rffi"
        if not path.exists():
            rffi_adaptation.train(self.recording(0), profile, epochs=_EPOCHS, **options).save(path)
        return rffi.load_model(path)


def receiver_file(path: Path, model: rffi.Model, **tables: dict) -> Path:
    settings = {"state_dir": str(path.with_suffix(".state")), "model": {"path": model.name}}
    path.write_bytes(msgspec.toml.encode(settings | {"adapter": {"enabled": False}} | tables))
    return path
