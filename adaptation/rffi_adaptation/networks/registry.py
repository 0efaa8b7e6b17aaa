"""Building networks by name, and from model files."""

from collections.abc import Callable

import safetensors.torch
from safetensors import SafetensorError

from rffi.errors import ModelError, RffiError
from rffi.models.file import Model
from rffi_adaptation.networks.base import Network
from rffi_adaptation.networks.cldnn import cldnn
from rffi_adaptation.networks.compact import Compact
from rffi_adaptation.networks.resnet import resnet18, resnet50_stft

NETWORKS: dict[str, Callable[[int, int], Network]] = {
    "compact": Compact,
    "resnet18": resnet18,
    "resnet50-stft": resnet50_stft,
    "cldnn": cldnn,
}


def build_network(name: str, classes: int, frame_samples: int) -> Network:
    if name not in NETWORKS:
        raise RffiError(f"{name}: no such network. Use one of {', '.join(NETWORKS)}.")
    return NETWORKS[name](classes, frame_samples)


def load_network(model: Model) -> Network:
    """The trainable form of `model`'s network, on the CPU and in evaluation mode."""
    model.check_adaptable()
    manifest = model.manifest
    network = build_network(manifest.network, len(manifest.classifier_labels), manifest.profile.frame_samples)
    try:
        network.load_state_dict(safetensors.torch.load(model.weights))
    except (SafetensorError, RuntimeError) as error:
        raise ModelError(
            f"{model.name}: its weights do not fit a {manifest.network} network. Train it again."
        ) from error
    return network.eval()
