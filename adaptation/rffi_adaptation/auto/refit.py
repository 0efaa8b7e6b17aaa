"""Moving a model's statistics to where its emitters are heard on this receiver."""

from collections.abc import Container

import numpy as np
from msgspec.structs import replace

from rffi.dsp.arrays import Floats
from rffi.enrolment.emitters import enrolled_labels
from rffi.framing.bursts import Cuts
from rffi.models.fitting import Cluster
from rffi.models.inference import Scorer
from rffi.models.manifest import Manifest
from rffi.models.modes import moved_modes
from rffi.models.statistics import MAX_CARRIERS, Statistics
from rffi_adaptation.auto.assignment import SAME_CARRIER, Assignment, whitened_by

_MOST_MEAN_VARIANCE = 2.0
"""The most by which doubt widens what is accepted as a silent emitter. More would let strangers in."""


def refit(model: Scorer, assignment: Assignment, raw: Cuts) -> Statistics:
    """Emitters that were heard get their own estimates. Silent ones move as those did, and are held less certain.

    The threshold stays, since distances count in each emitter's own spread.
    """
    manifest, base, heard = model.manifest, model.manifest.statistics, assignment.heard
    whitened, shift_hz = whitened_by(model, raw, assignment.correction), assignment.correction.frequency_hz
    masks = [(assignment.classes == emitter) & ~assignment.held for emitter in heard]
    clusters = [Cluster.of(whitened[which], raw.bursts[which], manifest.tuning) for which in masks]
    moves = np.array([cluster.mean for cluster in clusters]) - base.means[heard]
    common, mean_variance = _common_move(moves)
    # Spreads never shrink: a few hours of bursts show less of what a month brings than training allowed for.
    usual_spreads = base.spreads * max(np.median([cluster.spread for cluster in clusters] / base.spreads[heard]), 1)
    noisier = np.median([cluster.row["noise_ratios"] for cluster in clusters] - base.noise_ratios[heard])
    # A noisy oscillator scatters all carriers alike.
    least_sigma_hz = 0 if base.modes is not None else np.median([c.row["offset_sigmas_hz"] for c in clusters])

    excess = float(np.median(usual_spreads - base.spreads))
    moved = replace(
        base,
        means=base.means + common,
        spreads=np.minimum(usual_spreads + mean_variance, _MOST_MEAN_VARIANCE * usual_spreads),
        noise_ratios=np.maximum(base.noise_ratios + noisier, 0),
        mean_variances=np.full(len(base.means), mean_variance + excess),
    )
    rows, found = [moved.row(emitter) for emitter in range(len(base.means))], dict(zip(heard, clusters, strict=True))
    for emitter, row in enumerate(rows):
        sigma_hz = least_sigma_hz
        if cluster := found.get(emitter):
            own = cluster.row
            spread = max(cluster.shrunk(cluster.spread, usual_spreads[emitter]), base.spreads[emitter])
            trust = mean_variance / (mean_variance + spread / cluster.bursts)
            row["means"] = row["means"] + trust * (cluster.mean - row["means"])
            row |= {"spreads": spread, "mean_variances": excess}
            row |= {name: own[name] for name in ("noise_ratios", "clipped")}
            # The receiver's filter shapes each pulse, and a mode that was not heard here is kept.
            row["modes"] = moved_modes(row["modes"], own["modes"]) if "modes" in row else None
            apart_hz = min(own["offsets_hz"] - shift_hz - row["offsets_hz"] - row["carriers_hz"][:, 0], key=abs)
            elsewhere = abs(apart_hz) > SAME_CARRIER * base.drifts_hz[emitter]
            row["offsets_hz"] += apart_hz if elsewhere else cluster.shrunk(apart_hz, 0)
            sigma_hz = cluster.shrunk(own["offset_sigmas_hz"], row["offset_sigmas_hz"])
        row["offset_sigmas_hz"] = sigma_hz = max(row["offset_sigmas_hz"], sigma_hz)
        row["carriers_hz"] = np.maximum(row["carriers_hz"], [-np.inf, sigma_hz])
    return with_enrolled_here(moved.with_rows(rows), manifest, shift_hz, but=heard.tolist())


def with_enrolled_here(
    statistics: Statistics, manifest: Manifest, shift_hz: float, but: Container[int] = ()
) -> Statistics:
    """An emitter that was enrolled on this receiver has its shift already. Nothing says where one was, so each gets
    the carriers of both cases, `but` for those that have been heard.
    """
    enrolled, change_hz = enrolled_labels(manifest), shift_hz - manifest.correction.frequency_hz
    rows = [statistics.row(emitter) for emitter in range(len(manifest.labels))]
    for emitter, (label, row) in enumerate(zip(manifest.labels, rows, strict=True)):
        if label in enrolled and emitter not in but and abs(change_hz) > statistics.drifts_hz[emitter]:
            both = np.concatenate([row["carriers_hz"], row["carriers_hz"] - [change_hz, 0]])
            row["carriers_hz"] = both[:MAX_CARRIERS]
    return statistics.with_rows(rows)


def _common_move(moves: Floats) -> tuple[Floats, float]:
    """The part of `moves` ([emitters, size]) that predicts each from the others, and the squared error left."""
    if len(moves) < 2:
        return np.zeros(moves.shape[1]), float(np.square(moves).sum())
    others = (moves.sum(axis=0) - moves) / (len(moves) - 1)
    share = np.clip((moves * others).sum() / (np.square(others).sum() + 1e-12), 0, 1)
    return share * moves.mean(axis=0), float(np.square(moves - share * others).sum(axis=1).mean())
