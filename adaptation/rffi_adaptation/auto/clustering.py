"""Sorting bursts into groups that each look like one transmitter, without asking which.

Everything after this counts groups, not bursts. So a flood from one emitter weighs no more than a
trickle from another, and a stranger stays apart instead of polluting its nearest neighbour.
"""

import math
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from rffi.dsp.arrays import Floats, Indices, Records
from rffi.models.fitting import members
from rffi.models.modes import modes_of_each, plain_misfits
from rffi.models.statistics import DIRECTIONS, Statistics

MIN_BURSTS = 4
NO_GROUP = -1

_APART = 4.0
"""Standard deviations between two groups, along the line that joins them. The halves of one Gaussian have 2.7."""
_BARELY_APART = 3.0
"""Enough, for two large halves that the model also tells apart."""
_CLEAR = 1.0
_MOST_LINKED = 3000
_MOST_SEEDS = 300
_SAME_SENDER = 16.0
"""The misfit between two bursts of one transmitter."""
_STEADIER = 0.35
"""Over the hours of a buffer, signalling varies this much less than a model allows for."""


def find_groups(whitened: Floats, bursts: Records, statistics: Statistics) -> Indices:
    """Each burst's group, or `NO_GROUP` if it lies between two or in one too small."""
    if statistics.modes is None:
        return _group(whitened, bursts["offset_hz"], statistics)
    # Signalling and carrier are far steadier than the embedding of a narrow signal, so they alone decide.
    groups, features, offsets_hz = np.full(len(bursts), NO_GROUP), bursts["features"], bursts["offset_hz"]
    seeds = np.arange(0, len(bursts), math.ceil(len(bursts) / _MOST_SEEDS))
    modes = modes_of_each(features[seeds])
    misfits = plain_misfits(features, modes * [1, _STEADIER])[0] + plain_misfits(features, modes)[1]
    misfits += np.square((offsets_hz[:, None] - offsets_hz[seeds]) / statistics.drift_hz) / 2
    near, count = misfits < _SAME_SENDER, 0
    while (support := near.sum(axis=0)).max() >= MIN_BURSTS:  # the densest place first, and none on its fringe
        seed = support.argmax()
        groups[near[:, seed]], count = count, count + 1
        near[groups != NO_GROUP] = near[:, misfits[seeds, seed] < 1.25 * _SAME_SENDER] = False
    return groups


def _group(whitened: Floats, offsets_hz: Floats, statistics: Statistics) -> Indices:
    """By embedding and carrier. It cuts too finely first, then joins what no valley separates."""
    variance = float(np.median(statistics.spreads)) / DIRECTIONS
    features = np.column_stack([whitened, offsets_hz * np.sqrt(variance) / statistics.drift_hz])
    sample = features[:: 1 + (len(features) - 1) // _MOST_LINKED]
    count = min(max(len(sample) // 3, 1), 3 * len(statistics.means) + 16)
    pieces = [sample[rows] for rows in members(fcluster(ward(sample), count, "maxclust") - 1)]
    pieces = [part for piece in _join(pieces, variance) for part in _part(piece, statistics.means)]

    spreads = np.array([max(piece.var(axis=0).sum(), variance * DIRECTIONS) for piece in pieces])
    scaled = squared_distances(features, np.array([piece.mean(axis=0) for piece in pieces])) / spreads
    costs = np.column_stack([(scaled + np.log(spreads)) * DIRECTIONS / 2, np.full(len(whitened), np.inf)])
    groups, clear = costs.argmin(axis=1), np.diff(np.sort(costs, axis=1)[:, :2])[:, 0] > _CLEAR
    large = np.bincount(groups[clear], minlength=len(pieces)) >= MIN_BURSTS
    return np.where(large[groups] & clear, (np.cumsum(large) - 1)[groups], NO_GROUP)


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """[rows, others]."""
    squared = np.square(rows).sum(axis=1)[:, None] - 2 * rows @ others.T + np.square(others).sum(axis=1)
    return np.maximum(squared, 1e-12)


def _part(piece: Floats, means: Floats) -> list[Floats]:
    """Undo the joining of emitters that overlap, as similar ones do when they are weak."""
    names = squared_distances(piece[:, :-1], means).argmin(axis=1)
    common = np.flatnonzero(np.bincount(names) >= max(5 * MIN_BURSTS, len(piece) / 20))
    for one, other in combinations(common, 2):
        line = means[one] - means[other]
        along = piece[:, :-1] @ line
        side = along > (along[names == one].mean() + along[names == other].mean()) / 2
        for _ in range(10):
            side = along > (along[side].mean() + along[~side].mean()) / 2
        apart = (along[side].mean() - along[~side].mean()) / np.sqrt((along[side].var() + along[~side].var()) / 2)
        if apart > _BARELY_APART + 3 / np.sqrt(min(side.sum(), (~side).sum())):
            return _part(piece[side], means) + _part(piece[~side], means)
    return [piece]


def _join(pieces: list[Floats], least_variance: float) -> list[Floats]:
    means = np.array([piece.mean(axis=0) for piece in pieces])
    covariances = np.array([np.cov(piece.T, ddof=0) for piece in pieces])
    alive = np.ones(len(pieces), bool)

    def separations(index: int) -> Floats:
        lines = means - means[index]
        squared = np.square(lines).sum(axis=1) + 1e-12
        along = np.einsum("ij,ijk,ik->i", lines, covariances + covariances[index], lines) / (2 * squared)
        apart = np.sqrt(squared / np.maximum(along, least_variance))
        return np.where(alive & (np.arange(len(pieces)) != index), apart, np.inf)

    table = np.array([separations(index) for index in range(len(pieces))])
    while table.min() < _APART:
        kept, gone = divmod(int(table.argmin()), len(pieces))
        pieces[kept], alive[gone] = np.concatenate([pieces[kept], pieces[gone]]), False
        means[kept], covariances[kept] = pieces[kept].mean(axis=0), np.cov(pieces[kept].T, ddof=0)
        table[kept] = table[:, kept] = separations(kept)
        table[gone] = table[:, gone] = np.inf
    return [piece for piece, keep in zip(pieces, alive, strict=True) if keep]
