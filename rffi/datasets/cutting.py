"""A data set's examples as the bursts that the Framer would have made of them, less the margins."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from msgspec import convert
from msgspec.structs import asdict, replace

from rffi.datasets.dataset import DataSet
from rffi.dsp import ofdm
from rffi.dsp.arrays import Floats, Frames, Indices, Mask, correlate, mean_power
from rffi.dsp.tuning import Tuning
from rffi.errors import BandError, RecordingError
from rffi.framing.bursts import Cuts
from rffi.framing.conditioning import condition
from rffi.framing.detectors.preamble.timing import fitted_timing
from rffi.framing.measure import spectral_offset_hz
from rffi.framing.profile import Energy, Preamble, Profile

log = logging.getLogger(__name__)

_SHORTEST_FRAME = 64
_TIMED_EXAMPLES = 2000
_OUTLIER = 3.0
"""Noise exceeds its median size by this factor once in 500 samples."""
_SAMPLES_PER_CALL = 1 << 20


def fitted_profile(profile: Profile, datasets: Sequence[DataSet], rate_hz: float) -> Profile:
    """`profile` for a new model at `rate_hz`, changed so that a stream's frames are like the examples of `datasets`."""
    shortest = min(datasets, key=lambda dataset: dataset.examples.shape[1])
    name, length = shortest.name, shortest.examples.shape[1]
    if length < _SHORTEST_FRAME:
        raise RecordingError(f"{name}: its examples have {length} samples. Cut {_SHORTEST_FRAME} or more.")
    if length < profile.frame_samples:
        log.warning("%s: its examples have %d samples, so the model's frames will too.", name, length)
        profile = replace(profile, frame_samples=length)
    dataset = next(dataset for dataset in datasets if dataset.tuning.rate_hz == rate_hz)
    if profile.rates_hz and rate_hz not in profile.rates_hz:
        try:
            profile = convert(asdict(profile) | {"rates_hz": (rate_hz,)}, Profile)
        except ValueError as error:
            raise BandError(
                f"{dataset.name}: is at {dataset.tuning}, which the {profile.name} profile cannot take ({error}). "
                f"Resample the examples to {profile.tuning_for(dataset.tuning)}, or correct --rate."
            ) from error
        log.warning("%s: is at %s, so the model will be too.", dataset.name, dataset.tuning)
    if isinstance(profile.detector, Preamble):
        _check(dataset, profile, dataset.tuning)
        rows = _usable_rows(dataset)
        cuts = _cut(dataset.examples[rows[:: math.ceil(len(rows) / _TIMED_EXAMPLES)]], profile, rate_hz)
        return fitted_timing(profile, cuts, rate_hz)
    return profile


def cut_dataset(dataset: DataSet, profile: Profile, target: Tuning) -> tuple[Cuts, Indices]:
    """One burst for each usable example, and which examples those are."""
    _check(dataset, profile, target)
    examples, length = dataset.examples, dataset.examples.shape[1]
    rows = _usable_rows(dataset)
    if len(rows) < len(examples):
        log.warning("%s: skipping %d silent or not finite example(s).", dataset.name, len(examples) - len(rows))
    step = max(1, _SAMPLES_PER_CALL // length)
    parts = np.split(rows, range(step, len(rows), step))
    cuts = Cuts.join([_cut(examples[part], profile, target.rate_hz) for part in parts])
    cuts.bursts["start"], cuts.bursts["count"] = rows * length, length
    cuts.bursts["stream_s"] = cuts.bursts["start"] / target.rate_hz
    if dataset.snr_db is not None:
        cuts.bursts["snr_db"] = dataset.snr_db[rows]
    return cuts, rows


def without_margins(cuts: Cuts, profile: Profile, rate_hz: float) -> Cuts:
    """A recording's raw cuts as ready frames, so that they can join a data set's."""
    planes = condition(cuts, replace(profile, normalise="rms"), rate_hz)
    return Cuts(cuts.bursts, (planes[:, 0] + 1j * planes[:, 1]).astype(np.complex64))


def _usable_rows(dataset: DataSet) -> Indices:
    power = mean_power(dataset.examples)
    rows = np.flatnonzero(np.isfinite(power) & (power > 1e-30))
    if not len(rows):
        raise RecordingError(f"{dataset.name}: all its examples are silent or not finite. Check how it was saved.")
    return rows


def _check(dataset: DataSet, profile: Profile, target: Tuning) -> None:
    name, tuning, length = dataset.name, dataset.tuning, dataset.examples.shape[1]
    apart_hz = tuning.frequency_hz - target.frequency_hz if tuning.frequency_hz and target.frequency_hz else 0
    if not math.isclose(tuning.rate_hz, target.rate_hz) or abs(apart_hz) > 1:
        raise BandError(
            f"{name}: is at {tuning}, not the {target} that is needed, and examples are too short to retune. "
            "Train a model on it alone, or correct --rate or --frequency."
        )
    if length < profile.frame_samples:
        raise RecordingError(
            f"{name}: its examples have {length} samples, and the model reads {profile.frame_samples}. "
            "Train a model on this data set."
        )
    if isinstance(profile.detector, Preamble) and length < round(ofdm.FIELD_S * target.rate_hz):
        raise RecordingError(f"{name}: its examples are shorter than WiFi's short symbols. Use another profile.")


def _cut(examples: Frames, profile: Profile, rate_hz: float) -> Cuts:
    size = profile.frame_samples
    if isinstance(profile.detector, Preamble):
        cuts = Cuts.of_frames(np.ascontiguousarray(examples[:, :size]))
        cuts.bursts["offset_hz"], cuts.bursts["snr_db"] = _measure_preambles(examples, rate_hz)
        return cuts
    frames = examples[:, : examples.shape[1] // size * size].reshape(-1, size)
    kept = _kept_frames(mean_power(frames).reshape(len(examples), -1), profile)
    cuts = Cuts(Cuts.of_frames(examples).bursts, frames[kept.ravel()])
    cuts.bursts["frames"] = kept.sum(axis=1)
    cuts.bursts["offset_hz"] = spectral_offset_hz(cuts, rate_hz)
    return cuts


def _kept_frames(power: Floats, profile: Profile) -> Mask:
    """Of [examples, frames]: the first `max_frames`, or for bursts of energy the strongest that are not pauses."""
    if not isinstance(profile.detector, Energy):
        return np.broadcast_to(np.arange(power.shape[1]) < profile.max_frames, power.shape)
    rank = np.argsort(np.argsort(-power, axis=1, kind="stable"), axis=1)
    return (rank < profile.max_frames) & (power >= power.max(axis=1, keepdims=True) / 4)


def _measure_preambles(examples: Frames, rate_hz: float) -> tuple[Floats, Floats]:
    """The carrier offset in Hz and the SNR in dB, as `Aligner` has them, but from the short symbols alone."""
    short, long = round(ofdm.SHORT_PERIOD_S * rate_hz), round(ofdm.LONG_PERIOD_S * rate_hz)
    first, stop = 2 * short, round(ofdm.FIELD_S * rate_hz) - 2
    coarse = np.angle(correlate(examples, first, stop, short)) / short
    earlier, later = examples[:, first : stop - long], examples[:, first + long : stop]
    # Samples fail to repeat where a late example reaches the long symbols, and at the ends of WiSig's blocks.
    errors = np.abs(later - earlier * np.exp(1j * np.angle(correlate(examples, first, stop, long)))[:, None])
    kept = errors <= _OUTLIER * np.median(errors, axis=1, keepdims=True)
    repeated = np.mean(later * earlier.conj(), axis=1, where=kept)
    radians = coarse + np.angle(repeated * np.exp(-1j * coarse * long)) / long
    power = np.mean(np.square(np.abs(earlier)) + np.square(np.abs(later)), axis=1, where=kept) / 2
    noise = np.maximum(power - np.abs(repeated), 1e-6 * power + 1e-30)
    return radians * rate_hz / (2 * np.pi), 10 * np.log10(np.maximum(np.abs(repeated) / noise, 1e-3))
