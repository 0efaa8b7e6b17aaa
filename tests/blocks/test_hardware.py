"""Each setting of `[radio]`, through the real gr-uhd or gr-soapy to a virtual device."""

import json
import time

import msgspec
import numpy as np
import pytest

from rffi.config.file import load_config
from rffi.errors import RffiError
from rffi_blocks.stream.pacing import pace_s

OPEN = """
import json, logging, sys
from rffi.config.file import load_config
from rffi.dsp.tuning import Tuning
from rffi.errors import RffiError
from rffi_blocks.radios import hardware, opening

hardware._LOCK_POLL_S = 0
logging.basicConfig(stream=sys.stdout, format="%(message)s")
for path, model in json.loads(sys.argv[1]):
    try:
        print(opening.open_radio(load_config(path).radio, model and Tuning(*model)).tuning)
    except RffiError as error:
        print(error)
    print("===")
"""
MODEL, TUNED = (250e3, 433.92e6), "250 kS/s at 433.92 MHz"


def opened(bench, *radios):
    """What opening each says. One is its kind and its keys, with the `device`'s arguments and the `model`'s tuning."""
    jobs = []
    for number, (kind, keys) in enumerate(radios):
        table = bench.radio(kind, np.zeros(1), str(number), **keys.pop("device", {}))
        jobs.append([str(path := bench.folder / f"{number}.toml"), keys.pop("model", MODEL)])
        path.write_bytes(msgspec.toml.encode({"model": {"path": "m.rffi"}, "radio": table | keys}))
    return [said.strip() for said in bench.python("open", OPEN, json.dumps(jobs)).split("===")[:-1]]


def test_every_usrp_setting_reaches_the_device(bench):
    keys = {"antenna": "RX2", "gain": 30, "bandwidth": "200k", "clock_source": "external", "lo_offset": "1M"}
    keys |= {"subdev": "0:0", "auto_dc_offset": False, "auto_iq_balance": False}
    before_s = time.time()
    assert opened(bench, ("uhd", keys), ("uhd", {})) == [TUNED] * 2
    given, plain = bench.settings("0"), bench.settings("1")
    assert list(given)[-1] == "time_s"  # a new rate may change the tick rate
    assert before_s < float(given.pop("time_s")) <= float(plain.pop("time_s")) < time.time()
    assert given == {
        **{"rate": "250000", "RF": "434920000", "BB": "1000000", "PGA": "30", "antenna": "RX2"},
        **{"bandwidth": "200000", "clock_source": "external", "auto_dc_offset": "0", "auto_iq_balance": "0"},
    }
    assert plain == {"rate": "250000", "RF": "433920000", "BB": "0", "PGA": "35"}  # the model's tuning, half the gain


def test_soapy_radio_has_fixed_gain_and_reports_the_tuning_that_it_got(bench):
    keys = {"rate": "1M", "frequency": "433.9M", "antenna": "RX2", "bandwidth": 8e5}
    (said,) = opened(bench, ("soapy", keys | {"settings": "biastee=true, CALIBRATE = 2"}))
    assert "cannot do 1 MS/s" in said and said.endswith("\n250 kS/s at 433.9 MHz")
    assert bench.settings("0") == {
        **{"rate": "1000000", "RF": "433900000", "BB": "0", "antenna": "RX2", "bandwidth": "800000"},
        **{"agc": "0", "PGA": "35", "device biastee": "true", "channel CALIBRATE": "2"},
    }


def test_stage_gains_are_kept_and_the_rf_amplifier_is_off_unless_asked_for(bench):
    cases = [
        ({"settings": "LNA=24,VGA=8,biastee=true"}, ["24", "0", "8"]),
        ({"settings": "LNA=8", "gain": 116}, ["8", "14", "62"]),
        ({}, ["40", "0", "4"]),  # SoapySDR shares a gain out from the first stage on
    ]
    assert opened(bench, *[("soapy", keys | {"device": {"amplifiers": 3}}) for keys, _ in cases]) == [TUNED] * 3
    for number, (_, gains) in enumerate(cases):
        assert [bench.settings(str(number)).get(stage, "0") for stage in ("LNA", "AMP", "VGA")] == gains


def test_what_a_radio_cannot_do_is_explained_in_one_line(bench):
    cases = [
        ("soapy", {"settings": "bias=true"}, "no setting 'bias'. Use one of biastee, CALIBRATE, PGA"),
        ("soapy", {"settings": "PGA=high"}, "PGA has no gain of 'high'. Give 0 to 70 dB"),
        ("soapy", {"settings": "PGA=71"}, "Give 0 to 70 dB"),
        ("soapy", {"driver": "absent"}, "that `SoapySDRUtil --probe` finds it"),
        ("uhd", {"args": "type=soapy,driver=absent"}, "that `uhd_usrp_probe` finds it"),
        ("uhd", {"antenna": "RX3"}, "no antenna 'RX3'. Use one of TX/RX, RX2"),
        ("uhd", {"subdev": "A:B:C"}, "invalid subdev-spec"),
        ("uhd", {"clock_source": "gpsdo"}, "no clock_source 'gpsdo'"),
        ("uhd", {"clock_source": "external", "device": {"locked": 0}}, "does not lock to its external reference"),
        ("uhd", {"model": [1e6]}, "has no frequency"),
        ("uhd", {"model": None}, "has no rate"),
    ]
    for said, (*_, expected) in zip(opened(bench, *[case[:2] for case in cases]), cases, strict=True):
        assert expected in said.splitlines()[-1] and said.splitlines()[-1].startswith("[radio]: ")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['kind = "uhd"', "rate = 0"], "rx.toml.*at least 1 S/s"),
        (['kind = "uhd"', "gian = 3"], "Did you mean `gain`"),
        (['kind = "soapy"'], "rx.toml.*`driver`"),
        (['kind = "zeromq"', 'address = "5555"'], "rx.toml.*address"),
    ],
)
def test_bad_settings_are_explained(tmp_path, lines, message):
    (tmp_path / "rx.toml").write_text("\n".join(["[model]", 'path = "m.rffi"', "[radio]", *lines]))
    with pytest.raises(RffiError, match=message):
        load_config(tmp_path / "rx.toml")


@pytest.mark.parametrize(
    ("rate_hz", "closing_s", "gather_s"),
    [(2e6, 0, 0.025), (2e6, 0.019, 0.095), (25e6, 0.019, 0.021), (250e3, 0.019, 0.2)],
)
def test_samples_gather_for_longer_where_bursts_must_wait_for_a_hang_time(rate_hz, closing_s, gather_s):
    assert pace_s(rate_hz, closing_s) == pytest.approx(gather_s, abs=1e-4)
