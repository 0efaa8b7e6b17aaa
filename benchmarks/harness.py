"""What the benchmarks share: fresh inputs, timing in turns, and figures beside their targets."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rffi.datasets.corpus import stream_corpus
from rffi.dsp.arrays import Indices, Samples
from rffi.framing.profile import load_profile
from rffi.models.file import Model, load_model
from rffi.recordings.formats.sigmf.writer import write_sigmf
from rffi.recordings.opening import open_recording
from rffi.recordings.recording import Annotation, Recording
from rffi.simulation.bands import BANDS
from rffi.simulation.scene import Scene
from rffi_adaptation.training.recipes import Recipe
from rffi_adaptation.training.trainer import Options, train

EMITTERS = 6
BRIEF_RESNET = Options(
    "resnet18", recipe=Recipe(learning_rate=1e-3, batch_frames=64, epochs=4, epoch_frames=(2560, 2560))
)
BRIEFLY = "ResNet18-1D is trained briefly, for 4 epochs of 2,560 frames, so its accuracy is not its best."

Pieces = Iterable[tuple[Samples, list[Annotation]]]
Named = list[tuple[int, str]]
"""The start sample and the nearest label of each decision."""
Job = Callable[[], Callable[[], object]]
"""It sets itself up, and returns the part to be timed."""


class Bench:
    """Simulated transmitters of one band, and models of them. A model that is in `folder` is not trained again."""

    def __init__(self, band: str, seed: int, folder: Path) -> None:
        self.band, self.scene, self.folder = band, Scene(BANDS[band], seed), folder
        self.receiver = self.scene.receiver(0)
        self.model = self.trained(Options())
        self.model_path = Path(self.model.name)

    def trained(self, options: Options) -> Model:
        path = self.folder / f"{self.band}-{options.net}-{self.scene.seed}.rffi"
        if not path.exists():
            traffic = self.scene.traffic([400 if self.band == "wifi" else 30] * EMITTERS)
            pieces = self.scene.record(traffic, self.receiver)
            train(stream_corpus(pieces, load_profile(self.band), self.scene.band.tuning), options).model.save(path)
        return load_model(path)

    def recording(self, name: str, bursts: int, duty: float | None = None, laps: int = 1) -> Recording:
        """`bursts` that no model was trained on, `laps` times over: simulating is slower than deciding."""
        traffic = self.scene.traffic([bursts // EMITTERS] * EMITTERS, seed=bursts, duty=duty)
        return self.write(name, repeated(self.scene.record(traffic, self.receiver), laps))

    def write(self, name: str, pieces: Pieces) -> Recording:
        return open_recording(write_sigmf(self.folder / name, pieces, self.scene.band.tuning, "Simulated"))


@dataclass
class Suite:
    """The settings of one run, and what its rows share. Each part is made when a row first needs it."""

    seed: int
    rounds: int
    size: float
    live_seconds: float
    folder: Path

    def sized(self, count: int) -> int:
        return max(1, round(count * self.size))

    @cached_property
    def wifi(self) -> Bench:
        return Bench("wifi", self.seed, self.folder)

    @cached_property
    def ism(self) -> Bench:
        return Bench("ism", self.seed, self.folder)

    @cached_property
    def resnet(self) -> Model:
        return self.wifi.trained(BRIEF_RESNET)

    @cached_property
    def dense(self) -> Recording:
        """WiFi bursts, back to back."""
        return self.wifi.recording("dense", 4_200, laps=self.sized(10))


def repeated(pieces: Pieces, laps: int) -> Iterator[tuple[Samples, list[Annotation]]]:
    pieces = list(pieces)
    length = sum(len(samples) for samples, _ in pieces)
    for lap in range(laps):
        for samples, annotations in pieces:
            yield samples, [replace(entry, start=entry.start + lap * length) for entry in annotations]


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    """Of all threads of this process."""


def timings_in_turns(jobs: dict[str, Job], rounds: int) -> dict[str, Timing]:
    """The median times of each job."""
    timings: dict[str, list[Timing]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, prepare in jobs.items():
            timed = prepare()
            wall_s, cpu_s = time.perf_counter(), time.process_time()
            timed()
            timings[name].append(Timing(time.perf_counter() - wall_s, time.process_time() - cpu_s))
            del timed
            gc.collect()  # a default session's threads would spin on into the next job's time
    return {name: Timing(*map(statistics.median, zip(*values, strict=True))) for name, values in timings.items()}


def nearest_annotations(recording: Recording, starts: Iterable[int]) -> Indices:
    known = np.array([annotation.start for annotation in recording.annotations])
    return np.searchsorted((known[1:] + known[:-1]) / 2, list(starts))


def share_right(recording: Recording, decisions: Named) -> float:
    """The share of annotated bursts that have a (start sample, label) decision with the right label."""
    annotations = recording.annotations
    pairs = zip(nearest_annotations(recording, (start for start, _ in decisions)).tolist(), decisions, strict=True)
    return len({index for index, (_, label) in pairs if annotations[index].label == label}) / len(annotations)


class Figure(NamedTuple):
    """One measurement beside its target."""

    name: str
    value: str
    target: str
    met: bool

    @classmethod
    def at_least(cls, name: str, value: float, target: float, form: str = "{:.2f} times") -> "Figure":
        return cls(name, form.format(value), f"at least {form.format(target)}", value >= target)

    @classmethod
    def at_most(cls, name: str, value: float, target: float, form: str = "{:.2f} times") -> "Figure":
        return cls(name, form.format(value), f"at most {form.format(target)}", value <= target)

    @classmethod
    def right(cls, name: str, share: float) -> "Figure":
        """No speed counts unless the bursts were found and named."""
        return cls.at_least(f"{name}: bursts named rightly", share, 0.95, "{:.2%}")
