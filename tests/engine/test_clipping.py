import numpy as np
import pytest

from rffi.dsp.tuning import Tuning
from rffi.framing.bursts import Framed
from rffi.framing.clipping import clipped_share
from rffi.framing.framer import Framer
from rffi.framing.profile import load_profile


def tone(cycles_per_sample, count=4096):
    return np.exp(2j * np.pi * cycles_per_sample * np.arange(count)).view("f8")


def shares(values):
    return clipped_share(values.astype("f4").view("c8").reshape(-1, 256))


@pytest.mark.parametrize(
    ("bits", "scale"), [(8, 128), (12, 2048), (12, 32767), *((n, 32768) for n in (10, 12, 14, 16))]
)
def test_clipping_in_a_stream_is_measured_at_every_width(bits, scale):
    rail = 2 ** (bits - 1)
    values = np.random.default_rng(0).normal(0, 0.01, 80_000)
    values[40_000:50_000] += 1.2 * tone(0.0413, 5000)
    samples = (np.rint(values * rail).clip(-rail, rail - 1) / scale).astype("f4").view("c8")
    framer = Framer(load_profile("ism"), Tuning(250e3, 433.92e6))
    (burst,) = Framed.join([framer.push(samples), framer.flush()]).cuts.bursts
    assert burst["clipped"] == pytest.approx(2 / np.pi * np.arccos(1 / 1.2), abs=0.03)


@pytest.mark.parametrize("cycles", [0, 0.001, 0.04, 0.125, 0.25])
@pytest.mark.parametrize(("level", "scale"), [(127, 128), (2047, 32768), (8191, 32768), (32767, 32768), (1, 1)])
def test_constant_envelope_that_touches_the_rails_is_not_clipped(cycles, level, scale):
    keyed = tone(cycles) * np.repeat(np.arange(64) % 3 > 0, 128)
    for values in (level * tone(cycles), level * keyed):
        assert not shares(values / scale).any() and (level == 1 or not shares(np.rint(values) / scale).any())


@pytest.mark.parametrize("peak", [1, 0.995, 1 / 4, 1 / 16, 3])
def test_floats_are_not_clipped_whatever_their_peak(peak):
    rng = np.random.default_rng(0)
    signals = [rng.standard_normal(8192), tone(0.04) + rng.normal(0, 0.003, 8192)]
    for values in signals + [rng.choice(np.arange(-top, top + 1, 2), 8192) for top in (1, 3, 7, 15)]:
        cuts = values.reshape(-1, 512)
        assert not shares(peak * cuts / np.abs(cuts).max(axis=1, keepdims=True)).any()


@pytest.mark.parametrize("level", [1, 7, 31])
def test_weak_8_bit_samples_are_not_taken_for_a_narrow_converter(level):
    values = level * tone(0.04) + np.random.default_rng(0).normal(0, 0.5, 8192)
    assert not shares(np.rint(values) / 128).any()
