"""Pairs of simulated WiFi receivers: a model is trained on one, and copied to the other."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rffi.datasets.corpus import Corpus, stream_corpus
from rffi.decisions.open_set import OpenSetClassifier
from rffi.framing.profile import load_profile
from rffi.models.file import Model, load_model
from rffi.simulation.bands import BANDS
from rffi.simulation.hardware import RECEIVER_KINDS
from rffi.simulation.scene import Scene
from rffi_adaptation.training.trainer import train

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
    It hears the transmitters at 20 dB, where the first had 25. A `harsh` one hears them at 16 to 22 dB, and has the
    faults of `rffi.simulation.harsh`.
    """

    seed: int
    harsh: bool = False
    cache: Path | None = None

    @property
    def profile(self) -> str:
        return ("wifi", "wifi-equalised")[self.seed % 2]

    def hear(self, counts: list[int], seed: int, target: bool = True) -> Corpus:
        scene = Scene(BANDS["wifi"], self.seed)
        kind, snr_db = ("harsh", 16 + self.seed % 7) if self.harsh else (RECEIVER_KINDS[self.seed % 3], 20)
        receiver = scene.receiver(1, kind) if target else scene.receiver(0)
        silent_s = None if any(counts) else 0.05
        pieces = scene.record(
            scene.traffic(counts, seed), receiver, snr_db if target else 25, int(target), int(target), silent_s
        )
        return stream_corpus(pieces, load_profile(self.profile), scene.band.tuning)

    @cached_property
    def base(self) -> Model:
        return kept(self.cache, str(self.seed), lambda: train(self.hear([200] * EMITTERS, 0, target=False)).model)

    @cached_property
    def test(self) -> Corpus:
        return self.hear([150] * EMITTERS + [0] * 4 + [25] * 4, 1).labelled()


def kept(cache: Path | None, name: str, make: Callable[[], Model]) -> Model:
    """The model `name` from the folder `cache`. It is made if it is not there."""
    if not cache:
        return make()
    if not (path := cache / f"{name}.rffi").exists():
        cache.mkdir(exist_ok=True)
        make().save(path)
    return load_model(path)


def pair_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, default=4000)
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--harsh", action="store_true")
    parser.add_argument("--cache", type=Path, help="A folder in which to keep the source models.")
    return parser


def chosen_pairs(arguments: argparse.Namespace) -> list[Pair]:
    return [Pair(arguments.first_seed + index, arguments.harsh, arguments.cache) for index in range(arguments.pairs)]


SCORES = "nearest right", "accepted and right", "misnamed", "strangers rejected"


def score(model: Model, test: Corpus) -> np.ndarray:
    """The percentages `SCORES`. Misnamed bursts are those of known emitters that are accepted as another."""
    open_set = OpenSetClassifier(model)
    predictions, known = open_set.of_cuts(test.cuts), np.isin(test.labels, open_set.labels)
    right, accepted = (open_set.labels[predictions.nearest] == test.labels)[known], predictions.accepted[known]
    rejected = (~predictions.accepted)[~known].mean() if not known.all() else np.nan
    return 100 * np.array([right.mean(), (right & accepted).mean(), (~right & accepted).mean(), rejected])
