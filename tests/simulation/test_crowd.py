import json
from itertools import pairwise

import numpy as np
import pytest
import sigmf
from scipy import signal

from rffi.simulation.bands import band_named
from rffi.simulation.crowd import Crowd, CrowdedScene
from rffi.simulation.interference import Interference
from support import refusal, rffi

CENTRE_HZ = 433.92e6


def heard(counts, rate_hz=2e6, frequency_hz=None, crowd=Crowd(1.5e6), interference=Interference(), **conditions):
    scene = CrowdedScene(band_named("ism"), 7, rate_hz, frequency_hz, crowd, interference)
    chunks, more = zip(*scene.record(scene.traffic(counts), scene.receiver(0), **conditions), strict=True)
    return np.concatenate(chunks), [entry for entries in more for entry in entries]


def spectrum(samples, rate_hz, centre_hz=CENTRE_HZ):
    offsets_hz, density = signal.welch(
        samples, rate_hz, nperseg=round(rate_hz / 1e3), detrend=False, return_onesided=False
    )
    return centre_hz + offsets_hz, density


@pytest.mark.parametrize(("rate_hz", "tuned_hz"), [(2.048e6, 434.1e6), (10e6, CENTRE_HZ), (25e6, 430e6)])
def test_packets_lie_in_their_boxes_with_an_snr_that_the_rate_does_not_change(rate_hz, tuned_hz):
    samples, boxes = heard([0, 1, 1], rate_hz, tuned_hz, snr_db=20)
    noise = np.median(spectrum(samples[: boxes[0].start], rate_hz)[1])
    for box in boxes:
        frequencies_hz, density = spectrum(samples[box.start :][: box.count], rate_hz, tuned_hz)
        inside = (frequencies_hz >= box.edges_hz[0]) & (frequencies_hz <= box.edges_hz[1])
        assert 10 * np.log10(density[inside].sum() * 1e3 / (noise * 250e3)) == pytest.approx(19.5, abs=3)
        far = np.abs(frequencies_hz - np.mean(box.edges_hz)) > 150e3
        assert density[far].max() < density.max() / 300
        after = spectrum(samples[box.start + box.count :][: round(rate_hz / 200)], rate_hz)[1]
        assert after[inside].mean() < 2 * noise


def test_overlapping_emitters_hop_among_their_own_carriers():
    _, boxes = heard([12] * 3, crowd=Crowd(1.5e6, hops=3, overlap=True))
    carriers = {(box.label, np.mean(box.edges_hz)) for box in boxes}
    assert len(boxes) == 36 and len(carriers) == 9 and np.diff(sorted(hz for _, hz in carriers)).min() > 60e3
    assert sum(later.start < box.start + box.count for box, later in pairwise(boxes)) > 12


def test_each_kind_of_interference_shows():
    def empty(**settings):
        return heard([], interference=Interference(**settings), duration_s=0.5, snr_db=10)[0]

    noise, with_dc = np.var(empty()), empty(dc_db=10)
    assert 10 * np.log10(abs(with_dc.mean()) ** 2 / (with_dc.var() / 8)) == pytest.approx(10, abs=1.5)
    density = np.fft.fftshift(spectrum(empty(spurs=3), 2e6)[1])
    assert len(signal.find_peaks(density, height=10 * np.median(density))[0]) == 3
    assert 25 < len(signal.find_peaks(np.abs(empty(ticks_per_s=100)) ** 2, 25 * noise, distance=100)[0]) < 75
    assert np.ptp(10 * np.log10(empty(gain_steps_per_s=40).reshape(100, -1).var(axis=1))) > 3


def test_command_writes_valid_boxes_and_none_by_default(tmp_path):
    few = ["--band", "ism", "--emitters", 2, "--bursts", 2]
    rffi("simulate", tmp_path / "wide", *few, "--rate", "2M", "--spread", "1M", "--overlap", "--dc", 20, "--ticks", 9)
    (written := sigmf.fromfile(tmp_path / "wide.sigmf-meta")).validate()
    assert [abs(entry["core:freq_lower_edge"] - CENTRE_HZ) < 0.6e6 for entry in written.get_annotations()] == [True] * 4
    rffi("simulate", tmp_path / "plain", *few)
    assert "core:freq_lower_edge" not in json.loads((tmp_path / "plain.sigmf-meta").read_text())["annotations"][0]


@pytest.mark.parametrize(("option", "value", "remedy"), [("--spread", "1M", "1.05 MS/s"), ("--hops", 3, "--spread")])
def test_crowd_without_room_is_refused(tmp_path, option, value, remedy):
    assert remedy in refusal("simulate", tmp_path / "x", "--band", "ism", option, value)
