"""The second stage: raw cuts in, scores out."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rffi.errors import ModelError
from rffi.framing.bursts import Framed, Progress
from rffi.models.file import Model
from rffi.models.inference import Scorer
from rffi.models.manifest import Manifest


class Scores(Struct):
    """What one version of one model made of each frame."""

    model: str
    logits: np.ndarray
    embeddings: np.ndarray
    manifest: bytes | None = None
    """As JSON, in the first batch of each version. The Aggregator needs no model file of its own."""


class Scored(Struct):
    """One batch from the Classifier."""

    bursts: np.ndarray
    scores: list[Scores]
    progress: Progress


class Classifier:
    """Hosts the models of one stream: at most one for each task."""

    def __init__(self, models: Sequence[Model], threads: int = 1) -> None:
        check_together(models)
        self.scorers = [Scorer(model, threads) for model in models]
        self._announced: list[str] = []

    def push(self, batch: Framed) -> Scored:
        """Score all of `batch` at once. Nothing is held back, so there is nothing to flush."""
        scores = []
        for scorer in self.scorers:
            manifest = scorer.manifest
            text = None if manifest.id in self._announced else manifest.to_json()
            scores.append(Scores(manifest.id, *scorer(batch.cuts), text))
        self._announced = [entry.model for entry in scores]
        return Scored(batch.cuts.bursts, scores, batch.progress)


def check_together(models: Sequence[Model]) -> None:
    """Raise `ModelError` unless `models` can share one stream."""
    if not models:
        raise ModelError("No model was given. Make one with `rffi train`.")
    for index, model in enumerate(models):
        check_framing(model, models[0])
        if any(model.manifest.task == other.manifest.task for other in models[:index]):
            raise ModelError(f"{model.name}: is a second {model.manifest.task} model. Give one for each task.")


def check_framing(model: Model, other: Model) -> None:
    """Raise `ModelError` unless `model` reads the cuts that are made for `other`."""
    if _framing(model.manifest) != _framing(other.manifest):
        ours, theirs = (f"{m.manifest.profile.name}, {m.manifest.tuning}" for m in (model, other))
        raise ModelError(
            f"{model.name}: frames its input ({ours}) differently from {other.name} ({theirs}). "
            "Train both with the same profile, rate and frequency."
        )


def _framing(manifest: Manifest) -> object:
    return replace(manifest.profile, name="", normalise="rms"), manifest.tuning
