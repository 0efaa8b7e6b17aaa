"""The default network: about 28,000 weights."""

import copy
import math

import torch
from torch import Tensor, nn

from rffi_adaptation.networks.base import Network

_FILTERS, _TAPS, HOP = 32, 32, 8
_POSITIONS = 6
_EMBEDDING = 32
FLOOR = 1e-3


class FilterBank(nn.Module):
    """The magnitudes of learnt complex filters: a spectrogram at first, and blind to phase by construction."""

    def __init__(self) -> None:
        super().__init__()
        turns = torch.outer(torch.arange(_FILTERS), torch.arange(_TAPS)) / _FILTERS
        tones = torch.exp(2j * math.pi * turns) * torch.hann_window(_TAPS + 2, periodic=False)[1:-1] / 4
        self.taps = nn.Parameter(torch.stack([tones.real, tones.imag]) + 0.04 * torch.randn(2, _FILTERS, _TAPS))

    def forward(self, frames: Tensor) -> Tensor:
        """[count, 2, length] to [count, filters, 1, positions]."""
        real, imaginary = self.taps[0], self.taps[1]
        frames = frames.unsqueeze(2)
        i = nn.functional.conv2d(frames, torch.stack([real, -imaginary], 1).unsqueeze(2), stride=(1, HOP))
        q = nn.functional.conv2d(frames, torch.stack([imaginary, real], 1).unsqueeze(2), stride=(1, HOP))
        return (i * i + q * q + FLOOR).sqrt()


class FixedFilterBank(nn.Module):
    """A trained `FilterBank`, with three real products to each complex one instead of four (Gauss's method).

    It gives only the first `positions`.
    """

    def __init__(self, bank: FilterBank, frame_samples: int, positions: int) -> None:
        super().__init__()
        self._length, self._read = frame_samples, (positions - 1) * HOP + _TAPS
        real, imaginary = bank.taps.detach()[:, :, None, None]
        self._taps = real, -(real + imaginary), imaginary - real
        self._ones, self._floors = torch.ones(_FILTERS, 1, 1, 1), torch.full((_FILTERS,), FLOOR)

    def forward(self, frames: Tensor) -> Tensor:
        planes = frames.flatten(1)[:, None, None]  # so that one copy both splits and shortens them
        real, imaginary = (planes[..., first : first + self._read] for first in (0, self._length))
        shared, i, q = (
            nn.functional.conv2d(plane, taps, stride=(1, HOP))
            for plane, taps in zip((real + imaginary, imaginary, real), self._taps, strict=True)
        )
        i, q = i + shared, q + shared
        # ONNX Runtime fuses both sums into this convolution, which takes a quarter of their time.
        return (nn.functional.conv2d(i * i, self._ones, self._floors, groups=_FILTERS) + q * q).sqrt()


class Compact(Network):
    """Convolutions are 2-D with a height of 1, which ONNX Runtime runs twice as fast as 1-D ones."""

    threads = 1  # its operations are too small to share

    def __init__(self, classes: int, frame_samples: int) -> None:
        positions = filtered = (frame_samples - _TAPS) // HOP + 1
        padding = 1 if frame_samples < 256 else 0
        layers: list[nn.Module] = [FilterBank(), nn.BatchNorm2d(_FILTERS)]
        for inputs, outputs in ((_FILTERS, 48), (48, 64)):
            convolution = nn.Conv2d(inputs, outputs, (1, 3), (1, 2), (0, padding), bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
            positions = (positions + 2 * padding - 3) // 2 + 1
        if (pool := positions // _POSITIONS) > 1:  # longer frames do not make a larger network
            layers.append(nn.AvgPool2d((1, pool)))
            positions //= pool
        layers += [nn.Flatten(), nn.Linear(64 * positions, _EMBEDDING)]
        super().__init__(nn.Sequential(*layers), nn.Sequential(nn.Linear(_EMBEDDING, classes)))
        # Without padding, the strides leave the filters' last few positions unread.
        self._positions_read = filtered if padding else 4 * positions * max(pool, 1) + 3
        self._frame_samples = frame_samples

    @torch.no_grad()
    def for_inference(self) -> Network:
        bank, norm, convolution, *rest = copy.deepcopy(self.extractor).children()
        assert isinstance(bank, FilterBank) and isinstance(convolution, nn.Conv2d)
        layers = [norm, convolution]
        if not any(convolution.padding):  # zeros at the edges would miss the BatchNorm's shift
            shift, at_one = norm.eval()(torch.arange(2.0).view(2, 1, 1, 1).expand(2, _FILTERS, 1, 1))
            convolution.bias = nn.Parameter((convolution.weight * shift).sum(dim=(1, 2, 3)))
            convolution.weight *= at_one - shift
            layers = [convolution]
        fixed = FixedFilterBank(bank, self._frame_samples, self._positions_read)
        return Network(nn.Sequential(fixed, *layers, *rest), self.classifier).eval()
