"""The training loop for labelled frames."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from rffi.arrays import Indices
from rffi.framing.bursts import per_frame
from rffi_adaptation.augmentation import Augmentation
from rffi_adaptation.devices import threads_for
from rffi_adaptation.examples import Examples, shuffled_batches
from rffi_adaptation.networks.base import Network
from rffi_adaptation.recipes import Recipe

_WARM_UP = 0.15


@dataclass(frozen=True)
class Epoch:
    """Progress, after each epoch. Loss and accuracy are those of held-out frames."""

    number: int
    limit: int
    loss: float
    accuracy: float


OnEpoch = Callable[[Epoch], None]
Labelled = tuple[Examples, Indices]
"""Frames, and the class of each of their bursts."""


def fit(
    network: Network,
    training: Labelled,
    held_out: Labelled,
    recipe: Recipe,
    augmentation: Augmentation | None,
    rng: np.random.Generator,
    on_epoch: OnEpoch | None = None,
) -> None:
    """Train all weights of `network`, in place."""
    examples, classes = training[0], per_frame(training[0].bursts, training[1])
    targets = torch.from_numpy(classes).to(examples.device)
    held_targets = torch.from_numpy(per_frame(held_out[0].bursts, held_out[1])).to(examples.device)
    network.to(examples.device)
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)
    best_loss, best_epoch, best_weights = math.inf, 0, None
    with threads_for(network):
        for epoch in range(recipe.epochs):
            network.train()
            batches = shuffled_batches(_epoch_rows(classes, recipe, rng), recipe.batch_frames, rng)
            for step, rows in enumerate(batches):
                if recipe.anneal:
                    done = (epoch + (step + 0.5) / len(batches)) / recipe.epochs
                    optimiser.param_groups[0]["lr"] = recipe.learning_rate * _annealing(done)
                logits, _ = network(examples.batch(rows, augmentation, rng))
                optimiser.zero_grad()
                cross_entropy(logits, targets[rows], label_smoothing=recipe.label_smoothing).backward()
                optimiser.step()

            logits, _ = held_out[0].outputs(network, augmentation)
            loss = float(cross_entropy(logits, held_targets, label_smoothing=recipe.label_smoothing))
            if on_epoch:
                on_epoch(
                    Epoch(
                        epoch + 1,
                        recipe.epochs,
                        loss,
                        float((logits.argmax(1) == held_targets).float().mean()),
                    )
                )
            if recipe.patience is None:
                continue
            if loss < best_loss:
                best_loss, best_epoch, best_weights = loss, epoch, copy.deepcopy(network.state_dict())
            elif epoch - best_epoch >= recipe.patience:
                break
    if best_weights:
        network.load_state_dict(best_weights)


def _epoch_rows(classes: Indices, recipe: Recipe, rng: np.random.Generator) -> Indices:
    if recipe.epoch_frames is None:
        return np.arange(len(classes))
    weights = 1 / np.bincount(classes)[classes]
    return rng.choice(len(classes), int(np.clip(len(classes), *recipe.epoch_frames)), p=weights / weights.sum())


def _annealing(done: float) -> float:
    return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
