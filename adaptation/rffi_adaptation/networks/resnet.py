"""The two networks of the CSCNet paper: residual extractors (He et al., 2016) under a four-layer classifier."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from rffi_adaptation.networks.base import Network

_WIDTHS = (64, 128, 256, 512)
_HIDDEN = (256, 128, 64)
_BINS = 256
_FLOOR = 1e-4
"""Of the spectrogram's power, 40 dB below white noise of unit power."""


class Layers:
    """Makes the layers of a residual network for images, or for rows: images with a height of 1."""

    def __init__(self, rows: bool) -> None:
        self._rows = rows

    def convolution(self, inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
        layer = nn.Conv2d(inputs, outputs, *self._window(size, stride), bias=False)
        nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        return [layer, nn.BatchNorm2d(outputs)]

    def basic(self, inputs: int, width: int, stride: int) -> "Residual":
        body = [*self.convolution(inputs, width, 3, stride), nn.ReLU(), *self.convolution(width, width, 3)]
        return self._residual(body, inputs, width, stride)

    def bottleneck(self, inputs: int, width: int, stride: int) -> "Residual":
        body = [*self.convolution(inputs, width, 1), nn.ReLU(), *self.convolution(width, width, 3, stride), nn.ReLU()]
        return self._residual([*body, *self.convolution(width, 4 * width, 1)], inputs, 4 * width, stride)

    def trunk(
        self, inputs: int, block: Callable[[int, int, int], "Residual"], depths: tuple[int, ...]
    ) -> list[nn.Module]:
        """The stem, four stages of `depths` blocks, and the mean over all positions."""
        size = _WIDTHS[0]
        layers = [*self.convolution(inputs, size, 7, 2), nn.ReLU(), nn.MaxPool2d(*self._window(3, 2))]
        for stage, (width, depth) in enumerate(zip(_WIDTHS, depths, strict=True)):
            for number in range(depth):
                layers.append(residual := block(size, width, 2 if stage and not number else 1))
                size = residual.outputs
        return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()]

    def _residual(self, body: list[nn.Module], inputs: int, outputs: int, stride: int) -> "Residual":
        shortcut = [] if (inputs, stride) == (outputs, 1) else self.convolution(inputs, outputs, 1, stride)
        return Residual(nn.Sequential(*body), nn.Sequential(*shortcut), outputs)

    def _window(self, size: int, stride: int) -> tuple[tuple[int, int], tuple[int, int], tuple[int, int]]:
        """Size, stride and padding."""
        height, step = (1, 1) if self._rows else (size, stride)
        return (height, size), (step, stride), (height // 2, size // 2)


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module, outputs: int) -> None:
        super().__init__()
        self.body, self.shortcut, self.outputs = body, shortcut, outputs

    def forward(self, values: Tensor) -> Tensor:
        return torch.relu(self.body(values) + self.shortcut(values))


class Spectrogram(nn.Module):
    """Log power in Hann windows of `bins` samples, end to end. As a fixed convolution, it exports to any runtime."""

    kernels: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        window = torch.hann_window(bins, dtype=torch.float64)
        turns = torch.outer(torch.arange(bins) - bins // 2, torch.arange(bins)).double() / bins
        tones = torch.exp(-2j * math.pi * turns) * window / window.norm()
        kernels = torch.cat([torch.stack([tones.real, -tones.imag], 1), torch.stack([tones.imag, tones.real], 1)])
        self.bins = bins
        self.register_buffer("kernels", kernels.unsqueeze(2).float(), persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        """[count, 2, length] to [count, 1, bins, windows], from the lowest frequency up."""
        squares = nn.functional.conv2d(frames.unsqueeze(2), self.kernels, stride=(1, self.bins)).square()
        return torch.log(squares[:, : self.bins] + squares[:, self.bins :] + _FLOOR).transpose(1, 2)


def resnet18(classes: int, frame_samples: int) -> Network:
    """ResNet18 with its convolutions along time only."""
    layers = Layers(rows=True)
    extractor = nn.Sequential(nn.Unflatten(1, (2, 1)), *layers.trunk(2, layers.basic, (2, 2, 2, 2)))
    return Network(extractor, _classifier(_WIDTHS[-1], classes))


def resnet50_stft(classes: int, frame_samples: int) -> Network:
    """ResNet50 on a spectrogram, which is 256 by 109 for the paper's 28,000 samples."""
    layers = Layers(rows=False)
    spectrogram = Spectrogram(min(_BINS, frame_samples // 4))
    extractor = nn.Sequential(spectrogram, *layers.trunk(1, layers.bottleneck, (3, 4, 6, 3)))
    return Network(extractor, _classifier(4 * _WIDTHS[-1], classes))


def _classifier(features: int, classes: int) -> nn.Sequential:
    hidden = [layer for sizes in pairwise((features, *_HIDDEN)) for layer in (nn.Linear(*sizes), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(_HIDDEN[-1], classes))
