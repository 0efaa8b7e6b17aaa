"""The last step of a round: CSCNet, made safe.

The losses and the frozen classifier are the paper's. What differs:
- Pseudo-labels come from the assignment, so strangers are left out, and no burst is handed to a silent emitter.
- Emitters are drawn evenly, however uneven the traffic.
- The cross-entropy is smoothed as in training. Without that, embeddings grow and scatter, and rejection suffers.
- BatchNorm stays frozen, because its statistics would learn the traffic.
- Frames are augmented as in training, so that the network stays blind to what it was blind to.
- It runs only once every emitter has been heard. A network forgets what it is not shown, and the
  model file holds no samples to remind it with.
"""

from dataclasses import replace

import numpy as np
import torch
from msgspec import structs
from torch import Tensor
from torch.nn.functional import cross_entropy

from rffi.datasets.corpus import Corpus
from rffi.decisions.open_set import OpenSetClassifier
from rffi.dsp.arrays import Indices, Mask
from rffi.framing.bursts import Cuts, burst_mean
from rffi.models.file import Model
from rffi.models.fitting import members
from rffi.models.inference import Scorer
from rffi_adaptation.auto.matching import UNSURE
from rffi_adaptation.conversion.export import export
from rffi_adaptation.conversion.quantising import quantised
from rffi_adaptation.networks.base import Network
from rffi_adaptation.networks.devices import threads_for
from rffi_adaptation.networks.registry import load_network
from rffi_adaptation.published import cscnet
from rffi_adaptation.training.augmentation import Augmentation
from rffi_adaptation.training.calibration import calibrate
from rffi_adaptation.training.examples import Examples, Labelled
from rffi_adaptation.training.recipes import Recipe

MIN_BURSTS = 20
"""From each emitter."""

_SETTINGS = cscnet.Settings(learning_rate=1e-3, batch_frames=128, cross_entropy=False)
_STEPS = 200
_MOST = 0.5
_ECHO = 0.05
_FOR_THRESHOLD = 0.2


def pseudo_labels(model: Model, raw: Cuts, classes: Indices) -> Indices:
    """The assigned `classes`. An emitter without a cluster also gets the unsure bursts accepted under its name.

    That takes most of those nearest to it, so no transmitter gains a name that `model` does not give it already.
    """
    classes, unsure = classes.copy(), np.flatnonzero(classes == UNSURE)
    predictions = OpenSetClassifier(model).of_cuts(raw.select(unsure))
    for emitter in np.setdiff1d(predictions.nearest, classes):
        nearest = predictions.nearest == emitter
        if predictions.accepted[nearest].mean() > _MOST:
            classes[unsure[nearest & predictions.accepted]] = emitter
    return classes


def refine(model: Model, corrected: Corpus, classes: Indices, device: torch.device, rng: np.random.Generator) -> Model:
    """A child of `model` whose extractor and statistics have learnt from the `corrected` bursts of `classes`."""
    manifest, network = model.manifest, load_network(model).to(device)
    held: Mask = rng.permutation(len(corrected)) < _FOR_THRESHOLD * len(corrected)
    held[np.unique(classes, return_index=True)[1]] = False
    examples = Examples(corrected.cuts.select(~held), manifest.profile, manifest.tuning.rate_hz, device)
    augmentation = Augmentation.suited_to(manifest.profile, manifest.tuning, manifest.statistics.drift_hz)
    if not manifest.profile.equalise:  # this model stays on this receiver, and its emitters stay put
        augmentation = replace(augmentation, echo=min(augmentation.echo, _ECHO))
    _learn(network, _classifier(model, network), Labelled(examples, classes[~held]), augmentation.for_learning(), rng)

    onnx, weights = export(network, examples.first_batch())
    accept = manifest.statistics.threshold.accept
    fitted = calibrate(
        onnx,
        corrected,
        manifest.labels,
        classes,
        held,
        augmentation=augmentation,
        accept=accept,
        network=manifest.network,
    )
    # The spreads allow for everyday changes, but the means belong where the emitters are now.
    embeddings = Scorer(Model(manifest, onnx, weights)).run(corrected.cuts)[1]
    whitened = burst_mean(corrected.cuts.bursts, fitted.statistics.whiten(embeddings))
    means = np.array([whitened[rows].mean(axis=0) for rows in members(classes)])
    child = model.derive(
        "cscnet",
        f"{len(corrected)} bursts",
        (onnx, weights),
        statistics=structs.replace(fitted.statistics, means=means),
        temperature=fitted.temperature,
        confusion=fitted.confusion,
    )
    return quantised(child, corrected.cuts, held)


def _learn(
    network: Network,
    classifier: tuple[Tensor, Tensor],
    frames: Labelled,
    augmentation: Augmentation,
    rng: np.random.Generator,
) -> None:
    """Update the extractor of `network`, in place, under the rows and biases of `classifier`."""
    vectors, biases = classifier
    optimiser = torch.optim.Adam(network.extractor.parameters(), _SETTINGS.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    with threads_for(network):
        for rows in rng.choice(len(frames.examples), (_STEPS, _SETTINGS.batch_frames), p=frames.even_chances()):
            _, embeddings = network(frames.examples.batch(rows, augmentation, rng))
            logits, targets = embeddings @ vectors.T + biases, frames.targets[rows]
            smoothed = cross_entropy(logits, targets, label_smoothing=Recipe.label_smoothing)
            optimiser.zero_grad()
            (smoothed + cscnet.total_loss(logits, embeddings, targets, vectors, _SETTINGS)).backward()
            optimiser.step()
            schedule.step()


def _classifier(model: Model, network: Network) -> tuple[Tensor, Tensor]:
    """The last layer's row and bias for each label. An enrolled emitter has none, so its mean stands in."""
    manifest, trained = model.manifest, network.class_vectors
    means = torch.from_numpy(manifest.statistics.means @ np.linalg.inv(manifest.statistics.whitening)).to(trained)
    vectors = torch.nn.functional.normalize(means - means.mean(dim=0), dim=1) * trained.norm(dim=1).mean()
    biases = -vectors @ means.mean(dim=0)
    for number, label in enumerate(manifest.labels):
        if label in manifest.classifier_labels:
            row = manifest.classifier_labels.index(label)
            vectors[number], biases[number] = trained[row], network.classifier[-1].get_parameter("bias").detach()[row]
    return vectors, biases
