"""Confirming an 802.11 preamble, finding its first sample and measuring it."""

from functools import lru_cache

import numpy as np
from scipy import fft

from rffi.dsp import ofdm
from rffi.dsp.arrays import Frames, Records, Samples, phasors
from rffi.dsp.compiled import inner, kernel
from rffi.framing.detectors.preamble.products import correlation, power, size

PACKET = np.dtype(
    [
        ("found", "i8"),  # the first sample of its candidate
        ("start", "i8"),
        ("end", "i8"),
        ("power", "f8"),
        ("snr", "f8"),
        ("offset_hz", "f8"),
        ("crowded", "?"),
    ]
)

_TEMPLATE_STEP_HZ = 20e3
_MIN_MATCH = 0.12
"""The share of the long symbols' power that the strongest path must explain. Noise reaches about 0.05."""

_LAYOUT = np.dtype(
    [
        ("rate_hz", "f8"),
        ("centre_hz", "f8"),
        # In samples: the two kinds of symbol, the whole preamble, and where it may start.
        *[(name, "i8") for name in ("short", "long", "length", "before", "after")],
    ]
)


class Aligner:
    """Searches round a stretch of short symbols for the long symbols that must follow them."""

    def __init__(self, rate_hz: float, centre_hz: float, most_candidates: int) -> None:
        self.short, long = round(ofdm.SHORT_PERIOD_S * rate_hz), round(ofdm.LONG_PERIOD_S * rate_hz)
        self.length = ofdm.preamble_samples(rate_hz)
        self.before, self.after = 8 * self.short, 3 * self.short
        """How far before and after a candidate its preamble may start."""
        width = fft.next_fast_len(self.before + self.after + self.length // 2 + 1)
        self.reach = max(self.length // 2 - self.before + width, self.after + self.length)
        """How far past a candidate the search reads."""
        self._layout = np.array([(rate_hz, centre_hz, self.short, long, self.length, self.before, self.after)], _LAYOUT)
        self._templates = _templates(rate_hz, centre_hz, width)
        self._windows = np.empty((most_candidates, width), np.complex64)
        self._packets = np.zeros(most_candidates, PACKET)

    def __call__(self, samples: Samples, origin: int, candidates: Records) -> Records:
        """The packets among `candidates`, valid until the next call. `samples` begin at `origin`."""
        windows = self._windows[: len(candidates)]
        _cut_windows(samples, origin, candidates, self._layout, windows)
        spectra = fft.fft(windows, overwrite_x=True)
        _filter(spectra, candidates, self._layout, self._templates)
        matches = fft.ifft(spectra, overwrite_x=True)
        return self._packets[: _confirm(samples, origin, candidates, matches, self._layout, self._packets)]


@lru_cache(8)
def _templates(rate_hz: float, centre_hz: float, width: int) -> Frames:
    """Matched filters for the long symbols, one per carrier offset. Picking one beats turning each candidate."""
    ideal = ofdm.preamble(rate_hz)
    long = ideal[len(ideal) // 2 :]
    steps = round(0.5 / ofdm.SHORT_PERIOD_S / _TEMPLATE_STEP_HZ)
    offsets_hz = centre_hz + _TEMPLATE_STEP_HZ * np.arange(-steps, steps + 1)
    return (fft.fft(long * phasors(offsets_hz / rate_hz, len(long)), width).conj() / len(long)).astype(np.complex64)


@kernel
def _cut_windows(samples: Samples, origin: int, candidates: Records, layouts: Records, out: Frames) -> None:
    """From the earliest place of each candidate's long symbols on."""
    for row in range(len(candidates)):
        window = samples[candidates[row].at - origin - layouts[0].before + layouts[0].length // 2 :]
        for k in range(out.shape[1]):
            out[row, k] = window[k]


@kernel
def _filter(spectra: Frames, candidates: Records, layouts: Records, templates: Frames) -> None:
    layout, middle = layouts[0], len(templates) // 2
    for row in range(len(candidates)):
        coarse_hz = _residual_hz(candidates[row].repeat, layout.short, layout.centre_hz, layout.rate_hz)
        template = templates[min(max(middle + round(coarse_hz / _TEMPLATE_STEP_HZ), 0), 2 * middle)]
        for k in range(len(template)):
            spectra[row, k] *= template[k]


@kernel
def _confirm(
    samples: Samples, origin: int, candidates: Records, matches: Frames, layouts: Records, out: Records
) -> int:
    layout, count = layouts[0], 0
    for row in range(len(candidates)):
        lag, match = _peak(matches[row, : layout.before + layout.after + 1])
        packet, start = out[count], candidates[row].at - layout.before + lag
        preamble, field = samples[start - origin :], layout.length // 2
        # The first symbols of each field are spoilt by the gain control and by echoes of what came before.
        shorts, longs = preamble[2 * layout.short : field], preamble[field + layout.short : layout.length - 2]
        short, long = correlation(shorts, layout.long), correlation(longs, layout.long)
        coarse_hz = _residual_hz(correlation(shorts, layout.short), layout.short, layout.centre_hz, layout.rate_hz)
        fine_hz = _residual_hz(short + long, layout.long, layout.centre_hz + coarse_hz, layout.rate_hz)
        # What does not repeat from one long symbol to the next is noise.
        paired = (power(longs[: len(longs) - layout.long]) + power(longs[layout.long :])) / 2
        packet.found, packet.start, packet.offset_hz = candidates[row].at, start, coarse_hz + fine_hz
        packet.power, packet.snr = power(longs), size(long) / max(paired - size(long), 1e-6 * paired)
        if match > _MIN_MATCH * packet.power and size(short) > 0.4 * power(shorts) and packet.snr > 1:
            count += 1
    return count


@inner
def _peak(values: Samples) -> tuple[int, float]:
    """The place and the power of the strongest."""
    place, most = 0, np.float32(0)
    for k in range(len(values)):
        level = values[k].real * values[k].real + values[k].imag * values[k].imag
        if level > most:
            place, most = k, level
    return place, float(most)


@inner
def _residual_hz(repeat: complex, lag: int, expected_hz: float, rate_hz: float) -> float:
    """How far from `expected_hz` the frequency lies that turns the phase of `repeat` in `lag` samples."""
    turns = np.arctan2(repeat.imag, repeat.real) / (2 * np.pi) - expected_hz * lag / rate_hz
    return float((turns - np.rint(turns)) * rate_hz / lag)
