"""Moving a model's statistics to where its emitters are heard on this receiver."""

import numpy as np
from msgspec.structs import replace

from rffi.dsp.arrays import Floats, Records
from rffi.dsp.tuning import Tuning
from rffi.models.fitting import Cluster
from rffi.models.modes import moved_modes
from rffi.models.statistics import Statistics
from rffi_adaptation.auto.assignment import Assignment

_MOST_MEAN_VARIANCE = 2.0
"""The most by which doubt widens what is accepted as a silent emitter. More would let strangers in."""


def refit(base: Statistics, assignment: Assignment, bursts: Records, tuning: Tuning) -> Statistics:
    """Emitters that were heard get their own estimates. Silent ones move as those did, and are held less certain.

    The threshold stays, since distances count in each emitter's own spread.
    """
    heard = assignment.heard
    masks = [(assignment.classes == emitter) & ~assignment.held for emitter in heard]
    clusters = [Cluster.of(assignment.whitened[which], bursts[which], tuning) for which in masks]
    moves = np.array([cluster.mean for cluster in clusters]) - base.means[heard]
    common, mean_variance = _common_move(moves)
    # Spreads never shrink: a few hours of bursts show less of what a month brings than training allowed for.
    usual_spreads = base.spreads * max(np.median([cluster.spread for cluster in clusters] / base.spreads[heard]), 1)
    noisier = np.median([cluster.row["noise_ratios"] for cluster in clusters] - base.noise_ratios[heard])

    means, mean_variances = base.means + common, np.full(len(base.means), mean_variance)
    spreads = np.minimum(usual_spreads + mean_variance, _MOST_MEAN_VARIANCE * usual_spreads)
    noise_ratios = np.maximum(base.noise_ratios + noisier, 0)
    moved = replace(base, means=means, spreads=spreads, noise_ratios=noise_ratios, mean_variances=mean_variances)
    rows = [moved.row(emitter) for emitter in range(len(means))]
    for emitter, cluster in zip(heard, clusters, strict=True):
        row, own = rows[emitter], cluster.row
        spread = max(cluster.shrunk(cluster.spread, usual_spreads[emitter]), base.spreads[emitter])
        trust = mean_variance / (mean_variance + spread / cluster.bursts)
        row |= {"means": row["means"] + trust * (cluster.mean - row["means"]), "spreads": spread, "mean_variances": 0}
        row |= {name: own[name] for name in ("noise_ratios", "clipped")}
        # The receiver's filter shapes each pulse, and a mode that was not heard here is kept.
        row["modes"] = moved_modes(row["modes"], own["modes"]) if "modes" in row else None
        apart_hz = own["offsets_hz"] - assignment.correction.frequency_hz - row["offsets_hz"] - row["carriers_hz"][:, 0]
        row["offsets_hz"] += cluster.shrunk(min(apart_hz, key=abs), 0)
        sigma_hz = max(row["offset_sigmas_hz"], cluster.shrunk(own["offset_sigmas_hz"], row["offset_sigmas_hz"]))
        row["offset_sigmas_hz"], row["carriers_hz"] = sigma_hz, np.maximum(row["carriers_hz"], [-np.inf, sigma_hz])
    fitted = moved.with_rows(rows)
    return replace(fitted, mean_variances=None) if len(heard) == len(rows) else fitted


def _common_move(moves: Floats) -> tuple[Floats, float]:
    """The part of `moves` ([emitters, size]) that predicts each from the others, and the squared error left."""
    if len(moves) < 2:
        return np.zeros(moves.shape[1]), float(np.square(moves).sum())
    others = (moves.sum(axis=0) - moves) / (len(moves) - 1)
    share = np.clip((moves * others).sum() / (np.square(others).sum() + 1e-12), 0, 1)
    return share * moves.mean(axis=0), float(np.square(moves - share * others).sum(axis=1).mean())
