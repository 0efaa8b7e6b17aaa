"""Channels: a band-pass filter and decimator round each burst, which run only while the burst is on the air.

They work by overlap-save on the scan's spectra: weight the bins round the centre, fold them, and transform them back.
"""

from dataclasses import dataclass, field

import numpy as np
import pyfftw

from rffi.dsp.arrays import Floats, Frames, Samples
from rffi.dsp.compiled import kernel
from rffi.framing.detectors.energy import MIN_BINS
from rffi.framing.detectors.energy.scan.spectra import Spectra
from rffi.framing.history import History

_TAPS_PER_OUTPUT = 8
_KAISER_BETA = 6.0
_PROBE_STEP = 4
"""Outputs to each input sample that is kept with them as it came, since filters hide clipping."""
_LOT_SAMPLES = 1 << 12


@dataclass
class _Stretch:
    """A row for each spectrum from `first` to `stop`, in parts."""

    first: int
    stop: int
    parts: list[Frames] = field(default_factory=list)


class Channels:
    """Keeps what the open bursts of `history` need, at two to four times the model's rate, or else as it came.

    A channel is not mixed down: a signal stays at the alias of its frequency. Channels are known by their centres.
    Output n lies at input sample `lead` plus n times the decimation.
    """

    def __init__(self, history: History, bins: int, rate_hz: float, model_rate_hz: float) -> None:
        step = min(1 << max(int(rate_hz / model_rate_hz / 2).bit_length() - 1, 0), bins // MIN_BINS)
        self.decimation, self.rate_hz = step, rate_hz / step
        self.spectra = Spectra(history, bins, _TAPS_PER_OUTPUT * step if step > 1 else 0, _PROBE_STEP * step)
        self.lead, self.hop = self.spectra.overlap // 2, self.spectra.hop // step
        """The second counts the outputs of one spectrum."""
        self._history, self._spacing_hz, self._bin_hz = history, model_rate_hz / 4, rate_hz / bins
        self._kept: dict[float, _Stretch] = {}
        if step > 1:
            self._response = (_low_pass(step, bins) / bins).astype(np.float32)
            shape = max(_LOT_SAMPLES * step // bins, 1), bins // step
            memory = (pyfftw.zeros_aligned(shape, np.complex64, n=64) for _ in "io")
            self._inverse = pyfftw.FFTW(*memory, direction="FFTW_BACKWARD", flags=("FFTW_ESTIMATE",))

    def nearest_hz(self, frequency_hz: float) -> float:
        return round(frequency_hz / self._spacing_hz) * self._spacing_hz

    def read(self, centre_hz: float, first: int, count: int) -> tuple[Samples, Samples]:
        """`count` outputs from spectrum `first` on, and unfiltered samples spread evenly over the same time."""
        stop = first - count // -self.hop
        stretch = self._filled(self._key(centre_hz), first, stop)
        rows = stretch.parts[0] if len(stretch.parts) == 1 else np.concatenate(stretch.parts)
        rows = rows[first - stretch.first : stop - stretch.first]
        if self.decimation == 1:
            return (rows.ravel()[:count],) * 2
        folded, edge = self._inverse.input_array, _TAPS_PER_OUTPUT // 2
        (lot, size), valid = folded.shape, self._inverse.output_array[:, edge:-edge]
        outputs = np.empty((len(rows) + lot, self.hop), np.complex64)
        for row in range(0, len(rows), lot):
            folded[: len(rows) - row] = rows[row : row + lot, :size]
            self._inverse.execute()
            outputs[row : row + lot] = valid
        return outputs.ravel()[:count], rows[:, size:].ravel()[: count // _PROBE_STEP]

    def keep(self, needs: list[tuple[float, int]], stop: int) -> None:
        """Before the input moves on: hold each of these centres from that spectrum until `stop`, and nothing else."""
        firsts = {self._key(centre_hz): first for centre_hz, first in sorted(needs, key=lambda need: -need[1])}
        self._kept = {key: self._filled(key, first, stop) for key, first in firsts.items()}
        for key, stretch in self._kept.items():
            while len(stretch.parts) > 1 and stretch.first + len(stretch.parts[0]) <= firsts[key]:
                stretch.first += len(stretch.parts.pop(0))
        self.spectra.forget()

    def _key(self, centre_hz: float) -> float:
        return centre_hz if self.decimation > 1 else 0.0

    def _filled(self, centre_hz: float, first: int, stop: int) -> _Stretch:
        stretch = self._kept.get(centre_hz)
        if stretch is None or not stretch.first <= first <= stretch.stop:
            stretch = _Stretch(first, first)
        if stop > stretch.stop:
            stretch.parts.append(self._rows(centre_hz, stretch.stop, stop))
            stretch.stop = stop
        return stretch

    def _rows(self, centre_hz: float, first: int, stop: int) -> Frames:
        """Each holds folded bins and then probes. Without decimation, it holds the samples themselves."""
        if self.decimation == 1:
            return self._history.span(first * self.hop, stop * self.hop).reshape(-1, self.hop)
        spectra, probes = self.spectra.kept(first, stop)
        rows = np.zeros((stop - first, len(self._response) // 4 + probes.shape[1]), np.complex64)
        centre, out = round(centre_hz / self._bin_hz), rows[len(rows) - len(spectra) :].view(np.float32)
        _fold(spectra.view(np.float32), probes.view(np.float32), 2 * centre, self._response, out)
        return rows


def _low_pass(step: int, bins: int) -> Floats:
    """The response from minus to plus the output rate, for I and for Q of each bin. Further out it is 70 dB down."""
    length, size = _TAPS_PER_OUTPUT * step, bins // step
    taps = np.sinc((np.arange(length + 1) - length // 2) / step) * np.kaiser(length + 1, _KAISER_BETA)
    response = np.fft.fft(np.roll(np.pad(taps / taps.sum(), (0, bins - len(taps))), -length // 2)).real
    return response[np.arange(-size, size)].repeat(2)


@kernel
def _fold(spectra: Floats, probes: Floats, centre: int, response: Floats, out: Floats) -> None:
    """Add the weighted bins round `centre` to their aliases in `out`, and copy the probes. All count I and Q values."""
    size = len(response) // 2
    for row in range(len(spectra)):
        place = 0
        while place < len(response):  # in pieces that do not wrap round
            first = (centre - size + place) & (spectra.shape[1] - 1)
            source, weights, target = spectra[row, first:], response[place:], out[row, first & (size - 1) : size]
            count = min(len(target), len(weights))
            for k in range(count):
                target[k] += weights[k] * source[k]
            place += count
        target = out[row, size:]
        for k in range(len(target)):
            target[k] = probes[row, k]
