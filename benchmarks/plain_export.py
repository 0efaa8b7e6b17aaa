"""A model's weights as most people would export them: in float, with 1-D convolutions."""

import numpy as np
import torch
from torch import Tensor, nn

from rffi.models.file import Model
from rffi_adaptation.conversion.export import export
from rffi_adaptation.networks.base import Network
from rffi_adaptation.networks.compact import FLOOR, HOP, FilterBank
from rffi_adaptation.networks.registry import load_network


class PlainFilterBank(nn.Module):
    """One convolution gives both I and Q: in 1-D, that is a tenth faster than the two which are trained."""

    def __init__(self, bank: FilterBank) -> None:
        super().__init__()
        real, imaginary = bank.taps.detach()
        self.taps = nn.Parameter(torch.cat([torch.stack([real, -imaginary], 1), torch.stack([imaginary, real], 1)]))

    def forward(self, frames: Tensor) -> Tensor:
        i, q = nn.functional.conv1d(frames, self.taps, stride=HOP).split(len(self.taps) // 2, dim=1)
        return (i * i + q * q + FLOOR).sqrt()


def plain_export(model: Model) -> bytes:
    """The ONNX network of a `compact` or `resnet18` model, checked against the trained network."""
    trained, source = load_network(model), load_network(model)
    plain = Network(_in_1d(source.extractor), source.classifier).eval()
    frames = np.random.default_rng(0).standard_normal((8, 2, model.manifest.profile.frame_samples), np.float32)
    with torch.no_grad():
        torch.testing.assert_close(*(net(torch.from_numpy(frames)) for net in (plain, trained)), atol=1e-3, rtol=1e-3)
    return export(plain, frames)[0]


def _in_1d(layer: nn.Module) -> nn.Module:
    match layer:
        case FilterBank():
            return PlainFilterBank(layer)
        case nn.Unflatten():
            return nn.Identity()
        case nn.AdaptiveAvgPool2d():
            return nn.AdaptiveAvgPool1d(1)
        case nn.AvgPool2d():
            return nn.AvgPool1d(layer.kernel_size[1])
        case nn.MaxPool2d():
            return nn.MaxPool1d(layer.kernel_size[1], layer.stride[1], layer.padding[1])
        case nn.BatchNorm2d():
            norm = nn.BatchNorm1d(layer.num_features)
            norm.load_state_dict(layer.state_dict())
            return norm
        case nn.Conv2d():
            window = layer.kernel_size[1], layer.stride[1], layer.padding[1]
            convolution = nn.Conv1d(layer.in_channels, layer.out_channels, *window)
            convolution.weight, convolution.bias = nn.Parameter(layer.weight.squeeze(2)), layer.bias
            return convolution
    for name, child in layer.named_children():
        setattr(layer, name, _in_1d(child))
    return layer
