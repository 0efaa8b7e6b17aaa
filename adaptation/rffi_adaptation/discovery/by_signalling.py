"""Grouping bursts that were measured whole, by their carrier, signalling and start-up."""

import numpy as np
from sklearn.cluster import HDBSCAN

from rffi.dsp.arrays import Floats, Indices, Records
from rffi.dsp.tuning import Tuning
from rffi.models.likeness import DIFFERENT, carrier_sigmas_hz, keying_misfits

_MOST_COMPARED = 2500
"""Bursts that are compared with each other. The rest join the group of the nearest of them."""
_SAME = 1.0
"""Groups that lie closer than this are one, however steady each is. From here to `DIFFERENT`, a gap in density parts
them."""
_FAR = 1e3


def group(bursts: Records, tuning: Tuning, min_bursts: int, rng: np.random.Generator) -> Indices:
    """A group's number for each burst, or -1."""
    sample = bursts[np.sort(rng.permutation(len(bursts))[:_MOST_COMPARED])]
    sigmas_hz = carrier_sigmas_hz(sample, tuning)
    distances = _distances(sample, sample, sigmas_hz)
    numbers = _dense_groups((distances + distances.T) / 2, min_bursts)
    if len(sample) == len(bursts) or numbers.max() < 0:
        return np.resize(numbers, len(bursts))
    known, found = numbers >= 0, []
    for part in np.array_split(bursts, len(bursts) // _MOST_COMPARED):
        distances = _distances(part, sample[known], sigmas_hz[known])
        found.append(np.where(distances.min(axis=1) < DIFFERENT, numbers[known][distances.argmin(axis=1)], -1))
    return np.concatenate(found)


def _distances(bursts: Records, others: Records, sigmas_hz: Floats) -> Floats:
    carrier = np.square((bursts["offset_hz"][:, None] - others["offset_hz"]) / sigmas_hz)
    return np.sqrt(keying_misfits(bursts, others) + carrier)


def _dense_groups(distances: Floats, min_bursts: int) -> Indices:
    # HDBSCAN never returns all points as one group, so they get the company of a made-up one that lies far away.
    count = len(distances)
    bounded = np.where(distances < DIFFERENT, np.maximum(distances, _SAME), _FAR)
    padded = np.pad(bounded, (0, min_bursts), constant_values=_FAR)
    padded[count:, count:] = _SAME
    np.fill_diagonal(padded, 0)
    lonely = np.sort(padded[:count], axis=1)[:, 1] == _FAR
    clustering = HDBSCAN(min_bursts, min(min_bursts, 3), metric="precomputed", copy=False)
    return np.where(lonely, -1, clustering.fit_predict(padded)[:count])
