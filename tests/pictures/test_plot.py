import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from matplotlib.image import imread

from rffi.annotation.timeline import Timeline
from rffi.dsp.arrays import phasors
from rffi.recordings.opening import open_recording
from rffi.recordings.spectrogram import spectrogram_db
from rffi_cli.pictures.drawing import colours, style
from rffi_cli.pictures.plot import Plot
from rffi_cli.terminal.listing import Listing
from support import burst_at, decision_at, events, refusal, rffi


def raw(folder, samples, name="a"):
    samples.astype(np.complex64).tofile(folder / f"{name}_1Msps.cf32")
    return open_recording(folder / f"{name}_1Msps.cf32")


def has_colour(path, colour):
    return (np.abs(imread(path) - colour).max(axis=-1) < 0.01).any()


def test_short_tone_shows_at_its_time_frequency_and_level_in_flat_memory(tmp_path):
    samples = np.full(4_000_000, 1e-4, np.complex64)
    samples[3_001_000:][:300] = 0.1 * phasors(0.25, 300)
    samples[:10] = np.nan
    recording = raw(tmp_path, samples)
    tracemalloc.start()
    levels_db = spectrogram_db(recording)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.unravel_index(np.nanargmax(levels_db), levels_db.shape) == (96, 750)
    assert np.nanmax(levels_db) == pytest.approx(-20, abs=0.1) and peak_bytes < samples.nbytes / 3


def test_timeline_counts_thousands_of_bursts_without_keeping_them(tmp_path):
    timeline = Timeline(raw(tmp_path, np.ones(200_000)))
    for first in range(0, 100_000, 200):
        timeline.add([burst_at(start, 10) for start in range(first, first + 200, 20)])
    assert timeline.counts == {"burst": 5000} and not timeline.few
    assert timeline.on_air["burst"].tolist() == [True] * 500 + [False] * 500


def test_identify_draws_each_emitter_and_keeps_its_output(ism, tmp_path):
    found = events("identify", ism.air, "--model", ism.model_path, "--plot", tmp_path / "air.png")
    assert sum(event["event"] == "decision" for event in found) == 40
    assert all(has_colour(tmp_path / "air.png", colour) for colour in colours(ism.model.manifest.labels).values())


def test_inspect_draws_the_bursts(ism, tmp_path):
    rffi("inspect", ism.air, "--profile", "ism", "--plot", tmp_path / "air.png")
    assert has_colour(tmp_path / "air.png", colours(["burst"])["burst"])


def test_many_silent_and_tiny_files_make_one_picture(tmp_path, capsys):
    recordings = [raw(tmp_path, np.zeros(1 + 300 * k), rf"$\frac{k}$") for k in range(7)]
    Plot(tmp_path / "all.png", recordings).save()
    assert imread(tmp_path / "all.png").shape[0] < 2500 and "first 6 of 7" in capsys.readouterr().err


def test_picture_never_replaces_a_recording(ism, tmp_path):
    recording = raw(tmp_path, np.ones(100))
    assert "overwritten" in refusal("inspect", "--profile", "ism", "--plot", recording.name, ism.air)
    assert recording.data_path.stat().st_size == 800


def test_box_lies_at_the_time_and_frequency_of_its_burst(tmp_path):
    recording, corners = raw(tmp_path, np.ones(100_000)), []
    for start, offset_hz in [(10_000, -300e3), (60_000, 300e3)]:
        plot = Plot(tmp_path / "box.png", [recording])
        plot.add([burst_at(start, 20_000, file=recording.name, frequency_offset_hz=offset_hz, bandwidth_hz=100e3)])
        plot.save()
        is_box = np.abs(imread(tmp_path / "box.png") - colours(["burst"])["burst"]).max(axis=-1) < 0.2
        rows, columns = np.nonzero(is_box[: len(is_box) * 4 // 5])  # the lane is below
        corners.append((columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)))
    (left, top, width, height), (later, higher, _, _) = corners
    assert (later - left) / width == pytest.approx(2.5, rel=0.05)
    assert (top - higher) / height == pytest.approx(600 / 124, rel=0.1)  # with the clearance


@pytest.mark.parametrize(("start", "offset_hz"), [(50_000, 0), (0, -490e3), (99_000, 490e3)])
def test_captions_of_neighbouring_bursts_stay_apart_and_inside_the_picture(tmp_path, start, offset_hz):
    recording = raw(tmp_path, np.ones(100_000))
    plot = Plot(tmp_path / "close.png", [recording])
    place = {"file": recording.name, "frequency_offset_hz": offset_hz, "bandwidth_hz": 10e3}
    plot.add([decision_at(start + 100 * k, 500, f"sensor-{k}", **place) for k in range(4)])
    with style():
        figure = plot.draw()
        figure.draw_without_rendering()
    axes = figure.axes[0]
    extents = [text.get_window_extent() for text in axes.texts]
    assert [text.get_text() for text in axes.texts] == [f"sensor-{k}" for k in range(4)]
    assert not any(one.overlaps(other) for one, other in combinations(extents, 2))
    assert all(axes.bbox.contains(*corner) for extent in extents for corner in extent.corners())


def test_listing_gives_each_bursts_frequency_and_width(capsys):
    Listing(False)([burst_at(5, 10, frequency_hz=915.1234e6, bandwidth_hz=48.2e3), burst_at(7, 10)])
    heading, known, unknown = capsys.readouterr().out.splitlines()[1:]
    for column, text in [("MHz", "915.1234"), ("kHz wide", "48.2")]:
        end = heading.index(column) + len(column)
        assert known[:end].endswith(text) and unknown[:end].endswith(" -")
