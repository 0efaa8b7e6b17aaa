"""Models of examples that were cut and equalised by the steps of WiSig's `wisig-process-raw`, on a stream."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from scipy.signal import resample_poly

from rffi.datasets.corpus import load_corpus
from rffi.decisions.identify import Identifier
from rffi.dsp import ofdm
from rffi.framing.bursts import Cuts
from rffi.framing.conditioning import condition, normalise
from rffi.framing.profile import MARGIN, load_profile
from rffi.models.file import load_model
from rffi.models.manifest import Manifest
from rffi.recordings.opening import open_recording
from rffi_adaptation.training.recipes import Recipe
from rffi_adaptation.training.trainer import Options, train
from support import Lab

LATENESS = [(1, 3), (7, 9), (2, 5), (6, 9)]
"""An energy detector's delay depends on the signal's strength, so it differs from one transmitter to the next."""
PROFILES = pytest.mark.parametrize("profile", ["wifi", "wifi-equalised"])


def turn(samples, lag):
    """Radians per sample, from the repetition of `samples` after `lag`."""
    return np.angle(np.vdot(samples[:-lag], samples[lag:])) / lag


def equalised(packet):
    """At 20 MS/s: detect the packet again, remove its carrier, equalise five blocks, and put the carrier back."""
    samples, window = np.append(np.zeros(20), resample_poly(packet, 4, 5)), np.ones(16)
    match = np.abs(np.convolve(samples[:-16].conj() * samples[16:], window, "valid"))
    power = np.convolve(np.abs(samples[16:]) ** 2, window, "valid")
    samples = samples[np.argmax(match**2 > 0.5 * power**2) - 1 :][:320]
    ticks = np.arange(1, 321)
    radians = turn(samples[12:156], 16)
    radians += turn((samples * np.exp(-1j * radians * ticks))[184:312], 64)
    samples = samples * np.exp(-1j * radians * ticks)
    used, signs = ofdm.SUBCARRIERS[ofdm.LONG != 0], ofdm.LONG[ofdm.LONG != 0]
    first, second = np.fft.fft(np.roll(samples[188:316].reshape(2, 64), -4, axis=1))[:, used]
    channel, noise = (first + second) / 2 * signs, np.mean(np.abs(first - second) ** 2) / 2
    weights = np.zeros(64, complex)
    weights[used] = channel.conj() / (np.abs(channel) ** 2 + noise)
    flat = np.fft.ifft(np.fft.fft(samples.reshape(5, 64)) * weights).ravel()
    return resample_poly(flat * np.exp(1j * radians * ticks), 5, 4)


def write_pickle(path, lab, counts, lateness, seed=0):
    """`lateness[k]` is the least and the most samples by which the energy detector misses emitter k's start."""
    (samples, packets), rng = lab.stream(counts, seed=seed), np.random.default_rng(seed)
    names, data = [f"tx{k}" for k in range(len(counts))], []
    for name, (least, most) in zip(names, lateness, strict=True):
        cuts = [samples[p.start + rng.integers(least, most + 1) :][:600] for p in packets if p.label == name]
        forms = [np.array([form(cut)[:256] for cut in cuts], complex) for form in (np.asarray, equalised)]
        data.append([[[np.stack([rows.real, rows.imag], -1) for rows in forms]]])
    lists = {"tx_list": names, "rx_list": ["1-1"], "capture_date_list": ["2021_03_01"], "equalized_list": [0, 1]}
    path.write_bytes(pickle.dumps({**lists, "max_sig": max(counts), "data": data}))
    return path


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab("wifi", tmp_path_factory.mktemp("processed"))
    lab.path = write_pickle(lab.folder / "ManySig.pkl", lab, [150] * 4, LATENESS)
    return lab


@PROFILES
def test_model_of_wisig_examples_accepts_its_emitters_on_a_stream_and_no_strangers(lab, profile):
    corpus = load_corpus([lab.path], load_profile(profile))
    train(corpus, Options(recipe=replace(Recipe(), epochs=6))).model.save(lab.folder / "model.rffi")
    recording = open_recording(lab.record(profile, [50] * 4 + [0, 0, 25, 25], seed=5))
    names = np.array([decision.emitter for decision in Identifier([load_model(lab.folder / "model.rffi")])(recording)])
    truth = np.array([packet.label for packet in recording.annotations])
    assert min(np.mean(names[truth == f"tx{k}"] == f"tx{k}") for k in range(4)) >= 0.8
    assert np.mean([name is None for name in names[truth > "tx3"]]) >= 0.8


@PROFILES
def test_late_examples_have_the_carrier_and_snr_of_their_packets(lab, profile):
    examples, live = load_corpus([lab.path], load_profile(profile)), lab.corpus([150] * 4)
    live = live.select(np.argsort(live.labels, kind="stable"))
    apart_hz, apart_db = (examples.cuts.bursts[key] - live.cuts.bursts[key] for key in ("offset_hz", "snr_db"))
    assert abs(apart_hz.mean()) < 0.5e-6 * live.tuning.frequency_hz / 3 and abs(apart_db.mean()) < 3


def test_stream_is_equalised_as_wisig_would():
    """With a cut 9 samples late, WiSig's detector starts its blocks 4 samples into the ideal preamble."""
    packet = np.pad(ofdm.preamble(25e6), (MARGIN, 200)) * np.exp(2j * np.pi * 30e3 / 25e6 * np.arange(616))
    profile = structs.replace(load_profile("wifi-equalised"), late_samples=9, wisig_start=4)
    cuts = Cuts.of_frames(packet[None, : profile.cut_samples(25e6)].astype(np.complex64))
    cuts.bursts["offset_hz"] = 30e3
    expected = normalise(equalised(packet[MARGIN + 9 :])[None, :256].astype(np.complex64), "rms")
    assert np.square(condition(cuts, profile, 25e6) - expected).mean() < 0.001


def test_model_whose_profile_states_no_timing_keeps_the_equaliser_of_recordings(wifi):
    """That one removes an echo up to the end of the short symbols, which WiSig's third block does not."""
    stored = json.loads(wifi.model.manifest.to_json())
    stored["profile"] = {"detector": {"kind": "preamble"}, "rates_hz": [25e6], "equalise": True}
    profile, ideal = Manifest.from_json(json.dumps(stored).encode()).profile, ofdm.preamble(25e6)[None]
    delayed = Cuts.of_frames(np.pad(ideal + 0.3 * np.roll(ideal, 1), ((0, 0), (MARGIN, MARGIN))))
    errors = np.abs(condition(delayed, profile, 25e6) - normalise(ideal[:, :256], "rms"))
    assert errors[..., 80:200].max() < 1e-3
