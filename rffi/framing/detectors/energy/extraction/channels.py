"""Channels: a band-pass filter and decimator round each burst, which run only while the burst is on the air."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from rffi.dsp.arrays import Floats, Samples, phasors
from rffi.dsp.compiled import kernel
from rffi.framing.history import History

_TAPS_PER_OUTPUT = 8
_KAISER_BETA = 6.0
_GROUP = 4
"""Outputs that are worked out together. One input sample is kept with them as it came, since filters hide clipping."""


@dataclass
class _Stretch:
    """Outputs from `first` to `stop`. Output n lies at input sample n times the decimation."""

    first: int
    stop: int
    outputs: list[Samples] = field(default_factory=list)
    probes: list[Samples] = field(default_factory=list)


class Channels:
    """Keeps what the open bursts of `history` need, at two to four times the model's rate, or else as it came.

    A channel is not mixed down: a signal stays at the alias of its frequency. Channels are known by their centres.
    """

    def __init__(self, history: History, rate_hz: float, model_rate_hz: float) -> None:
        self.decimation = max(int(rate_hz / model_rate_hz / 2), 1)
        self.rate_hz = rate_hz / self.decimation
        self.reach = (_TAPS_PER_OUTPUT // 2 + _GROUP) * self.decimation
        """How far to each side of an output the input is read."""
        self._history, self._spacing_hz = history, model_rate_hz / 4
        self._kept: dict[float, _Stretch] = {}

    def nearest_hz(self, frequency_hz: float) -> float:
        return round(frequency_hz / self._spacing_hz) * self._spacing_hz

    def read(self, centre_hz: float, first: int, stop: int) -> tuple[Samples, Samples]:
        """The outputs from `first` to `stop`, and unfiltered samples that are spread evenly over the same time."""
        stretch = self._filled(centre_hz, first, stop)
        outputs = _joined(stretch.outputs)[first - stretch.first : stop - stretch.first]
        if self.decimation == 1:
            return outputs, outputs
        skipped, count = first // _GROUP - stretch.first // _GROUP, math.ceil(len(outputs) / _GROUP) - 1
        return outputs, _joined(stretch.probes)[skipped : skipped + count]

    def keep(self, needs: list[tuple[float, int]], stop: int) -> None:
        """Before the history moves on: hold each of these centres from that output until `stop`, and nothing else."""
        firsts = {self._key(centre_hz): first for centre_hz, first in sorted(needs, key=lambda need: -need[1])}
        self._kept = {key: self._filled(key, first, stop) for key, first in firsts.items()}
        for key, stretch in self._kept.items():
            while len(stretch.outputs) > 1 and stretch.first + len(stretch.outputs[0]) <= firsts[key]:
                stretch.first += len(stretch.outputs.pop(0))
                del stretch.probes[:1]

    def _key(self, centre_hz: float) -> float:
        return centre_hz if self.decimation > 1 else 0.0

    def _filled(self, centre_hz: float, first: int, stop: int) -> _Stretch:
        key = self._key(centre_hz)
        stretch = self._kept.get(key)
        if stretch is None or not stretch.first <= first <= stretch.stop:
            stretch = _Stretch(first, first)
        if stop > stretch.stop:
            self._extend(stretch, key, stop)
        return stretch

    def _extend(self, stretch: _Stretch, centre_hz: float, stop: int) -> None:
        step, first = self.decimation, stretch.stop
        stretch.stop = stop
        if step == 1:
            stretch.outputs.append(self._history.span(first, stop))
            return
        # Whole groups, fixed to the stream, so that each output is rounded alike however the stream is chunked.
        lead, low, high = _TAPS_PER_OUTPUT // 2 * step, first // _GROUP * _GROUP, math.ceil(stop / _GROUP) * _GROUP
        samples, outputs = self._history.view(low * step - lead, high * step + lead), np.empty(high - low, np.complex64)
        _decimate(samples.view(np.float32), _band_pass(step, centre_hz / self.rate_hz), 2 * step, outputs)
        stretch.outputs.append(outputs[first - low : stop - low])
        stretch.probes.append(samples[lead :: _GROUP * step][: (stop - low) // _GROUP].copy())


def _joined(parts: list[Samples]) -> Samples:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@lru_cache(256)
def _band_pass(step: int, turns_per_output: float) -> Floats:
    """[2, 2·taps]: the weights of interleaved I and Q that give an output's real and its imaginary part."""
    length = _TAPS_PER_OUTPUT * step
    low_pass = np.sinc((np.arange(length) - length // 2) / step) * np.kaiser(length + 1, _KAISER_BETA)[:-1]
    mixer = phasors(-turns_per_output / step, length)
    taps = (low_pass / low_pass.sum() * mixer / mixer[length // 2]).astype(np.complex64)
    return np.stack([taps.conj(), 1j * taps.conj()]).astype(np.complex64).view(np.float32)


@kernel
def _decimate(values: Floats, taps: Floats, step: int, out: Samples) -> None:
    """A group at a time, since each sum has to wait for its last term."""
    i, q = taps[0], taps[1]
    for n in range(0, len(out), _GROUP):
        a, b, c, d = values[n * step :], values[(n + 1) * step :], values[(n + 2) * step :], values[(n + 3) * step :]
        ar = ai = br = bi = cr = ci = dr = di = np.float32(0)
        for k in range(len(i)):
            ar, ai, br, bi = ar + a[k] * i[k], ai + a[k] * q[k], br + b[k] * i[k], bi + b[k] * q[k]
            cr, ci, dr, di = cr + c[k] * i[k], ci + c[k] * q[k], dr + d[k] * i[k], di + d[k] * q[k]
        out[n], out[n + 1], out[n + 2], out[n + 3] = complex(ar, ai), complex(br, bi), complex(cr, ci), complex(dr, di)
