"""Finding and extracting bursts across 10 MS/s, against gr-iridium's tagger from the checkout in $RFFI_IRIDIUM."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from harness import Figure, Suite
from rffi.framing.profile import load_profile
from rffi.framing.replay import frame_recording
from rffi.recordings.formats.sigmf.writer import write_sigmf
from rffi.recordings.opening import open_recording
from rffi.recordings.recording import Recording
from rffi.simulation.bands import BANDS
from rffi.simulation.crowd import Crowd, CrowdedScene

_EMITTERS, _BURSTS = 24, 12
_SIZES, _THRESHOLDS_DB = (256, 1024, 4096), (14, 17, 20)
_LEAD_S = 0.25
"""The tagger hears nothing until it has 512 spectra of noise."""


def measure(suite: Suite) -> Iterator[Figure]:
    if "RFFI_IRIDIUM" not in os.environ:
        print("Left out. Set RFFI_IRIDIUM, and install gnuradio-dev, libvolk2-dev and libspdlog-dev.")
        return
    program, recording = _built(Path(os.environ["RFFI_IRIDIUM"]), suite.folder), _crowded(suite)
    sent = len(recording.annotations)
    trials = {settings: _tagged(program, recording, *settings) for settings in product(_SIZES, _THRESHOLDS_DB)}
    allowed = max(sent // 20, min(abs(count - sent) for count, _ in trials.values()))
    best = min((key for key in trials if abs(trials[key][0] - sent) <= allowed), key=lambda key: trials[key][1])
    rounds = [(*_framed(recording), *_tagged(program, recording, *best)) for _ in range(suite.rounds)]
    found, ours_s, tagged, theirs_s = map(statistics.median, zip(*rounds, strict=True))
    millions = recording.sample_count / 1e6
    print(f"Of {sent} bursts, gr-rffi finds {found:g}, at {millions / ours_s:.0f} MS per CPU-second.")
    print(f"The tagger finds {tagged:g}, at {millions / theirs_s:.0f}, with (FFT size, threshold) = {best}.")
    yield Figure.at_least("per CPU-second, against the tagger", theirs_s / ours_s, 2)
    yield Figure.at_most("bursts too many or too few", abs(found - sent) / sent, 0.05, "{:.1%}")
    recording.data_path.unlink()


def _built(checkout: Path, folder: Path) -> Path:
    sources = [Path(__file__).with_suffix(".cc"), checkout / "lib/fft_burst_tagger_impl.cc"]
    libraries = [f"-l{name}" for name in ("gnuradio-runtime", "gnuradio-blocks", "gnuradio-fft", "gnuradio-pmt")]
    line = ["g++", "-O3", "-std=c++17", f"-I{checkout}/include", *sources, *libraries, "-lvolk", "-lfmt", "-lspdlog"]
    subprocess.run([*line, "-o", folder / "tagger"], check=True)
    return folder / "tagger"


def _crowded(suite: Suite) -> Recording:
    scene = CrowdedScene(BANDS["ism"], suite.seed, 10e6, crowd=Crowd(8e6, overlap=True))
    traffic = scene.traffic([suite.sized(_BURSTS)] * _EMITTERS, duty=0.1)
    pieces = scene.record([replace(sent, start_s=sent.start_s + _LEAD_S) for sent in traffic], scene.receiver(0))
    recording = open_recording(write_sigmf(suite.folder / "crowded", pieces, scene.tuning, "Simulated"))
    area = sum(entry.count * (entry.edges_hz[1] - entry.edges_hz[0]) for entry in recording.annotations)
    print(f"{area / recording.sample_count / 10e6:.1%} of the time and frequency plane is in use.")
    return recording


def _framed(recording: Recording) -> tuple[int, float]:
    started_s = time.process_time()
    count = sum(len(batch.cuts) for batch in frame_recording(recording, load_profile("ism")))
    return count, time.process_time() - started_s


def _tagged(program: Path, recording: Recording, size: int, threshold_db: float) -> tuple[int, float]:
    hang = round(load_profile("ism").detector.closing_s * 10e6)
    line = [program, recording.data_path, *map(str, (10_000_000, size, threshold_db, hang))]
    count, cpu_s = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()[-2:]
    return int(count), float(cpu_s)
