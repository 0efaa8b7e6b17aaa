"""Fitting the parts of a `Correction` other than its frequency."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from rffi.dsp.arrays import Floats, mean_power
from rffi.framing.bursts import Cuts, burst_mean
from rffi.models.correction import Correction, to_pair

_TAPS = 7
_PROBE = 0.01
_ITERATIONS = 4
_TAP_SIGMAS = np.geomspace(0.003, 0.3, 5)
_WORTHWHILE = 0.85
"""A filter must bring an emitter that it was not fitted to this much closer."""


def fit_mixer(raw: Cuts) -> Correction:
    """The receiver's DC and image. At random phases, nothing else is left in the bursts' mean and mean square."""
    weights = 1 / burst_mean(raw.bursts, mean_power(raw.samples))
    dc = _significant(burst_mean(raw.bursts, raw.samples.mean(axis=1)), weights)
    centred = raw.samples - np.complex64(dc)
    image = _significant(burst_mean(raw.bursts, np.square(centred).mean(axis=1) / mean_power(centred)) / 2)
    return Correction(dc=to_pair(dc), image=to_pair(image))


def _significant(values: np.ndarray, weights: Floats | None = None) -> complex:
    """The mean of `values`, or 0 unless it stands three standard errors clear of that."""
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = complex((shares * values).sum())
    return mean if len(values) >= 30 and abs(mean) > 3 * np.linalg.norm(shares * (values - mean)) else 0j


def fit_filter(start: Correction, centres: Callable[[Correction], Floats], targets: Floats, noise: float) -> Correction:
    """`start` with the filter that brings `centres` closest to `targets`, both [emitters, size], if one helps.

    This is Gauss-Newton on finite differences, so it works through any conditioning and any network.
    A filter could just as well mimic the channel of the few emitters that are heard. So its size is
    limited by how well it carries over to each of them when fitted to the others. `noise` is the squared
    distance that is not worth removing.
    """
    if len(targets) < 2:
        return start
    values, correction = np.zeros(2 * (_TAPS - 1)), start
    residuals = targets - centres(start)
    unfiltered = best = _size(residuals, noise)
    for _ in range(_ITERATIONS):
        probes = [targets - centres(_with_taps(start, values + _PROBE * unit)) for unit in np.eye(len(values))]
        slopes = (residuals[..., None] - np.stack(probes, axis=2)) / _PROBE  # [emitters, size, values]
        wanted = residuals + slopes @ values
        weights = 8 / (np.square(residuals).sum(axis=1) + noise)
        grams = np.einsum("e,eij,eik->ejk", weights, slopes, slopes)
        pulls = np.einsum("e,eij,ei->ej", weights, slopes, wanted)
        trials = []
        for sigma in _TAP_SIGMAS:
            gram = grams.sum(axis=0) + np.eye(len(values)) / sigma**2
            without_each = np.linalg.solve(gram - grams, (pulls.sum(axis=0) - pulls)[..., None])
            trials.append(
                (_size(wanted - (slopes @ without_each)[..., 0], noise), np.linalg.solve(gram, pulls.sum(axis=0)))
            )
        carried_over, values = min(trials, key=lambda trial: trial[0])
        residuals = targets - centres(_with_taps(start, values))
        if carried_over > _WORTHWHILE * unfiltered or _size(residuals, noise) > 0.97 * best:
            break
        correction, best = _with_taps(start, values), _size(residuals, noise)
    return correction


def _size(residuals: Floats, noise: float) -> float:
    return float(np.exp(np.log(np.square(residuals).sum(axis=1) + noise).mean()))


def _with_taps(correction: Correction, values: Floats) -> Correction:
    taps = np.insert(values[0::2] + 1j * values[1::2], _TAPS // 2, 1)
    return replace(correction, taps=tuple(map(to_pair, taps)))
