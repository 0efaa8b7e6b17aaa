"""Pairs of simulated WiFi receivers: a model is trained on one, and copied to the other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rffi.datasets.corpus import Corpus, stream_corpus
from rffi.decisions.open_set import OpenSetClassifier
from rffi.framing.profile import load_profile
from rffi.models.file import Model
from rffi.simulation.bands import BANDS
from rffi.simulation.hardware import RECEIVER_KINDS
from rffi.simulation.scene import Scene
from rffi_adaptation.training.recipes import recipe_named
from rffi_adaptation.training.trainer import Options, train

EMITTERS = 6
TRAFFIC = {
    "even": [150] * EMITTERS,
    "skewed": [400, 0, 100, 0, 30, 0],
    "single": [0, 400, 0, 0, 0, 0],
    "strangers": [105] * EMITTERS + [90] * 3,
    "only strangers": [0] * EMITTERS + [100] * 4,
    "noise": [0],
}


@dataclass
class Pair:
    """`seed` draws the transmitters and both receivers. The first is a B210; the second a B210, X310 or HackRF in turn.

    As in WiSig, the second stands elsewhere, so all multipath differs, and it listens on another day.
    It hears the transmitters at 20 dB, where the first had 25.
    """

    seed: int

    @property
    def profile(self) -> str:
        return ("wifi", "wifi-equalised")[self.seed % 2]

    def hear(self, counts: list[int], seed: int, target: bool = True) -> Corpus:
        scene = Scene(BANDS["wifi"], self.seed)
        receiver = scene.receiver(1, RECEIVER_KINDS[self.seed % 3]) if target else scene.receiver(0)
        silent_s = None if any(counts) else 0.05
        pieces = scene.record(
            scene.traffic(counts, seed), receiver, 20 if target else 25, int(target), int(target), silent_s
        )
        return stream_corpus(pieces, load_profile(self.profile), scene.band.tuning)

    def trained(self, recipe: str = "default", **changes: bool) -> Model:
        return train(self._training, Options(recipe=replace(recipe_named(recipe), **changes))).model

    @cached_property
    def _training(self) -> Corpus:
        return self.hear([200] * EMITTERS, 0, target=False)

    @cached_property
    def test(self) -> Corpus:
        return self.hear([150] * EMITTERS + [0] * 4 + [25] * 4, 1).labelled()


def score(model: Model, test: Corpus) -> np.ndarray:
    """Percentages: `nearest` right, accepted and right, and strangers rejected."""
    open_set = OpenSetClassifier(model)
    predictions, known = open_set.of_cuts(test.cuts), np.isin(test.labels, open_set.labels)
    right = open_set.labels[predictions.nearest] == test.labels
    rejected = (~predictions.accepted)[~known].mean() if not known.all() else np.nan
    return 100 * np.array([right[known].mean(), (right & predictions.accepted)[known].mean(), rejected])
