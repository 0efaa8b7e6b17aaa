"""A crowded band for the benchmarks and the soak run, and a model of its transmitters."""

from pathlib import Path

from harness import Bench
from rffi.datasets.corpus import stream_corpus
from rffi.framing.profile import load_profile
from rffi.models.file import Model, load_model
from rffi.simulation.bands import BANDS
from rffi.simulation.crowd import Crowd, CrowdedScene
from rffi_adaptation.training.trainer import Options, train

DUTY = 0.1
"""The share of time that each transmitter sends."""

_SPREAD = 7 / 8
"""Of the sample rate."""
_TRAINING_BURSTS = 30


class CrowdedBench(Bench):
    """`emitters` transmitters of an ISM `band`, spread over `rate_hz`. Each sends whether or not others do."""

    def __init__(self, band: str, rate_hz: float, emitters: int, seed: int, folder: Path) -> None:
        self.band, self.emitters, self.folder = band, emitters, folder
        self.scene = CrowdedScene(BANDS[band], seed, rate_hz, crowd=Crowd(_SPREAD * rate_hz, overlap=True))
        self.receiver = self.scene.receiver(0)
        self.model = self.trained(Options())
        self.model_path = Path(self.model.name)

    def trained(self, options: Options) -> Model:
        scene = self.scene
        path = self.folder / f"{self.band}-{self.emitters}-crowded-{options.net}-{scene.seed}.rffi"
        if not path.exists():
            pieces = scene.record(scene.traffic([_TRAINING_BURSTS] * self.emitters, duty=DUTY), self.receiver)
            corpus = stream_corpus(pieces, load_profile("ism"), scene.tuning)
            corpus.identities.update({scene.identity(k): f"tx{k}" for k in range(self.emitters) if scene.identity(k)})
            train(corpus, options).model.save(path)
        return load_model(path)
