"""What each emitter looks like to a model, and how far from that a burst may lie.

A fingerprint has three parts: the carrier, the signalling, and the shape (start-up, and the network's embedding). Each
part has a misfit on the scale of chi-squared. They are added, as those of independent measurements are.
"""

import math
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from rffi.dsp.arrays import Floats, Indices, Mask, Records
from rffi.framing.bursts import new_bursts
from rffi.framing.features import DEVIATION, PULSES, VALUE
from rffi.models import modes as feature_modes

DEFAULT_ACCEPT = 0.98

CARRIER, SIGNALLING, SHAPE = range(3)

MAX_WIDENING = 4.0
"""How many times its usual spread an emitter is allowed when it is weaker than usual, and shows no signalling."""

DIRECTIONS = 8
"""In about how many independent ways the embedding of one emitter varies. Distances are misfits divided by this."""

MAX_CARRIERS = 64

_DUTY_SIGMA = 0.05
_MOST_TAILS = 30.0
"""A network is sent further than this by what it has never met, like a new level, as often as by a stranger."""
_CLIPPING_SIGMA = 0.15
"""This much more clipping than usual alters pulses about as much as they vary anyway."""
_WARMTH = 4.0, 25.0
"""Temperature moves the carrier and all else together, as in a multivariate t of the first's degrees of freedom. The
second is the carrier's misfit beyond which it is no longer put down to temperature."""
_CARRIER_FREEDOM = 3, 30
"""Of the t that carriers follow. The first only chooses between emitters, for a network that hears the carrier too."""

PER_EMITTER = (
    "means",
    "spreads",
    "noise_ratios",
    "clipped",
    "offsets_hz",
    "offset_sigmas_hz",
    "carriers_hz",
    "modes",
    "shift_keyed",
    "duties",
    "mean_variances",
)

_Positive = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class Threshold(Struct, frozen=True):
    """A log-normal fit to the distances of held-out bursts from their own emitter."""

    median: _Positive
    log_sigma: _Positive
    accept: Share = DEFAULT_ACCEPT
    """The share of known bursts to accept."""

    def limit(self, accept: float | None = None) -> float:
        return self.median * math.exp(self.log_sigma * NormalDist().inv_cdf(accept or self.accept))


class Statistics(Struct, frozen=True, kw_only=True):
    """A whitened embedding is an embedding times `whitening`. Arrays have one row per label unless stated."""

    whitening: np.ndarray
    """[size, size]. It undoes the covariance that all emitters share."""
    means: np.ndarray
    spreads: np.ndarray
    """The usual squared distance of a burst's whitened embedding from its mean."""
    noise_ratios: np.ndarray
    """The usual 1/SNR."""
    clipped: np.ndarray
    offsets_hz: np.ndarray
    offset_sigmas_hz: np.ndarray
    """The commonest carrier, and its standard deviation for the choice between emitters."""
    carriers_hz: np.ndarray
    """[labels, count, 2]: each carrier less the commonest, which is first, and the standard deviation granted to it."""
    modes: np.ndarray | None = None
    """[labels, *modes.SHAPE], for a model of bursts that are measured whole."""
    shift_keyed: np.ndarray | None = None
    """With `modes`: the chance that a burst is keyed in frequency, and not on and off."""
    duties: np.ndarray | None = None
    """[labels, 2]: the least and the most of a burst for which it is on. It is all the signalling of format 1."""
    mean_variances: np.ndarray | None = field(default=None, name="doubts")
    """The squared distance by which each mean may be off, for emitters not yet heard on this receiver."""
    noise_gain: Annotated[float, Meta(ge=0)]
    """Squared distance added per unit of 1/SNR."""
    tail: _Positive | None = None
    """The embedding's distance beyond which its misfit grows only as a logarithm. None is a Gaussian."""
    threshold: Threshold

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.whitening.shape != (self.means.shape[1],) * 2:
            raise ValueError("the means do not fit the whitening")
        count = self.carriers_hz.shape[1] if self.carriers_hz.ndim == 3 else 0
        if not 0 < count <= MAX_CARRIERS:
            raise ValueError(f"an emitter has no carrier, or over {MAX_CARRIERS}")
        shapes = {
            "means": self.means.shape[1:],
            "carriers_hz": (count, 2),
            "modes": feature_modes.SHAPE,
            "duties": (2,),
        }
        columns = self.columns()
        if any(column.shape != (len(self.means), *shapes.get(name, ())) for name, column in columns.items()):
            raise ValueError("the statistics differ in their number of emitters")
        if not all(np.isfinite(array).all() for array in (self.whitening, *columns.values())):
            raise ValueError("the statistics are not finite")
        sigmas = [columns[name][..., 1] for name in ("carriers_hz", "modes") if name in columns]
        if min(array.min() for array in (self.spreads, self.offset_sigmas_hz, *sigmas)) <= 0:
            raise ValueError("a spread is not positive")
        if self.shift_keyed is not None and not (np.abs(self.shift_keyed - 0.5) < 0.5).all():
            raise ValueError("a chance is not between 0 and 1")

    @property
    def drifts_hz(self) -> Floats:
        """The standard deviation granted to each emitter's commonest carrier."""
        return self.carriers_hz[:, 0, 1]

    @property
    def drift_hz(self) -> float:
        """The same for a transmitter of which nothing is known."""
        return float(np.median(self.drifts_hz))

    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that have a row per label."""
        return {name: getattr(self, name) for name in PER_EMITTER if getattr(self, name) is not None}

    def row(self, number: int) -> dict[str, Any]:
        return {name: column[number] for name, column in self.columns().items()}

    def with_rows(self, rows: list[dict[str, Any]]) -> "Statistics":
        """The same for the emitters `rows`."""
        return replace(self, **stack_rows([{"mean_variances": 0.0} | row for row in rows], list(self.columns())))

    def followed_by(self, kept: list[int], row: dict[str, Any]) -> "Statistics":
        """The same for the emitters `kept`, and then the one of `row`."""
        old = {name: column[kept] for name, column in self.columns().items()}
        new = stack_rows([{"mean_variances": 0.0} | row], list(old))
        most = max(part["carriers_hz"].shape[1] for part in (old, new))
        for part in (old, new):
            part["carriers_hz"] = part["carriers_hz"].take(range(most), axis=1, mode="wrap")
        return replace(self, **{name: np.concatenate([old[name], new[name]]) for name in old})

    def whiten(self, embeddings: Floats) -> Floats:
        return embeddings.astype(np.float64) @ self.whitening

    def log_likelihoods(self, whitened: Floats, bursts: Records, carrier: bool = True) -> Floats:
        """[3, bursts, labels]: that of each part, up to a constant. Without `carrier`, nothing depends on that."""
        parts = np.zeros((3, len(bursts), len(self.means)))
        squared = np.square(whitened).sum(axis=1)[:, None] - 2 * whitened @ self.means.T + np.square(self.means).sum(1)
        parts[SHAPE] = self._precisions(bursts) * squared / -2
        if self.mean_variances is not None:
            parts[SHAPE] -= DIRECTIONS / 2 * np.log1p(self.mean_variances / whitened.shape[1])
        classes = np.broadcast_to(np.arange(len(self.means)), squared.shape)
        if carrier:
            parts[CARRIER] = self.offset_log_likelihoods(bursts["offset_hz"])
        if self.modes is not None:
            carriers = self._carrier_misfits(bursts, classes) if carrier else np.zeros(classes.shape)
            parts[SIGNALLING:] -= np.add(*self._feature_misfits(bursts, classes, carriers)) / 2
        return parts

    def keying_log_likelihoods(self, bursts: Records) -> Floats:
        """[bursts, labels]: of the kind of keying alone, which holds for all transmitters of a modulation."""
        assert self.shift_keyed is not None
        shifted = bursts["features"][:, DEVIATION, VALUE] > 0
        return np.log(np.where(shifted, self.shift_keyed, 1 - self.shift_keyed)) * self.is_keyed(bursts)[:, None]

    def frame_log_likelihoods(self, residuals: Floats, bursts: Records) -> Floats:
        """[frames, labels]: what a frame adds to its burst's, given its whitened embedding less the burst's mean."""
        return residuals @ self.means.T * self._precisions(bursts).repeat(bursts["frames"], axis=0)

    def offset_log_likelihoods(self, offsets_hz: Floats) -> Floats:
        """[count, labels], under a Student's t, so that drift cannot veto a match."""
        freedom, best = _CARRIER_FREEDOM[self.modes is not None], np.array(-np.inf)
        for hops_hz, drifts_hz in self.carriers_hz.transpose(1, 2, 0):
            sigmas_hz = drifts_hz * self.offset_sigmas_hz / self.drifts_hz
            squared = np.square((offsets_hz[:, None] - (self.offsets_hz + hops_hz)) / sigmas_hz)
            best = np.maximum(best, (freedom + 1) / -2 * np.log1p(squared / freedom) - np.log(sigmas_hz))
        return best

    def apart_hz(self, bursts: Records) -> Floats:
        """How far each burst lies from the nearest of the emitters' commonest carriers."""
        return np.abs(bursts["offset_hz"][..., None] - self.offsets_hz).min(axis=-1)

    def widening(self, bursts: Records, classes: Indices) -> Floats:
        """The factor by which extra noise would widen each burst's spread. At least 1."""
        extra = np.maximum(noise_ratio(bursts) - self.noise_ratios[classes], 0)
        return 1 + self.noise_gain * extra / self.spreads[classes]

    def is_keyed(self, bursts: Records) -> Mask:
        """Which bursts show signalling that these statistics can judge."""
        return (bursts["features"][:, PULSES.start, VALUE] > 0) & (self.modes is not None)

    def embedding_distances(self, whitened: Floats, bursts: Records, classes: Indices) -> Floats:
        """About 1 for a burst of emitter `classes[i]`. Noise may blind the network only where signalling is left."""
        widening = np.minimum(self.widening(bursts, classes), np.where(self.is_keyed(bursts), np.inf, MAX_WIDENING))
        return np.square(whitened - self.means[classes]).sum(axis=1) / self.spreads[classes] / widening

    def distances(self, whitened: Floats, bursts: Records, classes: Indices) -> Floats:
        """[bursts, 3]: how unlike the emitter `classes[i]` each part of burst i is. Its own bursts sum to about 1."""
        parts, carriers = np.zeros((len(bursts), 3)), self._carrier_misfits(bursts, classes[:, None])
        parts[:, CARRIER] = carriers[:, 0] / DIRECTIONS
        parts[:, SHAPE] = with_tail(self.embedding_distances(whitened, bursts, classes), self.tail)
        if self.modes is not None:
            freedom = _CARRIER_FREEDOM[1]
            parts[:, CARRIER] = (freedom + 1) * np.log1p(carriers[:, 0] / freedom) / DIRECTIONS
            parts[:, SIGNALLING:] += self._feature_misfits(bursts, classes[:, None], carriers)[0][..., 0].T / DIRECTIONS
        if self.duties is not None:
            duty = 1 - bursts["silence"]
            parts[:, SIGNALLING] = np.square(np.log(duty / np.clip(duty, *self.duties[classes].T)) / _DUTY_SIGMA)
        return parts

    def ideal_bursts(self, classes: Indices) -> Records:
        """A burst of each of `classes` as it is expected, without noise."""
        bursts = new_bursts(len(classes))
        bursts["offset_hz"] = self.offsets_hz[classes]
        if self.modes is not None:
            bursts["features"] = feature_modes.ideal_features(self.modes[classes])
        if self.duties is not None:
            bursts["silence"] = 1 - np.sqrt(self.duties[classes].prod(axis=1))
        return bursts

    def _precisions(self, bursts: Records) -> Floats:
        """[bursts, labels or 1]: the weight of a squared distance between whitened embeddings."""
        variances = np.full((len(bursts), 1), float(len(self.whitening)))
        if self.modes is not None:  # the features bear noise far better, so the network gives way to them
            extra = np.maximum(noise_ratio(bursts) - np.median(self.noise_ratios), 0)
            variances *= 1 + self.noise_gain * extra[:, None] / np.median(self.spreads)
        return DIRECTIONS / (variances if self.mean_variances is None else variances + self.mean_variances)

    def _carrier_misfits(self, bursts: Records, classes: Indices) -> Floats:
        apart_hz, least = bursts["offset_hz"][:, None] - self.offsets_hz[classes], np.array(np.inf)
        noise = np.square(bursts["offset_error_hz"][:, None])
        for hops_hz, drifts_hz in self.carriers_hz.transpose(1, 2, 0):
            least = np.minimum(least, np.square(apart_hz - hops_hz[classes]) / (np.square(drifts_hz[classes]) + noise))
        return least

    def _feature_misfits(self, bursts: Records, classes: Indices, carrier_misfits: Floats) -> tuple[Floats, Floats]:
        assert self.modes is not None
        moved = carrier_misfits + np.square(bursts["followed_hz"][:, None] / self.drifts_hz[classes])
        warmth = 1 + np.minimum(moved, _WARMTH[1]) / _WARMTH[0]
        overdrive = 1 + np.square(np.maximum(bursts["clipped"][:, None] - self.clipped[classes], 0) / _CLIPPING_SIGMA)
        return feature_modes.misfits(bursts["features"], self.modes, classes, warmth, overdrive)


def stack_rows(rows: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
    """The columns `names`. Emitters with fewer carriers than the others repeat theirs."""
    most = max(len(row["carriers_hz"]) for row in rows)
    rows = [row | {"carriers_hz": np.resize(row["carriers_hz"], (most, 2))} for row in rows]
    return {name: np.array([row[name] for row in rows], np.float64) for name in names}


def with_tail(distances: Floats, tail: float | None) -> Floats:
    return distances if tail is None else tail * np.log1p(np.minimum(distances / tail, _MOST_TAILS))


def noise_ratio(bursts: Records) -> Floats:
    """1/SNR, or 0 where it is unknown."""
    return np.fmax(10 ** (bursts["snr_db"].astype(np.float64) / -10), 0)
