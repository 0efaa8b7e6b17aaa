"""The network of the transfer paper: convolutions, an LSTM and two dense layers."""

import torch
from torch import Tensor, nn

from rffi.errors import RffiError
from rffi_adaptation.networks.base import Network

_FILTERS, _TAPS = 50, 7
_DENSE = 256
_MAX_WEIGHTS = 10**8


class Recurrent(nn.Module):
    """Three convolutions, of which the first and the third feed an LSTM. All of its steps are kept."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.first = _convolution(2)
        self.rest = nn.Sequential(_convolution(_FILTERS), _convolution(_FILTERS))
        self.lstm = nn.LSTM(2 * _FILTERS, units)
        self.finish = nn.Sequential(nn.ReLU(), nn.BatchNorm1d(units), nn.Flatten())

    def forward(self, frames: Tensor) -> Tensor:
        """[count, 2, length] to [count, units * length]."""
        first = self.first(frames.unsqueeze(2))
        # cuDNN gives an LSTM's gradients only in training mode. Without dropout, the mode changes nothing else.
        self.lstm.train(torch.is_grad_enabled())
        steps, _ = self.lstm(torch.cat([first, self.rest(first)], dim=1).flatten(2).permute(2, 0, 1))
        return self.finish(steps.permute(1, 2, 0))


def cldnn(classes: int, frame_samples: int) -> Network:
    """The LSTM has one unit for each class."""
    if classes * frame_samples * _DENSE > _MAX_WEIGHTS:
        raise RffiError(
            f"cldnn: {classes} labels and frames of {frame_samples} samples need over {_MAX_WEIGHTS:,} weights. "
            "Use a profile with shorter frames, or another --net."
        )
    dense = nn.Linear(classes * frame_samples, _DENSE), nn.ReLU(), nn.BatchNorm1d(_DENSE)
    return Network(Recurrent(classes), nn.Sequential(*dense, nn.Linear(_DENSE, classes)))


def _convolution(inputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, _FILTERS, (1, _TAPS), padding=(0, _TAPS // 2))
    return nn.Sequential(convolution, nn.ReLU(), nn.BatchNorm2d(_FILTERS))
