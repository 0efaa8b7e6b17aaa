"""What the Framer hands on: bursts, and the raw cuts that belong to them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rffi.dsp.arrays import Floats, Frames, Indices, Mask, Records, join_records, mean_power

NO_TIME = -1

MARGIN = 16
"""Samples cut on each side of a frame, so that filters have something to work on at its edges."""

KEPT_FRAMES = 8
"""Of each burst that is stored or sent on for adaptation. More say little that is new."""


TEXT = "S64"
"""UTF-8 of a fixed size, so that text moves with its record. Longer text is cut off."""
DETAIL = "/"
"""In a claim, it comes before what tells apart devices of one identity, such as a channel: "WT450-TH-1/2"."""

BURST = np.dtype(
    [
        ("start", "<i8"),  # in input samples
        ("count", "<i8"),
        ("time_ns", "<i8"),  # of the start, since the Unix epoch, or NO_TIME
        ("stream_s", "<f8"),  # of the start, since the stream began; lost samples count
        ("snr_db", "<f4"),  # NaN where the detector cannot know it
        ("offset_hz", "<f4"),  # of the carrier, from the model's centre frequency
        ("clipped", "<f4"),  # the share of cut I and Q values at full scale
        ("silence", "<f4"),  # the share of the burst that lies between its pulses
        ("frames", "<i4"),  # at least 1
        ("crowded", "?"),  # there are signs of a second transmitter
        ("claimed", TEXT),  # the identity that the burst itself gives; empty where nothing was decoded
        ("bandwidth_hz", "<f4"),  # NaN where the detector cannot know it
        ("frequency_hz", "<f8"),  # of the carrier; NaN where the tuning is unknown
        ("offset_error_hz", "<f4"),  # the standard error of `offset_hz`
        ("partial", "?"),  # it touches a gap in a live stream, so some of it may be missing
        ("centred", "?"),  # its cuts are centred on its carrier, and filtered to it
        ("channel_hz", "<f8"),  # what `offset_hz` counts from, if that is not the model's centre frequency; or else 0
        ("also_claimed", TEXT),  # what other protocols make of the same burst, with a newline after each whole claim
        ("day", "<i4"),  # a number that the examples of one day of a data set share; or else 0
        ("lacking_hz", "<f4"),  # how much more `offset_hz` would be on the model's own channel
    ]
)
"""What every detector gives. After these fields, a burst has one for each quantity that was measured on it."""

_COMMON_FIELDS = len(BURST.descr)

VALUE, ERROR, WEIGHT = range(3)
"""A quantity's field is float32 [values, 3], with these columns. A missing value has a weight of 0."""


@lru_cache(64)
def layout_with(*quantities: tuple[str, int]) -> np.dtype:
    """`BURST`, followed by `quantities`: the name of each, and how many values it lists."""
    return np.dtype([*BURST.descr, *((name, "<f4", (count, 3)) for name, count in quantities)]) if quantities else BURST


def measured_in(layout: np.dtype) -> list[tuple[str, int]]:
    """The inverse of `layout_with`."""
    return [(name, layout[name].shape[0]) for name in (layout.names or ())[_COMMON_FIELDS:]]


def in_layout(bursts: Records, layout: np.dtype) -> Records:
    """`bursts` with the quantities of `layout`. Those that they lack are missing."""
    if bursts.dtype is layout:
        return bursts
    result = np.zeros(len(bursts), layout)
    common = np.dtype({"names": ["all"], "formats": [f"V{BURST.itemsize}"]})
    result.getfield(common)[:] = bursts.getfield(common)  # at once, and not field by field
    for name, _ in {*measured_in(layout)} & {*measured_in(bursts.dtype)}:
        result[name] = bursts[name]
    return result


def readings(bursts: Records, name: str) -> Floats:
    """[bursts, values, 3] of the quantity `name`, whether or not it was measured."""
    return bursts[name] if name in (bursts.dtype.fields or ()) else np.zeros((len(bursts), 1, 3), np.float32)


def all_readings(bursts: Records) -> Floats:
    """[bursts, values, 3]: a view of those of all quantities, one after another. It spares a step for each."""
    return bursts.getfield(_all_values(bursts.dtype.itemsize), BURST.itemsize)


@lru_cache(64)
def _all_values(record_bytes: int) -> np.dtype:
    return np.dtype(("<f4", ((record_bytes - BURST.itemsize) // 12, 3)))


@lru_cache(64)
def places_in(layout: np.dtype) -> dict[str, range]:
    """Where each quantity lies in `all_readings`."""
    stops = accumulate(count for _, count in measured_in(layout))
    return {name: range(stop - count, stop) for (name, count), stop in zip(measured_in(layout), stops, strict=True)}


def join_bursts(parts: Sequence[Records]) -> Records:
    """With every quantity that any of `parts` has."""
    if any(part.dtype is not parts[0].dtype for part in parts):
        layout = layout_with(*dict(each for part in parts for each in measured_in(part.dtype)).items())
        parts = [in_layout(part, layout) for part in parts]
    return join_records(parts)


def new_bursts(count: int) -> Records:
    """Records in which nothing is measured yet."""
    bursts = np.zeros(count, BURST)
    bursts["time_ns"] = NO_TIME
    bursts["snr_db"] = bursts["bandwidth_hz"] = bursts["frequency_hz"] = np.nan
    return bursts


def claimed_texts(bursts: Records) -> np.ndarray:
    """The claim of each as `str`, which is empty where there is none."""
    return np.array([text.decode(errors="ignore") for text in bursts["claimed"].tolist()], object)


def claims_of(bursts: Records) -> list[list[str]]:
    """All the claims of each, the likeliest first."""
    others = (text.decode(errors="ignore").split("\n")[:-1] for text in bursts["also_claimed"].tolist())
    return [[first, *more] for first, more in zip(claimed_texts(bursts), others, strict=True)]


class Cuts(Struct):
    """Whole bursts. `samples` holds the cuts of the first burst, then those of the second, and so on."""

    bursts: np.ndarray
    """BURST and the quantities that were measured, [bursts]."""
    samples: np.ndarray
    """complex64, [frames, cut length]."""

    def __len__(self) -> int:
        return len(self.bursts)

    @classmethod
    def none(cls, length: int) -> "Cuts":
        return cls(np.zeros(0, BURST), np.zeros((0, length), np.complex64))

    @classmethod
    def join(cls, parts: Sequence["Cuts"]) -> "Cuts":
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        return cls(join_bursts([p.bursts for p in parts]), np.concatenate([p.samples for p in parts]))

    @classmethod
    def of_frames(cls, frames: Frames) -> "Cuts":
        """Each of `frames` as a burst of its own, with nothing measured yet."""
        bursts = new_bursts(len(frames))
        bursts["count"], bursts["frames"] = frames.shape[1], 1
        return cls(bursts, frames)

    def select(self, which: Indices | Mask) -> "Cuts":
        """The bursts `which`, in that order."""
        return Cuts(self.bursts[which], self.samples[frame_rows(self.bursts, which)])

    def between(self, first: int, stop: int) -> "Cuts":
        """A view of the bursts from `first` to `stop`."""
        frames = self.bursts["frames"]
        return Cuts(self.bursts[first:stop], self.samples[frames[:first].sum() : frames[:stop].sum()])

    def thinned(self, most: int) -> "Cuts":
        """At most `most` frames of each burst, evenly spread."""
        bursts = self.bursts.copy()
        bursts["frames"] = np.minimum(bursts["frames"], most)
        place = np.arange(bursts["frames"].sum()) - per_frame(bursts, first_rows(bursts))
        stride = per_frame(bursts, self.bursts["frames"] / bursts["frames"])
        return Cuts(
            bursts, self.samples[per_frame(bursts, first_rows(self.bursts)) + ((place + 0.5) * stride).astype(int)]
        )

    def split(self, size: int) -> list["Cuts"]:
        """Views of `size` bursts each."""
        rows = pairwise([0, *first_rows(self.bursts)[size::size].tolist(), len(self.samples)])
        return [Cuts(self.bursts[k * size : (k + 1) * size], self.samples[slice(*span)]) for k, span in enumerate(rows)]


class Progress(Struct):
    """How the stream went since the last batch. It travels with every batch, even one without bursts."""

    stream_s: float = 0.0
    """Time since the stream began, up to the last sample seen."""
    rate_hz: float = 1.0
    """Of the input."""
    samples: int = 0
    lost_samples: int = 0
    skipped: dict[str, int] = {}
    """What was left out, by reason."""
    noise_floor_db: float | None = None
    end: bool = False
    clock_s: float = 0.0
    """`time.monotonic` when the last sample reached the Framer."""
    fault: str | None = None
    """Why the stream cannot be used at present."""
    live: bool = False


class Framed(Struct):
    """One batch from the Framer."""

    cuts: Cuts
    progress: Progress

    @classmethod
    def join(cls, batches: Sequence["Framed"]) -> "Framed":
        each = [batch.progress for batch in batches]
        total = replace(
            each[-1],
            noise_floor_db=next((p.noise_floor_db for p in reversed(each) if p.noise_floor_db is not None), None),
            samples=sum(progress.samples for progress in each),
            lost_samples=sum(progress.lost_samples for progress in each),
            skipped=dict(sum((Counter(progress.skipped) for progress in each if progress.skipped), Counter[str]())),
        )
        return cls(Cuts.join([batch.cuts for batch in batches]), total)


def first_rows(bursts: Records) -> Indices:
    """The row of each burst's first frame."""
    frames = bursts["frames"]
    return frames.cumsum() - frames


def frame_rows(bursts: Records, which: Indices | Mask) -> Indices:
    """The rows of all frames of the bursts `which`."""
    chosen = bursts[which]
    shift = np.repeat(first_rows(bursts)[which] - first_rows(chosen), chosen["frames"])
    return shift + np.arange(len(shift))


def per_frame(bursts: Records, values: np.ndarray) -> np.ndarray:
    """Repeat one row per burst for each of its frames."""
    return values.repeat(bursts["frames"], axis=0)


def burst_mean(bursts: Records, values: np.ndarray) -> np.ndarray:
    """Average one row per frame to one row per burst."""
    if len(values) == len(bursts):
        return values
    sums = np.add.reduceat(values, first_rows(bursts), axis=0)
    return (sums.T / bursts["frames"]).T


def is_sound(cuts: Cuts, cut_samples: int) -> bool:
    """Whether `cuts`, which came from outside this process, are what a Framer would have made."""
    bursts, samples = cuts.bursts, cuts.samples
    if (
        (bursts.dtype.names or ())[:_COMMON_FIELDS] != BURST.names
        or bursts.ndim != 1
        or not len(bursts)
        or samples.dtype != np.complex64
    ):
        return False
    if samples.shape != (bursts["frames"].sum(), cut_samples) or (bursts["frames"] < 1).any():
        return False
    with np.errstate(all="ignore"):
        power = mean_power(samples)
        return bool((np.isfinite(power) & (power > 0)).all() and np.isfinite(bursts["offset_hz"]).all())
