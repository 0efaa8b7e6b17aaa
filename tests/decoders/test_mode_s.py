"""The Mode S detector, and the addresses that its decoder gives."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import rffi
from rffi.dsp.tuning import Tuning
from rffi.errors import BandError
from rffi.framing.bursts import Framed
from rffi.framing.replay import frame_recording
from rffi.simulation import packets
from rffi.simulation.hardware import complex_noise
from support import frame

KLM = bytes.fromhex("8D4840D6202CC371C32CE0576098")  # the example in "The 1090 Megahertz Riddle"
SLOT_S = 200e-6


def on_air(frames, rate_hz=2e6, snr_db=25, offset_hz=-40e3, seed=0):
    """One frame in each slot, at any timing, through a receiver's filter."""
    rng, slot = np.random.default_rng(seed), round(SLOT_S * 40e6)
    air = np.zeros((len(frames), slot))
    for row, each in zip(air, frames, strict=True):
        envelope = packets.mode_s_envelope(each, 40e6)
        row[rng.integers(800, 840) :][: len(envelope)] = envelope
    up, down = Fraction(round(rate_hz), 40_000_000).as_integer_ratio()
    air = signal.resample_poly(
        air.ravel(), up, down, window=signal.firwin(8 * down + 1, 1 / down, window=("kaiser", 5))
    )
    air = air * np.exp(2j * np.pi * offset_hz / rate_hz * np.arange(len(air)))
    return (0.2 * (air + complex_noise(len(air), rng) * 10 ** (-snr_db / 20))).astype(np.complex64)


def heard(samples, rate_hz=2e6, **options):
    return frame(samples, "adsb", Tuning(rate_hz), decoder="adsb", **options).cuts


def squitters(count, number=None):
    rng = np.random.default_rng(0)
    return [packets.squitter(k if number is None else number, rng) for k in range(count)]


@pytest.mark.parametrize("rate_hz", [2e6, 2.048e6, 2.4e6, 4e6, 6.25e6, 8e6, 20e6])
def test_frames_are_found_with_their_address_and_carrier_at_any_rate(rate_hz):
    bursts = heard(on_air(squitters(100), rate_hz), rate_hz).bursts
    slots = (bursts["start"] / rate_hz // SLOT_S).astype(int).tolist()
    assert len(bursts) >= 98 and bursts["claimed"].tolist() == [packets.identity("mode-s", k).encode() for k in slots]
    assert np.abs(bursts["start"] / rate_hz % SLOT_S - 20.5e-6).max() < 1.2e-6
    assert np.abs(bursts["offset_hz"] + 40e3).max() < 1e3


def test_only_a_right_crc_from_a_transponder_gives_an_address():
    def tis_b(control):
        octets = bytes([18 << 3 | control]) + KLM[1:11]
        return octets + packets._remainder(octets + bytes(3), 0x1FFF409).to_bytes(3, "big")

    broken = KLM[:2] + b"\x41" + KLM[3:]
    bursts = heard(on_air([KLM, broken, tis_b(0), tis_b(2)], 4e6), 4e6).bursts
    assert bursts["claimed"].tolist() == [b"4840D6", b"4840D6", b""]


def test_input_that_is_too_slow_is_refused():
    with pytest.raises(BandError, match="does not cover"):
        heard(np.zeros(9, np.complex64), 1e6)


@pytest.mark.parametrize("rate_hz", [2e6, 10e6])
def test_chunk_sizes_change_nothing(rate_hz):
    air = on_air(squitters(12), rate_hz)
    whole, pieces = heard(air, rate_hz), heard(air, rate_hz, sizes=(1, 333, 7, 1000))
    assert whole.bursts[["start", "count", "claimed"]].tolist() == pieces.bursts[["start", "count", "claimed"]].tolist()
    np.testing.assert_allclose(whole.samples, pieces.samples, atol=1e-4)


@pytest.mark.parametrize("rate_hz", [2e6, 8e6])
def test_cuts_show_neither_address_nor_payload(rate_hz):
    def cuts(number):
        rng, slot = np.random.default_rng(0), round(SLOT_S * rate_hz)
        air = complex_noise(30 * slot, rng).reshape(30, slot) * np.float32(0.01)
        for row, each in zip(air, [KLM] * 30 if number is None else squitters(30, number), strict=True):
            envelope = packets.mode_s_envelope(each, rate_hz)
            row[40:][: len(envelope)] += 0.5 * envelope
        return heard(air.ravel(), rate_hz)

    ours, theirs = cuts(None), cuts(5)
    assert ours.bursts["claimed"][0] != theirs.bursts["claimed"][0]
    assert np.abs(ours.bursts["offset_hz"] - theirs.bursts["offset_hz"]).max() < 100
    assert np.abs(ours.samples - theirs.samples).max() < 0.003  # a third of the noise


def test_real_frames_are_found(captures):
    found = []
    for name, frames in json.loads((captures / "adsb/frames.json").read_text()).items():
        batches = frame_recording(
            rffi.open_recording(captures / "adsb" / name), rffi.load_profile("adsb"), decoder="adsb"
        )
        bursts = Framed.join(list(batches)).cuts.bursts
        for each in frames:
            found.append(each["icao"].encode() in bursts["claimed"][np.abs(bursts["start"] - each["start_sample"]) < 4])
    assert np.mean(found) >= 0.98


damages = st.lists(
    st.tuples(st.floats(0, 1), st.integers(1, 400), st.sampled_from([0, 1e-30, -1, 1e10, 3e38, np.nan, np.inf])),
    max_size=6,
)


@settings(max_examples=300)
@given(damages, st.floats(0, 1), st.floats(0, 1), st.sampled_from([2e6, 2.4e6, 4.7e6, 12e6]), st.integers(1, 5000))
def test_no_damage_crashes_the_detector_or_makes_up_an_address(damage, first, kept, rate_hz, size):
    air = on_air([KLM] * 3, rate_hz)
    with np.errstate(all="ignore"):
        for place, length, factor in damage:
            air[int(place * len(air)) :][:length] *= factor
    air = air[int(first * len(air) / 2) :][: int(kept * len(air))]
    cuts = heard(air, rate_hz, sizes=(size, 500))
    assert set(cuts.bursts["claimed"]) <= {b"4840D6"} and np.isfinite(cuts.samples).all()
    assert np.isfinite(cuts.bursts["snr_db"] + cuts.bursts["offset_hz"]).all()
    assert (cuts.bursts["start"] + cuts.bursts["count"] <= len(air)).all()


def test_noise_and_endless_preambles_give_no_frame():
    rng = np.random.default_rng(0)
    preambles = np.tile(packets.mode_s_envelope(b"\x8d", 2e6)[:26], 20_000)
    noise = complex_noise(len(preambles), rng)
    assert not len(heard(np.concatenate([noise, preambles + noise / 20]).astype(np.complex64)))
