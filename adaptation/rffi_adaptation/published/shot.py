"""SHOT (Liang, Hu and Feng, 2020), the source-free method that CSCNet is compared with.

It differs from CSCNet in rewarding an even spread of answers, in stopping k-means after one round, and in having no
contrastive loss.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from rffi_adaptation.networks.base import Network
from rffi_adaptation.published.cscnet import cross_entropy_loss, entropy_loss, pseudo_labels
from rffi_adaptation.published.descent import Descent, OnPass, Pass, Schedule
from rffi_adaptation.training.examples import Examples


@dataclass(frozen=True)
class Settings(Schedule):
    """The schedule is CSCNet's, so that the two differ only in method."""

    label_weight: float = 0.3


def diversity_loss(logits: Tensor) -> Tensor:
    """Σ p·log p, for the batch's mean probabilities p. It is least when all classes are named equally often."""
    mean = logits.softmax(dim=1).mean(dim=0)
    return (mean * torch.log(mean + 1e-12)).sum()


def total_loss(logits: Tensor, embeddings: Tensor, labels: Tensor, settings: Settings) -> Tensor:
    return entropy_loss(logits) + diversity_loss(logits) + settings.label_weight * cross_entropy_loss(logits, labels)


def adapt(
    network: Network, examples: Examples, settings: Settings, rng: np.random.Generator, on_pass: OnPass | None = None
) -> None:
    """Update the extractor of `network`, in place."""
    descent = Descent(network, examples, settings, rng)
    for epoch in range(settings.epochs):
        features, probabilities = descent.survey()
        labels = pseudo_labels(normalize(pad(features, (0, 1), value=1.0), dim=1), probabilities, rounds=1)
        loss = descent.epoch(partial(total_loss, settings=settings), labels)
        if on_pass:
            on_pass(Pass(epoch + 1, settings.epochs, loss))
