"""What the commands say when a decoder reads nothing, or is the wrong one."""

import pytest

from support import Lab, refusal, rffi


@pytest.mark.parametrize("command", ["inspect", "identify", "run --input"])
def test_a_decoder_that_reads_nothing_says_so(wifi, command):
    model = [] if command == "inspect" else ["--model", wifi.model_path]
    assert "wifi read none of them" in rffi(*command.split(), wifi.air, *model, "--decoder", "wifi", "--json").stderr


def test_a_decoder_says_how_many_it_read(tmp_path):
    air = Lab("wlan", tmp_path, "wifi").record("air", [3, 3])
    assert "wifi read 6 of them" in rffi("inspect", air, "--decoder", "wifi").stderr
    assert "decoder" not in rffi("inspect", air, "--profile", "wifi").stderr


def test_the_wrong_decoder_is_blamed_and_not_the_tuning(wifi, tmp_path):
    air = Lab("ism", tmp_path).record("air", [1])
    for line in (
        ["inspect", air, "--profile", "wifi"],
        ["identify", air, "--model", wifi.model_path],
        ["run", "--input", air, "--model", wifi.model_path],
    ):
        assert "rtl_433 cannot read the bursts of the wifi profile" in refusal(*line, "--decoder", "rtl_433")
    assert "the decoder adsb reads the bursts of the adsb profile, but" in refusal("inspect", air, "--decoder", "adsb")
