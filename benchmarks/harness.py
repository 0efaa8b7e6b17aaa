"""What the benchmarks share: fresh inputs, and timing in turns."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rffi.framing.corpus import stream_corpus
from rffi.framing.profile import load_profile
from rffi.models.file import Model
from rffi.recordings.opening import open_recording
from rffi.recordings.recording import Recording
from rffi.recordings.sigmf_writer import write_sigmf
from rffi.simulation.bands import BANDS
from rffi.simulation.scene import Scene
from rffi_adaptation.training import train

EMITTERS = 6


class Bench:
    """Simulated transmitters of one band, and a default model of them."""

    def __init__(self, band: str, seed: int, folder: Path) -> None:
        self.scene, self.folder = Scene(BANDS[band], seed), folder
        self.receiver = self.scene.receiver(0)
        pieces = self.scene.record(self.scene.traffic([200 if band == "wifi" else 30] * EMITTERS), self.receiver)
        self.model: Model = train(stream_corpus(pieces, load_profile(band), self.scene.band.tuning)).model
        self.model_path = folder / f"{band}.rffi"
        self.model.save(self.model_path)

    def recording(self, name: str, bursts: int, duty: float | None = None) -> Recording:
        traffic = self.scene.traffic([bursts // EMITTERS] * EMITTERS, seed=bursts, duty=duty)
        pieces = self.scene.record(traffic, self.receiver)
        return open_recording(write_sigmf(self.folder / name, pieces, self.scene.band.tuning, "Simulated"))


def in_turns(jobs: dict[str, Callable[[], Callable[[], object]]], rounds: int) -> dict[str, float]:
    """Median seconds of each job. A job sets itself up and returns the part to be timed."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, prepare in jobs.items():
            timed = prepare()
            started = time.perf_counter()
            timed()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(values) for name, values in seconds.items()}


def share_right(recording: Recording, decisions: list[tuple[int, str]]) -> float:
    """The share of annotated bursts that have a (start sample, label) decision with the right label."""
    starts = np.array([annotation.start for annotation in recording.annotations])
    nearest = np.searchsorted((starts[1:] + starts[:-1]) / 2, [start for start, _ in decisions])
    pairs = zip(nearest.tolist(), decisions, strict=True)
    return len({index for index, (_, label) in pairs if recording.annotations[index].label == label}) / len(starts)
