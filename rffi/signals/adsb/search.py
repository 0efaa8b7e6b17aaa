"""Finding Mode S frames in an envelope. A chip lasts `step` samples.

At 2 MS/s a pulse that falls between two samples is shared by them, so each bit leaks into the next. Bits are
therefore read by a Viterbi search over the two states that the bit before can have.
"""

import math
from functools import lru_cache

import numpy as np

from rffi.dsp.arrays import Floats, Indices, Mask, Records
from rffi.dsp.compiled import inner, kernel
from rffi.dsp.mode_s import GENERATOR, LONG_BITS, PREAMBLE_CHIPS, PULSES, SHORT_BITS

FRAME = np.dtype([("start", "f8"), ("bits", "i8"), ("level", "f8"), ("octets", "u1", LONG_BITS // 8)])

SEEN_CHIPS = PREAMBLE_CHIPS - 1
"""Those that the first bit cannot leak into."""
PHASES = 8
_OVER_QUIET = 1.4
_MIN_MATCH, _CLEAR_MATCH = 0.6, 0.85
"""The correlation of a preamble with the ideal one. Noise often reaches the first, so that takes louder bits too."""
_LOUDER = 1.25
NOISE_CHIPS = 512
"""Before a frame, in which to find its noise."""
_MIN_FIT = 0.4
"""The share of a frame's variance that its bits explain. With the best bits for it, noise reaches about 0.3."""
_TIMINGS = (0.0, 0.15, -0.15, 0.3, -0.3)
"""Chips by which the preamble alone may misplace the bits."""
_INTERROGATORS = 80
"""An all-call reply adds the code of the radar that asked to its CRC."""
_FORMAT_BITS, _FORMAT_SEARCH = 5, 8


@lru_cache(8)
def _templates(step: float) -> Floats:
    """[phases, samples]: the preamble as it starts at each of `PHASES` times after a sample, of mean 0 and norm 1."""
    times = np.arange(int(SEEN_CHIPS * step)) - np.arange(PHASES)[:, None] / PHASES
    shapes = sum(np.vectorize(_pulse)(times - chip * step, step) for chip in PULSES)
    shapes = shapes - np.mean(shapes, axis=1, keepdims=True)
    return (shapes / np.linalg.norm(shapes, axis=1, keepdims=True)).astype(np.float32)


def search(envelope: Floats, first: int, stop: int, step: float) -> tuple[Records, int]:
    """The frames that start from `first` to `stop`, and where to go on."""
    likely, frames = np.empty(max(stop - first, 0), bool), np.zeros(len(envelope) // (2 * SHORT_BITS) + 1, FRAME)
    _screen(envelope[first:], step, likely)
    places, paths = first + np.flatnonzero(likely), np.empty((LONG_BITS, 2), np.uint8)
    count, free = _read_all(envelope, places, step, _templates(step), np.empty((len(places), 2)), paths, frames)
    return frames[:count], max(free, stop)


@kernel
def _read_all(
    envelope: Floats, places: Indices, step: float, shapes: Floats, matches: Floats, paths: np.ndarray, out: Records
) -> tuple[int, int]:
    """Fill `out` with the frames at `places`. Returns their number, and where the last has ended."""
    for k in range(len(places)):  # apart from the branches below, which would each wait for one match
        matches[k, 0], matches[k, 1] = _best_match(envelope[places[k] - 1 :], 1, shapes)
    count = free = 0
    for k in range(len(places)):
        n, match, start = places[k], matches[k, 0], matches[k, 1]  # from n - 1, so that no chunk changes its rounding
        is_likely = match > _CLEAR_MATCH or (match > _MIN_MATCH and _is_louder(envelope, n, step))
        if is_likely and n >= free and _read(envelope[n - 1 :], start, step, paths, out[count]):
            for sample in (0, 2):
                other = _best_match(envelope[n - 1 :], sample, shapes)
                match, start = other if other[0] > match else (match, start)
            out[count]["start"] = n - 1 + start
            count, free = count + 1, n + 1 + int((PREAMBLE_CHIPS + 2 * out[count]["bits"] - 2) * step)
    return count, free


@kernel
def fill_envelope(values: Floats, decimation: int, out: Floats) -> None:
    """The mean size of each `decimation` samples, whose I and Q are `values`."""
    for n in range(len(out)):
        out[n] = 0
    for phase in range(decimation):
        own = values[2 * phase :]
        for n in range(len(out)):
            k = 2 * n if decimation == 1 else 2 * n * decimation  # a fixed stride can be vectorised
            out[n] += np.sqrt(own[k] * own[k] + own[k + 1] * own[k + 1]) * np.float32(1 / decimation)


@kernel
def _screen(envelope: Floats, step: float, out: Mask) -> None:
    """Mark each sample after which all four pulses of a preamble stand out of its gaps."""
    a, b = envelope[int(0.5 * step + 0.5) :], envelope[int(2.5 * step + 0.5) :]
    c, d = envelope[int(7.5 * step + 0.5) :], envelope[int(9.5 * step + 0.5) :]
    w, x = envelope[int(4.5 * step + 0.5) :], envelope[int(5.5 * step + 0.5) :]
    y, z = envelope[int(12 * step + 0.5) :], envelope[int(13.5 * step + 0.5) :]
    for n in range(len(out)):
        least = np.float32(_OVER_QUIET / 2) * (w[n] + x[n] + y[n] + z[n])
        out[n] = min(min(a[n] + a[n + 1], b[n] + b[n + 1]), min(c[n] + c[n + 1], d[n] + d[n + 1])) > least


@inner
def _is_louder(envelope: Floats, n: int, step: float) -> bool:
    """Whether the bits after a preamble at `n` stand out of the noise, just before it or well before it."""
    count = int(2 * SHORT_BITS * step)
    bits, near = envelope[n + int(PREAMBLE_CHIPS * step) :], envelope[n - count :]
    far, sums = envelope[n - int(NOISE_CHIPS * step) :], (np.float32(0), np.float32(0), np.float32(0))
    for k in range(count):
        sums = sums[0] + bits[k], sums[1] + near[k], sums[2] + far[k]
    return bool(sums[0] > _LOUDER * min(sums[1], sums[2]))


@inner
def _pulse(time: float, step: float) -> float:
    """The height, `time` samples after its start, of a pulse of one chip. A sample averages over its own period."""
    return min(max((step + 1) / 2 - abs(time - step / 2), 0.0), 1.0)


@inner
def _best_match(envelope: Floats, n: int, shapes: Floats) -> tuple[float, float]:
    """The best correlation with a preamble that starts in sample `n`, and that start."""
    near, total, squares = envelope[n : n + shapes.shape[1]], 0.0, 0.0
    for value in near:
        total, squares = total + value, squares + value * value
    best, start = 0.0, float(n)
    for phase in range(PHASES):
        product = np.float32(0)
        for k in range(len(near)):
            product += near[k] * shapes[phase, k]
        if product > best:
            best, start = float(product), n + phase / PHASES
    return best / math.sqrt(max(squares - total * total / len(near), 1e-6 * squares)), start


@inner
def _read(envelope: Floats, start: float, step: float, paths: np.ndarray, frame: Records) -> bool:
    """Whether a frame with a right CRC starts about at `start`. If so, `frame` holds it."""
    floor, level, weight = 0.0, 0.0, 0.0
    quiet = envelope[int(start + 11 * step) : int(start + SEEN_CHIPS * step)]
    for value in quiet:
        floor += value / len(quiet)
    for chip in PULSES:
        for n in range(int(start + chip * step), int(start + (chip + 1) * step) + 2):
            height = _pulse(n - start - chip * step, step)
            level, weight = level + height * envelope[n], weight + height * height
    level /= weight
    octets = frame["octets"]
    for timing in _TIMINGS:
        body = start + (PREAMBLE_CHIPS + timing) * step
        _demodulate(envelope, body, step, level, floor, _FORMAT_SEARCH, paths, octets)
        downlink_format = octets[0] >> (8 - _FORMAT_BITS)
        if downlink_format == 11 or downlink_format == 17 or downlink_format == 18:
            bits = SHORT_BITS if downlink_format == 11 else LONG_BITS
            fit = _demodulate(envelope, body, step, level, floor, bits, paths, octets)
            if fit > _MIN_FIT and octets[0] >> (8 - _FORMAT_BITS) == downlink_format and _is_right(octets, bits):
                frame["bits"], frame["level"] = bits, level
                return True
    return False


@inner
def _demodulate(
    envelope: Floats,
    body: float,
    step: float,
    level: float,
    floor: float,
    bits: int,
    paths: np.ndarray,
    out: np.ndarray,
) -> float:
    """Put the likeliest `bits` into the octets `out`, and return the share of the variance that they explain."""
    after_0, after_1 = 1e30, 0.0  # the errors of the best paths. The preamble ends in silence, as a 1 does
    first = n = math.ceil(body - 0.5)
    total, squares, swing = 0.0, 0.0, level - floor
    for bit in range(bits):
        e00, e01, e10, e11 = after_0, after_0, after_1, after_1
        while n < body - 0.5 + 2 * (bit + 1) * step:
            time, value = n - body - 2 * bit * step, envelope[n] - floor
            leak = swing * _pulse(time + step, step)
            early, late = swing * _pulse(time, step), swing * _pulse(time - step, step)
            e00, e01 = e00 + (value - leak - late) ** 2, e01 + (value - leak - early) ** 2
            e10, e11 = e10 + (value - late) ** 2, e11 + (value - early) ** 2
            total, squares, n = total + value, squares + value * value, n + 1
        paths[bit, 0], paths[bit, 1] = e10 < e00, e11 < e01
        after_0, after_1 = min(e00, e10), min(e01, e11)
    state = int(after_1 < after_0)
    for k in range(len(out)):
        out[k] = 0
    for bit in range(bits - 1, -1, -1):
        out[bit // 8] |= state << (7 - bit % 8)
        state = paths[bit, state]
    return 1 - min(after_0, after_1) / (squares - total * total / (n - first))


@inner
def _is_right(octets: np.ndarray, bits: int) -> bool:
    remainder = 0
    for bit in range(bits):
        remainder = remainder << 1 | octets[bit // 8] >> (7 - bit % 8) & 1
        if remainder >> 24:
            remainder ^= GENERATOR
    return remainder == 0 or (bits == SHORT_BITS and remainder < _INTERROGATORS)
