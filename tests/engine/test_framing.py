import json
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from rffi.dsp.arrays import phasors
from rffi.dsp.tuning import Tuning
from rffi.errors import BandError, ProfileError
from rffi.framing.bursts import Framed
from rffi.framing.downconverter import Downconverter
from rffi.framing.framer import Framer
from rffi.framing.profile import MARGIN, built_in_names, load_profile, profile_path
from rffi.simulation.hardware import complex_noise
from support import Lab, frame

ISM = Tuning(250e3, 433.92e6)


def noise(count, level=0.01, seed=0):
    return complex_noise(count, np.random.default_rng(seed)) * np.float32(level)


def with_tones(samples, spans, level=0.3, frequency_hz=20e3):
    for start, count in spans:
        samples[start : start + count] += level * phasors(frequency_hz / ISM.rate_hz, count)
    return samples


@cache
def stream(band, rate_hz=None):
    lab = Lab(band, rate_hz=rate_hz)
    return lab.stream([2] * 4)[0], lab.tuning


CASES = [
    ("wifi", "wifi", None),
    ("wifi", "wifi-equalised", 56e6),
    ("wifi", "burst", None),
    ("wifi", "continuous", None),
]


@pytest.mark.parametrize(("band", "profile", "rate_hz"), [*CASES, ("ism", "ism", None)])
@given(sizes=st.lists(st.integers(1, 6000), max_size=5), missing=st.integers(0, 1500))
def test_chunk_sizes_change_nothing(band, profile, rate_hz, sizes, missing):
    samples, tuning = stream(band, rate_hz)
    samples = samples[: len(samples) - missing]
    whole, chunked = frame(samples, profile, tuning), frame(samples, profile, tuning, sizes=[*sizes, 701])
    assert len(whole.cuts) > 1
    assert chunked.cuts.bursts.tobytes() == whole.cuts.bursts.tobytes()
    np.testing.assert_array_equal(chunked.cuts.samples, whole.cuts.samples)
    assert chunked.progress.skipped == whole.progress.skipped


def test_pulse_train_is_one_burst_with_its_measurements():
    samples = with_tones(noise(200_000), [(50_000 + 2000 * k, 125) for k in range(50)])
    (burst,) = frame(samples, "ism", ISM).cuts.bursts
    assert burst["start"] == pytest.approx(50_000, abs=16) and burst["count"] == pytest.approx(98_125, abs=32)
    assert burst["snr_db"] == pytest.approx(29.5, abs=1) and burst["offset_hz"] == pytest.approx(20e3, abs=100)
    assert burst["frames"] == 32 and burst["clipped"] == 0


def test_clipping_is_measured_and_does_not_move_the_offset():
    samples = with_tones(noise(60_000), [(20_000, 9000)], level=3)
    (burst,) = frame(np.clip(samples.view("f4"), -1, 1).view("c8"), "ism", ISM).cuts.bursts
    assert burst["clipped"] > 0.7 and burst["offset_hz"] == pytest.approx(20e3, abs=100)


@pytest.mark.parametrize("step_db", [20, -20])
def test_floor_follows_a_gain_step_without_a_false_burst(step_db):
    samples = with_tones(noise(150_000), [(20_000, 3000), (75_000, 3000), (120_000, 3000)], level=0.05)
    samples[50_000:] *= 10 ** (step_db / 20)
    batch = frame(samples, "ism", ISM)
    np.testing.assert_allclose(batch.cuts.bursts["start"], [20_000, 75_000, 120_000], atol=16)
    assert batch.progress.noise_floor_db == pytest.approx(-40 + step_db, abs=1)


def test_long_burst_does_not_drag_the_floor_up():
    samples = with_tones(noise(400_000), [(20_000, 300_000)])
    bursts = frame(with_tones(samples, [(326_000, 2000)], level=0.04), "ism", ISM).cuts.bursts
    np.testing.assert_allclose(bursts["count"], [300_000, 2000], atol=32)


def test_carrier_that_stays_on_becomes_the_floor():
    samples = with_tones(noise(2_000_000), [(10_000, 1_990_000)], level=0.05)
    bursts = frame(with_tones(samples, [(1_800_000, 5000)], frequency_hz=-50e3), "ism", ISM).cuts.bursts
    assert len(bursts) <= 3 and bursts["start"][-1] == pytest.approx(1_800_000, abs=16)


def test_file_that_starts_mid_signal_keeps_that_burst():
    (burst,) = frame(with_tones(noise(80_000), [(0, 40_000)]), "ism", ISM).cuts.bursts
    assert burst["start"] == 0 and burst["count"] == pytest.approx(40_000, abs=16)


@pytest.mark.parametrize("noise_steps", [0, 0.2, 0.3, 0.4, 0.5, 1])
def test_bursts_stay_apart_when_8_bit_noise_is_mostly_zeros(noise_steps):
    starts = [50_000, 150_000, 250_000]
    samples = with_tones(noise(300_000, noise_steps / 128), [(start, 10_000) for start in starts], level=5 / 128)
    bursts = frame(np.rint(samples * 128) / 128, "ism", ISM).cuts.bursts
    np.testing.assert_allclose(bursts["start"], starts, atol=300)
    np.testing.assert_allclose(bursts["count"], 10_000, atol=600)


def test_no_frame_spans_a_gap_and_time_moves_on():
    before = with_tones(noise(30_000), [(25_000, 5000)], frequency_hz=20e3)
    after = with_tones(noise(30_000), [(0, 5000)], frequency_hz=-60e3)
    framer = Framer(load_profile("ism"), ISM, time_ns=10**9)
    batch = Framed.join([framer.push(before), framer.restart(lost_samples=20_000), framer.push(after), framer.flush()])
    bursts, frames = batch.cuts.bursts, batch.cuts.samples[:, MARGIN:-MARGIN]
    np.testing.assert_allclose(bursts["offset_hz"], [20e3, -60e3], atol=200)
    assert (bursts["start"][1], bursts["time_ns"][1], batch.progress.lost_samples) == (30_000, 1_200_000_000, 20_000)
    other_tone = phasors(np.repeat([60e3, -20e3], bursts["frames"]) / ISM.rate_hz, 256)
    assert np.abs((frames * other_tone).mean(axis=1)).max() < 0.01


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("pause", [0, 2000], ids=["in a pulse", "between pulses"])
def test_only_live_bursts_that_touch_a_gap_are_partial(live, pause):
    before = with_tones(noise(60_000), [(20_000, 5000), (55_000 - pause, 5000)])
    after = with_tones(noise(60_000), [(pause, 5000), (30_000, 5000)])
    framer = Framer(load_profile("ism"), ISM, live=live)
    batch = Framed.join([framer.push(before), framer.restart(lost_samples=100), framer.push(after), framer.flush()])
    assert batch.cuts.bursts["partial"].tolist() == [False, live, live, False]
    assert batch.progress.live == live


@pytest.mark.parametrize("profile", ["wifi", "ism", "continuous"])
def test_nan_is_counted_and_reaches_no_frame(profile):
    samples, tuning = stream("ism" if profile == "ism" else "wifi")
    samples = samples.copy()
    start = frame(samples, profile, tuning).cuts.bursts["start"][0]
    samples[start + 100 : start + 110] = np.nan
    batch = frame(samples, profile, tuning)
    assert len(batch.cuts) and np.isfinite(batch.cuts.samples).all()
    assert batch.progress.skipped["samples_not_finite"] == 10


@pytest.mark.parametrize("profile", built_in_names())
@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_dead_input_holds_no_burst(profile, value):
    settings = load_profile(profile)
    assert not len(frame(np.full(70_000, value, "c8"), settings, settings.tuning_for(Tuning(25e6))).cuts)


@pytest.mark.parametrize("rate_hz", [20e6, 25e6, 56e6])
def test_packets_are_found_on_a_channel_that_is_99_percent_busy(rate_hz):
    lab = Lab("wifi", rate_hz=rate_hz)
    samples, truth = lab.stream([50] * 4, duty=0.99, snr_db=15)
    bursts = frame(samples, "wifi", lab.tuning).cuts.bursts
    np.testing.assert_allclose(bursts["start"], [entry.start for entry in truth], atol=rate_hz / 10e6)
    np.testing.assert_allclose(bursts["count"], [entry.count for entry in truth], atol=rate_hz * 2e-6)
    assert np.median(bursts["snr_db"]) == pytest.approx(15, abs=1.5)


def test_wifi_cuts_end_before_the_preamble_does():
    samples, tuning = stream("wifi", 20e6)
    cuts = frame(samples, "wifi", tuning).cuts
    start = cuts.bursts["start"][0]
    np.testing.assert_array_equal(cuts.samples[0], samples[start - MARGIN : start + 256 + MARGIN])


def test_100_million_samples_of_noise_hold_no_packet():
    framer, rng = Framer(load_profile("wifi"), Tuning(20e6)), np.random.default_rng(1)
    assert sum(len(framer.push(complex_noise(1_000_000, rng)).cuts) for _ in range(100)) == 0


def test_carrier_and_dc_are_no_packets():
    samples = noise(500_000) + np.float32(0.2) + 0.1 * phasors(0.05, 500_000)
    assert not len(frame(samples, "wifi", Tuning(25e6)).cuts)


def test_real_preambles_are_found_once_each(captures):
    hits = 0
    for name, listed in json.loads((captures / "wifi-air/preambles.json").read_text()).items():
        samples = (np.fromfile(captures / "wifi-air" / name, "<i2") / 32768).astype("f4").view("c8")
        starts = frame(samples, "wifi", Tuning(20e6)).cuts.bursts["start"]
        assert np.diff(starts).min() > 320
        hits += sum(np.abs(starts - start).min() <= 8 for start in listed)
    assert hits >= 85


def test_input_at_another_rate_and_frequency_gives_the_same_bursts():
    samples, tuning = stream("ism")
    wide = (resample_poly(samples, 4, 1) * phasors(0.15, 4 * len(samples))).astype("c8")
    wide[-3000:-1000] += 0.2 * phasors(-0.3, 2000)  # another channel
    batch = frame(np.append(wide[:-3000], [*wide[:20_000][:5000], *wide[-3000:]]), "ism", Tuning(1e6, 433.77e6), tuning)
    direct = frame(samples, "ism", tuning).cuts.bursts
    np.testing.assert_allclose(batch.cuts.bursts["start"][:-1], 4 * direct["start"], atol=64)
    np.testing.assert_allclose(batch.cuts.bursts["offset_hz"], [*direct["offset_hz"], -450e3], atol=2500)
    assert batch.cuts.bursts["frequency_hz"][-1] == pytest.approx(433.47e6, abs=100)


@pytest.mark.parametrize("source", [Tuning(100e3, 433.92e6), Tuning(250e3, 868e6), Tuning(1e6, 434.4e6)])
def test_input_that_misses_the_band_is_refused(source):
    with pytest.raises(BandError, match=r"does not cover the 200 kHz band of 250 kS/s at 433\.92 MHz"):
        Framer(msgspec.structs.replace(load_profile("ism"), centre="model"), source, ISM)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hang_s", "hangs", "unknown key `hangs` in .detector.. Did you mean `hang_s`"),
        ("settle_s", "max_frames", "`max_frames` above the first table"),
        ("= 256", "= 0", "frame_samples"),
        ("= 256", "256", "line 2"),
    ],
)
def test_edited_profile_names_its_mistake(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(profile_path("ism").read_text().replace(old, new))
    with pytest.raises(ProfileError, match=message):
        load_profile(tmp_path / "mine.toml")


def test_profile_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "ism.toml").write_text(profile_path("ism").read_text(), "utf-8-sig", newline="\r\n")
    assert load_profile(tmp_path / "ism.toml") == load_profile("ism")


@pytest.mark.parametrize("duty", [0.02, 1.0])
def test_passing_over_quiet_blocks_loses_no_packet_even_when_the_gain_falls(duty):
    lab = Lab("wifi")
    samples, truth = lab.stream([round(2400 * duty)] * 2, duty=duty, snr_db=12)
    samples[truth[len(truth) * 3 // 4].start - 1 :] *= 0.1
    whole, chunked = (frame(samples, "wifi", lab.tuning, sizes=[size]) for size in (1 << 20, 77_777))
    assert len(whole.cuts) >= len(truth) - 1
    assert whole.cuts.bursts.tobytes() == chunked.cuts.bursts.tobytes()


def test_fsk_carrier_does_not_lean_with_the_payload():
    assert Lab("ism").corpus([0, 20]).cuts.bursts["offset_hz"].std() < 400  # its tones are 40 kHz apart


@given(st.sampled_from([20e6, 30.72e6, 56e6, 100e6, 25.001e6]), st.floats(-7e6, 7e6))
def test_resampled_tone_is_the_tone_sampled_at_the_models_rate(rate_hz, tone_hz):
    ddc = Downconverter(load_profile("wifi"), Tuning(rate_hz), Tuning(25e6))
    (cut,) = ddc(phasors([tone_hz / rate_hz], ddc.width))
    np.testing.assert_allclose(cut * cut[0].conj(), phasors(tone_hz / 25e6, 288), atol=0.03)


def test_noise_that_fills_only_the_models_band_does_not_merge_bursts():
    spans = [(50_000 + 8000 * k, 2000) for k in range(20)]
    faster = resample_poly(with_tones(noise(300_000), spans), 4, 1).astype(np.complex64)
    framed = frame(faster, "ism", Tuning(1e6, ISM.frequency_hz), ISM)
    np.testing.assert_allclose(framed.cuts.bursts["count"], [8000] * 20, atol=200)
    assert framed.progress.noise_floor_db == pytest.approx(
        frame(noise(300_000), "ism", ISM).progress.noise_floor_db, abs=1
    )
