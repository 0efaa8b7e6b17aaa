"""DANN (Ganin et al., 2016) and MCD (Saito et al., 2018), which adapt with the labelled source frames at hand.

Both start from the source model and keep CSCNet's schedule, so that all methods have had the same training.
"""

import copy
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from rffi_adaptation.networks.base import Network
from rffi_adaptation.networks.devices import threads_for
from rffi_adaptation.published.descent import OnPass, Pass, Schedule
from rffi_adaptation.training.examples import Examples, Labelled, shuffled_batches

_DISCRIMINATOR = 128
_NEW_LAYER_SPEED = 10
"""How much faster than the others DANN's untrained layers learn."""
_EXTRACTOR_STEPS = 4
_TWIN_NOISE = 0.1

Step = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""Learns from source frames, their classes and target frames, given the share of training done. Gives its loss."""

Method = Callable[[Network, Examples, float], Step]
"""`dann` or `mcd`."""


def reverse_gradient(features: Tensor, strength: float) -> Tensor:
    """`features`, with their gradient multiplied by -`strength`."""
    return features.detach() - strength * (features - features.detach())


def discrepancy(logits: Tensor, others: Tensor) -> Tensor:
    """The mean absolute difference between two classifiers' probabilities."""
    return (logits.softmax(dim=1) - others.softmax(dim=1)).abs().mean()


def dann(network: Network, target: Examples, learning_rate: float) -> Step:
    """A discriminator learns to tell the two receivers apart by the features, and the extractor to defeat it."""
    network.to(target.device).eval()
    size = network.extractor(target.batch(np.arange(1))).shape[1]
    hidden = nn.Linear(size, _DISCRIMINATOR), nn.ReLU(), nn.Linear(_DISCRIMINATOR, _DISCRIMINATOR), nn.ReLU()
    discriminator = nn.Sequential(*hidden, nn.Linear(_DISCRIMINATOR, 1)).to(target.device)
    optimiser = torch.optim.Adam(network.parameters(), learning_rate)
    optimiser.add_param_group({"params": discriminator.parameters(), "lr": _NEW_LAYER_SPEED * learning_rate})

    def step(frames: Tensor, classes: Tensor, others: Tensor, done: float) -> Tensor:
        features = network.extractor(torch.cat([frames, others]))
        guesses = discriminator(reverse_gradient(features, 2 / (1 + math.exp(-10 * done)) - 1))[:, 0]
        is_target = (torch.arange(len(features), device=target.device) >= len(frames)).float()
        loss = cross_entropy(network.classify(features[: len(frames)])[0], classes)
        return _descend(loss + binary_cross_entropy_with_logits(guesses, is_target), optimiser)

    return step


def mcd(network: Network, target: Examples, learning_rate: float) -> Step:
    """Two classifiers learn to disagree on target frames, and the extractor to make them agree."""
    extractor, first = network.to(target.device).extractor, network.classifier
    second = copy.deepcopy(first).train()
    with torch.no_grad():  # exact twins would never part
        for weights in second.parameters():
            weights.add_(_TWIN_NOISE * weights.abs().mean() * torch.randn_like(weights))
    extracting = torch.optim.Adam(extractor.parameters(), learning_rate)
    classifying = torch.optim.Adam([*first.parameters(), *second.parameters()], learning_rate)

    def errors(features: Tensor, classes: Tensor) -> Tensor:
        return cross_entropy(first(features), classes) + cross_entropy(second(features), classes)

    def apart(features: Tensor) -> Tensor:
        return discrepancy(first(features), second(features))

    def step(frames: Tensor, classes: Tensor, others: Tensor, done: float) -> Tensor:
        loss = _descend(errors(extractor(frames), classes), extracting, classifying)  # step A
        with torch.no_grad():
            features, other_features = extractor(frames), extractor(others)
        _descend(errors(features, classes) - apart(other_features), classifying)  # step B
        for _ in range(_EXTRACTOR_STEPS):
            _descend(apart(extractor(others)), extracting)  # step C
        return loss

    return step


def adapt(
    method: Method,
    network: Network,
    source: Labelled,
    target: Examples,
    schedule: Schedule,
    rng: np.random.Generator,
    on_pass: OnPass | None = None,
) -> None:
    """Update `network`, in place. An epoch takes each batch of target frames, with one of source frames."""
    step = method(network, target, schedule.learning_rate)
    labelled = _endless(source, schedule.batch_frames, rng)
    with threads_for(network):
        for epoch in range(schedule.epochs):
            network.train()
            batches, losses = shuffled_batches(np.arange(len(target)), schedule.batch_frames, rng), []
            for number, rows in enumerate(batches):
                frames, classes = next(labelled)
                done = (epoch + number / len(batches)) / schedule.epochs
                losses.append(step(frames, classes, target.batch(rows), done).item())
            network.eval()
            if on_pass:
                on_pass(Pass(epoch + 1, schedule.epochs, float(np.mean(losses))))


def _descend(loss: Tensor, *optimisers: torch.optim.Optimizer) -> Tensor:
    for optimiser in optimisers:
        optimiser.zero_grad()
    loss.backward()
    for optimiser in optimisers:
        optimiser.step()
    return loss


def _endless(source: Labelled, size: int, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    while True:
        for rows in shuffled_batches(np.arange(len(source.examples)), size, rng):
            yield source.examples.batch(rows), source.targets[rows]
