"""Moving a model's statistics to where its emitters are heard on this receiver."""

import numpy as np
from msgspec.structs import replace

from rffi.dsp.arrays import Floats, Records
from rffi.models.correction import wrap_hz
from rffi.models.fitting import Cluster
from rffi.models.statistics import Statistics
from rffi_adaptation.auto.assignment import Assignment

_MOST_MEAN_VARIANCE = 2.0
"""The most by which doubt widens what is accepted as a silent emitter. More would let strangers in."""


def refit(base: Statistics, assignment: Assignment, bursts: Records) -> Statistics:
    """Emitters that were heard get their own estimates. Silent ones move as those did, and are held less certain.

    The threshold stays, since distances count in each emitter's own spread.
    """
    heard = assignment.heard
    rows = [(assignment.classes == emitter) & ~assignment.held for emitter in heard]
    clusters = [Cluster.of(assignment.whitened[which], bursts[which], base.rate_hz) for which in rows]
    moves = np.array([cluster.mean for cluster in clusters]) - base.means[heard]
    common, mean_variance = _common_move(moves)
    # Spreads never shrink: a few hours of bursts show less of what a month brings than training allowed for.
    usual_spreads = base.spreads * max(np.median([cluster.spread for cluster in clusters] / base.spreads[heard]), 1)
    noisier = np.median([cluster.noise_ratio for cluster in clusters] - base.noise_ratios[heard])

    means, mean_variances = base.means + common, np.full(len(base.means), mean_variance)
    spreads = np.minimum(usual_spreads + mean_variance, _MOST_MEAN_VARIANCE * usual_spreads)
    noise_ratios = np.maximum(base.noise_ratios + noisier, 0)
    offsets_hz, sigmas_hz = base.offsets_hz.copy(), base.offset_sigmas_hz.copy()
    for emitter, cluster in zip(heard, clusters, strict=True):
        spreads[emitter] = max(cluster.shrunk(cluster.spread, usual_spreads[emitter]), base.spreads[emitter])
        trust = mean_variance / (mean_variance + spreads[emitter] / cluster.bursts)
        means[emitter] += trust * (cluster.mean - means[emitter])
        mean_variances[emitter], noise_ratios[emitter] = 0, cluster.noise_ratio
        moved_hz = wrap_hz(cluster.offset_hz - assignment.correction.frequency_hz - offsets_hz[emitter], base.rate_hz)
        offsets_hz[emitter] += cluster.shrunk(float(moved_hz), 0)
        sigmas_hz[emitter] = max(sigmas_hz[emitter], cluster.shrunk(cluster.offset_sigma_hz, sigmas_hz[emitter]))
    return replace(
        base,
        means=means,
        spreads=np.maximum(spreads, 1e-6),
        noise_ratios=noise_ratios,
        offsets_hz=offsets_hz,
        offset_sigmas_hz=sigmas_hz,
        mean_variances=mean_variances if mean_variances.any() else None,
    )


def _common_move(moves: Floats) -> tuple[Floats, float]:
    """The part of `moves` ([emitters, size]) that predicts each from the others, and the squared error left."""
    if len(moves) < 2:
        return np.zeros(moves.shape[1]), float(np.square(moves).sum())
    others = (moves.sum(axis=0) - moves) / (len(moves) - 1)
    share = np.clip((moves * others).sum() / (np.square(others).sum() + 1e-12), 0, 1)
    return share * moves.mean(axis=0), float(np.square(moves - share * others).sum(axis=1).mean())
